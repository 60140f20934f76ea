"""What a page asks of crawlers: `noindex`, `nofollow`, and the URL that it wants to be known by."""

import re
from collections.abc import Container, Iterator

from pdtbf.base.request import Options
from pdtbf.base.urls import is_paging_url, normalize
from pdtbf.parse.charsets import Kind, encode_query
from pdtbf.parse.css import Css
from pdtbf.parse.links import resolve_hrefs
from pdtbf.parse.page import Page
from pdtbf.parse.relations import related_links
from pdtbf.parse.robots import product_tokens

_MARKED = Css("a[href][rel~=nofollow i], area[href][rel~=nofollow i]")
_UNMARKED = Css("a[href]:not([rel~=nofollow i]), area[href]:not([rel~=nofollow i])")
# Before a colon, any other word names the crawler that the rest is for.
_TAKES_A_VALUE = re.compile(r"max-[a-z-]+|unavailable_after")
_AGENT = re.compile(r"([a-z][\w-]*)\s*:(.*)")
# Group 1 is the folder of a language, as in /en-gb/.
_HOME = re.compile(r"[^/]+//[^/]+/([a-z]{2}(?:[-_][a-z]{2})?/)?(?:(?:index|default|home)(?:\.\w+)?)?(?:\?|\Z)", re.I)
_P_NUMBER = re.compile(r"[?&](?:p|id)=\d").search


class _Every:
    def __contains__(self, href: object) -> bool:
        return True


class RobotsTags:
    """`<meta name=robots>`, `X-Robots-Tag` and `rel=nofollow`, as they apply to one crawler."""

    def __init__(self, user_agent: str) -> None:
        self._names = {"robots", *product_tokens(user_agent)}

    def read(self, page: Page) -> tuple[bool, Container[str] | None]:
        """Whether the page is `noindex`, and which of its hrefs are `nofollow`."""
        words = set(self._in_header(page.headers.get("x-robots-tag", "")))
        for meta in page.elements("meta", "name", b"<meta") if page.kind is Kind.HTML else ():
            if (meta.attribute("name") or "").strip().lower() in self._names:
                words.update(_words((meta.attribute("content") or "").lower()))
        return bool(words & {"noindex", "none"}), _Every() if words & {"nofollow", "none"} else _marked_hrefs(page)

    def _in_header(self, value: str) -> Iterator[str]:
        is_for_us = True
        for part in value.lower().split(","):
            if (named := _AGENT.match(part.strip())) and not _TAKES_A_VALUE.fullmatch(named[1]):
                is_for_us, part = named[1] in self._names, named[2]
            if is_for_us:
                yield from _words(part)


def _words(directives: str) -> list[str]:
    """Without their values: `max-image-preview: none` is no `none`."""
    return re.split(r"[\s,;]+", re.sub(r":\s*", ":", directives))


def _marked_hrefs(page: Page) -> set[str] | None:
    """As written, and as a field with `as: url` gives them. An href that the page also has unmarked is left out."""
    if page.kind is not Kind.HTML or page.root is None or not (marked := _MARKED.links(page.root)):
        return None
    hrefs = list(set(marked).difference(_UNMARKED.links(page.root)))
    return {*hrefs, *resolve_hrefs([href for href in hrefs if "#" not in href], page.base, page.encoding)}


def canonical_of(page: Page, options: Options) -> str | None:
    """The page's `rel=canonical`, unless that is its own URL, or is likely to have other content."""
    if options.method != "GET" or options.page is not None or options.is_next or "#" in page.url:
        return None
    urls = {normalize(encode_query(href, page.encoding), page.base) for href in related_links(page, "canonical")}
    url = urls.pop() if len(urls) == 1 else None
    return None if url is None or url == page.url or _is_a_usual_mistake(page.url, url) else url


def _is_a_usual_mistake(url: str, canonical: str) -> bool:
    """Many sites name their home page on every page, or a listing's first page on its later ones."""
    if "?" not in canonical and (home := _HOME.match(canonical)) and url != canonical.removesuffix("/"):
        own = _HOME.match(url)
        if own is None or own[1] not in (None, home[1]):
            return True
    if is_paging_url(url) and not is_paging_url(canonical):
        return True
    # With another path, `p` or `id` is the number of the post that has that path.
    return bool(_P_NUMBER(url) and not _P_NUMBER(canonical) and url.partition("?")[0] == canonical.partition("?")[0])
