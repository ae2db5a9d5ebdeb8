"""What Docker and Kubernetes sandboxes do with images."""

import io
import tarfile

import pytest

from overnight.errors import InputError
from overnight.sandbox.types import Egress, SandboxGoneError
from tests.cluster.tools import TOOLS, pack_image
from tests.fixtures.sandbox import CONTAINERS
from tests.sandbox.shell import output


@pytest.fixture(params=CONTAINERS)
def backend(request):
    return request.param


def busybox_image(cluster, backend, folder, name, *host_files):
    """Without a C library, unless the host's is among its files."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as files:
        for path in ("bin/sh", "bin/busybox"):
            files.add(TOOLS / "deb/bin/busybox", path)
        for path in host_files:
            files.add(path)
    pack_image(folder / "image.tar", f"localhost/{name}:1", layer.getvalue(), {})
    cluster.load(folder / "image.tar", for_docker=backend == "docker")
    return f"localhost/{name}:1"


async def test_commands_have_no_privilege_no_token_and_the_images_variables(sandbox):
    facts = "id -un; grep -E 'CapEff|NoNewPrivs' /proc/self/status | cut -f2; ls /var/run/secrets; echo $PIP_CERT"
    assert (await output(sandbox, f"{{ {facts}; }} 2>/dev/null")).split()[:3] == ["agent", "0" * 16, "1"]
    assert not (await sandbox.run("touch /run/overnight/runtime/bin/x || touch /usr/x", timeout=10)).ok
    assert "KUBERNETES" not in await output(sandbox, "env")
    assert await output(sandbox, "echo $PATH | grep -c /usr/sbin; rg --version | grep -c ^ripgrep") == "1\n1"


async def test_an_image_without_glibc_is_named_with_what_it_lacks(sandboxes, cluster, backend, tmp_path):
    image = busybox_image(cluster, backend, tmp_path, "no-glibc")
    with pytest.raises(InputError, match=f"{image} has no glibc.*Alpine"):
        await sandboxes.create("test", egress=Egress(), env={}, container=image)
    assert await sandboxes.names() == set()


async def test_an_image_without_git_is_named_with_what_it_lacks(sandboxes, cluster, backend, tmp_path):
    needed = {word for word in cluster.run("ldd", "/bin/bash").split() if word.startswith("/")}
    folder = next(path for path in needed if "libc.so" in path).rpartition("/")[0]
    glibc = [
        f"{folder}/{name}" for name in ("libm.so.6", "libdl.so.2", "libpthread.so.0", "libutil.so.1", "librt.so.1")
    ]
    image = busybox_image(cluster, backend, tmp_path, "no-git", "/bin/bash", *needed, *glibc)
    with pytest.raises(InputError, match=f"{image} cannot run git"):
        await sandboxes.create("test", egress=Egress(), env={}, container=image)
    assert await sandboxes.names() == set()


async def test_an_image_that_cannot_be_pulled_says_so_and_leaves_nothing(sandboxes):
    with pytest.raises(InputError, match=r"localhost/Missing:1 cannot be pulled.*must be lowercase"):
        await sandboxes.create("test", egress=Egress(), env={}, container="localhost/Missing:1")
    assert await sandboxes.names() == set()


async def test_an_image_in_several_parts_comes_back_whole_and_a_damaged_one_is_dropped(sandboxes, sandbox, settings):
    digest = await output(sandbox, "head -c 20M /dev/urandom > big; ln -s big link; chmod 700 big; sha256sum link")
    await sandboxes.freeze("test", "image")
    copy = await sandboxes.create("copy", egress=Egress(), env={}, image="image")
    assert await output(copy, "test -L link -a -x big && sha256sum link") == digest

    max((settings.home / "blobs/image-parts/image").iterdir()).write_bytes(b"other")
    with pytest.raises(SandboxGoneError):
        await sandboxes.create("copy", egress=Egress(), env={}, image="image")
    assert not await sandboxes.has_image("image")
