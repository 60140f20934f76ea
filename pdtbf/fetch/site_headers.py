"""Which of the config's headers a site gets."""

from pdtbf.config.schema import Config
from pdtbf.fetch.redirects import without_credentials
from pdtbf.scope import matches_host, named_hosts, www_twin
from pdtbf.urls import host_of


class SiteHeaders:
    """Credentials go only to hosts that the user chose, never to one that a link or a redirect brought in."""

    def __init__(self, config: Config) -> None:
        self._all = config.fetch.headers
        self._public = without_credentials(self._all)
        named = named_hosts(config)
        self._chosen = (named | set(map(www_twin, named)) | set(config.scope.hosts)) - {"*"}

    def for_origin(self, origin: str, *, named: bool) -> dict[str, str]:
        return self._all if named or matches_host(self._chosen, host_of(origin)) else self._public
