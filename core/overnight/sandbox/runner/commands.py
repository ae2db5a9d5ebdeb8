"""Starting commands, keeping their output, and holding them to the limits."""

import asyncio
import contextlib
import fcntl
import math
import os
import resource
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple, NoReturn

from . import processes
from .journal import Journal, Outcome
from .processes import Process

_WATCH_SECONDS = 0.1
_DYING_SECONDS = 5
_CANNOT_EXECUTE = 126
_BASH = "/bin/bash"
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class Limits(NamedTuple):
    memory: int
    processes: int
    output: int
    own_user: bool
    """The kernel counts a user's processes across all containers, unless each has a user namespace."""


class Output:
    """Copies a pipe to a log. Given the file itself, `echo >/dev/stderr` would empty it, and nothing would bound it."""

    def __init__(self, pipe: int, log: BinaryIO, limit: int, on_overflow: Callable[[], None]) -> None:
        self.size = 0
        self.overflowed = False
        self._pipe: int | None = pipe
        self._log = log
        self._limit = limit
        self._on_overflow = on_overflow
        os.set_blocking(pipe, False)
        asyncio.get_running_loop().add_reader(pipe, self.copy)

    def copy(self) -> None:
        """Take all that the pipe holds now."""
        if self._pipe is None:
            return
        try:
            data = os.read(self._pipe, fcntl.fcntl(self._pipe, fcntl.F_GETPIPE_SZ))
        except BlockingIOError:
            return
        if not data:
            asyncio.get_running_loop().remove_reader(self._pipe)
            os.close(self._pipe)
            self._pipe = None
            return
        written = 0
        with contextlib.suppress(OSError):  # A full disk ends the command as the limit does.
            written = os.write(self._log.fileno(), data[: self._limit - self.size])
        self.size += written
        if written < len(data) and not self.overflowed:
            self.overflowed = True
            self._on_overflow()


class Command:
    def __init__(self, id: str, pid: int, log: BinaryIO, output: Output, timer: asyncio.TimerHandle) -> None:
        self.id = id
        self.pid = pid
        self.log = log
        self.output = output
        self.timer = timer
        self.started = time.monotonic()
        self.ending = "exited"
        self.killed: set[int] = set()
        self.outcome: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()


