"""Imports the modules that its arguments name, then forks an `overnight` command for each request on a socket.

It imports nothing of the tests, so a fork holds only what the command would have loaded itself.
"""

import atexit
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

LONGEST_REQUEST = 100_000
_ARGUMENTS_IN_STAT = slice(45, 49)


def next_command(requests):
    """Returns only in a fork. The requester's socket gets the fork's id, and later its exit status."""
    requesters = {}

    def report_exits(*_):
        for pid in list(requesters):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                with suppress(OSError), requesters.pop(pid) as requester:
                    requester.send(b"%d" % os.waitstatus_to_exitcode(status))

    wakes, wake = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        if wakes in select.select([wakes, requests], [], [])[0]:
            os.read(wakes, 4096)
            report_exits()
            continue
        message, descriptors, _, _ = socket.recv_fds(requests, LONGEST_REQUEST, 4)
        if not message:
            os._exit(0)
        *streams, requester = descriptors
        if not (pid := os.fork()):
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.set_wakeup_fd(-1)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            for each in (requests, *requesters.values()):
                each.close()
            for each in (wakes, wake, *descriptors):
                os.close(each)
            return json.loads(message)
        for stream in streams:
            os.close(stream)
        requesters[pid] = socket.socket(fileno=requester)
        with suppress(OSError):
            requesters[pid].send(b"%d" % pid)


def become(command, words, environ, cwd):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environ)
    sys.argv[1:], tempfile.tempdir = words, None
    # Tests find processes by what /proc shows of their arguments and variables, and that is this memory.
    edges = list(map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[_ARGUMENTS_IN_STAT]))
    shown = ([*command, *words], map("=".join, environ.items()))
    with Path("/proc/self/mem").open("r+b", buffering=0) as memory:
        for start, end, texts in zip(edges[::2], edges[1::2], shown, strict=True):
            memory.seek(start)
            memory.write(os.fsencode("\0".join(texts))[: end - start - 1].ljust(end - start, b"\0"))


def run(modules):
    status = 1

    def leave():
        """The last of the exit handlers. Unloading the libraries would copy every page that is still shared."""
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)

    atexit.register(leave)
    gc.disable()
    for module in modules:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    become(**next_command(socket.socket(fileno=int(sys.argv[1]))))
    try:
        sys.modules["overnight_cli.main"].main()
    except SystemExit as exit:
        status = exit.code or 0


if __name__ == "__main__":
    run(sys.argv[2].split())
