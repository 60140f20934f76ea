"""Which of the config's headers and credentials a request gets."""

from base64 import b64encode
from urllib.parse import unquote_to_bytes, urlsplit

from pdtbf.config.schema import Config, StartUrl
from pdtbf.fetch.redirects import without_credentials
from pdtbf.request import Options
from pdtbf.scope import ChosenHosts, matches_host
from pdtbf.urls import host_of, normalize, origin_of


def merged(headers: dict[str, str], overrides: dict[str, str]) -> dict[str, str]:
    names = {name.lower() for name in overrides}
    return {name: value for name, value in headers.items() if name.lower() not in names} | overrides


def for_request(headers: dict[str, str], origin: str, options: Options) -> dict[str, str]:
    """A request's headers, given its origin's."""
    if options.request_url is not None and origin_of(options.request_url) != origin:
        headers = without_credentials(headers)
    return merged(headers, options.headers) if options.headers else headers


def with_cookies(headers: dict[str, str], cookies: str) -> dict[str, str]:
    """The jar's cookies follow those of a Cookie header that the config sets."""
    own = [value for name, value in headers.items() if name.lower() == "cookie"]
    return merged(headers, {"Cookie": "; ".join([*own, cookies])})


def _basic(user: bytes, password: bytes) -> dict[str, str]:
    return {"Authorization": f"Basic {b64encode(user + b':' + password).decode()}"}


class SiteHeaders:
    """Credentials go only to hosts that the user chose, never to one that a link or a redirect brought in."""

    def __init__(self, config: Config) -> None:
        auth = config.auth
        self._chosen = ChosenHosts(config)
        self._all = config.fetch.headers
        self._public = without_credentials(self._all)
        self._auth_hosts = auth.hosts
        self._auth = {"Authorization": f"Bearer {auth.bearer.strip()}"} if auth.bearer else {}
        if auth.basic is not None:
            self._auth = _basic(auth.basic.user.encode(), auth.basic.password.encode())
        self._by_origin = {}
        for task in config.tasks:
            for start in (*task.start_urls, *task.sitemaps):
                written = start.url if isinstance(start, StartUrl) else start
                if "@" in written and (url := normalize(written)) and (parts := urlsplit(written)).username:
                    user, password = unquote_to_bytes(parts.username), unquote_to_bytes(parts.password or "")
                    self._by_origin[origin_of(url)] = _basic(user, password)

    def for_origin(self, origin: str, *, named: bool) -> dict[str, str]:
        host = host_of(origin)
        is_chosen = named or host in self._chosen
        headers = self._all if is_chosen else self._public
        gets_auth = matches_host(self._auth_hosts, host) if self._auth_hosts else is_chosen
        auth = self._by_origin.get(origin) or (self._auth if gets_auth else None)
        return merged(headers, auth) if auth else headers

    def for_request(self, origin: str, options: Options, *, named: bool) -> dict[str, str]:
        return for_request(self.for_origin(origin, named=named), origin, options)
