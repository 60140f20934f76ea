"""Recognising replies that are not the page asked for: a lapsed session, or a challenge."""

import copy
from collections.abc import Iterable

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.base.request import PLAIN
from pdtbf.base.urls import host_of, normalize, origin_of
from pdtbf.config.patterns import Pattern
from pdtbf.config.schema import Config, ReplyMatch
from pdtbf.fetch.login_page import has_login_box, is_login_page, offers_login, offers_logout, onward_urls
from pdtbf.fetch.login_urls import address_of, is_at
from pdtbf.net.exchange import Reply
from pdtbf.parse.charsets import Kind
from pdtbf.parse.page import Document, Page
from pdtbf.parse.refresh import refresh_target
from pdtbf.parse.steps import compile_selector
from pdtbf.protocol.work import LoginAddress, Portrait


def page_of(url: str, reply: Reply) -> Page:
    return Page(Document(url, reply.body, reply.headers.get("content-type", ""), PLAIN))


class Matcher:
    """A reply matches if any one of the conditions holds."""

    def __init__(self, spec: ReplyMatch, key: KeyPath) -> None:
        self._statuses = spec.status
        self._url = None if spec.url is None else Pattern(spec.url, (*key, "url"))
        self._text = None if spec.text is None else Pattern(spec.text, (*key, "text"))
        self._css = None if spec.css is None else compile_selector("css", spec.css, (*key, "css"))
        self.reads_bodies = bool(self._text or self._css)

    def matches_url(self, url: str) -> bool:
        return self._url is not None and self._url.search(url)

    def matches_reply(self, url: str, reply: Reply) -> bool:
        if reply.status in self._statuses:
            return True
        return bool(reply.body) and self.reads_bodies and self.matches_page(page_of(url, reply))

    def matches_page(self, page: Page) -> bool:
        if self._text is not None and self._text.search(page.text):
            return True
        return self._css is not None and page.root is not None and bool(self._css.select(page.root, True))


class Challenges(Matcher):
    def __init__(self, spec: ReplyMatch) -> None:
        super().__init__(spec, ("challenge",))

    def matches(self, url: str, reply: Reply, target: str | None) -> bool:
        """`target` is where the reply redirects, if it does."""
        # The header by which Cloudflare marks its challenge pages.
        if reply.headers.get("cf-mitigated") == "challenge":
            return True
        return self.matches_reply(url, reply) or (target is not None and self.matches_url(target))


class Expiry(Matcher):
    """What the config says of a session's end, and what the last login showed."""

    def __init__(self, config: Config) -> None:
        login = config.login
        assert login is not None
        super().__init__(login.expired or ReplyMatch(status=(401,)), ("login", "expired"))
        self._mark = None
        if (mark := login.logged_in) is not None:
            if not (mark.css or mark.text):
                raise ConfigError("say what a member's pages show, with css or text", ("login", "logged_in"))
            self._mark = Matcher(ReplyMatch(css=mark.css or None, text=mark.text or None), ("login", "logged_in"))
        self.url = normalize(login.url) or login.url
        self._address = address_of(self.url)
        starts = filter(None, (normalize(start.url) for task in config.tasks for start in task.starts))
        # Many sites have the form on their front page, which is also where all sorts of redirects lead.
        self._ordinary = {f"{origin_of(self.url)}/", *starts}
        self.has_own_page = self._is_own(self._address)
        self.addresses = [self._address] if self.has_own_page else []
        self._portrait: Portrait | None = None

    def knowing(self, portrait: Portrait | None) -> "Expiry":
        known = copy.copy(self)
        known._portrait = portrait
        if portrait is not None and portrait.moved_to is not None and self._is_own(portrait.moved_to):
            # Then `login.url` is another name for the login page, or a page that needs the login.
            known.addresses = [portrait.moved_to, *(each for each in self.addresses if each.is_named)]
        if portrait is not None and portrait.later:
            places = (each.moved_to for each in portrait.later if each.moved_to is not None)
            known.addresses = [*known.addresses, *(each for each in places if each.is_named and self._is_own(each))]
        return known

    def is_at_login_url(self, url: str) -> bool:
        return is_at(self._address, url)

    def is_login_page(self, url: str) -> bool:
        return any(is_at(each, url) for each in self.addresses) or self.matches_url(url)

    def leads_to_login(self, target: str) -> bool:
        """For a redirect, which may name the site by another of its hosts."""
        return any(is_at(each, target, on_any_host=True) for each in self.addresses) or self.matches_url(target)

    def matches(self, url: str, reply: Reply, target: str | None, is_read_later: bool) -> bool:
        """`is_read_later`: a page with a good status will go through `turns_away`, and is not parsed here."""
        if reply.status in self._statuses or (target is not None and self.leads_to_login(target)):
            return True
        if not reply.body or (is_read_later and 200 <= reply.status < 300):
            return False
        page = page_of(url, reply)
        if reply.status < 400:
            return self.turns_away(page)
        if reply.status >= 500 or reply.status == 429:
            return self.matches_page(page)
        refresh = refresh_target(page)
        return self.turns_away(page) or (refresh is not None and self.leads_to_login(refresh))

    def hides_page(self, url: str, reply: Reply) -> bool:
        """Some sites tell a guest that a member's page is forbidden, or does not exist."""
        if reply.status not in (403, 404):
            return False
        page = page_of(url, reply)
        return self.seems_for_guests(page) or (self.lacks_mark(page) and self._invites(page))

    def turns_away(self, page: Page) -> bool:
        if self.matches_page(page) or any(map(self.leads_to_login, onward_urls(page))):
            return True
        if (portrait := self._portrait) is None:
            return False
        if not is_login_page(page, portrait):
            return any(is_login_page(page, each) for each in portrait.later) and not self.shows_member(page)
        is_front_page = not self.has_own_page and portrait.members_see_form and self.is_at_login_url(page.url)
        return not is_front_page and not self.shows_member(page)

    def shows_member(self, page: Page) -> bool:
        return self._mark is not None and self._mark.matches_page(page)

    def lacks_mark(self, page: Page) -> bool:
        """Whether it is one of the site's HTML pages, and does not match `logged_in`."""
        if self._mark is None or page.kind is not Kind.HTML or not self._covers(page):
            return False
        return not self._mark.matches_page(page) and refresh_target(page) is None

    def seems_for_guests(self, page: Page) -> bool:
        """Without `logged_in`: whether it offers a login where the pages after the login offered a logout."""
        portrait = self._portrait
        if self._mark is not None or portrait is None or portrait.members_see_link or page.kind is not Kind.HTML:
            return False
        return self._invites(page) and not offers_logout(page) and self._covers(page)

    def _invites(self, page: Page) -> bool:
        portrait = self._portrait
        if portrait is not None and not portrait.members_see_form and has_login_box(page, portrait):
            return True
        return offers_login(page, self.addresses)

    def _covers(self, page: Page) -> bool:
        domains = self._portrait.domains if self._portrait else (host_of(self.url).removeprefix("www."),)
        return is_within(domains, host_of(page.url))

    def _is_own(self, address: LoginAddress) -> bool:
        return not any(is_at(address, url) for url in self._ordinary)


def is_within(domains: Iterable[str], host: str) -> bool:
    return any(f".{host.strip('[]')}".endswith(f".{domain.strip('[]')}") for domain in domains)
