"""Does a task's `render.actions` on one page, and notices what may have kept data from it.

Nothing here has a deadline. The worker keeps the time, and is told of each step through `on_step`.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from time import monotonic
from typing import NamedTuple, Protocol

from playwright.async_api import Dialog, Error, JSHandle, Locator, Page, TimeoutError

from pdtbf.config.schema import Action
from pdtbf.render import for_browser
from pdtbf.render.messages import FailedAction
from pdtbf.render.signs import ActionSign

# How long a page at rest is watched for what a timer may yet bring.
_PATIENCE_S = 2.0
_GLANCE_S = 0.1
_UNCOVERED_MS = 1000
_USABLE = "css=:not(:disabled, [aria-disabled=true]):visible"
# A button's label and a counter change as a list grows.
_FEW_PIECES = 2

# The pieces of a page are its texts, links and images. `added` are those that were not there at the start.
_CENSUS = """() => {
  const pieces = () => {
    const found = [], walker = document.createTreeWalker(document, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) if (walker.currentNode.data.trim()) found.push(walker.currentNode.data);
    for (const link of document.links) found.push(link.getAttribute("href"));
    for (const image of document.images) found.push(image.getAttribute("src"));
    return found;
  };
  const first = new Set(pieces()), added = new Set();
  let most = 0;
  return () => {
    const list = pieces(), now = new Set(list);
    for (const piece of now) if (!first.has(piece)) added.add(piece);
    most = Math.max(most, list.length);
    const lost = [...first, ...added].filter(piece => !now.has(piece)).length;
    return [added.size, most, lost, document.documentElement.outerHTML.length];
  };
}"""

# A screen at a time, since what sets off loading may stand above a tall footer. A list may scroll by itself.
_SCROLL = """async reached => {
  const frame = () => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
  const scrolls = each => each.scrollHeight > each.clientHeight && /auto|scroll/.test(getComputedStyle(each).overflowY);
  const area = each => each.clientWidth * each.clientHeight;
  const panes = [...document.querySelectorAll("body, body *")].filter(scrolls).sort((a, b) => area(b) - area(a));
  for (const pane of [...panes.slice(0, 3), document.scrollingElement].filter(Boolean)) {
    const end = pane.scrollHeight, screen = Math.max(Math.min(pane.clientHeight, innerHeight), 100);
    const start = Math.max(0, Math.min(reached.get(pane) ?? 0, end) - 4 * screen);
    for (let top = start; top < end; top += Math.max(0.8 * screen, (end - start) / 100)) {
      pane.scrollTo({top, behavior: "instant"});
      await frame();
    }
    pane.scrollTo({top: end, behavior: "instant"});
    reached.set(pane, end);
  }
}"""

_OPTION = "(list, text) => [...list.options].findIndex(each => each.value === text || each.label.trim() === text)"
# React and others copy what was typed into the markup, which the cache would keep.
_FORGET = """typed => {
  for (const input of document.querySelectorAll("input[type=password], input[value]"))
    if (input.type === "password" || (input.type !== "hidden" && input.value && typed.includes(input.value)))
      input.removeAttribute("value");
}"""


class Miss(Enum):
    """How a request for data went wrong."""

    # pdtbf did not fetch it from another host, or it was behind a pop-up or a dialog.
    ELSEWHERE = auto()
    # 404 or 410, with which many lists end.
    GONE = auto()
    OTHER = auto()


class Traffic(Protocol):
    misses: list[Miss]

    async def rest(self) -> None:
        """Returns once the page has had no request open for a while, counted from now."""


class _Census(NamedTuple):
    added: int
    most: int
    lost: int
    chars: int


class _Impossible(Exception):
    pass


class Actions:
    def __init__(
        self,
        page: Page,
        traffic: Traffic,
        actions: tuple[Action, ...],
        done: int,
        max_chars: float,
        on_step: Callable[[str], None],
    ) -> None:
        self._page = page
        self._traffic = traffic
        self._actions = actions
        self._max_chars = max_chars
        self._on_step = on_step
        self._signs: set[ActionSign] = set()
        self._name = ""
        self._is_repeating = False
        self._script_errors = 0
        # Counts an action from the moment at which it may take the browser to another page.
        self.done = done

    @property
    def sign(self) -> ActionSign | None:
        return next((each for each in ActionSign if each in self._signs), None)

    @property
    def objection_to_leaving(self) -> FailedAction | None:
        """Only the last page would be read."""
        if not self._is_repeating:
            return None
        return FailedAction(f"{self._name}: it led to another page; use `follow` for pages that have their own URL")

    def _watch(self) -> None:
        async def dismiss(dialog: Dialog) -> None:
            self._traffic.misses.append(Miss.ELSEWHERE)
            with contextlib.suppress(Error):
                await (dialog.accept() if dialog.type == "beforeunload" else dialog.dismiss())

        def count_error(_: Error) -> None:
            self._script_errors += 1

        self._page.on("dialog", dismiss)
        self._page.on("pageerror", count_error)

    async def run(self) -> FailedAction | None:
        self._watch()
        is_ready, take_census, is_resumed = False, None, self.done > 0
        for index, action in list(enumerate(self._actions))[self.done :]:
            if action.wait_for is None and not is_ready:
                await self._rest()
            if action.wait_for is None and take_census is None:
                take_census = await self._page.evaluate_handle(_CENSUS)
                await _count(take_census)
                # What the page missed in loading is not the actions' doing, unless they led to it.
                del self._traffic.misses[: 0 if is_resumed else None]
            self._name = f"render.actions[{index}]"
            try:
                await self._do(action, index + 1)
            except _Impossible as error:
                return FailedAction(f"{self._name}: {error}")
            except Error as error:
                # Playwright's message goes on to quote the page and what was typed.
                if "while parsing" not in error.message and "not a valid selector" not in error.message:
                    raise
                return FailedAction(f"{self._name}: Chromium does not take its selector")
            is_ready = bool(action.wait_for or action.scroll or action.repeat)
        if not is_ready:
            await self._rest()
        if take_census is not None or is_resumed:
            self._judge(set(self._traffic.misses), take_census is not None and not (await _count(take_census)).added)
        if typed := [action.with_.removesuffix("\n") for action in self._actions if action.with_]:
            await self._page.evaluate(_FORGET, typed)
        return None

    def _judge(self, misses: set[Miss], is_fruitless: bool) -> None:
        """Pages report to other hosts at every click, so a refusal there counts only if nothing came."""
        if misses - {Miss.ELSEWHERE} or (misses and is_fruitless):
            self._signs.add(ActionSign.UNANSWERED)

    async def _rest(self) -> None:
        self._on_step(self._name and f"{self._name}: the page did not come to rest after it")
        await self._traffic.rest()

    async def _do(self, action: Action, number: int) -> None:
        if action.wait_for is not None:
            self._on_step(f"{self._name}: nothing matched {action.wait_for!r}")
            await self._page.wait_for_selector(for_browser(action.wait_for), state="attached", timeout=0)
            self.done = number
        elif action.scroll is not None:
            reached = await self._page.evaluate_handle("new Map()")
            await self._repeat(lambda: self._page.evaluate(_SCROLL, reached), None, action.scroll, number)
        else:
            css = action.click or action.fill or ""
            targets = self._page.locator(for_browser(css)).and_(self._page.locator(_USABLE))
            if action.repeat is not None:
                await self._repeat(lambda: _click(targets.first), targets, action.repeat, number)
                return
            self._on_step(f"{self._name}: nothing that is visible and enabled matched {css!r}")
            await targets.first.wait_for(timeout=0)
            self.done = number
            await (_click(targets.first) if action.with_ is None else _fill(targets.first, action.with_))

    async def _repeat(
        self, act: Callable[[], Awaitable[object]], buttons: Locator | None, times: int, number: int
    ) -> None:
        """Ends early once the button has gone, or a step has brought nothing."""
        take_census = await self._page.evaluate_handle(_CENSUS)
        earlier_misses, self._traffic.misses = self._traffic.misses, []
        census, steps, has_more = await _count(take_census), 0, await self._is_offered(buttons)
        errors_at_start = self._script_errors
        while has_more and steps < times and census.chars <= self._max_chars:
            self._on_step(f"{self._name}: the page did not come to rest after step {steps + 1}")
            self.done, self._is_repeating = number, times > 1
            before, buttons_before = census, await buttons.count() if buttons else 0
            known_misses, known_errors = len(self._traffic.misses), self._script_errors

            async def has_moved(before: _Census = before, buttons_before: int = buttons_before) -> bool:
                now = await _count(take_census)
                return now[:2] != before[:2] or (buttons is not None and await buttons.count() < buttons_before)

            await act()
            await self._traffic.rest()
            has_worked = await self._comes_true(has_moved)
            has_more = has_worked and await self._is_offered(buttons)
            census, steps = await _count(take_census), steps + has_worked
            if has_more and Miss.GONE in self._traffic.misses[known_misses:]:
                self._signs.add(ActionSign.UNANSWERED)
            # An error that also came with steps that worked is not what ended the list.
            if not has_worked and self._script_errors > known_errors == errors_at_start:
                self._signs.add(ActionSign.UNANSWERED)
        # One click may well be for a banner, which tells another host and adds nothing.
        is_fruitless = not census.added and (times > 1 or buttons is None)
        self._judge(set(self._traffic.misses) - {Miss.GONE}, is_fruitless)
        self.done, self._is_repeating, self._traffic.misses = number, False, earlier_misses
        self._signs.add(ActionSign.WORKED if steps else ActionSign.UNUSED)
        if has_more:
            self._signs.add(ActionSign.LIMIT)
        if times > 1 and census.added > _FEW_PIECES and census.lost > max(census.added / 2, _FEW_PIECES):
            self._signs.add(ActionSign.REPLACED)

    async def _is_offered(self, buttons: Locator | None) -> bool:
        """A button is often hidden or disabled while its last click loads."""
        return buttons is None or await self._comes_true(buttons.count)

    async def _comes_true(self, condition: Callable[[], Awaitable[object]]) -> bool:
        if await condition():
            return True
        until = monotonic() + _PATIENCE_S
        while monotonic() < until and not await condition():
            await asyncio.sleep(_GLANCE_S)
        await self._traffic.rest()
        return bool(await condition())


async def _count(take_census: JSHandle) -> _Census:
    return _Census(*await take_census.evaluate("take => take()"))


async def _click(target: Locator) -> None:
    """With the mouse if it can reach the element, and else behind the banner that covers it."""
    with contextlib.suppress(TimeoutError):
        await target.click(trial=True, timeout=_UNCOVERED_MS)
        await target.click(force=True, no_wait_after=True, timeout=0)
        return
    await target.dispatch_event("click", timeout=0)


async def _fill(target: Locator, text: str) -> None:
    typed = text.removesuffix("\n")
    if await target.evaluate("each => each.tagName", timeout=0) == "SELECT":
        if (index := await target.evaluate(_OPTION, typed, timeout=0)) < 0:
            raise _Impossible("the list has no option with that value or label")
        await target.select_option(index=index, force=True, timeout=0)
        return
    try:
        await target.fill(typed, timeout=0)
    except Error:
        if target.page.is_closed() or not await target.count():
            raise
        raise _Impossible("the element is no text field, or does not take that text") from None
    # Filling sends only `input`, and some pages listen for keys or for `change`.
    if typed == text:
        await target.press("End", timeout=0)
        await target.dispatch_event("change", timeout=0)
    else:
        await target.press("Enter", no_wait_after=True, timeout=0)
