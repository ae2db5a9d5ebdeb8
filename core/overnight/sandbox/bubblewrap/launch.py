"""Starting and ending one bwrap process, with the runner as its first child."""

import asyncio
import contextlib
import json
import os
import py_compile
import signal
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from overnight.errors import InputError, OvernightError
from overnight.sandbox import runner
from overnight.sandbox.bubblewrap.folders import WRITABLE, Folder
from overnight.sandbox.bubblewrap.view import PLATFORM, View, interpreter
from overnight.sandbox.client import Connection
from overnight.sandbox.types import MAX_COMPLAINT_BYTES
from overnight.text import clip, from_output

PROXY_SOCKET = f"{PLATFORM}/proxy.sock"
_ORDINARY_ID = 1000
_UNASSIGNED_ID = 65533
_BOOT = f"import sys; sys.path.append('{PLATFORM}'); {runner.BOOT}"
_EXIT_SECONDS = 2


@dataclass(frozen=True)
class User:
    id: int
    """Inside the sandbox."""
    owner: int | None
    """On the host, if it is not the user who runs Overnight."""


def choose_user() -> User:
    """Root without capabilities still owns the host's files and devices, so its sandboxes run as someone else."""
    if os.geteuid() == 0 and any(first <= _UNASSIGNED_ID < first + count for first, count in _id_ranges("uid_map")):
        return User(_UNASSIGNED_ID, _UNASSIGNED_ID)
    return User(_ORDINARY_ID, None)


@dataclass(frozen=True)
class Machine:
    bwrap: Path
    view: View
    user: User
    runner: Path


def compile_runner(folder: Path) -> Path:
    """A sandbox cannot keep bytecode, so each would compile whatever the installation has not."""
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    for source in Path(runner.__file__).parent.glob("*.py"):
        compiled = folder / f"{source.stem}.pyc"
        py_compile.compile(str(source), str(compiled), f"runner/{source.name}", doraise=True)
        compiled.chmod(0o644)
    return folder


class Process:
    def __init__(self, bwrap: asyncio.subprocess.Process, connection: Connection) -> None:
        self.connection = connection
        self.runner_pid: int | None = None
        self._bwrap = bwrap

    async def end(self, failure: OvernightError) -> None:
        """Returns once every process of the sandbox is gone."""
        self.connection.close(failure)
        try:
            await asyncio.wait_for(self._bwrap.wait(), _EXIT_SECONDS)
        except TimeoutError:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.runner_pid or self._bwrap.pid, signal.SIGKILL)
            await self._bwrap.wait()


async def launch(machine: Machine, folder: Folder, lock: BinaryIO) -> Process:
    """The runner exits when its connection closes, however this process ends.

    That is surer than `--die-with-parent`, which follows a thread and is lost on a change of user.
    """
    made = await asyncio.to_thread(folder.furnish, machine.view, machine.user.owner)
    ours, theirs = socket.socketpair()
    control, their_control = socket.socketpair()
    with control, contextlib.ExitStack() as on_failure:
        on_failure.enter_context(ours)
        with theirs, their_control, their_control.dup() as their_gate, folder.log.open("wb") as log:
            arguments = _arguments(machine, folder, made, their_control.fileno(), their_gate.fileno())
            try:
                bwrap = await asyncio.create_subprocess_exec(
                    machine.bwrap,
                    *arguments,
                    stdin=theirs.fileno(),
                    stdout=log,
                    stderr=log,
                    env={},
                    pass_fds=(lock.fileno(), their_control.fileno(), their_gate.fileno()),
                    start_new_session=True,
                )
            except OSError as error:
                raise unusable(f"{machine.bwrap}: {error.strerror}") from None
        runner_pid = await _greet(control, machine.user)
        process = Process(bwrap, Connection(*await asyncio.open_connection(sock=ours)))
        process.runner_pid = runner_pid
        on_failure.pop_all()
    return process


