"""Writes the events of one process's outermost test run. `events.py` describes them."""

# Importing pathlib would slow every start of Python.
# ruff: noqa: PTH118, PTH120

import os
from json import dumps
from os import write  # Bound now: a test may replace it.

HERE = os.path.dirname(os.path.abspath(__file__))
INSIDE = "OVERNIGHT_IN_TESTS"


class Report:
    def __init__(self) -> None:
        self.owner = 0
        self.events = -1
        self.pythonpath = ""

    def begin(self) -> bool:
        """False inside another run, whose tests are the ones that count."""
        if self.owner or INSIDE in os.environ:
            return False
        try:
            if self.events < 0:
                self.events = os.open(os.path.join(HERE, "events"), os.O_WRONLY | os.O_APPEND)
        except OSError:
            return False
        self.owner = os.getpid()
        os.environ[INSIDE] = "1"
        # Tests see the variable as the project set it.
        self.pythonpath = os.environ.pop("PYTHONPATH", "")
        rest = [entry for entry in self.pythonpath.split(os.pathsep) if entry != HERE]
        if any(rest):
            os.environ["PYTHONPATH"] = os.pathsep.join(rest)
        self.send(event="begin", runner="python")
        self.mark("begin")
        return True

    def test(self, id: str, outcome: str, path: str = "", unloaded: bool = False) -> None:
        self.send(event="test", id=id, outcome=outcome, path=path, unloaded=unloaded)

    def end(self, complete: bool, ran: bool = True) -> None:
        if self.owner != os.getpid():
            return
        self.send(event="end", complete=complete, ran=ran)
        self.mark("end")
        self.owner = 0
        os.environ.pop(INSIDE, None)
        if self.pythonpath:
            os.environ["PYTHONPATH"] = self.pythonpath

    def send(self, **event: object) -> None:
        line = dumps(event).encode() + b"\n"
        try:
            write(self.events, line)
        except OSError:  # A test closed every descriptor. The run will read as incomplete.
            return

    def mark(self, edge: str) -> None:
        """Straight into the check's log, past any redirection, so that the project never sees it."""
        try:
            output = os.open(os.path.join(HERE, "output"), os.O_WRONLY)
            write(output, ("\x1b_overnight " + edge + "\x1b\\").encode())
            os.close(output)
        except OSError:
            return
