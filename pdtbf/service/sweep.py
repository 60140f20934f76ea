"""The end of `--reparse`: keyed records that today's rules no longer give are removed.

Only then can that be known, since any page may be the one that still gives a key.
"""

from collections.abc import Callable

from pdtbf.frontier.fates import DONE
from pdtbf.frontier.ledger import Ledger
from pdtbf.service.committer import Committer


class Sweep:
    def __init__(self, ledger: Ledger, committer: Committer, on_done: Callable[[], None]) -> None:
        self._ledger = ledger
        self._committer = committer
        self._on_done = on_done
        self._is_running = False

    def is_done(self, *, saw_every_page: bool) -> bool:
        """Starts it, if it is due."""
        ledger = self._ledger
        if not ledger.meta.get("reparse") or not saw_every_page:
            return True
        if not self._is_running and self._committer.commit():
            self._is_running = True
            # A page that could not be had this time keeps its records.
            stale = [
                (task, key)
                for task, key, page in ledger.records.keyed_before_this_pass()
                if (url_id := ledger.index.find(page)) is not None and ledger.fates.by_id[url_id] == DONE
            ]
            self._committer.remove(stale, self._finish)
        return False

    def _finish(self) -> None:
        # From here on the pass is like any other: a URL that is queued again is fetched.
        self._ledger.set_meta("reparse", False)
        self._on_done()
