"""Whether a login worked, going by the page that it ends on and by one page of the crawl."""

import time
from enum import Enum, auto

from msgspec.structs import replace

from pdtbf.auth.requests import Shown, peek, place
from pdtbf.base.urls import host_of, normalize, origin_of
from pdtbf.config.schema import StartUrl
from pdtbf.fetch.blocking import BlockingClient
from pdtbf.fetch.login_page import (
    is_boxed,
    is_login_page,
    lines_of,
    login_forms,
    offers_login,
    offers_logout,
    speaks_of_login,
)
from pdtbf.fetch.matches import Expiry, is_within
from pdtbf.parse.charsets import Kind
from pdtbf.parse.page import Page
from pdtbf.protocol.work import Portrait


class Standing(Enum):
    IN = auto()
    UNSURE = auto()
    OUT = auto()


class Proof:
    """Made before the form is sent. `judge` adds to `portrait` what a member sees."""

    def __init__(self, client: BlockingClient, portrait: Portrait) -> None:
        self._client = client
        self._cookies_before = set(client.jar)
        self._expiry = Expiry(client.config).knowing(portrait)
        self.portrait = portrait
        # Whether the page of the crawl that `judge` tried was the login page.
        self.was_turned_away = False

    def judge(self, landing: Shown) -> tuple[Standing, str]:
        """Also says what was seen."""
        client, expiry, login = self._client, self._expiry, self._client.config.login
        assert login is not None
        ended = f"it ended at {place(landing.url)} with status {landing.reply.status}"
        if landing.reply.status >= 400 or expiry.matches_reply(landing.url, landing.reply):
            return Standing.OUT, ended
        is_marked = expiry.shows_member(landing.page)
        has_form = self._has_form(landing) and not offers_logout(landing.page)
        if has_form and not is_marked and self._is_login_page(landing):
            return Standing.OUT, ended
        if not is_marked and any(is_login_page(landing.page, each) for each in self.portrait.later):
            return Standing.OUT, ended
        changed = set(client.jar) - self._cookies_before
        domains = {*self.portrait.domains, *(cookie.domain for cookie in changed)}
        self.portrait = replace(self.portrait, domains=tuple(sorted(domains)))
        url = self._page_to_try()
        shown = peek(client, url)
        # One that turns us away needs no verdict: the crawl meets it too, and reports it.
        sample = None if shown is None or self._is_login_page(shown) else shown
        self.was_turned_away = shown is not None and sample is None
        front = None if expiry.has_own_page or url == expiry.url else peek(client, expiry.url)
        self._learn([each for each in (landing, sample, front) if each is not None])
        if is_marked or (sample is not None and expiry.shows_member(sample.page)):
            return Standing.IN, ""
        is_drawn = any(task.render for task in client.config.tasks)
        if login.logged_in is not None and shown is not None and shown.page.kind is Kind.HTML and not is_drawn:
            return Standing.OUT, f"{ended}, and neither that page nor {place(url)} matches login.logged_in"
        if has_form and sample is None and login.expired is None and not is_boxed(landing.page, self.portrait):
            return Standing.OUT, ended
        if sample is None or login.logged_in is not None or offers_logout(sample.page):
            return Standing.IN, ""
        is_unmoved = not any(self._is_sent(cookie.name, url) for cookie in changed)
        invites = self._has_form(sample) or offers_login(sample.page, expiry.addresses) or speaks_of_login(sample.page)
        if not (has_form or is_unmoved or invites) or not self._is_as_for_guests(url, sample):
            return Standing.IN, ""
        same = f"{place(url)} looks the same as it does to a guest"
        is_refused = has_form and login.expired is None and (is_unmoved or not self._has_form(sample))
        if is_refused or (invites and not list(client.jar)):
            return Standing.OUT, f"{ended}, and {same}"
        return Standing.UNSURE, same

    def _has_form(self, shown: Shown) -> bool:
        return bool(login_forms(shown.page, self.portrait))

    def _is_login_page(self, shown: Shown) -> bool:
        if self._expiry.is_login_page(shown.url):
            return self._has_form(shown)
        is_front_page = not self._expiry.has_own_page and self._expiry.is_at_login_url(shown.url)
        return not is_front_page and is_login_page(shown.page, self.portrait, may_be_box=True)

    def _is_sent(self, name: str, url: str) -> bool:
        return f"; {name}=" in f"; {self._client.jar.header_for(url, time.time())}"

    def _page_to_try(self) -> str:
        """A start URL that needs no more than a GET, or else the site's front page."""
        for task in self._client.config.tasks:
            for start in task.starts:
                url = normalize(start.url) if start == StartUrl(url=start.url) and "{" not in start.url else None
                if url is not None and is_within(self.portrait.domains, host_of(url)):
                    return url
        return f"{origin_of(self._expiry.url)}/"

    def _is_as_for_guests(self, url: str, sample: Shown) -> bool:
        """A page that differs is fetched once more, to discount what changes by itself, such as a clock."""
        first = peek(self._client, url, as_guest=True)
        if first is None or first.url != sample.url:
            return False
        if sample.page.root is None:
            return first.reply.body == sample.reply.body
        lines = lines_of(first.page).keys()
        if not (differences := lines ^ lines_of(sample.page).keys()):
            return _links(first) == _links(sample)
        second = peek(self._client, url, as_guest=True)
        return second is not None and len(differences) <= len(lines ^ lines_of(second.page).keys())

    def _learn(self, seen: list[Shown]) -> None:
        pages = [each.page for each in seen]
        has_logout = any(map(offers_logout, pages))
        self.portrait = replace(
            _told_from(pages, self.portrait),
            later=tuple(_told_from(pages, each) for each in self.portrait.later),
            members_see_link=not has_logout or any(offers_login(page, self._expiry.addresses) for page in pages),
        )


def _told_from(pages: list[Page], portrait: Portrait) -> Portrait:
    """The portrait, with what sets it apart from these pages of a member."""
    ordinary = {line for page in pages for line in lines_of(page)}
    with_form = [page for page in pages if login_forms(page, portrait)]
    return replace(
        portrait,
        marks=tuple(line for line in portrait.marks if line not in ordinary),
        members_see_form=bool(with_form),
        members_see_form_alone=not all(is_boxed(page, portrait) for page in with_form),
    )


def _links(shown: Shown) -> int:
    """How many: their URLs may hold a session's token."""
    return len(shown.page.elements("a", "href", b"<a"))
