"""The product as it is installed: from the wheel, away from the checkout, by an ordinary user."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

import pytest

from overnight import programs
from tests.fixtures.repos import git
from tests.fixtures.servers import CACHE
from tests.fixtures.stack import processes_of

ROOT = Path(__file__).parents[2]
SOURCES = ("core", "activities", "workflows", "api", "cli")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


def demo(python, wheel, folder, environ, **options):
    """Runs the demo with the wheel's files ahead of the libraries, and the checkout nowhere in sight."""
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    environ |= {"PYTHONPATH": f"{folder}/site:{folder}/libraries", "OVERNIGHT_HOME": f"{folder}/home"}
    command = [python, "-m", "overnight_cli", "demo", "--json"]
    done = subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    assert processes_of(folder / "home") == []
    return json.loads(done.stdout)


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def test_the_wheel_holds_every_source_file(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    sources = {path.relative_to(ROOT / top) for top in SOURCES for path in (ROOT / top).rglob("*") if path.is_file()}

    assert {str(path) for path in sources if "__pycache__" not in path.parts} <= packed


def test_the_demo_runs_from_the_wheel(wheel, tmp_path):
    (tmp_path / "libraries").symlink_to(sysconfig.get_path("purelib"))

    run = demo(sys._base_executable, wheel, tmp_path, dict(os.environ))

    assert run["verification"]["verdict"] == "verified"
    assert git(run["git"]["branches"][0]["repoUrl"], "branch", "--list", "overnight/*")


@pytest.mark.root
async def test_the_demo_runs_for_a_user_who_is_not_root(wheel, monkeypatch):
    if os.geteuid() != 0:
        pytest.skip("becoming another user needs root")
    nobody = pwd.getpwnam("nobody")
    # Root's own Python, libraries and cache may be closed to others, so the user gets their own.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        folder.chmod(0o755)
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        for downloads in ("packages", "repodata"):
            (CACHE / downloads).mkdir(parents=True, exist_ok=True)
            (folder / downloads).symlink_to(CACHE / downloads)
        monkeypatch.setenv("PATH", "")
        python = await programs.provide(programs.Program("python3", f"python={version}"), folder)
        monkeypatch.undo()
        unused = shutil.ignore_patterns("mypy", "kubernetes")
        shutil.copytree(sysconfig.get_path("purelib"), folder / "libraries", ignore=unused, copy_function=link_or_copy)
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        certificates = {name: value for name, value in os.environ.items() if "SSL" in name or "proxy" in name.lower()}
        environ = certificates | {"HOME": scratch, "PATH": f"{python.parent}:{os.defpath}"}

        run = demo(python, wheel, folder, environ, user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])

    assert run["verification"]["verdict"] == "verified"
