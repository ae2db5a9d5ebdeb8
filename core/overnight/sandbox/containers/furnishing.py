"""Giving a container's commands their variables and settings, and making sure that its image will do."""

import platform
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from overnight.errors import InputError
from overnight.sandbox import environment, mirrors
from overnight.sandbox.containers.layout import RUNTIME, SETTINGS
from overnight.sandbox.types import HOME, Sandbox
from overnight.text import from_output, headline

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
# Engines add the host's proxies, logins included, and Python adds a locale.
_NOT_THE_IMAGES = re.compile(r"KUBERNETES_.*|LC_CTYPE|(https?|ftp|all|no)_proxy", re.IGNORECASE)
_REQUIREMENTS = "A sandbox's image needs glibc, bash and git: Debian, Ubuntu and Fedora do, and Alpine does not."
_PLACES = {
    "/etc/gitconfig": f"{SETTINGS}/gitconfig",
    "/etc/pip.conf": f"{SETTINGS}/pip/pip.conf",
    "/etc/npmrc": f"{SETTINGS}/npmrc",
    "/.cargo/config.toml": f"{HOME}/.cargo/config.toml",
}
_VARIABLES = {
    "GIT_CONFIG_SYSTEM": _PLACES["/etc/gitconfig"],
    "XDG_CONFIG_DIRS": f"{SETTINGS}:/etc/xdg",
    "NPM_CONFIG_GLOBALCONFIG": _PLACES["/etc/npmrc"],
    # Official images point these at folders that a sandbox cannot write, or that the result of set-up leaves out.
    "CARGO_HOME": f"{HOME}/.cargo",
    "GOPATH": f"{HOME}/go",
}


class Furnishing:
    """Reads the host's settings once."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        configured = mirrors.configured(environ)
        self._files: dict[str, str] = {}
        authorities = self._carried(environment.authorities(environ))
        pip = configured.pip | self._carried({key: path for key, path in configured.pip.items() if key == "cert"})
        npm = configured.npm | self._carried({key: path for key, path in configured.npm.items() if key == "cafile"})
        configured = replace(configured, pip=pip, npm=npm)
        self._files |= {_PLACES[path]: text for path, text in environment.settings_files(configured).items() if text}
        self._files[f"{HOME}/.m2/settings.xml"] = environment.maven_settings(configured)
        self._variables = environment.VARIABLES | _VARIABLES | authorities | configured.variables
        self._tunnels = environment.tunnels(configured)

    def of(self, image_variables: object, added: Mapping[str, str]) -> dict[str, Any]:
        """Arguments for the runner's `configure`."""
        given = image_variables if isinstance(image_variables, dict) else {}
        base = {name: str(value) for name, value in given.items() if not _NOT_THE_IMAGES.fullmatch(name)}
        path = [*environment.USER_PATH, base.get("PATH", _SYSTEM_PATH), f"{RUNTIME}/tools"]
        variables = base | self._variables | {"PATH": ":".join(path)}
        return {"env": environment.expand(variables, added), "files": self._files, "tunnels": self._tunnels}

    def _carried(self, paths: Mapping[str, str]) -> dict[str, str]:
        """Where the copies of the host's certificate files will be."""
        places = {}
        for name, path in paths.items():
            if Path(path).is_file():
                text = Path(path).read_text(errors="replace")
                same = (place for place, known in self._files.items() if known == text)
                places[name] = next(same, f"{SETTINGS}/authorities-{len(self._files)}.pem")
                self._files[places[name]] = text
        return places


async def require_tools(sandbox: Sandbox, image: str) -> None:
    result = await sandbox.run("git --version", timeout=60)
    if not result.ok:
        missing = "/bin/bash" if result.exit_code == 126 else "git"
        raise unusable(image, f"cannot run {missing} ({headline(from_output(result.head), 200)})")


def cannot_start(image: str, complaint: str) -> InputError:
    """The kernel says of a program whose C library is missing that it does not exist."""
    if "no such file" in complaint.lower():
        return unusable(image, f"has no glibc, or none for {platform.machine()} processors")
    if "exec format" in complaint.lower():
        return unusable(image, "is for another kind of processor")
    return unusable(image, f"does not start ({headline(complaint, 400)})")


def cannot_pull(image: str, complaint: str, fix: str) -> InputError:
    message = f"The image {image} cannot be pulled: {headline(complaint, 600).rstrip('.')}. Check its name, and {fix}."
    return InputError("image_unusable", message)


def unusable(image: str, problem: str) -> InputError:
    return InputError("image_unusable", f"The image {image} {problem}. {_REQUIREMENTS}")
