"""Reads `fetch.proxies`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from pdtbf.errors import ConfigError

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True, slots=True)
class Proxy:
    # Without its credentials, so that it can be shown.
    url: str
    credentials: tuple[str, str] | None = field(repr=False)


def parse_proxies(urls: Iterable[str]) -> list[Proxy]:
    return [_parse(url, index) for index, url in enumerate(urls)]


def _parse(url: str, index: int) -> Proxy:
    # The URL may hold a password, so the message does not quote it.
    error = ConfigError(
        f"proxy number {index + 1} is not a usable URL; write SCHEME://[USER:PASSWORD@]HOST:PORT, where "
        f"SCHEME is one of {', '.join(_DEFAULT_PORTS)}, and percent-encode any of / ? # @ in the password",
        ("fetch", "proxies", index),
    )
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        port = parts.port
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError:
        raise error from None
    has_more = parts.path.strip("/") or parts.query or parts.fragment
    if parts.scheme not in _DEFAULT_PORTS or not host or " " in host or has_more or "\0" in unquote(url):
        raise error
    # A SOCKS proxy always gets the name, as an HTTP proxy does: its network may know names ours does not.
    scheme = "socks5h" if parts.scheme == "socks5" else parts.scheme
    host = f"[{host}]" if ":" in host else host
    credentials = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    return Proxy(f"{scheme}://{host}:{port or _DEFAULT_PORTS[scheme]}", credentials)
