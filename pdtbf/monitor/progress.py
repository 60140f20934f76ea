"""A crawl's figures at one moment. `pdtbf status --json` prints these, so the names are fixed."""

from typing import Literal

import msgspec


class Pages(msgspec.Struct):
    done: int = 0
    failed: int = 0
    # Includes the URLs being fetched and those waiting for another attempt.
    queued: int = 0
    skipped: int = 0


class Progress(msgspec.Struct, kw_only=True):
    state: Literal["running", "stopped", "finished"] = "stopped"
    pages: Pages = msgspec.field(default_factory=Pages)
    records: int = 0
    records_by_task: dict[str, int] = {}
    failed: dict[str, int] = {}
    skipped: dict[str, int] = {}
    counts: dict[str, int] = {}
    # By task: the fields that no record has a value for.
    empty_fields: dict[str, list[str]] = {}
    # The chance that a worker takes a new link for known, and how many URLs that is expected to have cost.
    false_positive_rate: float = 0
    expected_lost: float = 0
    # The rest is known only while it runs.
    pid: int | None = None
    workers: int = 0
    pages_per_s: float = 0
    waiting_for: str | None = None
