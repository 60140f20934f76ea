"""One page in the browser: passes on what it asks for, and decides when it is drawn."""

import asyncio
import contextlib
from collections import deque
from functools import partial
from time import monotonic

from playwright.async_api import BrowserContext, Error, Page, Request, Route

from pdtbf.base.request import Options
from pdtbf.base.urls import host_of, normalize
from pdtbf.net.exchange import Reply
from pdtbf.render import for_browser
from pdtbf.render.actions import Actions, Miss
from pdtbf.render.messages import Answer, Drawn, Ending, InterceptedRequest, Navigation, Post, TabOrder
from pdtbf.render.tab_cookies import TabCookies

QUIET_S = 0.5
_DATA = ("xhr", "fetch")
_CODE = ("script", "stylesheet")
# These are the engine's and the jar's to set.
_NOT_SENT = ("user-agent", "cookie", "host", "connection", "accept-encoding", "content-length")
_NOT_SHOWN = ("content-encoding", "content-length", "transfer-encoding", "content-disposition")


class Tab:
    def __init__(self, order: TabOrder, context: BrowserContext, post: Post) -> None:
        self._order = order
        self._context = context
        self._post = post
        self._cookies = TabCookies(context, lambda changes: post(partial(order.on_cookies, changes)))
        self._loop = asyncio.get_running_loop()
        self._navigation: asyncio.Future[Ending] = self._loop.create_future()
        self._has_document = False
        self._unanswered: set[asyncio.Future[Answer]] = set()
        self._active_at = 0.0
        self._destinations: deque[str] = deque(maxlen=20)
        self._actions: Actions | None = None
        self.misses: list[Miss] = []

    async def draw(self) -> Ending:
        page = await self._context.new_page()
        await self._cookies.give(self._order.cookies)
        await page.route("**/*", partial(self._on_route, page))
        # The request for another page lacks the fragment, which may be its route.
        session = await self._context.new_cdp_session(page)
        session.on("Page.frameRequestedNavigation", lambda event: self._destinations.append(event["url"]))
        # Playwright's `popup` comes only once the new window is ready, which may be after this page is read.
        session.on("Page.windowOpen", self._note_pop_up)
        await session.send("Page.enable")
        self._post(self._order.on_open)
        drawing = asyncio.ensure_future(self._load(page))
        try:
            await asyncio.wait((drawing, self._navigation), return_when=asyncio.FIRST_COMPLETED)
            await self._cookies.report()
            return (self._navigation if self._navigation.done() else drawing).result()
        finally:
            drawing.cancel()
            for future in self._unanswered:
                future.cancel()

    async def _load(self, page: Page) -> Ending:
        # The worker keeps the time, since only it knows how much went on politeness.
        order = self._order
        await page.goto(order.url, wait_until="domcontentloaded", timeout=0)
        if order.actions:
            self._actions = Actions(page, self, order.actions, order.actions_done, order.max_bytes, self._on_step)
            if failure := await self._actions.run():
                return failure
            self._on_step("")
        if order.wait_for is not None:
            await page.wait_for_selector(for_browser(order.wait_for), state="attached", timeout=0)
        elif not order.actions:
            await self.rest()
        html = await page.content()
        return Drawn(page.url, html, self._actions.sign if self._actions else None)

    def _on_step(self, action_fault: str) -> None:
        self._post(partial(self._order.on_step, action_fault))

    async def rest(self) -> None:
        self._active_at = monotonic()
        while True:
            quiet_since = self._active_at
            await asyncio.sleep(QUIET_S / 10)
            if not self._unanswered and monotonic() - quiet_since >= QUIET_S:
                await self._context.pages[0].evaluate("0")
                # A busy script may have held that up, and asked for more meanwhile.
                if self._active_at == quiet_since:
                    return

    async def _on_route(self, page: Page, route: Route, request: Request) -> None:
        # The page may be closed at any moment.
        with contextlib.suppress(Error):
            if request.is_navigation_request() and request.frame == page.main_frame:
                await self._navigate(route, request)
            elif request.resource_type in _DATA + _CODE:
                await self._pass_on(route, request)
            else:
                await route.abort()

    async def _navigate(self, route: Route, request: Request) -> None:
        if not self._has_document:
            self._has_document = True
            await _fulfill(route, self._order.document)
            return
        if not self._navigation.done():
            url = next(
                (each for each in reversed(self._destinations) if each.startswith(f"{request.url}#")), request.url
            )
            actions = self._actions
            done = actions.done if actions else self._order.actions_done
            objection = actions and actions.objection_to_leaving
            self._navigation.set_result(objection or Navigation(url, _options_of(request), done))
        await route.abort("aborted")

    async def _pass_on(self, route: Route, request: Request) -> None:
        future: asyncio.Future[Answer] = self._loop.create_future()

        def settle(answer: Answer) -> None:
            if not future.done():
                future.set_result(answer)

        def from_worker(answer: Answer) -> None:
            self._loop.call_soon_threadsafe(settle, answer)

        self._unanswered.add(future)
        self._active_at = monotonic()
        try:
            # The request must carry what a script has just set.
            await self._cookies.report()
            intercepted = InterceptedRequest(
                request.url, _options_of(request), request.resource_type in _DATA, from_worker
            )
            self._post(partial(self._order.on_request, intercepted))
            await asyncio.wait([future])
            if future.cancelled():
                return
            answer = future.result()
            if self._actions is not None and intercepted.is_data:
                self._note_if_missed(request.url, answer.reply)
            await self._cookies.give(answer.cookies)
            await (route.abort() if answer.reply is None else _fulfill(route, answer.reply))
        finally:
            self._unanswered.discard(future)
            self._active_at = monotonic()

    def _note_pop_up(self, event: object) -> None:
        if self._actions is not None:
            self.misses.append(Miss.ELSEWHERE)

    def _note_if_missed(self, url: str, reply: Reply | None) -> None:
        if reply is None:
            is_elsewhere = host_of(normalize(url) or "") != host_of(self._order.url)
            self.misses.append(Miss.ELSEWHERE if is_elsewhere else Miss.OTHER)
        elif reply.status >= 400:
            self.misses.append(Miss.GONE if reply.status in (404, 410) else Miss.OTHER)


def _options_of(request: Request) -> Options:
    headers = {
        name: value for name, value in request.headers.items() if name not in _NOT_SENT and not name.startswith("sec-")
    }
    return Options(method=request.method, body=request.post_data_buffer, headers=headers)


async def _fulfill(route: Route, reply: Reply) -> None:
    headers = {name: value for name, value in reply.headers.items() if name not in _NOT_SHOWN}
    # Where the header is missing, Playwright would let any origin read the reply.
    headers.setdefault("access-control-allow-origin", "https://nowhere.invalid")
    await route.fulfill(status=reply.status, headers=headers, body=reply.body)
