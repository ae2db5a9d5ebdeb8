"""Where things are in a container."""

from overnight.sandbox.runner import BOOT
from overnight.sandbox.types import HOME, JOURNAL, STATE, WORKSPACE

USER = 1000
RUNTIME = "/run/overnight/runtime"
SETTINGS = "/run/overnight/settings"
MEMORY_FOR_THE_RUNNER_MB = 256
"""The container's limit is this far above the sandbox's, so that the runner ends a command before the kernel acts."""

READ_ONLY = {"runtime": RUNTIME, "passwd": "/etc/passwd", "group": "/etc/group"}
WRITABLE = {
    "workspace": WORKSPACE,
    "home": HOME,
    "state": STATE,
    "journal": JOURNAL,
    "settings": SETTINGS,
    "tmp": "/tmp",
    "var-tmp": "/var/tmp",
}
"""Each part of a kit, and where it goes."""


def runner_command(*arguments: str) -> list[str]:
    return [f"{RUNTIME}/bin/python3", "-I", "-S", "-B", "-X", "utf8", "-c", BOOT, *arguments]