def listen(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    folder = os.open(path.parent, os.O_PATH)
    try:
        # A socket's path may have only 107 bytes, and a home may be deeper than that.
        listener.bind(f"/proc/self/fd/{folder}/{path.name}")
    finally:
        os.close(folder)
    path.chmod(0o666)
    return listener


def unusable(complaint: str) -> InputError:
    return InputError(
        "sandbox_unusable",
        f"No sandbox can start, and Overnight runs nothing without one: {complaint.strip().rstrip('.')}. "
        + advice(complaint, Path("/"))
        + "\nOr use containers: OVERNIGHT_SANDBOX=docker",
    )


def complaint(folder: Folder, bwrap: Path) -> str:
    with folder.log.open("rb") as log:
        return clip(from_output(log.read(MAX_COMPLAINT_BYTES)), 1000).strip() or f"{bwrap} ended without a word"


def advice(complaint: str, root: Path) -> str:
    """The likeliest fix, from bwrap's words and the state of the machine under `root`."""

    def kernel(name: str) -> str:
        with contextlib.suppress(OSError):
            return (root / "proc/sys" / name).read_text().strip()
        return ""

    if any(sign in complaint for sign in ("namespace", "Operation not permitted", "Permission denied")):
        if kernel("user/max_user_namespaces") == "0":
            return "User namespaces are off. Run: sudo sysctl -w user.max_user_namespaces=15000"
        if kernel("kernel/unprivileged_userns_clone") == "0":
            return "User namespaces are off. Run: sudo sysctl -w kernel.unprivileged_userns_clone=1"
        if (root / ".dockerenv").exists() or (root / "run/.containerenv").exists():
            return (
                "This container forbids namespaces. Start it with: --security-opt seccomp=unconfined "
                "--security-opt apparmor=unconfined --security-opt systempaths=unconfined"
            )
        if kernel("kernel/apparmor_restrict_unprivileged_userns") == "1":
            return (
                "AppArmor restricts user namespaces, as on Ubuntu 24.04 and later. Give bwrap a profile with the rule "
                "`userns,` (see docs/sandbox.md), or run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
            )
    return "Install bubblewrap 0.8 or later, and check that this works: bwrap --unshare-all --ro-bind / / true"


async def _greet(control: socket.socket, user: User) -> int | None:
    """Learn the runner's process id and, for root, map the users that bwrap is waiting for. None if bwrap failed."""
    control.setblocking(False)
    info = b""
    with contextlib.suppress(OSError, ValueError, KeyError):
        async with asyncio.timeout(30):
            while b"}" not in info and (more := await asyncio.get_running_loop().sock_recv(control, 4096)):
                info += more
        pid = int(json.loads(info)["child-pid"])
        if user.owner is not None:
            for name in ("uid_map", "gid_map"):
                same = "".join(f"{first} {first} {count}\n" for first, count in _id_ranges(name))
                Path(f"/proc/{pid}/{name}").write_text(same)
            control.send(b"1")
        return pid
    return None


def _id_ranges(name: str) -> list[tuple[int, int]]:
    with contextlib.suppress(FileNotFoundError):
        rows = [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
        return [(int(first), int(count)) for first, _, count in rows]
    return []


def _arguments(machine: Machine, folder: Folder, made: dict[str, Path], info: int, gate: int) -> list[str]:
    user = machine.user
    words: list[object] = ["--unshare-all", "--unshare-user", "--hostname", "sandbox", "--as-pid-1", "--new-session"]
    words += ["--info-fd", info, "--cap-drop", "ALL"]
    if user.owner is None:
        words += ["--uid", user.id, "--gid", user.id]
    else:
        # The runner's first act is to change user, which needs these and ends them.
        words += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP"]
        words += ["--userns-block-fd", gate]
    words += _mounts(machine, folder, made)
    words += ["--chdir", "/", "--", interpreter(), "-I", "-S", "-B", "-X", "utf8", "-c", _BOOT, "socket"]
    return [str(word) for word in (*words, *([] if user.owner is None else [user.id]))]


def _mounts(machine: Machine, folder: Folder, made: dict[str, Path]) -> list[object]:
    view = machine.view
    ours = {**made, PROXY_SOCKET: folder.proxy_socket, f"{PLATFORM}/runner": machine.runner}
    if view.ripgrep:
        ours[f"{PLATFORM}/ripgrep"] = view.ripgrep
    mounts: dict[Path, tuple[object, ...]] = {Path("/proc"): ("--proc",), Path("/dev"): ("--dev",)}
    mounts |= {path: ("--ro-bind-try", path) for path in view.shown}
    mounts |= dict.fromkeys(view.hidden, ("--tmpfs",))
    mounts |= {Path(inside): ("--bind", folder.path / name) for inside, name in WRITABLE.items()}
    mounts |= {Path(inside): ("--ro-bind", source) for inside, source in ours.items()}
    # Left to itself, bwrap makes the folders above a mount point for their owner alone.
    mounts = {parent: ("--dir",) for point in mounts for parent in point.parents[:-1]} | mounts
    words = [word for point in sorted(mounts) for word in (*mounts[point], point)]
    # These are memory that no limit counts.
    return words + [word for point in (*view.hidden, "/dev", "/") for word in ("--remount-ro", point)]
