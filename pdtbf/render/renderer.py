"""A worker's pages that wait for the browser or are in it, each from the reply in hand to the drawn one."""

from collections import deque
from collections.abc import Callable
from functools import partial
from time import monotonic

from msgspec.structs import replace

from pdtbf.base.errors import PdtbfError
from pdtbf.base.reasons import Reason
from pdtbf.base.urls import normalize, route_of, without_route
from pdtbf.config.schema import Config, Render
from pdtbf.config.scope import ChosenHosts, matches_host
from pdtbf.fetch.matches import Challenges
from pdtbf.fetch.site import merged
from pdtbf.fetch.visit import Visit
from pdtbf.net.engine import Engine
from pdtbf.net.exchange import Reply
from pdtbf.net.reactor import Reactor
from pdtbf.parse.charsets import Kind, find_encoding, read_content_type, sniff
from pdtbf.protocol.work import Outcome
from pdtbf.render.browser import BrowserThread
from pdtbf.render.messages import Crash, Drawn, Ending, FailedAction, Navigation, TabOrder
from pdtbf.render.other_origins import OtherOrigins
from pdtbf.render.subrequests import CodeCache, Network, Subrequests

MAX_TABS = 4
_MAX_WAITING = 8
# These describe the page as it was sent, not as it was drawn.
_STALE_HEADERS = ("etag", "last-modified", "content-length", "content-encoding")


class Renderer:
    def __init__(self, config: Config, engine: Engine, reactor: Reactor, may_send: Callable[[], bool]) -> None:
        self._config = config
        self._chosen = ChosenHosts(config)
        self._network = Network(
            engine=engine,
            reactor=reactor,
            cache=CodeCache(),
            others=OtherOrigins(config, engine, reactor),
            challenges_by_head=Challenges(replace(config.challenge, css=None, text=None)),
            may_send=may_send,
        )
        self._browser = BrowserThread(config.fetch.user_agent, reactor.call_from_thread)
        self._waiting: deque[tuple[Visit, float, Callable[[], None]]] = deque()
        self._tabs = 0

    @property
    def is_backlogged(self) -> bool:
        return len(self._waiting) >= _MAX_WAITING

    def render(self, visit: Visit, delay_s: float, on_done: Callable[[Visit], None]) -> None:
        """Replaces the visit's reply with the drawn page, or sets its `report`. What is not HTML stays as it is."""
        reply = visit.reply
        kind = read_content_type(reply.headers.get("content-type", ""))[0]
        if not reply.body or (sniff(reply.body) if kind is Kind.UNLABELLED else kind) is not Kind.HTML:
            on_done(visit)
            return
        self._waiting.append((visit, delay_s, partial(on_done, visit)))
        self._open_tabs()

    def close(self) -> None:
        self._browser.close()

    def _open_tabs(self) -> None:
        while self._waiting and self._tabs < MAX_TABS:
            visit, delay_s, on_done = self._waiting.popleft()
            self._tabs += 1
            on_drawn = partial(self._on_drawn, on_done)
            RenderJob(self._config, self._chosen, self._network, visit, delay_s, on_drawn).start(self._browser.draw)

    def _on_drawn(self, on_done: Callable[[], None]) -> None:
        self._tabs -= 1
        self._open_tabs()
        on_done()


