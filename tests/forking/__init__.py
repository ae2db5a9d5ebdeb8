"""Commands as real processes that skip their imports, which are nine tenths of what most of them cost."""

import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from signal import SIGKILL, SIGTERM

from tests.forking.server import LONGEST_REQUEST

# A client gets no more than every client loads, so a command that forgets an import still fails.
_CLIENT = ("overnight_cli.main", "overnight_cli.client", "overnight_cli.following", "rich.console", "httpcore2")
_SERVER = (
    *("overnight_cli.main", "overnight_cli.stack.supervisor", "overnight_cli.stack.production"),
    *("overnight.models.adapter", "overnight.models.providers.chat", "overnight.sandbox.bubblewrap.backend"),
    *("sqlalchemy.dialects.sqlite", "sqlalchemy.dialects.postgresql", "psycopg", "rich.console", "httpcore2"),
    *("overnight.store.migrating", "overnight.dispatch", "overnight.threads.listening", "overnight_api.app"),
)
_SERVING = ("up", "serve", "worker", "migrate", "backup", "restore", "doctor")
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")


class Forks:
    def __init__(self, command):
        self._command, self._environ, self._network = command, dict(os.environ), _network()
        self._servers, self._lock, self._running = {}, threading.Lock(), ExitStack()

    def start(self, words, environ, *, stdin, stdout, stderr, cwd=".", **others):
        """None where a fork would differ from a new process."""
        wish = {"command": self._command, "words": words, "environ": environ, "cwd": str(Path(cwd).absolute())}
        request = json.dumps(wish, default=os.fspath).encode()
        is_alike = _read_at_start(environ) == _read_at_start(self._environ) and _network() == self._network
        if others or not is_alike or len(request) > LONGEST_REQUEST:
            return None
        with self._lock:
            modules = _SERVER if words and words[0] in _SERVING else _CLIENT
            if modules not in self._servers:
                self._servers[modules] = self._serve(modules)
        return Fork(*self._servers[modules], request, (stdin, stdout, stderr))

    def close(self):
        self._running.close()

    def _serve(self, modules):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # Each fork writes its own arguments and variables over these.
        room, environ = " " * 1000, self._environ | {"ROOM": " " * LONGEST_REQUEST}
        script = Path(__file__).with_name("server.py")
        with theirs:
            server = subprocess.Popen(
                [sys.executable, "-P", script, str(theirs.fileno()), " ".join(modules), room],
                env=environ,
                pass_fds=[theirs.fileno()],
                # Python fits its streams to what they are at its start, and a fork's are mostly pipes.
                **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            )
        self._running.enter_context(server)
        return server, self._running.enter_context(ours)


class Fork:
    """As much of a `Popen` in text mode as the tests use."""

    def __init__(self, server, requests, request, streams):
        self.returncode, self._outputs = None, None
        self._news, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, ExitStack() as given:
            pairs = [_ends(stream, mode, given) for stream, mode in zip(streams, "wrr", strict=True)]
            (self.stdin, self.stdout, self.stderr), descriptors = zip(*pairs, strict=True)
            socket.send_fds(requests, [request], [*descriptors, theirs.fileno()])
        pid = self._news.recv(20)
        assert pid, server.stderr.read().decode()
        self.pid = int(pid)

    def wait(self, timeout=None):
        if self.returncode is None:
            self._news.settimeout(timeout)
            try:
                self.returncode = int(self._news.recv(20))
            except (TimeoutError, BlockingIOError):
                raise subprocess.TimeoutExpired(self.pid, timeout) from None
            self._news.close()
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def communicate(self, input=None, timeout=None):
        if not self._outputs:
            self._outputs = [_in_background(_drain, stream) for stream in (self.stdout, self.stderr)]
            if self.stdin:
                _in_background(_feed, self.stdin, input or "")
        self.wait(timeout)
        return tuple(output.result(timeout) for output in self._outputs)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(SIGTERM)

    def kill(self):
        self.send_signal(SIGKILL)


def _ends(stream, mode, given):
    """Our file, if it is a pipe, and the fork's descriptor."""
    if stream == subprocess.PIPE:
        ours, theirs = os.pipe()[:: 1 if mode == "r" else -1]
        given.callback(os.close, theirs)
        return os.fdopen(ours, mode), theirs
    if stream == subprocess.DEVNULL:
        stream = given.enter_context(Path(os.devnull).open("r+b"))  # noqa: SIM115
    return None, stream if isinstance(stream, int) else stream.fileno()


def _drain(stream):
    if not stream:
        return None
    with stream:
        return stream.read()


def _feed(stream, text):
    with suppress(BrokenPipeError), stream:
        stream.write(text)


def _in_background(function, *arguments):
    """In a thread that cannot keep pytest from exiting, as an executor's could."""

    def call():
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)

    future = Future()
    threading.Thread(target=call, daemon=True).start()
    return future


def _network():
    return Path("/proc/thread-self/ns/net").readlink()


def _read_at_start(environ):
    return {name: value for name, value in environ.items() if name.startswith(_READ_AT_START)}
