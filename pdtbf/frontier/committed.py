"""The committed requests, as a `dedup.backend` reads them to fill itself."""

from collections.abc import Iterator

from pdtbf.frontier.ledger import Ledger, Row

_BATCH_ROWS = 5000


class CommittedRequests:
    """For use while nothing waits to be committed: on opening, and straight after a commit."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def name(self) -> str:
        meta = self._ledger.meta
        return f"{meta['crawl_id']}:{meta.get('pass', 0)}"

    def __len__(self) -> int:
        return len(self._ledger.fates.by_id)

    def fingerprints(self) -> Iterator[bytes]:
        # A query for each batch: a cursor left open across commits would keep the log from being emptied.
        query = "SELECT seq, fingerprints FROM commits WHERE seq > ? ORDER BY seq LIMIT 1"
        seq = 0
        while found := self._ledger.db.execute(query, (seq,)).fetchall():
            seq, joined = found[0]
            yield joined

    def requests(self) -> Iterator[list[Row]]:
        start = 0
        while ids := range(start, min(start + _BATCH_ROWS, len(self))):
            yield self._ledger.rows(ids)
            start = ids.stop
