import asyncio
import datetime
import gzip
import ssl
import tracemalloc
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from overnight.errors import InputError, TransientError
from overnight.sandbox import addresses, mirrors, outbound
from overnight.sandbox.outbound import download, outbound_client

LOOPBACK = frozenset({"127.0.0.1"})


class Site:
    """Answers every request with the next of `answers`, and then with the last again."""

    def __init__(self, answers):
        self.answers = list(answers)
        self.requests = []
        self.port = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    async def serve(self, reader, writer):
        try:
            self.requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(self.answers.pop(0) if len(self.answers) > 1 else self.answers[0])
            await reader.read()
        except (OSError, EOFError):
            pass
        finally:
            writer.close()


def answer(body=b"", status=200, **headers):
    fields = {"content_length": len(body), "connection": "close"} | headers
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + body


@pytest.fixture
async def site():
    servers = []

    async def start(*answers, tls=None):
        made = Site(answers)
        servers.append(await asyncio.start_server(made.serve, "127.0.0.1", 0, ssl=tls))
        made.port = servers[-1].sockets[0].getsockname()[1]
        return made

    yield start
    for server in servers:
        server.close()


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """Names under `.test` lead to this machine, and no other is known."""
    asked = []

    async def resolve(host):
        asked.append(host)
        return [ip_address("127.0.0.1")] if host == "127.0.0.1" or host.endswith(".test") else []

    async def no_mirrors(_):
        return []

    monkeypatch.setattr(addresses, "resolve", resolve)
    monkeypatch.setattr(mirrors, "endpoints", no_mirrors)
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return asked


@pytest.mark.parametrize("host", ["127.0.0.1", "files.test"])
async def test_a_private_address_is_reached_only_when_listed(site, host):
    server = await site(answer(b"hello"))
    url = f"http://{host}:{server.port}/"
    with pytest.raises(InputError, match=f"overnight allow {host}:{server.port}") as raised:
        await download(url, frozenset({f"{host}:1"}), limit=5)
    assert (raised.value.code, server.requests) == ("host_refused", [])
    assert await download(url, frozenset({host}), limit=5) == b"hello"


async def test_a_name_is_resolved_once_and_stays_in_the_request(site, lookups):
    server = await site(answer())
    async with await outbound_client(frozenset({"files.test"})) as client:
        for _ in range(2):
            response = await client.post(f"http://files.test:{server.port}/", content=b"x")
    assert (lookups, response.url.host) == (["files.test"], "files.test")
    assert f"Host: files.test:{server.port}\r\n" in server.requests[1]


async def test_the_certificate_is_checked_against_the_name(site, tmp_path, monkeypatch):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=files.test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("files.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, encoding = tmp_path / "site.pem", serialization.Encoding.PEM
    private = key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    pem.write_bytes(certificate.public_bytes(encoding) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    server = await site(answer(b"hello"), tls=tls)
    assert await download(f"https://files.test:{server.port}/", frozenset({"*.test"}), limit=5) == b"hello"
    with pytest.raises(TransientError, match="certificate"):
        await download(f"https://other.test:{server.port}/", frozenset({"*.test"}), limit=5)


async def test_every_hop_of_a_redirect_is_checked(site):
    second = await site(answer(b"hello"))
    # Its body never arrives, and nothing waits for it.
    first = await site(answer(status=302, location=second.url, content_length=10**12))
    with pytest.raises(InputError, match="was refused"):
        await download(first.url, frozenset({f"127.0.0.1:{first.port}"}), limit=5)
    assert second.requests == []
    assert await download(first.url, LOOPBACK, limit=5) == b"hello"


async def test_an_upstream_proxy_is_used(site, monkeypatch):
    proxy = await site(answer(b"hello"))
    monkeypatch.setenv("http_proxy", f"http://me:dummy@127.0.0.1:{proxy.port}")
    assert await download("http://files.invalid/a", frozenset(), limit=5) == b"hello"
    assert proxy.requests[0].startswith("GET http://files.invalid/a ")
    assert "Proxy-Authorization: Basic " in proxy.requests[0]


async def test_netrc_is_not_read(site, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password dummy\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server = await site(answer())
    await download(server.url, LOOPBACK, limit=5)
    assert "authorization" not in server.requests[0].lower()


@pytest.mark.parametrize(
    ("reply", "kind", "says"),
    [
        (answer(status=404), InputError, "answered 404"),
        (answer(status=429), TransientError, "answered 429"),
        (answer(status=503), TransientError, "answered 503"),
        (answer(b"123456"), InputError, "over 5 bytes"),
        (answer(b"plain", content_encoding="gzip"), InputError, "damaged"),
        (answer(status=302, location="/?key=dummy"), InputError, "lead nowhere"),
        (answer(status=302, location="ftp://files.test/?key=dummy"), InputError, "not a web address"),
        (b"key=dummy\r\n\r\n", TransientError, "connection broke"),
    ],
)
async def test_a_failure_names_its_cause_and_no_key(site, reply, kind, says):
    server = await site(reply)
    with pytest.raises(kind, match=says) as raised:
        await download(f"http://me:dummy@127.0.0.1:{server.port}/?key=dummy", LOOPBACK, limit=5)
    assert "dummy" not in raised.value.message


@pytest.mark.parametrize(
    "url",
    [
        "",
        "a.test",
        "ftp://a.test",
        "ftp://a.test:81",
        "http://",
        "http://a.test:0",
        "http://a b/",
        "http://[",
        "\ud800",
    ],
)
async def test_what_is_not_a_web_address_is_refused(url, lookups):
    with pytest.raises(InputError, match="not a web address"):
        await download(url, LOOPBACK, limit=5)
    assert lookups == []


async def test_a_download_has_a_deadline(site, monkeypatch):
    monkeypatch.setattr(outbound, "DOWNLOAD_SECONDS", 0.2)
    server = await site(answer(b"1", content_length=2))
    with pytest.raises(TransientError, match="took too long"):
        await download(server.url, LOOPBACK, limit=5)


async def test_the_end_of_a_compressed_body_is_kept_in_little_memory(site):
    server = await site(answer(gzip.compress(bytes(30_000_000) + b"the end", 1), content_encoding="gzip"))
    tracemalloc.start()
    try:
        assert await download(server.url, LOOPBACK, limit=7, keep_end=True) == b"the end"
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


async def test_the_search_for_the_end_stops(site, monkeypatch):
    monkeypatch.setattr(outbound, "MAX_SCANNED_BYTES", 10)
    server = await site(answer(b"0123456789", content_length=10**12))
    assert await download(server.url, LOOPBACK, limit=3, keep_end=True) == b"789"
