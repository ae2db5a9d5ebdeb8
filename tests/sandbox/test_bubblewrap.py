"""What a bubblewrap sandbox sees of the machine, and how it ends or fails to start."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from overnight.errors import InputError
from overnight.sandbox.bubblewrap.launch import advice
from overnight.sandbox.types import Egress, SandboxUnreachableError
from tests.sandbox.shell import output


@pytest.fixture
def backend():
    return "bubblewrap"


def write(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)


def with_path(*folders, **variables):
    return {"PATH": ":".join([*map(str, folders), os.environ["PATH"]])} | {k: str(v) for k, v in variables.items()}


async def visible(sandbox, *paths):
    listed = await output(sandbox, f"for p in {' '.join(map(str, paths))}; do [ ! -s $p ] || echo $p; done")
    return [Path(line) for line in listed.splitlines()]


async def test_the_hosts_files_variables_and_processes_are_out_of_sight(sandbox_with, settings, tmp_path):
    write(tmp_path, {"secret": "dummy", "home/secret": "dummy"})
    sandbox = await sandbox_with({"OPENAI_API_KEY": "dummy-key"})
    assert await visible(sandbox, tmp_path / "secret", settings.home, "/etc/shadow", "/etc/ssh", __file__) == []
    assert "dummy-key" not in await output(sandbox, "env; cat /proc/1/cmdline")
    assert len((await output(sandbox, "echo /proc/[0-9]*")).split()) == 2


async def test_the_hosts_loopback_is_not_the_sandboxs(sandbox, origin):
    result = await sandbox.run(f": </dev/tcp/127.0.0.1/{origin.port}", timeout=10)
    assert b"Connection refused" in result.head


async def test_commands_have_no_privilege_and_own_nothing_of_the_hosts(sandbox):
    # Some builds of bwrap leave the newest bits in the bounding set, which only root can clear afterwards.
    # That set limits what a program may gain, and NoNewPrivs allows no gain at all.
    sets = "Inh|Prm|Eff|Amb" if os.geteuid() else "Inh|Prm|Eff|Amb|Bnd"
    status = await output(sandbox, f"grep -E '^(Cap({sets})|NoNewPrivs)' /proc/self/status | cut -f2 | sort -u")
    assert status.split() == ["0000000000000000", "1"]
    places = "/ /usr /etc /dev /run/overnight /run/overnight/runner /etc/passwd /proc/sys/kernel/core_pattern"
    assert await output(sandbox, f"for p in {places}; do [ ! -w $p ] || echo $p; done; [ ! -O /dev/null ]") == ""


@pytest.mark.root
async def test_under_root_what_only_root_may_read_stays_closed(sandbox_with, tmp_path):
    if os.geteuid():
        pytest.skip("needs root")
    write(tmp_path, {"tool/key": "dummy", "tool/open": "open"})
    (tmp_path / "tool/key").chmod(0o600)
    sandbox = await sandbox_with(sandbox_paths=(tmp_path / "tool",))
    assert await output(sandbox, f"cat {tmp_path}/tool/* 2>/dev/null; true") == "open"


async def test_temporary_files_are_on_the_homes_disk(sandbox):
    assert len(set((await output(sandbox, "stat -c %d /workspace /tmp /var/tmp /dev/shm")).split())) == 1


async def test_toolchains_are_shown_without_credentials_or_their_surroundings(sandbox_with, tmp_path):
    home = tmp_path / "person"
    hidden = [".cargo/credentials.toml", ".ssh/id", ".local/share/keys", "node/etc/npmrc", "project/notes"]
    write(home, dict.fromkeys(hidden, "dummy"))
    write(
        home,
        {
            ".cargo/bin/tool-a": "echo a",
            ".pyenv/shims/tool-b": "cat $PYENV_ROOT/versions/b",
            ".pyenv/versions/b": "b\n",
            "node/bin/tool-c": f"cat {home}/node/lib/node_modules/c",
            "node/lib/node_modules/c": "c\n",
            "project/bin/tool-d": "echo d",
            ".local/share/pipx/e/bin/tool-e": "echo e",
            ".local/bin/other": "",
        },
    )
    (home / ".local/bin/tool-e").symlink_to("../share/pipx/e/bin/tool-e")
    folders = [home / name for name in (".cargo/bin", ".pyenv/shims", "node/bin", "project/bin", ".local/bin", "")]
    sandbox = await sandbox_with(with_path(*folders, HOME=home, PYENV_ROOT=""))
    assert await output(sandbox, "for t in a b c d e; do tool-$t; done | xargs") == "a b c d e"
    assert await visible(sandbox, *(home / name for name in hidden)) == []
    assert not (await sandbox.run(f"touch {home}/node/new", timeout=10)).ok


async def test_a_virtual_environment_on_the_path_brings_its_python(sandbox_with, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    sandbox = await sandbox_with(with_path(tmp_path / "venv/bin"))
    assert await output(sandbox, "python -c 'import ssl, sys; print(sys.prefix)'") == str(tmp_path / "venv")


async def test_overnights_home_stays_hidden_within_a_shown_folder(sandbox_with, tmp_path):
    write(tmp_path, {"tools/open": "open", "tools/state/secret": "dummy"})
    sandbox = await sandbox_with(home=tmp_path / "tools/state", sandbox_paths=(tmp_path / "tools",))
    assert await output(sandbox, f"cd {tmp_path}/tools; find -type f") == "./open"


async def test_the_hosts_certificates_and_mirrors_come_without_logins(sandbox_with, tmp_path):
    write(tmp_path, {"ca.pem": "authority", "person/.npmrc": "registry=https://me:dummy@npm.test/\n_authToken=dummy"})
    environ = {"HOME": tmp_path / "person", "SSL_CERT_FILE": tmp_path / "ca.pem"}
    sandbox = await sandbox_with(with_path(**environ, PIP_INDEX_URL="https://me:dummy@pip.test/simple"))
    seen = await output(sandbox, "cat $SSL_CERT_FILE /etc/pip.conf $NPM_CONFIG_GLOBALCONFIG; env")
    assert seen.startswith("authority")
    assert "index-url = https://pip.test/simple" in seen
    assert "registry = https://npm.test/" in seen
    assert "dummy" not in seen


@pytest.mark.parametrize("path", ["/", "~", "/no/such/folder"])
async def test_a_path_that_cannot_be_shown_is_an_error(open_backend, path):
    with pytest.raises(InputError, match="OVERNIGHT_SANDBOX_PATHS"):
        await open_backend(sandbox_paths=(Path(path),)).check()


async def test_a_listed_host_that_is_not_one_is_an_error(open_backend):
    with pytest.raises(InputError, match="OVERNIGHT_ALLOWED_HOSTS"):
        await open_backend(allowed_hosts=("*",)).check()


async def test_a_deep_home_with_odd_characters_works(open_backend, tmp_path):
    home = tmp_path / ("deep é " * 20) / ("$x" * 50)
    await open_backend(home=home).check()
    assert list((home / "sandboxes/live").iterdir()) == []


async def test_destroying_copes_with_any_tree_and_follows_no_link(sandboxes, sandbox, settings, tmp_path):
    write(tmp_path, {"outside/file": "kept"})
    tree = "mkdir -p $(printf 'd/%.0s' {1..1500}) shut/in; mkfifo pipe; chmod 0 shut/in shut ."
    await output(sandbox, f"ln -s {tmp_path}/outside link; {tree}")
    await sandboxes.destroy("")
    assert list((settings.home / "sandboxes/live").iterdir()) == []
    assert (tmp_path / "outside/file").read_text() == "kept"


async def test_a_link_left_above_a_mount_point_makes_nothing_on_the_host(open_backend, tmp_path):
    if not tmp_path.is_relative_to("/tmp"):
        pytest.skip("needs pytest's folder to be in /tmp, which sandboxes can write")
    write(tmp_path, {"tool/file": "shown", "outside/file": ""})
    backend = open_backend(sandbox_paths=(tmp_path / "tool",))
    sandbox = await backend.create("test", egress=Egress(), env={})
    await output(sandbox, f"mv {tmp_path} /tmp/moved && ln -s /oldroot{tmp_path}/outside {tmp_path}")
    await backend.stop("test")
    assert await output(await backend.attach("test"), f"cat {tmp_path}/tool/file") == "shown"
    assert [path.name for path in (tmp_path / "outside").iterdir()] == ["file"]


OWNER = """
import asyncio
from overnight import settings
from overnight.sandbox.backends import open_sandboxes
from overnight.sandbox.types import Egress

