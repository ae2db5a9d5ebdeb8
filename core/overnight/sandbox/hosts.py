"""Host names, and the patterns that list them: `example.com`, `*.example.com`, either with `:port`."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable
from typing import NamedTuple

from overnight.errors import InputError
from overnight.text import headline

WEB_PORTS = {"http": 80, "https": 443}
_MAX_NAME = 253
_MAX_TEXT = 2000
_NAME = re.compile(r"(?:[a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z0-9_][a-z0-9_-]{0,62}")
_AUTHORITY = re.compile(r"(?:\[(?P<address>[^\]]+)\]|(?P<name>[^:]+))(?::(?P<port>[0-9]{1,5}))?")


class Endpoint(NamedTuple):
    host: str
    port: int | None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"


def normalize(host: str) -> str:
    """One spelling for each name or address. Raises `ValueError` for anything else."""
    with contextlib.suppress(ValueError):
        if "%" not in host:
            return str(ipaddress.ip_address(host.removeprefix("[").removesuffix("]")))
    name = host.removesuffix(".").encode("idna").decode().lower()
    if len(name) > _MAX_NAME or not _NAME.fullmatch(name):
        raise ValueError("not a host name")
    return name


def split(authority: str) -> Endpoint:
    """`host`, `host:port` or `[address]:port`. Raises `ValueError` for anything else."""
    found = _AUTHORITY.fullmatch(authority)
    if not found:
        return Endpoint(normalize(authority), None)
    port = int(found["port"]) if found["port"] else None
    if port is not None and not 0 < port < 65536:
        raise ValueError("not a port")
    return Endpoint(normalize(found["address"] or found["name"]), port)


def parse_host(text: str) -> str:
    """A pattern in its normal form. A pasted web address stands for its host."""
    try:
        wildcard, endpoint = _pattern(text)
    except ValueError:
        raise InputError(
            "invalid_host",
            f"`{headline(text, 80)}` is not a host. Write it as example.com, *.example.com or example.com:8443.",
        ) from None
    return f"*.{endpoint}" if wildcard else str(endpoint)


def check_listed(patterns: Iterable[str]) -> None:
    try:
        for pattern in patterns:
            parse_host(pattern)
    except InputError as error:
        raise InputError("invalid_setting", f"In OVERNIGHT_ALLOWED_HOSTS, {error.message}") from None


def matches(patterns: Iterable[str], host: str, port: int) -> bool:
    """`host` is in normal form. A pattern that is not valid matches nothing."""
    for pattern in patterns:
        with contextlib.suppress(ValueError):
            wildcard, listed = _pattern(pattern)
            named = host.endswith(f".{listed.host}") if wildcard else host == listed.host
            if named and listed.port in (None, port):
                return True
    return False


def _pattern(text: str) -> tuple[bool, Endpoint]:
    if len(text) > _MAX_TEXT:
        raise ValueError("too long")
    text = text.strip()
    if address := re.fullmatch(r"[A-Za-z+]+://(?:[^/@]*@)?([^/?#]++)\S*", text):
        text = address[1]
    wildcard, endpoint = text.startswith("*."), split(text.removeprefix("*."))
    if wildcard and (":" in endpoint.host or endpoint.host.rpartition(".")[2].isdigit()):
        raise ValueError("an address has no subdomains")
    return wildcard, endpoint
