"""The sandbox's processes, as its first process sees them."""

import contextlib
import ctypes
import os
import re
import signal
import time
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

_PR_SET_DUMPABLE = 4
_PR_CAPBSET_DROP = 24
_PR_SET_CHILD_SUBREAPER = 36
_CAPABILITY_VERSION = 0x20080522
_STOPPING_SECONDS = 1
_PROC = Path("/proc")
_PAGE = os.sysconf("SC_PAGE_SIZE")
_libc = ctypes.CDLL(None, use_errno=True)


class Process(NamedTuple):
    pid: int
    parent: int
    stopped: bool
    threads: int
    resident: int
    session: int


class Heir(NamedTuple):
    """A command that began in an empty sandbox. Orphans are its own without its adopting them."""

    pid: int
    others: set[int]
    """The sessions of the commands that began after it."""


def become(user: int) -> None:
    """Give up root, and every capability for good."""
    for capability in range(int((_PROC / "sys/kernel/cap_last_cap").read_text()) + 1):
        _prctl(_PR_CAPBSET_DROP, capability)
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    # A change of user leaves the inheritable set.
    if _libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()):
        raise OSError(ctypes.get_errno(), "capset failed")


def become_untraceable() -> None:
    """Closes this process's memory and descriptors to commands, though they run as the same user."""
    _prctl(_PR_SET_DUMPABLE, 0)


def adopt_orphans() -> None:
    """Lasts through exec, so that all a command starts stays below it, even after setsid or a double fork."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def scan() -> list[Process]:
    """Every living process but the runner."""
    found = []
    for name in os.listdir(_PROC):  # noqa: PTH208 (this runs for every command)
        if name.isdigit() and name != "1":
            with contextlib.suppress(OSError, IndexError):
                fields = (_PROC / name / "stat").read_bytes().rpartition(b") ")[2].split()
                state, parent, threads, pages = fields[0], int(fields[1]), int(fields[17]), int(fields[21])
                if state != b"Z" or threads > 1:
                    found.append(Process(int(name), parent, state == b"T", threads, pages * _PAGE, int(fields[3])))
    return found


def group(processes: list[Process], roots: Collection[int], heir: Heir | None) -> dict[int | None, list[Process]]:
    """Each root with its descendants, and all other processes under `None`."""
    children = defaultdict(list)
    for process in processes:
        is_orphan = process.parent == 1 and process.pid not in roots
        parent = heir.pid if heir and is_orphan and process.session not in heir.others else process.parent
        children[parent].append(process.pid)
    root_of = {}
    for root in roots:
        pending = [root]
        while pending:
            root_of[pid := pending.pop()] = root
            pending += children.pop(pid, [])
    groups = defaultdict(list)
    for process in processes:
        groups[root_of.get(process.pid)].append(process)
    return groups


def memory(process: Process) -> int:
    """Bytes that the kernel cannot drop, with shared pages divided among those who share them."""
    try:
        sizes = re.findall(r"^(?:Pss_Anon|Pss_Shmem|SwapPss): +(\d+)", _read(process, "smaps_rollup"), re.MULTILINE)
    except OSError:
        return process.resident
    return 1024 * sum(map(int, sizes)) if len(sizes) == 3 else process.resident


def kill_group(root: int | None, roots: Collection[int], heir: Heir | None = None) -> set[int]:
    """Kill one group and return its ids. The whole sandbox stands still meanwhile, so that nothing forks away."""
    stopped_before = {process.pid for process in scan() if process.stopped}
    _signal(-1, signal.SIGSTOP)
    doomed: set[int] = set()
    try:
        # One look can miss a child that was being born. The root goes last, so that it still has that child.
        while found := {process.pid for process in group(scan(), roots, heir).get(root, [])} - doomed:
            doomed |= found
            _signal(-1, signal.SIGSTOP)
            for pid in found - {root}:
                _signal(pid, signal.SIGKILL)
        if root is not None:
            _signal(root, signal.SIGKILL)
        _let_forks_finish(doomed)
    finally:
        _signal(-1, signal.SIGCONT)
    for pid in stopped_before:
        _signal(pid, signal.SIGSTOP)
    return doomed


def _let_forks_finish(doomed: set[int]) -> None:
    """A child that is half born inherits a SIGSTOP but not the SIGCONT after it, and would stand still for ever."""
    deadline = time.monotonic() + _STOPPING_SECONDS
    while time.monotonic() < deadline and not all(each.stopped or each.pid in doomed for each in scan()):
        time.sleep(0.002)


def _read(process: Process, name: str) -> str:
    return (_PROC / str(process.pid) / name).read_text()


def _signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def _prctl(option: int, value: int) -> None:
    if _libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))):
        raise OSError(ctypes.get_errno(), "prctl failed")
