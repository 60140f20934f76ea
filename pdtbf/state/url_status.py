"""What became of each URL, in two bytes of memory apiece."""

import sqlite3
from array import array
from collections import Counter
from collections.abc import Container, Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

QUEUED = 0
DONE = 1
# Its page is stored under the URL where it ended.
REDIRECTED = 2
# A sitemap that was read, or a file that is in place. Neither counts as a page.
READ_SITEMAP = 3
_FIXED = ["queued", "done", "redirected", "read"]
# Remote workers name the reasons, so their number needs a bound.
_MAX_NAMES = 30_000


class Role(StrEnum):
    """What else is lost with a URL."""

    NONE = ""
    START = "start"
    NEXT_PAGE = "next"
    # The records that name it.
    FILE = "file"


class Loss(NamedTuple):
    """The URLs that have one status, failed or skipped. The task is empty if the status does not say."""

    code: int
    has_failed: bool
    reason: str
    role: Role
    task: str
    urls: int


class UrlStatus:
    """Beside the fixed statuses there is one for each reason met, such as "failed:http_404".

    A role and a task may follow, each after a space. So the counts that gaps need are as exact as the statuses.
    """

    def __init__(self, sql: sqlite3.Connection, names: list[str]) -> None:
        self.names = list(names or _FIXED)
        self._codes = {name: code for code, name in enumerate(self.names)}
        total = sql.execute("SELECT coalesce(max(id) + 1, 0) FROM urls").fetchone()[0]
        statuses = np.zeros(total, dtype=np.uint16)
        for ids, codes in sql.execute("SELECT changed_ids, changed_fates FROM commits ORDER BY seq"):
            statuses[np.frombuffer(ids, dtype="<u4")] = np.frombuffer(codes, dtype="<u2")
        self.by_id = array("H", statuses.tobytes())
        self.counts: list[int] = np.bincount(statuses, minlength=len(self.names)).tolist()
        # Since the last commit.
        self.changed: dict[int, int] = {}

    @property
    def has_read_anything(self) -> bool:
        return bool(self.counts[DONE] or self.counts[READ_SITEMAP])

    def set(self, url_id: int, status: int) -> None:
        self.counts[self.by_id[url_id]] -= 1
        self.counts[status] += 1
        self.by_id[url_id] = self.changed[url_id] = status

    def name_of(self, url_id: int) -> str:
        return self.names[self.by_id[url_id]].partition(" ")[0]

    def failed(self, reason: str, task: str = "", role: Role = Role.NONE) -> int:
        return self._code("failed", f"{reason} {role} {task}")

    def skipped(self, reason: str, task: str = "", role: Role = Role.NONE) -> int:
        return self._code("skipped", f"{reason} {role} {task}" if role else reason)

    def losses(self) -> Iterator[Loss]:
        for code, count in enumerate(self.counts):
            if count and code >= len(_FIXED):
                kind, _, rest = self.names[code].partition(":")
                reason, role, task = [*rest.split(" ", 2), "", ""][:3]
                yield Loss(code, kind == "failed", reason, Role(role), task, count)

    def reasons(self, kind: str) -> dict[str, int]:
        """How many URLs "failed" or were "skipped" for each reason, commonest first."""
        found: Counter[str] = Counter()
        for loss in self.losses():
            if loss.has_failed == (kind == "failed"):
                found[loss.reason] += loss.urls
        return dict(found.most_common())

    def codes_of(self, kind: str, reasons: Container[str] | None = None) -> list[int]:
        parts = (name.partition(" ")[0].partition(":") for name in self.names)
        return [code for code, part in enumerate(parts) if part[0] == kind and (reasons is None or part[2] in reasons)]

    def ids_with(self, codes: list[int]) -> "array[int]":
        statuses = np.frombuffer(self.by_id, dtype=np.uint16)
        return array("I", np.flatnonzero(np.isin(statuses, codes)).astype(np.uint32).tobytes())

    def _code(self, kind: str, reason: str) -> int:
        name = f"{kind}:{reason}"
        if name not in self._codes:
            if len(self.names) >= _MAX_NAMES and reason != "other":
                return self._code(kind, "other")
            self._codes[name] = len(self.names)
            self.names.append(name)
            self.counts.append(0)
        return self._codes[name]
