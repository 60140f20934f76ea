"""URLs as the WHATWG URL standard reads them."""

import re

from ada_url import join_url

# ada parses an absolute URL against any base, and one that can be no base makes every relative URL invalid.
_NO_BASE = "about:blank"
_FRAGMENT = re.compile("#[^\0]*")
# A second # leads to a place on the route's page.
_ROUTE = re.compile("[^#]*(#[/!][^#]*)")
_HIGH_BYTE = re.compile("[\x80-\xff]")
# The usual names of a parameter that says where a page of a listing begins.
_COUNTS_PAGES = "paged?|pg|page_?no|page_?num|offset|start|skip"
_IS_A_CURSOR = "cursor|after|_next|page_?token"
is_paging_parameter = re.compile(f"{_COUNTS_PAGES}|{_IS_A_CURSOR}", re.I).fullmatch
is_paging_url = re.compile(rf"[?&](?:(?:{_COUNTS_PAGES})=\d|(?:{_IS_A_CURSOR})=)|/page/\d+/?$", re.I).search


def normalize(url: str, base: str | None = None) -> str | None:
    """The URL that a browser would request, without fragment or userinfo. None if invalid or not http(s)."""
    try:
        href = join_url(base or _NO_BASE, url)
    except ValueError:
        return None
    if not href.startswith(("http://", "https://")):
        return None
    if "#" in href:
        href = href[: href.index("#")]
    if "@" in href:
        start = href.index("/") + 2
        at = href.rfind("@", start, href.index("/", start))
        if at >= 0:
            href = href[:start] + href[at + 1 :]
    return href


def route_of(href: str) -> str:
    """Its `#/...` or `#!...`, by which a single-page app names a page. Empty for any other fragment, and for home."""
    found = _ROUTE.match(href.strip())
    if found is None or not found[1].strip("#!/"):
        return ""
    return join_url("http://a/", found[1].encode(errors="replace").decode()).removeprefix("http://a/")


def without_route(url: str) -> str:
    """What the server is asked for."""
    return url.partition("#")[0]


def cut_fragments(hrefs: list[str]) -> list[str]:
    """Cuts each href after its `#`, in C. An index or a table of contents has thousands of links to a few pages.

    The list itself comes back if there is nothing to cut, or if an href holds a NUL.
    """
    joined = "\0".join(hrefs)
    if "#" not in joined:
        return hrefs
    return _FRAGMENT.sub("#", joined).split("\0") if joined.count("\0") == len(hrefs) - 1 else hrefs


def resolve_location(value: str, base: str) -> str | None:
    """The target of a Location header, given as Latin-1. Bytes beyond ASCII are escaped as they are."""
    if not value.isascii():
        value = _HIGH_BYTE.sub(lambda match: f"%{ord(match[0]):02X}", value)
    return normalize(value, base)


def origin_of(url: str) -> str:
    """`https://a.test:8443` of a normalized URL, or of an origin."""
    end = url.find("/", 8)
    return url if end < 0 else url[:end]


def host_of(url: str) -> str:
    """The host of a normalized URL or an origin, without the port. An IPv6 address keeps its brackets."""
    authority = origin_of(url).partition("://")[2]
    if authority.endswith("]"):
        return authority
    return authority.rpartition(":")[0] or authority


def without_userinfo(url: str) -> str:
    """For a URL as it was written. A normalized one has none."""
    return re.sub(r"^(\w+://)[^/?#]*@", r"\1", url)
