"""Runs the service on a socket."""

import socket

import uvicorn

from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.keys import Role
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.web.app import create_app
from pdtbf.errors import PdtbfError

MAX_CONNECTIONS = 900


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """The socket, and its address as a URL."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise PdtbfError(f"Cannot listen on {host} port {port} ({error}). Choose another --host or --port.") from error
    # Accepted sockets inherit it. Without it, a reply's body waits 40 ms for the acknowledgement of its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}"


def make_server(settings: Settings, database: Database, keys: dict[Role, str]) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(settings, database, keys),
        lifespan="off",
        ws="none",
        log_level="warning",
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=10,
        # Whoever is believed here can choose whose rate limit a request counts against.
        proxy_headers=bool(settings.site.trusted_proxies),
        forwarded_allow_ips=list(settings.site.trusted_proxies),
    )
    return uvicorn.Server(config)
