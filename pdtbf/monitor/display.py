"""Progress while a crawl runs: redrawn in place on a terminal, and as occasional plain lines elsewhere."""

import os
from collections import deque

import msgspec

from pdtbf.monitor import console
from pdtbf.monitor.progress import Progress

_SPEED_WINDOW_S = 5.0
_FIRST_LINE_S = 2.0
_LINE_EVERY_S = 10.0
_BAR_CELLS = 30


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def speed(pages_per_s: float) -> str:
    return f"{pages_per_s:,.0f} pages/s" if pages_per_s >= 10 else f"{pages_per_s:.1f} pages/s"


def log_figures(progress: Progress, elapsed_s: float) -> dict[str, object]:
    """The keys of `pdtbf status --json`, and the run's time."""
    figures: dict[str, object] = msgspec.to_builtins(progress)
    del figures["pid"]
    return figures | {"elapsed_s": round(elapsed_s, 3)}


class Speedometer:
    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()

    def read(self, now: float, done: int) -> float:
        samples = self._samples
        samples.append((now, done))
        while now - samples[0][0] > _SPEED_WINDOW_S:
            samples.popleft()
        then, done_then = samples[0]
        return (done - done_then) / (now - then) if now > then else 0


class Display:
    def __init__(self, started_at: float) -> None:
        self._started_at = started_at
        self._is_live = console.is_terminal()
        self._has_colour = not os.environ.get("NO_COLOR")
        self._next_line_at = started_at + _FIRST_LINE_S

    def show(self, progress: Progress, now: float) -> None:
        pages = progress.pages
        figures = f"{pages.done:,} done, {pages.queued:,} queued, {pages.failed:,} failed, {progress.records:,} records"
        waiting = console.printable(f"Waiting for {progress.waiting_for}").replace("\n", " ")
        elapsed = duration(now - self._started_at)
        if self._is_live:
            cells = _BAR_CELLS * (pages.done + pages.failed) // max(1, pages.done + pages.failed + pages.queued)
            bar = self._paint("32", "━" * cells) + self._paint("2", "─" * (_BAR_CELLS - cells))
            head = f"{bar}  {self._paint('1', speed(progress.pages_per_s))}  {elapsed}  {progress.workers} workers"
            console.draw([head, figures, self._paint("2", waiting)])
        elif now >= self._next_line_at:
            self._next_line_at = now + _LINE_EVERY_S
            line = f"[{elapsed}] {speed(progress.pages_per_s)}, {figures}. {waiting}."
            console.say(line, event="progress", figures=log_figures(progress, now - self._started_at))

    def _paint(self, code: str, text: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._has_colour else text
