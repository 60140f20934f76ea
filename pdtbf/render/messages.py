"""What passes between the worker's thread and the browser's."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pdtbf.base.request import Options
from pdtbf.config.schema import Action
from pdtbf.net.cookies import Cookie
from pdtbf.net.exchange import Reply


@dataclass(slots=True)
class Answer:
    # None: the request is refused, or has failed.
    reply: Reply | None = None
    cookies: list[Cookie] = field(default_factory=list)


@dataclass(slots=True)
class InterceptedRequest:
    """A request that a page makes."""

    url: str
    options: Options
    # An XHR or a fetch(), as opposed to a script or a style sheet.
    is_data: bool
    answer: Callable[[Answer], None]


@dataclass(slots=True)
class Drawn:
    # Its scripts may have changed it.
    url: str
    html: str
    # What its actions showed, from `signs`.
    sign: str | None = None


@dataclass(slots=True)
class Navigation:
    url: str
    options: Options
    actions_done: int


@dataclass(slots=True)
class FailedAction:
    detail: str


@dataclass(slots=True)
class Crash:
    detail: str
    # The browser has never started, so no page can succeed.
    is_hopeless: bool = False


Ending = Drawn | Navigation | FailedAction | Crash


@dataclass(slots=True, kw_only=True)
class TabOrder:
    """One page to draw. The browser's thread hands each callback to the worker's, which runs it."""

    url: str
    document: Reply
    cookies: list[Cookie]
    wait_for: str | None
    actions: tuple[Action, ...]
    actions_done: int
    max_bytes: float
    on_open: Callable[[], None]
    # The page gets its time and its requests anew. The text says what went wrong if an action then runs out of time.
    on_step: Callable[[str], None]
    on_request: Callable[[InterceptedRequest], None]
    on_cookies: Callable[[list[Cookie]], None]
    on_end: Callable[[Ending], None]


# Runs a function on the worker's thread.
Post = Callable[[Callable[[], object]], None]
