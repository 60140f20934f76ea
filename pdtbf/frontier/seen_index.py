"""The exact map from a fingerprint to its URL's id.

New entries wait in memory and reach the `seen` table in sorted runs, a slice with each commit. A run writes
each page of the table once, where single inserts would write a page for every URL.
"""

import sqlite3

from pdtbf.dedup.fingerprint import FINGERPRINT_BYTES

RUN_ENTRIES = 250_000
_MIN_SLICE = 5_000


class SeenIndex:
    def __init__(self, db: sqlite3.Connection, indexed: int, run_entries: int = RUN_ENTRIES) -> None:
        self._db = db
        self._run_entries = run_entries
        # Every id below this one is in the table.
        self.indexed = indexed
        # Holds every entry that is not committed yet, and is the only part that the owner adds to.
        self.recent: dict[bytes, int] = {}
        self._run: dict[bytes, int] = {}
        self._run_end = indexed
        self._unwritten: list[bytes] = []
        self._in_transaction = 0
        query = "SELECT first_id, fingerprints FROM commits WHERE first_id >= ? ORDER BY seq"
        for first_id, joined in db.execute(query, (indexed,)):
            for offset in range(0, len(joined), FINGERPRINT_BYTES):
                self.recent[joined[offset : offset + FINGERPRINT_BYTES]] = first_id + offset // FINGERPRINT_BYTES

    def find(self, fingerprint: bytes) -> int | None:
        url_id = self.recent.get(fingerprint)
        if url_id is None:
            url_id = self._run.get(fingerprint)
        if url_id is None and (self.indexed or self._run):
            row = self._db.execute("SELECT id FROM seen WHERE fingerprint = ?", (fingerprint,)).fetchone()
            return row[0] if row else None
        return url_id

    def write(self, new_urls: int) -> None:
        """Adds the next slice to the open transaction: more than came in, so that the run ends in time."""
        part = self._unwritten[-max(_MIN_SLICE, 2 * new_urls) :]
        run = self._run
        self._db.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?)", [(each, run[each]) for each in part[::-1]])
        self._in_transaction = len(part)

    def committed(self, next_id: int) -> None:
        if self._in_transaction:
            del self._unwritten[-self._in_transaction :]
            if not self._unwritten:
                self._run, self.indexed = {}, self._run_end
        if not self._run and len(self.recent) >= self._run_entries:
            self._run, self.recent, self._run_end = self.recent, {}, next_id
            self._unwritten = sorted(self._run, reverse=True)
