"""Who may join a master, and who may be told its secrets."""

import hmac
import ipaddress
from enum import Enum, auto

from pdtbf.config.schema import Config
from pdtbf.errors import ConfigError
from pdtbf.protocol.messages import NOT_ALLOWED, Refusal


class Standing(Enum):
    # Let in for its address alone.
    GUEST = auto()
    TOKEN_HOLDER = auto()
    # A worker of this very run.
    FORKED = auto()


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address is not None else host == "localhost"


class Access:
    def __init__(self, config: Config, run_token: str) -> None:
        self._token = config.token
        self._run_token = run_token
        self._networks = []
        for number, text in enumerate(config.allow_clients):
            try:
                self._networks.append(ipaddress.ip_network(text, strict=False))
            except ValueError as error:
                message = f"{text!r} is no address or CIDR; write it like 192.168.1.0/24"
                raise ConfigError(message, ("allow_clients", number)) from error
        if not is_loopback(config.master_host) and not config.token and not self._networks:
            raise ConfigError(
                f"listening on {config.master_host or 'every address'} would let anyone on the network join the "
                'crawl; set token: "${PDTBF_TOKEN}", or list the clients\' addresses in allow_clients',
                ("master_host",),
            )

    def standing(self, peer: str, token: str | None) -> Standing:
        if token:
            if _equal(token, self._run_token):
                return Standing.FORKED
            if self._token and _equal(token, self._token):
                return Standing.TOKEN_HOLDER
            remedy = "use the master's" if self._token else "this master has none, so send none"
            raise Refusal(NOT_ALLOWED, f"the token is wrong; {remedy} (workers read PDTBF_TOKEN)")
        address = _address(peer)
        if address is not None and any(address in network for network in self._networks):
            return Standing.GUEST
        if self._token:
            raise Refusal(NOT_ALLOWED, "this master needs its token (workers read PDTBF_TOKEN)")
        if is_loopback(peer):
            return Standing.GUEST
        raise Refusal(NOT_ALLOWED, f"{peer} is not in the master's allow_clients")


def _equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode("utf-8", "surrogatepass"), expected.encode("utf-8", "surrogatepass"))
