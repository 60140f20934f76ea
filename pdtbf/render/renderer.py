"""A worker's pages that wait for the browser or are in it."""

from collections import deque
from collections.abc import Callable
from functools import partial

from pdtbf.config.schema import Config, Render
from pdtbf.fetch.exchange import Engine
from pdtbf.fetch.visit import Visit
from pdtbf.parse.media import Kind, read_content_type, sniff
from pdtbf.reactor import Reactor
from pdtbf.render.browser import BrowserThread
from pdtbf.render.code_cache import CodeCache
from pdtbf.render.drawing import Drawing
from pdtbf.render.other_origins import OtherOrigins
from pdtbf.render.subrequests import Network
from pdtbf.scope import ChosenHosts, matches_host

MAX_TABS = 4
_MAX_WAITING = 8


class Renderer:
    def __init__(self, config: Config, engine: Engine, reactor: Reactor, may_send: Callable[[], bool]) -> None:
        self._fetch = config.fetch
        self._tasks = {task.task_id: task for task in config.tasks}
        self._chosen = ChosenHosts(config)
        others = OtherOrigins(config, engine, reactor)
        self._network = Network(engine=engine, reactor=reactor, cache=CodeCache(), others=others, may_send=may_send)
        self._browser = BrowserThread(config.fetch.user_agent, reactor.call_from_thread)
        self._waiting: deque[tuple[Visit, float, Callable[[], None]]] = deque()
        self._tabs = 0

    @property
    def is_backlogged(self) -> bool:
        return len(self._waiting) >= _MAX_WAITING

    def render(self, visit: Visit, delay_s: float, on_done: Callable[[], None]) -> None:
        """Replaces the visit's reply with the drawn page, or sets its `page`. What is not HTML stays as it is."""
        reply = visit.reply
        kind = read_content_type(reply.headers.get("content-type", ""))[0]
        if not reply.body or (sniff(reply.body) if kind is Kind.UNLABELLED else kind) is not Kind.HTML:
            on_done()
            return
        self._waiting.append((visit, delay_s, on_done))
        self._open_tabs()

    def close(self) -> None:
        self._browser.close()

    def _open_tabs(self) -> None:
        while self._waiting and self._tabs < MAX_TABS:
            visit, delay_s, on_done = self._waiting.popleft()
            task = self._tasks[visit.site.task]
            settings = task.render if isinstance(task.render, Render) else Render()
            self._tabs += 1
            Drawing(
                self._network,
                visit,
                settings=settings,
                encoding=task.encoding,
                delay_s=delay_s,
                timeout_s=self._fetch.timeout_s,
                max_bytes=self._fetch.max_body_mb * 2**20,
                takes_data_from=partial(self._takes_data_from, settings),
                on_done=partial(self._on_drawn, on_done),
            ).start(self._browser.draw)

    def _takes_data_from(self, settings: Render, host: str) -> bool:
        return host in self._chosen or matches_host([each.lower() for each in settings.hosts], host) is not None

    def _on_drawn(self, on_done: Callable[[], None]) -> None:
        self._tabs -= 1
        self._open_tabs()
        on_done()
