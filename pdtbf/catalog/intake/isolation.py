"""Runs each detection and trial in a child process, so that no page can keep the detector busy or take it down."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from pdtbf.base.errors import PdtbfError
from pdtbf.catalog.intake.detection import BUDGET, detect
from pdtbf.catalog.intake.messages import Detection
from pdtbf.catalog.review.previews import GRACE_S, Preview
from pdtbf.catalog.review.trying import run_trial
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.terms import Kind, Outcome

# The budget is checked only while waiting for the network. This also covers parsing.
LIMIT_S = int(BUDGET.source_s) + 30
_Found = TypeVar("_Found", Detection, Preview)


def detect_in_child(settings: Settings, url: str) -> Detection:
    found = _in_child(lambda: detect(settings, url), LIMIT_S)
    return Detection(status="validation_failed", detail=found) if isinstance(found, str) else found


def try_in_child(settings: Settings, kind: Kind, url: str, ignore_robots: bool) -> Preview:
    found = _in_child(
        lambda: run_trial(settings, kind, url, ignore_robots), int(settings.fetch.source_timeout_s) + GRACE_S
    )
    return Preview(outcome=Outcome.FAILED, detail=found) if isinstance(found, str) else found


def _in_child(work: Callable[[], _Found], limit_s: int) -> _Found | str:
    """What it found, or else how it died. Forks, so the caller must have no other thread."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(work, limit_s, sender), daemon=True)
    with receiver:
        with sender:
            child.start()
        try:
            found: _Found | PdtbfError | None = receiver.recv()
        except EOFError:
            found = None
    child.join()
    if isinstance(found, PdtbfError):
        raise found
    cause = f"took over {limit_s} s" if child.exitcode == -signal.SIGALRM else f"crashed ({child.exitcode})"
    return found or f"Reading it {cause}."


def _child(work: Callable[[], object], limit_s: int, sender: Connection) -> None:
    # Their default actions end a process even inside a C library, and even if its parent is gone.
    for number in (signal.SIGALRM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    signal.alarm(limit_s)
    try:
        sender.send(work())
    except PdtbfError as error:
        sender.send(error)