class Commands:
    def __init__(self, journal: Journal, workspace: Path, limits: Limits) -> None:
        self._journal = journal
        self._workspace = workspace
        self._limits = limits
        self._loop = asyncio.get_running_loop()
        self._by_id: dict[str, Command] = {}
        self._by_pid: dict[int, Command] = {}
        self._heir: processes.Heir | None = None
        self._watching = False
        self._loop.add_signal_handler(signal.SIGCHLD, self._reap)

    def running(self, id: str) -> Command | None:
        return self._by_id.get(id)

    def background(self) -> int:
        return len(processes.group(processes.scan(), self._by_pid, self._heir).get(None, []))

    def start(self, id: str, script: bytes, env: dict[str, str], timeout: float) -> Command:
        with self._journal.create(id, ".sh") as file:
            file.write(script)
        log = self._journal.create(id, ".log")
        self._journal.begin(id)
        reading, writing = os.pipe()
        try:
            path = self._journal.path(id, ".sh")
            is_alone = timeout < math.inf and not self._by_pid and not processes.scan()
            spawned = self._spawn(path, env, writing) if is_alone else None
            pid = spawned or os.fork()
            if not pid:
                self._become(path, env, writing)
        except OSError:
            os.close(reading)
            raise
        finally:
            os.close(writing)
        if spawned:
            self._heir = processes.Heir(pid, set())
        elif self._heir:
            self._heir.others.add(pid)
        output = Output(reading, log, self._limits.output, lambda: self._kill(id, "too_much_output"))
        timer = self._loop.call_later(timeout, self._kill, id, "timed_out")
        command = self._by_id[id] = self._by_pid[pid] = Command(id, pid, log, output, timer)
        if not self._watching:
            self._watching = True
            self._loop.call_later(_WATCH_SECONDS, self._watch)
        return command

    async def abandon(self) -> None:
        """Kill everything, and record no outcome."""
        for command in self._by_id.values():
            command.timer.cancel()
            command.output.copy()
        self._by_id.clear()
        self._by_pid.clear()
        self._heir = None
        processes.kill_group(None, ())
        deadline = time.monotonic() + _DYING_SECONDS
        while processes.scan() and time.monotonic() < deadline:
            await asyncio.sleep(0.005)

    def _spawn(self, script: Path, env: dict[str, str], output: int) -> int | None:
        """Far cheaper than a fork, but the script cannot adopt its orphans. None leaves it to a fork to say why not."""
        ours = resource.getrlimit(resource.RLIMIT_NPROC)
        try:
            # The child must be born with the limit, and we could not raise a hard one again.
            self._limit_processes(0, hard=ours[1])
            with contextlib.chdir(self._workspace):
                pid = os.posix_spawn(
                    _BASH,
                    ["bash", str(script)],
                    env,
                    file_actions=[(os.POSIX_SPAWN_DUP2, output, 1), (os.POSIX_SPAWN_DUP2, output, 2)],
                    setsid=True,
                    setsigdef=_IGNORED_BY_PYTHON,
                )
        except (OSError, ValueError, NotImplementedError):
            return None
        finally:
            resource.setrlimit(resource.RLIMIT_NPROC, ours)
        self._limit_processes(pid)
        return pid

    def _limit_processes(self, pid: int, hard: int | None = None) -> None:
        """The watchdog enforces the limit; this keeps a fork bomb small until it looks."""
        if self._limits.own_user:
            most = 2 * self._limits.processes
            with contextlib.suppress(ValueError, OSError):
                resource.prlimit(pid, resource.RLIMIT_NPROC, (most, hard or most))

    def _become(self, script: Path, env: dict[str, str], output: int) -> NoReturn:
        try:
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.setsid()
            processes.adopt_orphans()
            for number in _IGNORED_BY_PYTHON:
                signal.signal(number, signal.SIG_DFL)
            self._limit_processes(0)
            if not os.access(self._workspace, os.X_OK):
                self._workspace.chmod(0o755)
            os.chdir(self._workspace)
            os.execve(_BASH, ["bash", str(script)], env)
        except (OSError, ValueError) as error:
            os.write(2, f"The command could not start: {error}\n".encode())
        finally:
            os._exit(_CANNOT_EXECUTE)

    def _kill(self, id: str, ending: str) -> None:
        command = self._by_id.get(id)
        if command and command.ending == "exited":
            command.ending = ending
            if command.pid in self._by_pid:
                command.killed = processes.kill_group(command.pid, self._by_pid, self._heir)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if command := self._by_pid.pop(child[0], None):
                    command.timer.cancel()
                    if self._heir and self._heir.pid == command.pid:
                        self._heir = None
                    self._finish(command, os.waitstatus_to_exitcode(child[1]), time.monotonic() + _DYING_SECONDS)

    def _finish(self, command: Command, status: int, deadline: float) -> None:
        if self._by_id.get(command.id) is not command:
            return
        # The next command may need the ports and locks that killed processes hold until they are gone.
        if command.killed and time.monotonic() < deadline and any(p.pid in command.killed for p in processes.scan()):
            self._loop.call_later(0.005, self._finish, command, status, deadline)
            return
        command.output.copy()
        exit_code = None if command.ending != "exited" else status if status >= 0 else 128 - status
        outcome = Outcome(command.ending, exit_code, time.monotonic() - command.started, command.output.size)
        self._journal.end(command.id, outcome)
        del self._by_id[command.id]
        command.outcome.set_result(outcome)

    def _watch(self) -> None:
        living = processes.scan()
        self._watching = bool(living or self._by_pid)
        if self._watching:
            self._loop.call_later(_WATCH_SECONDS, self._watch)
        self._enforce(living, lambda process: process.threads, self._limits.processes, "too_many_processes")
        # Resident sizes are cheap to read but count shared pages many times.
        if sum(process.resident for process in living) > self._limits.memory:
            self._enforce(processes.scan(), processes.memory, self._limits.memory, "out_of_memory")

    def _enforce(self, living: list[Process], weigh: Callable[[Process], int], limit: int, ending: str) -> None:
        """Over the limit, the heaviest goes: one running command, or all that finished commands left behind."""
        groups = processes.group(living, self._by_pid, self._heir)
        weights = {root: sum(map(weigh, group)) for root, group in groups.items()}
        if sum(weights.values()) <= limit:
            return
        heaviest = max(weights, key=weights.__getitem__)
        if heaviest is None:
            processes.kill_group(None, self._by_pid, self._heir)
        else:
            self._kill(self._by_pid[heaviest].id, ending)
