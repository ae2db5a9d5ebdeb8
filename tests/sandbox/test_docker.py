import asyncio
import hashlib
import random

import pytest

from overnight.errors import InputError
from overnight.sandbox.types import Egress, SandboxGoneError, SandboxUnreachableError
from tests.fixtures.sandbox import ON_THE_CLUSTER
from tests.sandbox.shell import output

pytestmark = list(ON_THE_CLUSTER)


@pytest.fixture
def backend():
    return "docker"


async def test_a_container_has_limits_and_no_network_and_is_gone_once_removed(sandboxes, sandbox, cluster):
    container = await output(sandbox, "grep -om1 'containers/[0-9a-f]*' /proc/self/mountinfo | cut -d/ -f2")
    limits = cluster.run("docker", "inspect", "--format={{.HostConfig.Memory}} {{.HostConfig.PidsLimit}}", container)
    assert (limits.split(), await output(sandbox, "ls /sys/class/net")) == ([str(8448 << 20), "4160"], "lo")
    cluster.run("docker", "rm", "--force", container)
    with pytest.raises(SandboxUnreachableError):
        await sandbox.run("true", timeout=10)
    with pytest.raises(SandboxGoneError):
        await sandboxes.attach("test")


async def test_an_engine_that_is_down_is_unreachable_and_loses_nothing(open_backend, sandboxes, sandbox, tmp_path):
    await output(sandbox, "touch work")
    await sandboxes.close()
    down = open_backend({"DOCKER_HOST": f"unix://{tmp_path}/none"})
    with pytest.raises(SandboxUnreachableError):
        await down.attach("test")
    with pytest.raises(InputError, match=r"No container can start.*docker run"):
        await down.check()
    down.destroy = sandboxes.destroy
    assert await output(await sandboxes.attach("test"), "ls") == "work"


async def test_a_large_download_passes_through_the_runners_connection(sandboxes, listed_hosts, large_file):
    address, digest = large_file
    listed_hosts.add(address)
    sandbox = await sandboxes.create("test", egress=Egress(), env={"no_proxy": "", "NO_PROXY": ""})
    fetch = f"import hashlib, urllib.request as u; print(hashlib.md5(u.urlopen('http://{address}').read()).hexdigest())"
    # The three may write at the same moment, so their line ends can be anywhere.
    printed = await output(sandbox, f'for _ in 1 2 3; do python3 -c "{fetch}" & done; wait')
    assert "".join(printed.split()) == digest * 3


@pytest.fixture
async def large_file():

    data = random.Random(1).randbytes(20 << 20)

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n" + data)
        await writer.drain()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", hashlib.md5(data).hexdigest()
