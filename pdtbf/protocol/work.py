"""Work on its way to our own workers, and its results on the way back.

Array-like structs are positional on the wire: a new field goes last and has a default.
"""

import math
from enum import IntEnum
from typing import Annotated

import zstandard
from msgspec import Meta, Struct

from pdtbf.base.request import Options
from pdtbf.net.cookies import Cookie
from pdtbf.net.exchange import Reply
from pdtbf.store.records import EncodedRecord

Fingerprint = Annotated[bytes, Meta(min_length=16, max_length=16)]
ReasonName = Annotated[str, Meta(pattern=r"\A[a-z0-9_]{1,40}\Z")]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]


class Body(Struct, array_like=True, omit_defaults=True, gc=False):
    """A page as it was fetched. The request is the last of its redirects."""

    url: str
    method: str
    status: int
    headers: dict[str, str]
    # Compressed with zstd.
    packed: bytes
    fetched_at: Annotated[float, Meta(ge=0, le=1e11)]
    # That of its actions, which parsing it again would not show.
    sign: ReasonName | None = None


class Item(Struct, array_like=True, omit_defaults=True, gc=False):
    """One request of a lease."""

    id: int
    url: str
    fingerprint: bytes
    depth: int
    options: Options | None = None
    # Ask for the page only if it differs from the version that these stand for.
    etag: str | None = None
    modified: str | None = None
    # Parse this instead of fetching.
    body: Body | None = None
    # A page that is done already, to see whether its host still serves it.
    is_probe: bool = False
    # With `fetch.referer`: the page that linked to it.
    referer: str | None = None


class LoginAddress(Struct, array_like=True, frozen=True):
    host: str
    path: str
    # Digests of the parameters that a URL must have too.
    parameters: tuple[int, ...]
    # Its path or those parameters speak of a login.
    is_named: bool


class Portrait(Struct, frozen=True, kw_only=True):
    """How the login page looked at the last login. Text is kept as digests, since it may hold tokens."""

    # The names of the form's fields that are typed into, the password's first.
    fields: tuple[str, ...]
    action: LoginAddress
    button: int
    # How many fields it has to type into.
    inputs: int
    # Its title and main headings.
    heading: int
    # Its pieces of text, and those of them that a member's pages lack.
    lines: tuple[int, ...]
    marks: tuple[int, ...]
    has_logout: bool
    # Where `login.url` redirected.
    moved_to: LoginAddress | None = None
    # Those of the login and of its cookies.
    domains: tuple[str, ...] = ()
    # Whether a member's pages have the form too, and whether they have it outside their margins.
    members_see_form: bool = False
    members_see_form_alone: bool = False
    # False if they offer a logout and no login.
    members_see_link: bool = True
    # Of the other pages of `login.steps`, any of which a site may ask for again.
    later: "tuple[Portrait, ...]" = ()


class Lease(Struct, omit_defaults=True, kw_only=True):
    """Requests of one task to one origin, and the right to fetch them `slots` at a time."""

    id: int
    task: str
    origin: str
    slots: int
    # Empty: fetch the origin's robots.txt instead.
    items: list[Item] = []
    # The rest between one reply and the next request.
    delay_s: float = 0
    # The origin's robots.txt, zlib-compressed; empty when it says nothing of use; None when it is not read.
    robots: bytes | None = None
    cookies: list[Cookie] = []
    # The user named this host, so it may have a private address.
    named: bool = False
    login_page: Portrait | None = None


class Link(Struct, array_like=True, omit_defaults=True, gc=False):
    fingerprint: Fingerprint
    task: str
    url: str
    options: Options | None = None
    # Set when the worker already knows that it must be skipped.
    skip: ReasonName | None = None


class Outcome(IntEnum):
    DONE = 0
    SKIPPED = 1
    FAILED = 2
    # Failed, but worth another attempt.
    RETRY = 3
    # Redirected to `final`, on another origin; or an alias of `final`, and then its links count.
    HOP = 4
    # The site wants a new login first.
    EXPIRED = 5
    # The site answered 304.
    UNCHANGED = 6


class PageReport(Struct, array_like=True, omit_defaults=True, gc=False):
    """What became of one item."""

    id: int
    outcome: Outcome
    records: list[EncodedRecord] = []
    # The links that looked new.
    links: list[Link] = []
    # Every link, for a page that may have to be followed again without being fetched: the joined
    # fingerprints of the bare ones, and the ones with options whole.
    bare_links: bytes = b""
    rich_links: list[Link] = []
    etag: str | None = None
    modified: str | None = None
    # Where redirects led, when that is not the item's own request.
    final: Link | None = None
    reason: ReasonName | None = None
    detail: str = ""
    # When the crawl keeps bodies.
    body: Body | None = None
    # A kind of gap that this page is a sign of, though it is done.
    sign: ReasonName | None = None


class RobotsResult(Struct, omit_defaults=True, kw_only=True):
    # As in Lease.robots.
    rules: bytes = b""
    crawl_delay_s: Seconds = 0
    retry_after_s: Seconds = 0
    # With a reason, the file could not be read, and the outcome says what that means for the origin's URLs.
    outcome: Outcome = Outcome.DONE
    reason: ReasonName | None = None
    detail: str = ""


class Pushback(IntEnum):
    """The strongest sign that a host wants fewer requests."""

    NONE = 0
    # It refused a connection or did not resolve.
    GONE = 1
    # It timed out or answered 503.
    STRUGGLING = 2
    # It answered 429.
    TOO_FAST = 3
    # It sent a challenge page.
    CHALLENGE = 4


class Release(Struct, omit_defaults=True, kw_only=True):
    """Fetching for a lease has ended, so its slots are free. Its pages may still be on their way."""

    lease: int
    # Items that were not fetched, and go back to the queue.
    returned: list[int] = []
    # Replies that showed the host to be well.
    answered: int = 0
    # How long one page kept one slot busy, on average.
    page_s: Seconds = 0
    pushback: Pushback = Pushback.NONE
    # The item that met the pushback.
    pushed_item: int | None = None
    retry_after_s: Seconds = 0
    robots: RobotsResult | None = None


def pack(url: str, method: str, reply: Reply, fetched_at: float, sign: str | None = None) -> Body:
    return Body(url, method, reply.status, reply.headers, zstandard.compress(reply.body, 1), fetched_at, sign)


def unpack(body: Body, most_bytes: float = math.inf) -> Reply | None:
    """None if it is damaged, or claims to be too large: unpacking allocates whatever size the frame states."""
    try:
        if zstandard.frame_content_size(body.packed) > most_bytes:
            return None
        return Reply(body.status, body.headers, body=zstandard.decompress(body.packed))
    except zstandard.ZstdError:
        return None
