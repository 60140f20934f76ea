"""The registered clients, and the end of those that fall silent."""

import secrets
from dataclasses import dataclass
from typing import Any

from pdtbf.frontier.frontier import Frontier
from pdtbf.frontier.leases import Holder
from pdtbf.protocol.access import Standing
from pdtbf.protocol.messages import BUSY, NOT_FOUND, Refusal
from pdtbf.protocol.server import Connection

MAX_CLIENTS = 4096


@dataclass(slots=True, eq=False, kw_only=True)
class Client(Holder):
    # Unguessable: after registration it is the client's only credential.
    id: str
    name: str
    standing: Standing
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


class Roster:
    def __init__(self, frontier: Frontier, lease_s: float) -> None:
        self._frontier = frontier
        self._lease_s = lease_s
        self.clients: dict[str, Client] = {}
        self.workers: list[Client] = []
        self.remote_worker_lost_at = float("-inf")

    def add(self, **fields: Any) -> Client:
        client = Client(id=secrets.token_hex(16), **fields)
        if len(self.clients) >= MAX_CLIENTS and client.standing == Standing.GUEST:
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
        for grant in list(client.grants.values()):
            self._frontier.revoke(grant, now)
        if client.connection is not None:
            self.workers.remove(client)
            client.connection.close()
            if client.standing != Standing.FORKED:
                self.remote_worker_lost_at = now

    def silent(self, now: float) -> list[Client]:
        """Plain clients beat every 30 s, so with the default `lease_s` they may miss two heartbeats."""
        return [
            client
            for client in self.clients.values()
            if now - client.heard_at > (self._lease_s if client.connection else 3 * self._lease_s)
        ]

    def excuse_pause(self, seconds: float) -> None:
        """The master itself was not listening."""
        for client in self.clients.values():
            client.heard_at += seconds
