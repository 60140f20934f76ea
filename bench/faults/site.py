"""A site whose pages differ at every fetch, and which remembers each version that it served."""

import contextlib
import random
import threading
from collections import defaultdict
from typing import Self

from tests.sites import Answer, Hit, Site, redirect

_BRANCHES = 6
_KEYED_EVERY = 5
_SHARED_KEYS = 20
# With `per_host` 8, a few hundred pages a second: slow enough for a fault to land where it was aimed.
PAUSE_S = 0.01


class ChangingSite:
    """A tree of `size` pages at /page/N, and a page of keyed records at /keyed/N for every fifth.

    The links never change, so every crawl must reach the same pages. Some are reached only by a redirect, some
    only by way of another origin, and some both directly and by a redirect.
    """

    def __init__(self, size: int, seed: int, padding: int = 0) -> None:
        self.size = size
        self._seed = seed
        self._padding = "x" * padding
        self._lock = threading.Lock()
        self._servers = contextlib.ExitStack()
        # For each path, the names of the records in each version, in the order served.
        self.served: dict[str, list[list[str]]] = defaultdict(list)
        self.pages = [f"/page/{n}" for n in range(size)]
        self.keyed_pages = [f"/keyed/{n}" for n in range(0, size, _KEYED_EVERY)]
        self.reached_twice = {f"/page/{n}" for n in range(size) if len(_links_to(n)) > 1}

    def __enter__(self) -> Self:
        self.server = self._servers.enter_context(Site(self._answer, pause_s=PAUSE_S))
        self._elsewhere = self._servers.enter_context(Site(self._send_back))
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._servers.close()

    @property
    def unserved(self) -> int:
        return len(self.pages) + len(self.keyed_pages) - len(self.served)

    @staticmethod
    def lasting_keys(path: str) -> list[str]:
        """In every version of a keyed page: one of its own, and one that other pages have too."""
        n = int(path.rpartition("/")[2])
        return [f"own-{n}", f"shared-{n // _KEYED_EVERY % _SHARED_KEYS}"]

    def _send_back(self, hit: Hit) -> Answer | None:
        return redirect(self.server.url(hit.path)) if hit.path.startswith("/page/") else None

    def _answer(self, hit: Hit) -> Answer | str | None:
        kind, _, number = hit.path[1:].partition("/")
        if kind == "moved":
            return redirect(f"/page/{number}")
        if kind == "away":
            return redirect(self._elsewhere.url(f"/page/{number}"))
        if kind == "page":
            return self._next_version(hit.path) + self._links(int(number))
        return self._next_version(hit.path) if kind == "keyed" else None

    def _next_version(self, path: str) -> str:
        with self._lock:
            version = len(self.served[path])
            # A first version is never empty, or losing it would look like storing it.
            count = random.Random(f"{self._seed} {path} {version}").randint(0 if version else 1, 5)
            names = [f"{path}#{position}" for position in range(count)]
            if path.startswith("/keyed/"):
                names += self.lasting_keys(path)
            self.served[path].append(names)
        return "".join(f"<p><b>{name}</b><i>{version}</i><u>{self._padding}</u></p>" for name in names)

    def _links(self, n: int) -> str:
        children = range(n * _BRANCHES + 1, min((n + 1) * _BRANCHES + 1, self.size))
        paths = ["/page/0", *(path for child in children for path in _links_to(child))]
        keyed = f'<a class="keyed" href="/keyed/{n}">keyed</a>' if n % _KEYED_EVERY == 0 else ""
        return "".join(f'<a class="page" href="{path}">page</a>' for path in paths) + keyed


def _links_to(n: int) -> list[str]:
    kinds = {3: ["moved"], 7: ["away"], 11: ["page", "moved"]}.get(n % 17, ["page"])
    return [f"/{kind}/{n}" for kind in kinds]
