"""Fetching. Importing this package is cheap: an engine's libraries load only when it is chosen."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pdtbf.config.schema import Fetch
    from pdtbf.fetch.exchange import Engine
    from pdtbf.fetch.guard import AddressGuard
    from pdtbf.fetch.resolver import Lookup
    from pdtbf.fetch.transfer import OpenTransport
    from pdtbf.reactor import Reactor


def preload(settings: Fetch) -> None:
    """Checks the settings and imports their engine. Starts no thread, so it is safe before a fork."""
    from pdtbf.fetch import dispatcher, headers, proxies, trust  # noqa: F401

    headers.check_settings(settings)
    proxies.parse_proxies(settings.proxies)
    trust.check_ca_file(settings)
    _import_transport(settings)


def open_engine(settings: Fetch, guard: AddressGuard, reactor: Reactor, *, lookup: Lookup | None = None) -> Engine:
    """`lookup` replaces the system's name resolution."""
    from pdtbf.fetch.dispatcher import Dispatcher
    from pdtbf.fetch.resolver import Resolver, system_lookup

    resolver = Resolver(reactor, lookup or system_lookup)
    return Dispatcher(settings, guard, reactor, resolver, _import_transport(settings))


def _import_transport(settings: Fetch) -> OpenTransport:
    if settings.engine == "httpx":
        from pdtbf.fetch.httpx_transport import HttpxTransport

        return HttpxTransport
    try:
        from pdtbf.fetch.curl_transport import CurlTransport
    except ImportError as exc:
        from pdtbf.errors import ConfigError

        raise ConfigError(
            f"the curl engine cannot be loaded ({exc}); reinstall pycurl, or set fetch.engine to httpx",
            ("fetch", "engine"),
        ) from exc
    return CurlTransport
