"""Fetches a task's two releases, and runs tests on variants of the earlier one."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.review_cases import Refused

PIP = (sys.executable, "-m", "pip", "--quiet")
NPM_FLAGS = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
TEST_SECONDS = 600


def _run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise Refused(f"`{shlex.join(command)}` failed: {done.stderr.strip()}")


def _fetch(registry, package, version, scratch):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if registry == "npm":
        _run("npm", "pack", f"{package}@{version}", *NPM_FLAGS, cwd=folder)
    else:
        _run(*PIP, "download", "--no-deps", f"--no-binary={package}", f"{package}=={version}", cwd=folder)
    with tarfile.open(next(folder.iterdir())) as archive:
        # Debian 12's Python has no extraction filters.
        for member in archive:
            parts = Path(member.name).parts[1:]
            if member.isfile() and ".." not in parts:
                path = folder.joinpath("release", *parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
    return folder / "release"


@cache
def _test_environ(registry, dependencies, scratch):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if registry == "npm":
        _run("npm", "install", "--prefix=.", *dependencies, *NPM_FLAGS, cwd=folder)
        return os.environ | {"NODE_PATH": str(folder / "node_modules")}
    _run(sys.executable, "-m", "venv", "--without-pip", ".", cwd=folder)
    _run(*PIP, "--python", str(folder / "bin" / "python"), "install", *dependencies, cwd=folder)
    return os.environ | {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}


class Release:
    """The release that has the bug. A variant of it is `files`: the text of each path that differs."""

    def __init__(self, task, scratch):
        self.task, self._scratch = task, scratch
        self._npm = task["registry"] == "npm"
        self.before = _fetch(task["registry"], task["package"], task["version_before"], scratch)
        self.after = _fetch(task["registry"], task["package"], task["version_after"], scratch)
        self._environ = _test_environ(task["registry"], tuple(task["test_deps"]), scratch)
        self._imports_from = "src" if task["bug_file"].startswith("src/") else ""
        self._tests = self.before / Path(task["test_files"][0]).parent

    def neighbours(self):
        """The source files beside the bug's. Where tests go by a file's name, only those that have some."""
        bug = Path(self.task["bug_file"])
        beside = sorted(bug.parent / path.name for path in (self.before / bug.parent).glob(f"[!_]*{bug.suffix}"))
        return [str(path) for path in beside if path != bug and (self._tests_of(path) or not self._tests_of(bug))]

    def recipe(self):
        """An `.overnight.toml` that lets the code run. It has no checks, so that only the review is judged."""
        if not self._npm:
            return f'setup = []\nchecks = []\n\n[env]\nPYTHONPATH = "{Path("/workspace", self._imports_from)}"\n'
        # A plain `npm install` resolves the development tools even when told to omit them, which is slow.
        needed = json.loads((self.before / "package.json").read_text()).get("dependencies", {})
        words = shlex.join([*NPM_FLAGS, *(f"{name}@{versions}" for name, versions in needed.items())])
        setup = json.dumps([f"npm install --prefix ~/deps {words}"] if needed else [])
        return (
            f'setup = {setup}\nsetup_inputs = ["package.json"]\nchecks = []\n\n'
            '[env]\nNODE_PATH = "$HOME/deps/node_modules"\n'
        )

    def hidden_tests_pass(self, files):
        tests = {path: (self.after / path).read_text() for path in self.task["test_files"]}
        with self._variant(files | tests) as folder:
            return self._shell(self.task["test_command"], folder).returncode == 0

    def passing_tests(self, files, edited):
        """Which of the release's own tests of the `edited` paths pass. For a path with none by name, all are run."""
        named = [self._tests_of(path) for path in edited]
        chosen = set().union(*named) if all(named) else set(self._tests.glob("*.js" if self._npm else "test_*.py"))
        chosen |= {self.before / path for path in self.task["test_files"] if (self.before / path).exists()}
        paths = [shlex.quote(str(path.relative_to(self.before))) for path in sorted(chosen)]
        if self._npm:
            command, passed = "; ".join(f"node {path}" for path in paths), r"^ok \d+ (.*)"
        else:
            command = f"PYTHONPATH=./{self._imports_from} python -m pytest -q -rp --tb=no {' '.join(paths)}"
            command, passed = f"{command} --continue-on-collection-errors", r"^PASSED (.*)"
        with self._variant(files) as folder:
            return Counter(re.findall(passed, self._shell(command, folder).stdout, re.MULTILINE))

    def _tests_of(self, path):
        path = Path(path)
        return set(self._tests.glob(path.name if self._npm else f"test_{path.stem}*.py"))

    @contextmanager
    def _variant(self, files):
        # The path is always the same, since the names of some tests hold it.
        folder = shutil.copytree(self.before, self._scratch / "variant")
        try:
            for path, text in files.items():
                (folder / path).write_text(text)
            yield folder
        finally:
            shutil.rmtree(folder)

    def _shell(self, command, folder):
        return subprocess.run(
            ["timeout", str(TEST_SECONDS), "bash", "-c", command],
            cwd=folder,
            env=self._environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
