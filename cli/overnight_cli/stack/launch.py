"""A client's side of the embedded stack: start it if need be, and keep it alive meanwhile."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import BinaryIO

from overnight.errors import InputError, OvernightError
from overnight_cli.stack.home import Home, State, is_alive

_POLL_SECONDS = 0.02
_START_SECONDS = 1800
_EXIT_SECONDS = 20
_MAX_LOG_BYTES = 10 * 1024 * 1024


class Stack:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._lease = home.lease()
        self._child: subprocess.Popen[bytes] | None = None

    def wait(self, *, for_work: bool, on_progress: Callable[[str], None]) -> str:
        """The API's address. Reading records needs no Temporal, so only `for_work` waits for it."""
        deadline = time.monotonic() + _START_SECONDS
        started = False
        while time.monotonic() < deadline:
            if started and self._child and self._child.poll() is not None:
                raise self._failure(self.home.state())
            if not started and (lock := self.home.elect()):
                self._spawn(lock)
                started = True
            if (state := self.home.state()) and not state.error and is_alive(state.pid):
                if state.url and (state.ready or not for_work):
                    return state.url
                on_progress(state.progress)
            elif started:
                on_progress(State.progress)
            time.sleep(_POLL_SECONDS)
        raise OvernightError("stack_failed", f"The stack did not start in 30 minutes. Its log is {self.home.log}")

    def leave(self, *, has_work: Callable[[], bool]) -> None:
        """If the stack is about to exit, wait for that, so that a finished command leaves no process behind."""
        state = self.home.state()
        will_exit = bool(state and state.exits_when_idle and state.url and not has_work())
        self._lease.close()
        deadline = time.monotonic() + _EXIT_SECONDS
        while will_exit and time.monotonic() < deadline and not self.home.has_clients():
            if gone := self.home.elect():
                gone.close()
                break
            time.sleep(_POLL_SECONDS)
        if self._child:
            self._child.poll()

    def _spawn(self, lock: BinaryIO) -> None:
        if self.home.log.stat().st_size > _MAX_LOG_BYTES:
            self.home.log.replace(self.home.log.with_suffix(".old.log"))
        # The child inherits the lock, so there is no moment at which a second one could be elected.
        with lock, self.home.log.open("ab") as log:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "overnight_cli.stack", str(lock.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )

    def _failure(self, state: State | None) -> OvernightError:
        if state and state.error:
            return InputError(*state.error)
        return OvernightError("stack_failed", f"The stack stopped while it was starting. Its log is {self.home.log}")
