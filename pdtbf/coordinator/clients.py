"""Who may join a master, how far each is trusted, and who has joined."""

import hmac
import ipaddress
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from pdtbf.base.errors import ConfigError
from pdtbf.base.secrets import Secrets
from pdtbf.config import Source
from pdtbf.config.schema import Auth, Config, Follow, StartUrl
from pdtbf.frontier import Frontier, Grant, Holder
from pdtbf.parse.json_values import as_string
from pdtbf.protocol.messages import BUSY, NOT_ALLOWED, NOT_FOUND, MasterReply, Refusal
from pdtbf.protocol.server import Connection

MAX_CLIENTS = 4096


class Trust(Enum):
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


def _is_loopback(host: str) -> bool:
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
        if not _is_loopback(config.master_host) and not config.token and not self._networks:
            raise ConfigError(
                f"listening on {config.master_host or 'every address'} would let anyone on the network join the "
                'crawl; set token: "${PDTBF_TOKEN}", or list the clients\' addresses in allow_clients',
                ("master_host",),
            )

    def trust(self, peer: str, token: str | None) -> Trust:
        if token:
            if _equal(token, self._run_token):
                return Trust.FORKED
            if self._token and _equal(token, self._token):
                return Trust.TOKEN_HOLDER
            remedy = "use the master's" if self._token else "this master has none, so send none"
            raise Refusal(NOT_ALLOWED, f"the token is wrong; {remedy} (workers read PDTBF_TOKEN)")
        address = _address(peer)
        if address is not None and any(address in network for network in self._networks):
            return Trust.GUEST
        if self._token:
            raise Refusal(NOT_ALLOWED, "this master needs its token (workers read PDTBF_TOKEN)")
        if _is_loopback(peer):
            return Trust.GUEST
        raise Refusal(NOT_ALLOWED, f"{peer} is not in the master's allow_clients")


def _equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode("utf-8", "surrogatepass"), expected.encode("utf-8", "surrogatepass"))


@dataclass(slots=True, eq=False, kw_only=True)
class Client(Holder):
    # Unguessable: after registration it is the client's only credential.
    id: str
    name: str
    trust: Trust
    # Set for our own workers, which are gone when it closes. A plain client may come and go.
    connection: Connection | None
    own_sink: bool
    heard_at: float
    # Of a forked worker; otherwise 0.
    pid: int
    core: int | None = None
    trouble: str | None = None
    pages: int = 0
    has_heard_the_end: bool = False

    def send(self, reply: MasterReply) -> None:
        assert self.connection is not None
        self.connection.send(reply)


class ClientRegistry:
    def __init__(self, frontier: Frontier, lease_s: float) -> None:
        self._frontier = frontier
        self._lease_s = lease_s
        self.clients: dict[str, Client] = {}
        self.workers: list[Client] = []
        self.remote_worker_lost_at = float("-inf")

    def add(self, **fields: Any) -> Client:
        client = Client(id=secrets.token_hex(16), **fields)
        if len(self.clients) >= MAX_CLIENTS and client.trust == Trust.GUEST:
            raise Refusal(BUSY, f"the master has its limit of {MAX_CLIENTS} clients; register once and keep the id")
        self.clients[client.id] = client
        if client.connection is not None:
            self.workers.append(client)
        return client

    def find(self, client_id: str | int | None) -> Client:
        if not isinstance(client_id, str) or client_id not in self.clients:
            raise Refusal(NOT_FOUND, "this client_id is not registered; register again")
        return self.clients[client_id]

    def drop(self, client: Client, now: float) -> None:
        if self.clients.pop(client.id, None) is None:
            return
        self._frontier.revoke(client, now, is_worker=client.connection is not None)
        if client.connection is not None:
            self.workers.remove(client)
            client.connection.close()
            if client.trust != Trust.FORKED:
                self.remote_worker_lost_at = now

    def silent(self, now: float) -> list[Client]:
        """Plain clients beat every 30 s, so with the default `lease_s` they may miss two heartbeats."""
        return [
            client
            for client in self.clients.values()
            if now - client.heard_at > (self._lease_s if client.connection else 3 * self._lease_s)
        ]

    def grants(self) -> Iterator[Grant]:
        """Those that hold a host's slots."""
        return (grant for client in self.clients.values() for grant in client.grants.values() if grant.slots)


def holds_secrets(source: Source) -> bool:
    """Whether fetching for this crawl takes anything that only token holders may see."""
    config, secrets = source.config, Secrets(source.secrets.items(), 1)
    if source.url_secrets or config.fetch.headers or config.fetch.proxies or config.login or config.auth != Auth():
        return True
    if any(secrets.are_in(action.with_ or "") for task in config.tasks for action in task.actions):
        return True
    entries: list[StartUrl | Follow] = []
    for task in config.tasks:
        entries += (*task.starts, *(StartUrl(url=url) for url in task.sitemaps), *task.follow)
    return any(
        entry.headers or "@" in (entry.url or "") or secrets.are_in(as_string([entry.json, entry.form]))
        for entry in entries
    )
