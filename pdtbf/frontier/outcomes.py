"""Finishing a URL: its fate, its records and its links all enter the same commit."""

from collections import Counter

from pdtbf.config.schema import Config
from pdtbf.dedup.fingerprint import derived
from pdtbf.frontier.admission import Admission
from pdtbf.frontier.fates import DONE, QUEUED, READ, REDIRECTED
from pdtbf.frontier.leases import Leases
from pdtbf.frontier.ledger import Ledger, Note, Row
from pdtbf.protocol.work import Link, Outcome, Page
from pdtbf.reasons import Reason
from pdtbf.urls import origin_of

_MAX_DETAIL_CHARS = 1000
# A worker can die on an innocent page, by a kill or for lack of memory; hardly on the same one thrice.
CRASHES_TO_FAIL = 3
_SESSIONS_TO_FAIL = 4


def back_off_s(attempts: int) -> float:
    return min(0.25 * 2.0**attempts, 60)


class Outcomes:
    def __init__(self, config: Config, ledger: Ledger, admission: Admission, leases: Leases) -> None:
        self._retries = config.fetch.retries
        self._tracks_depth = config.scope.max_depth is not None
        self._ledger = ledger
        self._admission = admission
        self._leases = leases
        self.attempts: dict[int, int] = {}
        # Counts this run's logins. For each URL that met a lapsed session: how many, and the last.
        self.session = 0
        self.next_login_at = float("-inf")
        self._lapses: dict[int, tuple[int, int]] = {}
        self._crashes: Counter[int] = Counter()
        self.counts: Counter[str] = Counter(ledger.meta.get("counts", {}))

    def finish(self, row: Row, page: Page, new: set[bytes], now: float) -> bool:
        """For a claimed row. Returns whether the page's links were taken."""
        ledger = self._ledger
        del self._leases.out[row.id]
        attempts = self.attempts.pop(row.id, 0) + 1 if self.attempts else 1
        if ledger.fates.by_id[row.id] != QUEUED:
            return False
        leased_depth = row.depth
        if self._tracks_depth:
            row = ledger.row(row.id)
        if page.outcome in (Outcome.DONE, Outcome.UNCHANGED):
            return self._done(row, page, new, leased_depth)
        if page.outcome == Outcome.HOP and page.final is not None:
            page.final.fingerprint = derived(row.fingerprint, "hop")
            self._redirected(row, self._hop(page.final, row))
        elif page.outcome == Outcome.EXPIRED and self._may_try_next_session(row, now):
            return False
        elif page.outcome == Outcome.RETRY and attempts <= self._retries:
            self.attempts[row.id] = attempts
            self.counts["retries"] += 1
            self._leases.back_off(row, now + back_off_s(attempts))
        else:
            detail = f"{page.detail} (after {attempts} attempts)" if attempts > 1 else page.detail
            self.refuse(row.id, page.outcome, page.reason or Reason.BAD_REPLY, detail)
        return False

    def refuse(self, url_id: int, outcome: Outcome, reason: str, detail: str) -> None:
        fates = self._ledger.fates
        fates.set(url_id, fates.skipped(reason) if outcome == Outcome.SKIPPED else fates.failed(reason))
        self._ledger.put_note(Note(url_id, self._ledger.masker.mask_url(detail)[:_MAX_DETAIL_CHARS]))

    def note_filled(self, fields: list[tuple[str, str]]) -> None:
        unfilled: dict[str, list[str]] = self._ledger.meta.get("unfilled", {})
        for task, name in fields:
            if name in unfilled.get(task, ()):
                unfilled[task].remove(name)
                self._ledger.set_meta("unfilled", unfilled)

    def blame(self, url_id: int) -> None:
        """A worker died while it was parsing this URL and nothing else."""
        fates = self._ledger.fates.by_id
        if url_id < len(fates) and fates[url_id] == QUEUED:
            self._crashes[url_id] += 1
            if self._crashes[url_id] >= CRASHES_TO_FAIL:
                del self._crashes[url_id]
                detail = f"{CRASHES_TO_FAIL} workers crashed or hung while parsing it"
                self.refuse(url_id, Outcome.FAILED, Reason.CRASHED_WORKER, detail)

    def _may_try_next_session(self, row: Row, now: float) -> bool:
        lapses, session = self._lapses.pop(row.id, (0, -1))
        lapses += session != self.session
        if lapses >= _SESSIONS_TO_FAIL:
            return False
        self._lapses[row.id] = (lapses, self.session)
        # Spread out, so that a page which itself ends the session does not take the same others with it again.
        self._leases.back_off(row, max(now, self.next_login_at) + (lapses - 1) * 0.05 * (row.id % 16))
        return True

    def _done(self, row: Row, page: Page, new: set[bytes], leased_depth: int) -> bool:
        ledger = self._ledger
        if self._lapses:
            self._lapses.pop(row.id, None)
        if page.final is not None and page.final.fingerprint != row.fingerprint:
            final = self._land(page.final, row)
            if final is None:
                return False
            row = final
        ledger.fates.set(row.id, READ if row.options is not None and row.options.sitemap else DONE)
        if page.outcome == Outcome.UNCHANGED:
            self.counts["unchanged"] += 1
        else:
            ledger.records.put(row.task, row.fingerprint, page.records)
        if page.bare_links or page.rich_links or page.etag or page.modified:
            rich_links = ledger.pack_links(page.rich_links)
            ledger.put_note(Note(row.id, None, None, page.etag, page.modified, page.bare_links, rich_links))
        if page.links:
            self._admission.admit(page.links, row, new)
        if row.depth < leased_depth:
            # The worker left out links that were no news at the depth it knew.
            self._admission.shorten_links_of(row)
        return True

    def _land(self, final: Link, source: Row) -> Row | None:
        """The row that owns a redirected page, or None if that page is stored already."""
        ledger = self._ledger
        final.task = source.task
        target = ledger.index.find(final.fingerprint)
        if target is None:
            target = self._admission.record(final, origin_of(final.url), source.depth, source.id, REDIRECTED)
        self._redirected(source, target)
        self._admission.shorten(target, source.depth)
        if ledger.fates.by_id[target] in (DONE, READ):
            return None
        # Replaces what the target's own redirect or failure had noted.
        ledger.put_note(Note(target))
        return ledger.row(target)

    def _hop(self, hop: Link, source: Row) -> int:
        hop.task = source.task
        # Only a URL that was requeued can have made this hop before, maybe to somewhere else.
        while self._ledger.index.find(hop.fingerprint) is not None:
            hop.fingerprint = derived(hop.fingerprint, "again")
        return self._admission.add_hop(hop, source)

    def _redirected(self, source: Row, target: int) -> None:
        self._ledger.fates.set(source.id, REDIRECTED)
        # It may have been a page of its own in an earlier pass.
        self._ledger.records.put(source.task, source.fingerprint, [])
        self._ledger.put_note(Note(source.id, target=target))
