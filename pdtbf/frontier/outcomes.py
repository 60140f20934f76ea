"""Finishing a URL: its status, its records and its links all enter the same commit."""

from collections import Counter, deque
from collections.abc import Iterable

from pdtbf.base.reasons import Reason, may_be_the_hosts_fault
from pdtbf.base.request import PLAIN, Options, is_file
from pdtbf.base.urls import host_of, origin_of
from pdtbf.config.schema import Config
from pdtbf.dedup.fingerprint import derived
from pdtbf.frontier.admission import Admission
from pdtbf.frontier.hosts import HostQueues, Lane
from pdtbf.frontier.leases import Holder, Leases
from pdtbf.frontier.outages import Failure, Outages
from pdtbf.frontier.politeness import GIVE_UP_S
from pdtbf.frontier.roles import role_of
from pdtbf.protocol.work import Link, Outcome, PageReport
from pdtbf.state.crawl_db import CrawlDb, Row, UrlMeta
from pdtbf.state.url_status import DONE, QUEUED, READ_SITEMAP, REDIRECTED, Role

_MAX_DETAIL_CHARS = 1000
# A worker can die on an innocent page, by a kill or for lack of memory; hardly on the same one thrice.
CRASHES_TO_FAIL = 3
# The same for a worker that was lost anywhere else, with the URL among others on its leases.
LOSSES_TO_FAIL = 6
SESSIONS_TO_FAIL = 4
GIVEN_UP = f"the host failed on every request for {GIVE_UP_S // 60} minutes"
# A way of this many links that are no next pages may be a trap.
_SUSPECT_DEPTH = 100
# In any stretch of `lease_s`.
_MAX_LOGINS = 5


def back_off_s(attempts: int) -> float:
    return min(0.25 * 2.0**attempts, 60)


