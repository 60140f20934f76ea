"""What to fetch. These types cross the wire and rest in the state database: add fields, never change them."""

from typing import NamedTuple

import msgspec


class Options(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """Whatever a request has beyond its URL and task. Most have nothing, and carry None instead."""

    method: str = "GET"
    body: bytes | None = None
    headers: dict[str, str] = {}
    # A JSON object. Kept encoded, because only the worker that parses the page looks inside.
    carry: bytes | None = None
    # The value of the task's `paginate.param` in this request; None on the first page.
    page: int | None = None
    # A next page or a sitemap's entry is no deeper than what led to it.
    same_depth: bool = False
    # The reply is a sitemap, not a page for the task's rules.
    sitemap: bool = False
    # Set on a redirect hop that went back to the master: the URL first asked for, and the hops so far.
    request_url: str | None = None
    hops: int = 0


PLAIN = Options()


class Links(NamedTuple):
    """Requests that differ in their URL alone. URLs are absolute http(s), with no fragment or password."""

    task: str
    urls: list[str]
    options: Options | None = None
