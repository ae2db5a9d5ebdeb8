"""Build the dashboard if web/ has changed (`dashboard.py build`), or run its linter and type check (`check`).

The build hook imports this where none of the project's libraries is installed.
"""

import asyncio
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WEB = ROOT / "web"
STATIC = ROOT / "api/overnight_api/static"
NODE_PACKAGE = "nodejs=24"
_BUILT_FROM = STATIC / ".built-from"
_INSTALLED_FROM = WEB / "node_modules/.installed-from"
_NOT_SOURCES = re.compile(r"\..*|node_modules|openapi\.json|.*\.d\.ts")


class BuildError(Exception):
    pass


def is_built():
    return _holds(_BUILT_FROM, _digest(_sources(WEB))) and (STATIC / "index.html").exists()


def build():
    if is_built():
        return
    with _locked():
        if is_built():
            return
        print("Building the dashboard (on first use, and after web/ changes)…", file=sys.stderr)
        # Taken first, so that an edit during the build makes it stale.
        digest, environ = _digest(_sources(WEB)), node_environ()
        _install(environ)
        _BUILT_FROM.unlink(missing_ok=True)
        _run(["npm", "run", "build"], environ)
        _BUILT_FROM.write_text(digest)


def check():
    """The types are made from the API as it is now, so a change that breaks the dashboard fails here."""
    environ = node_environ()
    with _locked():
        _install(environ)
    (WEB / "openapi.json").write_text(_run([sys.executable, str(ROOT / "scripts/openapi.py")], environ))
    _run(["npm", "run", "types"], environ)
    _run(["npm", "run", "check"], environ)
    print("The dashboard's linter and type check pass.")


def has_node():
    """Whether PATH has npm, and a Node.js that `engines` in web/package.json allows."""
    if not (shutil.which("node") and shutil.which("npm")):
        return False
    printed = subprocess.run(["node", "--version"], capture_output=True, text=True).stdout
    version = tuple(map(int, re.findall(r"\d+", printed)))
    return (20, 19) <= version < (21,) or version >= (22, 12)


def node_environ():
    """An environment with `node` and `npm` on its PATH: the machine's own, else conda-forge's in the user's cache."""
    environ = dict(os.environ)
    # Node.js does not read the variable that pip and conda-forge's client were given a company's authority in.
    if authorities := environ.get("SSL_CERT_FILE"):
        environ.setdefault("NODE_EXTRA_CA_CERTS", authorities)
    if not has_node():
        environ["PATH"] = f"{_provide_node()}{os.pathsep}{environ.get('PATH', os.defpath)}"
    return environ


def _provide_node():
    sys.path.insert(0, str(ROOT / "core"))
    try:
        from overnight.errors import InputError
        from overnight.programs import Program, provide
    finally:
        sys.path.pop(0)

    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "overnight")
    cache = Path(os.environ.get("OVERNIGHT_CACHE") or default).expanduser().absolute()
    # Under the name `node`, one on PATH that is too old would be taken.
    node = Program(NODE_PACKAGE.replace("=", "-"), NODE_PACKAGE)
    try:
        # The caller may be inside a running event loop.
        with ThreadPoolExecutor(1) as thread:
            work = provide(node, cache, lambda line: print(line, file=sys.stderr))
            return thread.submit(asyncio.run, work).result().parent
    except InputError as error:
        raise BuildError(
            f"The dashboard needs Node.js 22.12 or newer, and installing it from conda-forge failed: {error.__cause__}"
            "\nCheck the network, or put node and npm on PATH."
        ) from error


def _install(environ):
    digest = _digest([WEB / "package.json", WEB / "package-lock.json"])
    if not _holds(_INSTALLED_FROM, digest):
        _run(["npm", "ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"], environ)
        _INSTALLED_FROM.write_text(digest)


def _run(command, environ):
    quiet = {"npm_config_update_notifier": "false"}
    done = subprocess.run(command, cwd=WEB, env=environ | quiet, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        output = (done.stdout + done.stderr).decode(errors="replace")
        raise BuildError(f"{output}\n`{' '.join(command)}` failed in {WEB}.")
    return done.stdout.decode(errors="replace")


def _sources(folder):
    for path in sorted(folder.iterdir()):
        if not _NOT_SOURCES.fullmatch(path.name):
            yield from _sources(path) if path.is_dir() else [path]


def _digest(paths):
    files = [(str(path.relative_to(WEB)), hashlib.sha256(path.read_bytes()).hexdigest()) for path in paths]
    return hashlib.sha256(repr(files).encode()).hexdigest()


def _holds(stamp, digest):
    try:
        return stamp.read_text() == digest
    except FileNotFoundError:
        return False


@contextmanager
def _locked():
    folder = os.open(WEB, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


if __name__ == "__main__":
    try:
        {"build": build, "check": check}.get(" ".join(sys.argv[1:]), lambda: sys.exit(__doc__.partition("\n")[0]))()
    except BuildError as error:
        sys.exit(str(error))