async def main():
    sandbox = await open_sandboxes(settings.load(), None, None).create("test", egress=Egress(), env={"A": "kept"})
    await sandbox.run("touch file; setsid sleep 999 &", timeout=10)
    print("started", flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_a_sandbox_has_one_owner_and_dies_with_it(sandboxes, settings):
    environ = os.environ | {"OVERNIGHT_HOME": str(settings.home)}
    with subprocess.Popen([sys.executable, "-c", OWNER], env=environ, stdout=subprocess.PIPE) as owner:
        try:
            assert owner.stdout.readline() == b"started\n"
            descendants = psutil.Process(owner.pid).children(recursive=True)
            with pytest.raises(SandboxUnreachableError, match="another Overnight process"):
                await sandboxes.attach("test")
        finally:
            owner.kill()
    assert len(descendants) == 3
    async with asyncio.timeout(30):
        while any(map(is_alive, descendants)):
            await asyncio.sleep(0.01)
    sandbox = await sandboxes.attach("test")
    assert (sandbox.restarted, await output(sandbox, "echo $A *")) == (True, "kept file")


async def test_a_killed_runner_is_unreachable_until_attached_again(sandboxes, sandbox, settings):
    (bwrap,) = [p for p in psutil.Process().children() if str(settings.home) in " ".join(p.cmdline())]
    bwrap.children()[0].kill()
    with pytest.raises(SandboxUnreachableError):
        await sandbox.run("sleep 999", timeout=999)
    assert (await sandboxes.attach("test")).restarted


@pytest.mark.parametrize(
    ("stub", "said"),
    [("#!/bin/sh\nexit 1", "without a word"), ("#!/bin/sh\necho no luck >&2", "no luck"), ("junk", "Exec format")],
)
async def test_a_broken_bwrap_is_diagnosed_and_nothing_runs(open_backend, tmp_path, monkeypatch, stub, said):
    write(tmp_path, {"stubs/bwrap": stub})
    monkeypatch.setenv("PATH", with_path(tmp_path / "stubs")["PATH"])
    backend = open_backend()
    for attempt in (backend.check(), backend.create("test", egress=Egress(), env={})):
        with pytest.raises(InputError, match=f"{said}.*Install bubblewrap") as raised:
            await attempt
        assert raised.value.code == "sandbox_unusable"


async def test_a_bwrap_that_cannot_be_installed_is_diagnosed(open_backend, tmp_path, monkeypatch):
    write(tmp_path, {"not-a-folder": ""})
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="install bubblewrap yourself") as raised:
        await open_backend(cache=tmp_path / "not-a-folder").check()
    assert raised.value.code == "sandbox_unusable"


@pytest.mark.parametrize(
    ("files", "fix"),
    [
        ({"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}, "AppArmor"),
        ({"proc/sys/user/max_user_namespaces": "0\n"}, "user.max_user_namespaces"),
        ({"proc/sys/kernel/unprivileged_userns_clone": "0\n"}, "unprivileged_userns_clone=1"),
        ({".dockerenv": ""}, "seccomp=unconfined"),
    ],
)
def test_the_advice_fits_the_machine(tmp_path, files, fix):
    write(tmp_path, files)
    assert fix in advice("bwrap: setting up uid map: Permission denied", tmp_path)