class RenderJob:
    def __init__(
        self,
        config: Config,
        chosen: ChosenHosts,
        network: Network,
        visit: Visit,
        delay_s: float,
        on_done: Callable[[], None],
    ) -> None:
        task = next(task for task in config.tasks if task.task_id == visit.site.task)
        settings = task.render if isinstance(task.render, Render) else Render()
        self._reactor = network.reactor
        self._visit = visit
        self._settings = settings
        self._has_routes = task.has_routes
        self._encoding = task.encoding
        self._timeout_s = config.fetch.timeout_s
        self._max_bytes = config.fetch.max_body_mb * 2**20
        self._on_done = on_done
        data_hosts = [each.lower() for each in settings.hosts]
        self._requests = Subrequests(
            network, visit, delay_s, lambda host: host in chosen or bool(matches_host(data_hosts, host)), self._finish
        )
        self._give_up: Callable[[], object] = lambda: None
        # On a clock that stands still for politeness.
        self._step_began_at = 0.0
        self._action_fault = ""
        self._is_over = False

    def start(self, draw: Callable[[TabOrder], Callable[[], object]]) -> None:
        visit, reply = self._visit, self._visit.reply
        label = read_content_type(reply.headers.get("content-type", ""))[1]
        encoding = find_encoding(reply.body, Kind.HTML, self._encoding or label, visit.url)[1]
        order = TabOrder(
            url=visit.url,
            document=Reply(200, reply.headers | {"content-type": f"text/html; charset={encoding}"}, body=reply.body),
            cookies=list(self._requests.jar),
            wait_for=self._settings.wait_for,
            actions=self._settings.actions,
            actions_done=visit.options.actions_done,
            max_bytes=self._max_bytes,
            on_open=self._on_open,
            on_step=self._on_step,
            on_request=self._requests.add,
            on_cookies=self._requests.keep_cookies,
            on_end=self._on_end,
        )
        self._give_up = draw(order)

    def _on_open(self) -> None:
        self._on_step("")
        self._check_time()

    def _on_step(self, action_fault: str) -> None:
        self._step_began_at = monotonic() - self._requests.rested_s
        self._action_fault = action_fault
        self._requests.allow_more()

    def _check_time(self) -> None:
        if self._is_over:
            return
        left_s = self._step_began_at + self._timeout_s + self._requests.rested_s - monotonic()
        if left_s > 0:
            # Within a second, or the timer would keep the page in memory long after it is done.
            self._reactor.call_later(min(left_s + 0.01, 1), self._check_time)
            return
        wait_for = self._settings.wait_for
        what = self._action_fault or (f"nothing matched {wait_for!r}" if wait_for else "it did not come to rest")
        detail = f"{what} in {self._timeout_s:g} s"
        if self._requests.first_refusal:
            detail += f"; it did not get {self._requests.first_refusal}"
        self._visit.refuse(
            Outcome.FAILED, Reason.ACTION_FAILED if self._action_fault else Reason.RENDER_TIMEOUT, detail
        )
        self._finish()

    def _on_end(self, ending: Ending) -> None:
        if self._is_over:
            return
        if isinstance(ending, Crash):
            if ending.is_hopeless:
                raise PdtbfError(
                    f"Chromium did not start ({ending.detail}). Set PDTBF_CHROMIUM to one that does; "
                    "where its sandbox cannot work, as in many containers, set PDTBF_CHROMIUM_SANDBOX=0."
                )
            self._visit.refuse(Outcome.RETRY, Reason.RENDER_FAILED, ending.detail)
        elif isinstance(ending, Navigation):
            self._follow(ending)
        elif isinstance(ending, FailedAction):
            self._visit.refuse(Outcome.FAILED, Reason.ACTION_FAILED, ending.detail)
        elif (target := self._rerouted(ending.url)) is not None:
            self._visit.hop(303, target)
        else:
            self._take(ending)
        # The tab is closing by itself, and must not be interrupted in that.
        self._give_up = lambda: None
        self._finish()

    def _page_url(self, href: str) -> str | None:
        url = normalize(href)
        return url + route_of(href) if url is not None and self._has_routes else url

    def _rerouted(self, href: str) -> str | None:
        """The route to which an app has redirected, so that it is stored once and under its own URL."""
        asked, url = self._visit.url, self._page_url(href)
        if url is None or self._settings.actions or self._visit.options.method != "GET":
            return None
        # Some apps keep their state in the route's query, and change it at every visit.
        was, now = (route_of(each).partition("?")[0] for each in (asked, url))
        return url if was != now and without_route(url) == without_route(asked) else None

    def _follow(self, navigation: Navigation) -> None:
        visit, target, sent = self._visit, self._page_url(navigation.url), navigation.options
        visit.options = replace(visit.options, actions_done=navigation.actions_done)
        if target is None:
            visit.refuse(Outcome.FAILED, Reason.BAD_REDIRECT, f"{navigation.url[:200]!r} is no http or https URL")
        elif sent.method == "GET":
            visit.hop(303, target)
        else:
            headers = merged(visit.options.headers, {"Content-Type": sent.headers.get("content-type", "")})
            visit.options = replace(visit.options, method=sent.method, body=sent.body, headers=headers)
            visit.hop(307, target)

    def _take(self, drawn: Drawn) -> None:
        visit = self._visit
        # Only a byte order mark outranks the task's own `encoding`.
        body = drawn.html.encode("utf-8-sig" if self._encoding else "utf-8", "replace")
        if len(body) > self._max_bytes:
            visit.refuse(Outcome.FAILED, Reason.TOO_LARGE, "the drawn page is larger than fetch.max_body_mb")
            return
        headers = {name: value for name, value in visit.reply.headers.items() if name not in _STALE_HEADERS}
        headers["content-type"] = "text/html; charset=utf-8"
        visit.reply = Reply(visit.reply.status, headers, body=body, flaw=visit.reply.flaw)
        visit.sign = drawn.sign

    def _finish(self) -> None:
        if not self._is_over:
            self._is_over = True
            self._give_up()
            self._requests.close(self._on_done)
