"""Keeps a crawl away from addresses that are not on the public internet."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Special-purpose blocks that `is_global` lets through in some Python releases.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20")))


def parse_literal(host: str) -> str | None:
    """The address that `host` spells, in any form that a resolver would take, or None for a name."""
    host = host.strip("[]")
    try:
        if ":" in host:
            return str(IPv6Address(host))
        if host[:1].isdigit():
            # inet_aton also reads 2130706433, 0x7f.1 and 0177.0.0.1.
            return socket.inet_ntoa(socket.inet_aton(host.removesuffix(".")))
    except (OSError, ValueError):
        pass
    return None


def is_public(address: str) -> bool:
    literal = parse_literal(address)
    if literal is None:
        return False
    ip = ip_address(literal)
    if isinstance(ip, IPv6Address):
        inner = IPv4Address(int(ip) & 0xFFFF_FFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if inner is not None:
            ip = inner
        elif ip not in _GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in block for block in _SPECIAL)


class AddressGuard:
    """Lets a host have a private address only if the user spelled that host out."""

    def __init__(self, allow_private: bool, named_hosts: Iterable[str]) -> None:
        self._allow_private = allow_private
        self._named = set(map(_canonical, named_hosts))

    def allow_host(self, host: str) -> None:
        self._named.add(_canonical(host))

    def trusts(self, host: str) -> bool:
        """Whether `host` may have any address at all."""
        return self._allow_private or _canonical(host) in self._named

    def permits(self, host: str, address: str) -> bool:
        return self.trusts(host) or is_public(address)


def _canonical(host: str) -> str:
    return parse_literal(host) or host.lower().removesuffix(".")