class Outcomes:
    def __init__(
        self, config: Config, db: CrawlDb, queues: HostQueues, admission: Admission, leases: Leases, outages: Outages
    ) -> None:
        self._retries = config.fetch.retries
        self._tracks_depth = config.scope.max_depth is not None
        self._tasks = {task.task_id: task for task in config.tasks}
        self._db = db
        self._queues = queues
        self._outages = outages
        self._admission = admission
        self._leases = leases
        self.attempts: dict[int, int] = {}
        self._lease_s = config.lease_s
        self.session_has_lapsed = False
        # When this run's latest logins were made. For each URL that met a lapsed session: how many, and the last.
        self._logins = deque([float("-inf")] * _MAX_LOGINS, maxlen=_MAX_LOGINS)
        self._lapses: dict[int, tuple[int, float | None]] = {}
        self._crashes: Counter[int] = Counter()
        self._losses: Counter[int] = Counter()
        # What the latest lost workers held, until one of those pages is blamed.
        self._lost_together: deque[set[int]] = deque(maxlen=64)

    def finish(self, row: Row, page: PageReport, new: set[bytes], now: float) -> bool:
        """For a claimed row. Returns whether the page's links were taken."""
        db = self._db
        del self._leases.out[row.id]
        attempts = self.attempts.pop(row.id, 0) + 1 if self.attempts else 1
        if db.statuses.by_id[row.id] != QUEUED:
            if self._outages.runs:
                self._make_final(self._outages.hear_witness(row, page, now))
            return False
        if self._losses:
            self._losses.pop(row.id, None)
        if page.reason is not None:
            self._judge_next_page(row, page, page.reason)
        if (page.reason or self._outages.runs) and self._is_kept(row, page, now, attempts):
            return False
        leased_depth = row.depth
        if self._tracks_depth:
            row = db.row(row.id)
        if page.outcome in (Outcome.DONE, Outcome.UNCHANGED):
            return self._done(row, page, new, leased_depth)
        if page.outcome == Outcome.HOP and page.final is not None:
            if (page.final.options or PLAIN).alias is not None:
                self._to_canonical(row, page.final)
                self._admission.admit(page.links, row, new)
                return True
            page.final.fingerprint = derived(row.fingerprint, "hop")
            self._redirected(row, self._hop(page.final, row))
        elif page.outcome == Outcome.EXPIRED and self._may_try_next_session(row, now):
            return False
        elif page.outcome == Outcome.RETRY and attempts <= self._retries:
            self.attempts[row.id] = attempts
            self._db.counts["retries"] += 1
            self._leases.back_off(row, now + back_off_s(attempts))
        else:
            detail = f"{page.detail} (after {attempts} attempts)" if attempts > 1 else page.detail
            self.refuse(row, page.outcome, page.reason or Reason.BAD_REPLY, detail)
        return False

    def refuse(self, row: Row, outcome: Outcome, reason: str, detail: str) -> None:
        statuses, has_failed = self._db.statuses, outcome != Outcome.SKIPPED
        if (options := row.options) and options.alias not in (None, row.url) and not may_be_the_hosts_fault(reason):
            self._back_to_alias(row, options, reason)
            return
        role = self._role_of(row, reason, has_failed=has_failed)
        statuses.set(row.id, (statuses.failed if has_failed else statuses.skipped)(reason, row.task, role))
        self._db.put_url_meta(UrlMeta(row.id, self._db.masker.mask_url(detail)[:_MAX_DETAIL_CHARS]))
        self.attempts.pop(row.id, None)

    def refuse_lane(self, lane: Lane, outcome: Outcome, reason: str, detail: str) -> None:
        for row in self._db.each_row(lane.take(len(lane))):
            if self._is_waiting(row):
                self.refuse(row, outcome, reason, detail)

    def blame(self, url_id: int, *, for_memory: bool) -> None:
        """A worker died while it was parsing this URL and nothing else."""
        if together := next((each for each in reversed(self._lost_together) if url_id in each), None):
            self._losses -= Counter(together)
            together.clear()
        statuses = self._db.statuses.by_id
        if url_id < len(statuses) and statuses[url_id] == QUEUED:
            self._crashes[url_id] += 1
            if for_memory or self._crashes[url_id] >= CRASHES_TO_FAIL:
                del self._crashes[url_id]
                reason = Reason.OUT_OF_MEMORY if for_memory else Reason.CRASHED_WORKER
                detail = "" if for_memory else f"{CRASHES_TO_FAIL} workers crashed or hung while parsing it"
                self.refuse(self._db.row(url_id), Outcome.FAILED, reason, detail)

    def note_lost_worker(self, holder: Holder, now: float) -> None:
        """Any of its URLs may be the cause. Those that were lost before come back one by one, to find out which."""
        self._lost_together.append(together := set[int]())
        for grant in holder.grants.values():
            for row in list(grant.rows.values()):
                together.add(row.id)
                self._losses[row.id] = losses = self._losses[row.id] + 1
                if losses < CRASHES_TO_FAIL:
                    continue
                del grant.rows[row.id], self._leases.out[row.id]
                if losses < LOSSES_TO_FAIL:
                    self._leases.back_off(row, now + losses * (hash((row.id, losses)) % 100) / 100)
                elif self._losses.pop(row.id) and self._is_waiting(row):
                    self.refuse(row, Outcome.FAILED, Reason.CRASHED_WORKER, f"{losses} workers were lost with it")

    def begin_session(self, now: float) -> None:
        self._logins.append(now)
        self.session_has_lapsed = False

    def note_lapse(self, leased_at: float, now: float) -> None:
        """A page that was leased under an earlier session says nothing about this one."""
        self.session_has_lapsed |= leased_at >= self._logins[-1] and now >= self._next_login_at

    @property
    def _next_login_at(self) -> float:
        """Pages that no login opens must not get the account locked. They wait, and share the next login."""
        return self._logins[0] + self._lease_s

    def _judge_next_page(self, row: Row, page: PageReport, reason: str) -> None:
        if (row.options or PLAIN).page is not None and reason in ("http_404", "http_410"):
            page.outcome, page.reason = Outcome.SKIPPED, Reason.PAST_LAST_PAGE
        elif reason == Reason.UNUSABLE_TYPE and self._role_of(row, reason, has_failed=False) is Role.NEXT_PAGE:
            # The page before it could be read, so this is likely an error message.
            page.outcome, page.reason = Outcome.RETRY, Reason.UNREADABLE

    def _role_of(self, row: Row, reason: str, *, has_failed: bool) -> Role:
        task = self._tasks.get(row.task)
        return role_of(row, task, reason, has_failed=has_failed) if task else Role.NONE

    def _is_waiting(self, row: Row) -> bool:
        return self._db.statuses.by_id[row.id] == QUEUED and row.id not in self._leases.out

    def _is_kept(self, row: Row, page: PageReport, now: float, attempts: int) -> bool:
        """Whether its host is failing, so that this failure is not held against the URL."""
        if is_kept := self._outages.note(row, page, now, is_first_attempt=attempts == 1):
            self.attempts[row.id] = max(1, attempts - 1)
            self._db.counts["retries"] += 1
        host = self._queues.hosts.get(host_of(row.url)) if page.reason else None
        if host is not None and (failures := self._outages.give_up(host, now)) is not None:
            self._make_final(failures)
            for lane in host.lanes:
                self.refuse_lane(lane, Outcome.FAILED, Reason.HOST_UNAVAILABLE, GIVEN_UP)
        return is_kept

    def _make_final(self, failures: Iterable[Failure]) -> None:
        for row, page in failures:
            if self._is_waiting(row):
                self.refuse(row, Outcome.FAILED, page.reason or "", page.detail)

    def _may_try_next_session(self, row: Row, now: float) -> bool:
        lapses, session = self._lapses.pop(row.id, (0, None))
        lapses += session != self._logins[-1]
        if lapses >= SESSIONS_TO_FAIL:
            return False
        self._lapses[row.id] = (lapses, self._logins[-1])
        # Spread out, so that a page which itself ends the session does not take the same others with it again.
        self._leases.back_off(row, max(now, self._next_login_at) + (lapses - 1) * 0.05 * (row.id % 16))
        return True

    def _done(self, row: Row, page: PageReport, new: set[bytes], leased_depth: int) -> bool:
        db = self._db
        if self._lapses:
            self._lapses.pop(row.id, None)
        if is_file(row.options):
            db.statuses.set(row.id, READ_SITEMAP)
            db.counts["files"] += 1
            return True
        if page.final is not None and page.final.fingerprint != row.fingerprint:
            final = self._land(page.final, row)
            if final is None:
                return False
            row = final
        db.statuses.set(row.id, READ_SITEMAP if row.options is not None and row.options.sitemap else DONE)
        if page.outcome == Outcome.UNCHANGED:
            self._db.counts["unchanged"] += 1
        else:
            db.records.put(row.task, row.fingerprint, page.records)
        if page.bare_links or page.rich_links or page.etag or page.modified:
            rich_links = db.pack_links(page.rich_links)
            db.put_url_meta(UrlMeta(row.id, None, None, page.etag, page.modified, page.bare_links, rich_links))
        if page.sign is not None:
            db.note_sign(page.sign, row.task, row.url)
        if row.depth == _SUSPECT_DEPTH and row.options is None and not self._follows_a_next_page(row):
            db.note_sign("likely_trap", row.task, row.url)
        if page.links:
            self._admission.admit(page.links, row, new)
        if row.depth < leased_depth:
            # The worker left out links that were no news at the depth it knew.
            self._admission.shorten_links_of(row)
        return True

    def _follows_a_next_page(self, row: Row) -> bool:
        return row.parent is not None and self._db.row(row.parent).options is not None

    def _land(self, final: Link, source: Row) -> Row | None:
        """The row that owns a redirected page, or None if that page is stored already."""
        db = self._db
        final.task = source.task
        target = db.index.find(final.fingerprint)
        if target is None:
            target = self._admission.record(final, origin_of(final.url), source.depth, source.id, REDIRECTED)
        self._redirected(source, target)
        self._admission.shorten(target, source.depth)
        if db.statuses.by_id[target] in (DONE, READ_SITEMAP):
            return None
        # Replaces what the target's own redirect or failure had noted.
        db.put_url_meta(UrlMeta(target))
        return db.row(target)

    def _to_canonical(self, row: Row, hop: Link) -> None:
        """As a redirect, but with no second fetch of a page that is done, and with a way back."""
        db, options = self._db, hop.options or PLAIN
        known = db.index.find(hop.fingerprint)
        # With accepted statuses, what is done may be an error page.
        if known is not None and db.statuses.by_id[known] == DONE and not self._tasks[row.task].accept_statuses:
            self._redirected(row, known)
            self._admission.shorten(known, row.depth)
        elif hop.url != options.alias and self._admission.scope.refusal(hop.url, row.depth, options):
            self._back_to_alias(row, options)
        else:
            hop.fingerprint = derived(row.fingerprint, "hop")
            self._redirected(row, self._hop(hop, row))

    def _back_to_alias(self, row: Row, options: Options, reason: str | None = None) -> None:
        """A canonical URL that gives no page must not cost the page that named it, which is then stored as itself."""
        hop = Link(derived(row.fingerprint, "hop"), row.task, options.alias or row.url, options)
        self._redirected(row, self._hop(hop, row), reason)

    def _hop(self, hop: Link, source: Row) -> int:
        hop.task = source.task
        # Only a URL that was requeued can have made this hop before, maybe to somewhere else.
        while self._db.index.find(hop.fingerprint) is not None:
            hop.fingerprint = derived(hop.fingerprint, "again")
        return self._admission.add_hop(hop, source)

    def _redirected(self, source: Row, target: int, reason: str | None = None) -> None:
        """`reason` is why a canonical URL gave no page, which decides whether its records are gone."""
        self._db.statuses.set(source.id, REDIRECTED)
        # It may have been a page of its own in an earlier pass.
        self._db.records.put(source.task, source.fingerprint, [])
        self._db.put_url_meta(UrlMeta(source.id, reason, target))
