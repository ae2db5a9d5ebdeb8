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
from tests.fixtures.browser import dashboard_files
from tests.fixtures.repos import git
from tests.fixtures.servers import CACHE
from tests.fixtures.stack import processes_of

ROOT = Path(__file__).parents[2]
SOURCES = ("core", "activities", "workflows", "api", "cli")
STATIC = "overnight_api/static"
# It notes each call, and makes what the real one would.
NPM = f"""#!/bin/sh
echo "$1" >> ../calls
[ "$1" = ci ] && exec mkdir -p node_modules
[ -e broken ] && echo "src/main.tsx is broken" && exit 1
mkdir -p ../api/{STATIC} && touch ../api/{STATIC}/index.html
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return pack("wheel", ROOT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def source(tmp_path):
    """The unpacked sdist."""
    (folder := tmp_path / "source").mkdir()
    subprocess.run(
        ["tar", "-xf", pack("sdist", ROOT, tmp_path / "sdist"), "--strip-components=1"], cwd=folder, check=True
    )
    return folder


def pack(target, source, folder, **options):
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder]
    subprocess.run(command, cwd=source, check=True, **options)
    return next(folder.iterdir())


def dashboard_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {"index.html", *dashboard_files(archive.read(f"{STATIC}/index.html"))}
        return {name: archive.read(f"{STATIC}/{name}") for name in names}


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


def test_only_the_weights_extra_brings_pytorch(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = [each for each in archive.namelist() if each.endswith(".dist-info/METADATA")]
        lines = [line for line in archive.read(name).decode().splitlines() if line.startswith("Requires-Dist: torch")]
    # The pins are all that a base install and the tests bring, directly or not.
    pinned = {line.partition("==")[0] for line in (ROOT / "constraints.txt").read_text().splitlines()}

    assert [line.partition("; ")[2] for line in lines] == ["extra == 'weights'"]
    assert ("numpy" in pinned, pinned & {"torch", "transformers", "peft"}) == (True, set())


def test_the_wheel_holds_the_dashboard_and_so_does_one_made_from_the_sdist_without_node(wheel, source, tmp_path):
    environ = os.environ | {"PATH": str(tmp_path / "nothing"), "OVERNIGHT_CACHE": str(tmp_path / "cache")}

    second = pack("wheel", source, tmp_path / "second", env=environ)

    assert dashboard_in(second) == dashboard_in(wheel)
    assert not (tmp_path / "cache").exists()
    assert not (source / "web/node_modules").exists()


def test_the_dashboard_is_built_and_its_packages_installed_only_after_a_change(source, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    for name, script in (("node", "#!/bin/sh\necho v24.0.0"), ("npm", NPM)):
        (tools / name).write_text(script)
        (tools / name).chmod(0o755)
    environ = os.environ | {"PATH": f"{tools}:{os.defpath}"}

    def build_after(changed):
        with (source / changed).open("a") as file:
            file.write("\n")
        (source / "calls").write_text("")
        command = [sys.executable, source / "scripts/dashboard.py", "build"]
        done = subprocess.run(command, env=environ, capture_output=True, text=True)
        return done.returncode, (source / "calls").read_text().split(), "is broken" in done.stderr

    assert build_after("web/src/new.ts") == (0, ["ci", "run"], False)
    assert build_after("README.md") == build_after("web/openapi.json") == (0, [], False)
    assert build_after("web/index.html") == (0, ["run"], False)
    assert build_after("web/package-lock.json") == (0, ["ci", "run"], False)
    assert build_after("web/broken") == build_after("README.md") == (1, ["run"], True)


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
