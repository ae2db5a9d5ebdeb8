from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overnight.errors import InputError
from overnight.sandbox import upstream
from overnight.sandbox.addresses import is_public, parse_host, require_reachable, shares_mirror
from overnight.sandbox.hosts import matches

NOT_PUBLIC = (
    "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192 "
    "168.63.129.16 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00:ec2::254 fec0::1 ff0e::1 ::127.0.0.1 "
    "::ffff:127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1"
)


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_special_addresses_are_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["93.184.216.34", "172.32.0.1", "2606:4700::1"])
def test_ordinary_addresses_are_public(address):
    assert is_public(ip_address(address))


@given(st.ip_addresses(v=4), st.sampled_from(["::ffff:", "64:ff9b::"]))
def test_an_ipv4_address_is_judged_the_same_in_ipv6_form(address, prefix):
    assert is_public(ip_address(f"{prefix}{address}")) == is_public(address)


@pytest.mark.parametrize(
    ("address", "port", "expected"),
    [
        ("10.0.0.5", 8081, True),
        ("::ffff:10.0.0.5", 443, True),
        ("10.0.0.5", 22, False),
        ("10.0.0.6", 8081, False),
        ("127.0.0.1", 3141, True),
        ("127.0.0.1", 80, False),
    ],
)
def test_a_mirror_opens_only_its_address_and_ports(address, port, expected):
    mirrors = [(ip_address("10.0.0.5"), 8081), (ip_address("127.0.0.1"), 3141)]
    assert shares_mirror(ip_address(address), port, mirrors) is expected


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (" Example.COM. ", "example.com"),
        ("*.example.com:8443", "*.example.com:8443"),
        ("https://me:dummy@example.com:8443/a?b", "example.com:8443"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("0:0::1", "[::1]"),
        ("[::1]:80", "[::1]:80"),
    ],
)
def test_patterns_are_normalized(text, pattern):
    assert parse_host(text) == pattern


@pytest.mark.parametrize(
    "text", ["", "*", "a.*.com", "a b", "a..b", "a:0", "a:70000", "*.0.0.1", "a/b", "a;b", "a" * 64]
)
def test_what_is_not_a_pattern_is_refused_with_examples(text):
    with pytest.raises(InputError, match=r"Write it as example\.com"):
        parse_host(text)


@given(st.text() | st.text("ab.:*[]0-ß"))
def test_any_text_is_refused_or_has_a_stable_normal_form(text):
    try:
        pattern = parse_host(text)
    except InputError:
        return
    assert parse_host(pattern) == pattern


@pytest.mark.parametrize(
    ("host", "port", "expected"),
    [
        ("a.b.example.com", 1, True),
        ("example.com", 1, False),
        ("badexample.com", 1, False),
        ("a.example.com.bad.test", 1, False),
        ("exact.test", 8443, True),
        ("exact.test", 443, False),
        ("sub.exact.test", 8443, False),
    ],
)
def test_patterns_match_whole_labels_and_their_port(host, port, expected):
    assert matches(["not a host", "*.Example.com", "exact.test:8443"], host, port) is expected


@pytest.mark.parametrize("host", ["127.0.0.1", "LOCALHOST", "[::1]", "::ffff:127.0.0.1", "2130706433", "0x7f.1"])
async def test_the_worker_may_not_fetch_from_loopback_however_it_is_spelled(host):
    with pytest.raises(InputError, match=r"overnight allow \S+:9$") as raised:
        await require_reachable(host, 9, frozenset({"localhost:10"}))
    assert raised.value.code == "host_refused"


async def test_the_worker_may_fetch_from_a_listed_host():
    assert await require_reachable("LocalHost", 9, frozenset({"localhost:9"})) is None


@pytest.mark.parametrize(
    ("no_proxy", "direct"),
    [("", False), ("*", True), ("a, .corp.test", True), ("corp.test", True), ("orp.test", False), ("10.0.0.0/8", True)],
)
def test_no_proxy_exempts_domains_and_networks(no_proxy, direct):
    environ = {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy}
    assert (upstream.choose(environ, "https", "git.corp.test", 443, [ip_address("10.0.0.1")]) is None) is direct
