"""What the requests to one origin share: its headers and credentials, cookies, robots.txt and checks."""

import time
from base64 import b64encode
from collections.abc import Callable, Container
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes, urlsplit

from pdtbf.base.reasons import Reason
from pdtbf.base.request import Options
from pdtbf.base.secrets import without_credentials
from pdtbf.base.urls import host_of, normalize, origin_of
from pdtbf.config.schema import Config
from pdtbf.config.scope import ChosenHosts, CrawlScope, matches_host, named_hosts, www_twin
from pdtbf.fetch.login_urls import is_logout
from pdtbf.fetch.matches import Challenges, Expiry
from pdtbf.fetch.robots import unpack_robots
from pdtbf.net.addresses import AddressGuard
from pdtbf.net.cookies import Cookie, Jar
from pdtbf.parse.robots import Robots


def merged(headers: dict[str, str], overrides: dict[str, str]) -> dict[str, str]:
    names = {name.lower() for name in overrides}
    return {name: value for name, value in headers.items() if name.lower() not in names} | overrides


def for_request(headers: dict[str, str], origin: str, options: Options) -> dict[str, str]:
    """A request's headers, given its origin's."""
    if options.request_url is not None and origin_of(options.request_url) != origin:
        headers = without_credentials(headers)
    return merged(headers, options.headers) if options.headers else headers


def _basic(user: bytes, password: bytes) -> dict[str, str]:
    return {"Authorization": f"Basic {b64encode(user + b':' + password).decode()}"}


@dataclass(slots=True, kw_only=True)
class Site:
    """A check that is None is not made."""

    origin: str
    task: str
    headers: dict[str, str]
    jar: Jar | None
    # The owner takes them.
    cookie_changes: list[Cookie]
    robots: Robots | None
    # As in Lease.robots.
    packed_robots: bytes | None
    challenges: Challenges | None
    # Set where the crawl's login applies.
    expiry: Expiry | None
    scope: CrawlScope | None
    retry_statuses: tuple[int, ...]
    accept_statuses: tuple[int, ...] = ()
    # Beside its own, the hosts that may be in scope.
    chosen: Container[str] = ()
    wants_type: Callable[[str], bool] | None = None
    # Nothing reads a page's body before the owner has called Visit.decode, and then Visit.screen.
    decodes_late: bool = False
    # A page has shown that the session is over, so further requests are in vain.
    has_lapsed: bool = False

    def headers_for(self, url: str, options: Options) -> dict[str, str]:
        headers = for_request(self.headers, self.origin, options)
        if self.jar is not None and (cookies := self.jar.header_for(url, time.time())):
            # The jar's cookies follow those of a Cookie header that the config sets.
            own = [value for name, value in headers.items() if name.lower() == "cookie"]
            headers = merged(headers, {"Cookie": "; ".join([*own, cookies])})
        return headers

    def refusal(self, url: str, depth: int) -> Reason | None:
        """Why a URL that is in scope is not requested after all."""
        if self.robots is not None and not self.robots.allows(url):
            return Reason.ROBOTS
        if self.expiry is not None and depth and (self.expiry.is_login_page(url) or is_logout(url)):
            return Reason.LOGIN_PAGE
        return None

    def may_stand_for(self, canonical: str, depth: int) -> bool:
        """Whether a page's canonical URL may be crawled, as far as a worker can tell. The master has the last word."""
        host, own = host_of(canonical), host_of(self.origin)
        if host not in (own, www_twin(own)) and host not in self.chosen:
            return False
        if self.scope is not None and self.scope.refusal_on_its_host(canonical, depth, None):
            return False
        return origin_of(canonical) != self.origin or self.refusal(canonical, depth) is None


class Sites:
    """Credentials go only to hosts that the user chose, never to one that a link or a redirect brought in."""

    def __init__(self, config: Config) -> None:
        self._fetch, auth = config.fetch, config.auth
        self.guard = AddressGuard(config.fetch.allow_private, named_hosts(config))
        self.cookie_changes: list[Cookie] = []
        self._chosen = ChosenHosts(config)
        self._scope = CrawlScope(config)
        self._challenges = Challenges(config.challenge)
        self.expiry = Expiry(config) if config.login else None
        self.checks_read_bodies = self._challenges.reads_bodies
        self._accepted = {task.task_id: task.accept_statuses for task in config.tasks}
        self._auth_hosts = auth.hosts
        self._auth = {"Authorization": f"Bearer {auth.bearer.strip()}"} if auth.bearer else {}
        if auth.basic is not None:
            self._auth = _basic(auth.basic.user.encode(), auth.basic.password.encode())
        self._auth_by_origin = {}
        for task in config.tasks:
            for written in (*(start.url for start in task.starts), *task.sitemaps):
                if "@" in written and (url := normalize(written)) and (parts := urlsplit(written)).username:
                    user, password = unquote_to_bytes(parts.username), unquote_to_bytes(parts.password or "")
                    self._auth_by_origin[origin_of(url)] = _basic(user, password)

    def open(
        self, origin: str, task: str = "", *, named: bool = False, jar: Jar | None = None, robots: bytes | None = None
    ) -> Site:
        """`named`: the user wrote this host, perhaps in a file of start URLs. It may have a private address."""
        host, fetch = host_of(origin), self._fetch
        if named:
            self.guard.allow_host(host)
        is_chosen = named or host in self._chosen
        headers = fetch.headers if is_chosen else without_credentials(fetch.headers)
        gets_auth = matches_host(self._auth_hosts, host) if self._auth_hosts else is_chosen
        auth = self._auth_by_origin.get(origin) or (self._auth if gets_auth else None)
        return Site(
            origin=origin,
            task=task,
            headers=merged(headers, auth) if auth else headers,
            jar=jar if fetch.cookies else None,
            cookie_changes=self.cookie_changes,
            robots=unpack_robots(robots, fetch.user_agent),
            packed_robots=robots,
            challenges=self._challenges,
            expiry=self.expiry if is_chosen else None,
            scope=self._scope,
            retry_statuses=fetch.retry_statuses,
            accept_statuses=self._accepted.get(task, ()),
            chosen=self._chosen,
        )
