"""The proxy that this machine itself must go through, if any."""

import base64
import contextlib
import re
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from overnight.errors import InputError
from overnight.sandbox.hosts import WEB_PORTS, matches


class Upstream(NamedTuple):
    host: str
    port: int
    tls: bool
    headers: list[tuple[bytes, bytes]]


def choose(
    environ: Mapping[str, str], scheme: str, host: str, port: int, addresses: Sequence[IPv4Address | IPv6Address]
) -> Upstream | None:
    url = _variable(environ, f"{scheme}_proxy")
    if not url or any(address.is_loopback for address in addresses):
        return None
    entries = re.split(r"[,\s]+", _variable(environ, "no_proxy"))
    if any(_exempts(entry, host, port, addresses) for entry in entries):
        return None
    try:
        return _parse(url)
    except (ValueError, KeyError):
        raise InputError(
            "invalid_setting", f"{scheme.upper()}_PROXY is wrong. Write it as http://HOST:PORT or https://HOST:PORT."
        ) from None


def _parse(url: str) -> Upstream:
    parts = urlsplit(url if "://" in url else f"http://{url}")
    default_port = WEB_PORTS[parts.scheme]
    if not parts.hostname:
        raise ValueError("no host")
    headers = []
    if parts.username:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers.append((b"Proxy-Authorization", b"Basic " + base64.b64encode(login.encode())))
    return Upstream(parts.hostname, parts.port or default_port, parts.scheme == "https", headers)


def _exempts(entry: str, host: str, port: int, addresses: Sequence[IPv4Address | IPv6Address]) -> bool:
    with contextlib.suppress(ValueError):
        network = ip_network(entry, strict=False)
        return any(address in network for address in addresses)
    domain = entry.lstrip("*.")
    return entry == "*" or matches((domain, f"*.{domain}"), host, port)


def _variable(environ: Mapping[str, str], name: str) -> str:
    return (environ.get(name) or environ.get(name.upper(), "")).strip()
