"""The way out, from inside real sandboxes, to servers on loopback."""

import base64

import pytest

from overnight.sandbox.types import Egress
from tests.sandbox.shell import output

OPEN = Egress(any_public_host=True)
NO_UPSTREAM = dict.fromkeys(("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"), "")


async def send(sandbox, request, port="${http_proxy##*:}", **options):
    script = f'exec 3<>/dev/tcp/127.0.0.1/{port}; printf %s "$REQUEST" >&3; cat <&3'
    return await sandbox.run(script, timeout=60, env={"REQUEST": request}, **options)


def get(address):
    return f"GET http://{address}/path?q=1 HTTP/1.1\r\nHost: {address}\r\n\r\n"


def tunnel(address):
    return f"CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n\r\nGET / HTTP/1.0\r\n\r\n"


def status(result):
    return int(result.head.split()[1])


@pytest.mark.parametrize("request_to", [get, tunnel])
async def test_a_host_is_refused_until_the_operator_lists_it(sandboxes, origin, listed_hosts, request_to):
    sandbox = await sandboxes.create("test", egress=OPEN, env={})
    refused = await send(sandbox, request_to(origin.address), id="one")
    (refusal,) = refused.refusals
    assert (status(refused), origin.requests, await sandbox.hosts_reached()) == (403, [], set())
    assert refusal.message.endswith(f"overnight allow {origin.address}")
    assert refusal.message in refused.head.decode()

    listed_hosts.add(refusal.host)
    allowed = await send(sandbox, request_to(origin.address))
    assert (allowed.head[-5:], allowed.refusals) == (b"hello", ())
    assert (await sandbox.run("true", timeout=10, id="one")).refusals == (refusal,)


@pytest.mark.repeat("docker")
async def test_the_settings_list_hosts_and_a_port_opens_only_itself(sandbox_with, start_origin):
    listed, other = await start_origin(), await start_origin()
    sandbox = await sandbox_with(allowed_hosts=(listed.address,))
    assert [status(await send(sandbox, get(origin.address))) for origin in (listed, other)] == [200, 403]


@pytest.mark.parametrize("host", ["localhost", "[::ffff:127.0.0.1]", "2130706433"])
@pytest.mark.repeat("docker")
async def test_a_repositorys_own_list_opens_no_private_address(sandboxes, origin, host):
    sandbox = await sandboxes.create("test", egress=Egress(hosts=frozenset({host})), env={})
    result = await send(sandbox, tunnel(f"{host}:{origin.port}"))
    assert "not public" in result.refusals[0].message
    assert origin.requests == []


async def test_only_the_checked_request_is_forwarded(sandbox, origin, listed_hosts):
    listed_hosts.add(origin.address)
    headers = "Host: other.test\r\nProxy-Authorization: x\r\nContent-Length: 4"
    await send(sandbox, f"POST http://{origin.address}/a?b HTTP/1.1\r\n{headers}\r\n\r\nbody" + get("other.test"))
    expected = f"POST /a?b HTTP/1.1\r\nHost: {origin.address}\r\nConnection: close\r\nContent-Length: 4\r\n\r\nbody"
    assert origin.requests == [expected.encode()]


@pytest.mark.parametrize("text", ["junk\r\n\r\n", "GET / HTTP/1.0\r\n\r\n", tunnel("a;b:1"), "GET /" + "x" * 100_000])
@pytest.mark.repeat("docker")
async def test_what_is_not_a_proxy_request_is_a_400(sandbox, text):
    assert status(await send(sandbox, text)) == 400


async def test_a_loopback_mirror_opens_its_own_port_and_only_to_set_up(open_backend, start_origin):
    mirror, other = await start_origin(), await start_origin()
    backend = open_backend({"PIP_INDEX_URL": f"http://{mirror.address}/simple"})
    set_up = await backend.create("set-up", egress=OPEN, env={})
    assert (await send(set_up, "GET / HTTP/1.0\r\n\r\n", mirror.port)).head.endswith(b"hello")
    assert status(await send(set_up, get(f"localhost:{mirror.port}"))) == 200
    assert status(await send(set_up, get(other.address))) == 403

    after = await backend.create("after", egress=Egress(hosts=frozenset({"localhost"})), env={})
    assert status(await send(after, get(f"localhost:{mirror.port}"))) == 200
    assert status(await send(after, get(mirror.address))) == 403


async def test_a_restart_keeps_the_egress_and_the_hosts_reached(open_backend, origin):
    backend = open_backend({"PIP_INDEX_URL": f"http://{origin.address}/simple"})
    await send(await backend.create("test", egress=OPEN, env={}), get(origin.address))
    await backend.stop("test")
    sandbox = await backend.attach("test")
    assert await sandbox.hosts_reached() == {"127.0.0.1"}
    assert status(await send(sandbox, get(origin.address))) == 200


@pytest.mark.parametrize(
    ("request_to", "line"), [(get, b"GET http://192.0.2.1:81/path?q=1 "), (tunnel, b"CONNECT 192.0.2.1:81 ")]
)
@pytest.mark.repeat("docker")
async def test_an_upstream_proxy_gets_allowed_requests_and_its_login(
    sandbox_with, origin, listed_hosts, request_to, line
):
    proxy = f"http://me:dummy%40@{origin.address}"
    sandbox = await sandbox_with(NO_UPSTREAM | {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy})
    assert status(await send(sandbox, request_to("192.0.2.1:81"))) == 403
    listed_hosts.add("192.0.2.1")
    assert (await send(sandbox, request_to("192.0.2.1:81"))).head.endswith(b"hello")
    (request,) = origin.requests
    assert request.startswith(line)
    assert base64.b64encode(b"me:dummy@") in request
    assert "dummy" not in await output(sandbox, "env")


async def test_ordinary_tools_find_the_proxy(sandbox):
    result = await sandbox.run("git ls-remote https://unlisted.test/repo.git", timeout=60)
    assert b"403" in result.head
    assert [refusal.message.rpartition(": ")[2] for refusal in result.refusals] == ["overnight allow unlisted.test"]
