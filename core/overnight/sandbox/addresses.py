"""Which addresses may be reached on a user's behalf, by a sandbox or by the worker."""

import asyncio
import os
import socket
from collections.abc import Iterable, Mapping
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from overnight.errors import InputError
from overnight.sandbox import mirrors, upstream
from overnight.sandbox.hosts import WEB_PORTS, Endpoint, matches, normalize, parse_host
from overnight.sandbox.types import Refusal
from overnight.text import headline

__all__ = ["Address", "admit", "is_public", "parse_host", "refusal", "require_reachable", "resolve", "shares_mirror"]

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Python's own table counts parts of these as global, depending on its version. The last is Azure's metadata service.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "168.63.129.16/32")))


def is_public(address: Address) -> bool:
    address = _unwrapped(address)
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _SPECIAL)


def shares_mirror(address: Address, port: int, mirror_addresses: Iterable[tuple[Address, int]]) -> bool:
    """A mirror opens its own port, and both web ports unless it is on this machine, whose other ports are not its."""
    address = _unwrapped(address)
    is_local = address.is_loopback or address.is_unspecified
    return any(
        address == _unwrapped(known) and (port == known_port or (not is_local and port in WEB_PORTS.values()))
        for known, known_port in mirror_addresses
    )


async def resolve(host: str) -> list[Address]:
    """Empty if the name is unknown."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return list(dict.fromkeys(_unmapped(ip_address(entry[4][0])) for entry in found))


async def admit(addresses: list[Address], port: int, environ: Mapping[str, str]) -> list[Address]:
    """Those addresses of a host that may be reached though the operator does not list it."""
    if all(map(is_public, addresses)):
        return addresses
    endpoints = list(await mirrors.endpoints(environ))
    resolved = await asyncio.gather(*(resolve(host) for host, _ in endpoints))
    known = [(address, port) for (_, port), found in zip(endpoints, resolved, strict=True) for address in found]
    return [address for address in addresses if is_public(address) or shares_mirror(address, port, known)]


def refusal(host: str, port: int, reason: str) -> Refusal:
    pattern = str(Endpoint(host, None if port in WEB_PORTS.values() else port))
    return Refusal(pattern, f"{pattern} was refused: {reason}. To allow it, run: overnight allow {pattern}")


async def require_reachable(host: str, port: int, listed: frozenset[str]) -> None:
    """For what the worker fetches. The caller resolves the name again, so every address of it has to pass."""
    try:
        host = normalize(host)
    except ValueError:
        raise InputError("host_refused", f"`{headline(host, 80)}` is not a host name. Check the address.") from None
    if matches(listed, host, port):
        return
    addresses = await resolve(host)
    if not addresses and not upstream.choose(os.environ, "https", host, port, addresses):
        raise InputError("host_refused", f"The name {host} cannot be resolved. Check its spelling and the network.")
    if await admit(addresses, port, os.environ) != addresses:
        raise InputError("host_refused", refusal(host, port, "its address is not public").message)


def _unmapped(address: Address) -> Address:
    return (address.ipv4_mapped if isinstance(address, IPv6Address) else None) or address


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one leads to, if it does."""
    return IPv4Address(address.packed[-4:]) if address in _NAT64 else _unmapped(address)
