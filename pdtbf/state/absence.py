"""The one place that decides whether something that a pass did not meet is gone, or may be hidden by a fault."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

import msgspec

from pdtbf.base.reasons import SKIPS_TO_RETRY, Reason
from pdtbf.base.request import PLAIN, is_file
from pdtbf.dedup.fingerprint import split_fingerprints
from pdtbf.fetch.visit import GUEST_PAGES
from pdtbf.render.signs import ACTION_GAPS, is_needless
from pdtbf.state.crawl_db import CrawlDb, Row
from pdtbf.state.url_status import DONE, QUEUED, READ_SITEMAP, REDIRECTED, Role, UrlStatus
from pdtbf.store.records import META_FIELDS

_NO_SUCH_PAGE = ("http_404", "http_410", Reason.PAST_LAST_PAGE)
# With these, the page that had the link was not followed in full.
_LINKS_LOST = (Reason.TOO_MANY_LINKS, Reason.PATTERN_TIMEOUT)
# The other skips are what the config asks for.
_HIDING_SKIPS = (*SKIPS_TO_RETRY, *_LINKS_LOST, Reason.LOGIN_PAGE, Reason.TASK_REMOVED)
# Signs that the site was seen as a guest sees it, and that pages gave less than they have.
_AS_A_GUEST = ("no_cookies", "login_unconfirmed", GUEST_PAGES)
_CUT_SHORT = ("partial_reply", "same_request", *ACTION_GAPS)
_RECORDS_DROPPED = ("too_large", "refused_by_database")
_CACHED_PAGES = 100_000
# To a page that had records or led further.
_LED_ON = """
SELECT 1 FROM trails AS child WHERE parent = ? AND NOT is_target AND (
    EXISTS (SELECT 1 FROM versions WHERE page = child.page) OR EXISTS (SELECT 1 FROM trails WHERE parent = child.page)
) LIMIT 1
"""
_WITH_TARGETS = """
WITH RECURSIVE way (page) AS (SELECT ? UNION SELECT trails.page FROM way JOIN trails ON parent = way.page AND is_target)
SELECT page FROM way
"""
_ENDS_OF_REDIRECTS = "SELECT coalesce(target, id) FROM notes WHERE target IS NOT NULL OR detail LIKE 'redirected to %'"
# Canonical URLs that gave no page, so that the crawl went back to their aliases, and the reasons.
_TURNED_BACK = "SELECT id, detail FROM notes WHERE target IS NOT NULL AND detail IS NOT NULL"
_NEWLY_FOUND = """
SELECT urls.id, parents.id FROM urls JOIN urls AS parents ON parents.id = urls.parent
LEFT JOIN trails ON page = urls.fingerprint WHERE trails.parent IS NOT parents.fingerprint
"""


class Fate(Enum):
    """What a pass knows of a page."""

    READ = auto()
    REDIRECTED = auto()
    # It answered 404 or 410.
    REMOVED = auto()
    # A fault befell it, or the page that led to it.
    HIDDEN = auto()
    UNLINKED = auto()
    # Unlinked, but its link may have moved to a listing that failed.
    DOUBTFUL = auto()
    # Unlinked, beside a link that has failed since an earlier pass. If it was doubtful then, it still is.
    BESIDE_A_FAULT = auto()


def fates_by_status(statuses: UrlStatus) -> list[Fate | None]:
    """None for a URL that was not wanted."""
    fates: list[Fate | None] = [None] * len(statuses.names)
    fates[QUEUED], fates[REDIRECTED] = Fate.HIDDEN, Fate.REDIRECTED
    fates[DONE] = fates[READ_SITEMAP] = Fate.READ
    for loss in statuses.losses():
        if loss.reason in _NO_SUCH_PAGE:
            fates[loss.code] = Fate.REMOVED
        elif loss.has_failed or loss.reason in _HIDING_SKIPS:
            fates[loss.code] = Fate.HIDDEN
    return fates


class Absence:
    """For a pass that has nothing left to fetch and is committed. `survey` comes first."""

    def __init__(self, db: CrawlDb) -> None:
        self._db = db
        self._fates = fates_by_status(db.statuses)
        signs = {(sign.kind, sign.task) for sign in db.meta.signs} | {(name, "") for name in +db.counts}
        self._was_a_guest = any(kind in _AS_A_GUEST for kind, _ in signs)
        # The tasks whose pages may have records that they did not give.
        self.cut_short = {
            task
            for kind, task in signs
            if kind in _CUT_SHORT and not is_needless(kind, [each for each, its in signs if its == task])
        }
        self._links_are_lost = bool(self.cut_short or round(db.meta.expected_lost))
        if any(kind in _RECORDS_DROPPED for kind, _ in signs):
            self.cut_short |= {task.task_id for task in db.tasks if task.storage.target == "mongodb"}
        self._leading_tasks = {
            task.task_id
            for task in db.tasks
            if task.follow or task.paginate or any(rule.type == "module" for rule in task.parse)
        }
        self.has_a_listing_failed = False
        self._has_a_leading_page_failed = False
        # By id: URLs that ended in a fault, pages that lost links, and pages with links new to them.
        self._is_hidden, self._lost_links, self._gained_links = (bytearray(len(db.statuses.by_id)) for _ in range(3))
        # By id: pages with a link that failed and never gave a record. It may be another page's new address.
        self._unlinked_from: dict[int, Fate] = {}
        # What the hidden pages linked to when they were last read, if their lists were kept.
        db.sql.execute("DROP TABLE IF EXISTS temp.hidden_links")
        db.sql.execute("CREATE TEMP TABLE hidden_links (page BLOB PRIMARY KEY) WITHOUT ROWID")
        self._unmet: dict[bytes, Fate] = {}
        self.of_page = lru_cache(_CACHED_PAGES)(self._of_page)

    def survey(self) -> Iterator[None]:
        """Looks at each fault. It yields often, for the master to stay awake."""
        db, statuses = self._db, self._db.statuses
        in_chains = {loss.code for loss in statuses.losses() if loss.role is not Role.NONE}
        skips, cuts = set(statuses.codes_of("skipped")), statuses.codes_of("skipped", _LINKS_LOST)
        for row in db.each_row(statuses.ids_with([n for n, fate in enumerate(self._fates) if fate is Fate.HIDDEN])):
            yield
            status = statuses.by_id[row.id]
            if is_file(row.options):
                continue
            if status in cuts and row.parent is not None:
                self._lost_links[row.parent] = True
            self.has_a_listing_failed |= status in in_chains
            self._hide(row, has_failed=status not in skips)
        # A redirect that the scope refuses may lead to a login or a holding page.
        for (url_id,) in db.sql.execute(_ENDS_OF_REDIRECTS):
            yield
            if self._fates[statuses.by_id[url_id]] is None and not is_file((row := db.row(url_id)).options):
                self._hide(row, has_failed=False)
        for url_id, reason in db.sql.execute(_TURNED_BACK):
            yield
            if reason not in _NO_SUCH_PAGE:
                self._note_hidden(db.row(url_id), has_failed=False)
        for url_id, parent in db.sql.execute(_NEWLY_FOUND) if self.has_a_listing_failed else ():
            yield
            if self._fates[statuses.by_id[url_id]] is not None and not self._gained_links[parent]:
                self._gained_links[parent] = not is_file(db.row(url_id).options)

    def _hide(self, row: Row, *, has_failed: bool) -> None:
        """With the URLs whose redirects led to it."""
        self._note_hidden(row, has_failed=has_failed)
        while row.parent is not None and (row.options or PLAIN).hops:
            self._note_hidden(row := self._db.row(row.parent), has_failed=False)
        if has_failed and row.parent is not None and not self._shapes(row.fingerprint):
            if self._is_new(row.fingerprint):
                self._unlinked_from[row.parent] = Fate.DOUBTFUL
            self._unlinked_from.setdefault(row.parent, Fate.BESIDE_A_FAULT)

    def _is_new(self, page: bytes) -> bool:
        return (trail := self._trail(page)) is None or trail[1] < self._db.meta.pass_number - 1

    def _note_hidden(self, row: Row, *, has_failed: bool) -> None:
        db, page = self._db, row.fingerprint
        self._is_hidden[row.id] = True
        may_lead_on = has_failed and (row.task in self._leading_tasks or (row.options or PLAIN).sitemap)
        self._has_a_leading_page_failed |= may_lead_on
        if not self.has_a_listing_failed:
            self.has_a_listing_failed = (may_lead_on and self._is_new(page)) or self._was_a_listing(page)
        for bare, rich in db.sql.execute("SELECT bare_links, rich_links FROM kept WHERE fingerprint = ?", (page,)):
            links = split_fingerprints(db.link_lists.unpack(bare))
            pages = [*links, *(link.fingerprint for link in db.unpack_links(rich))]
            unmet = [(each,) for each in pages if self._met(each) is None]
            db.sql.executemany("INSERT OR IGNORE INTO hidden_links VALUES (?)", unmet)

    def _was_a_listing(self, page: bytes) -> bool:
        """Or redirected to one."""
        sql = self._db.sql
        pages = [each for (each,) in sql.execute(_WITH_TARGETS, (page,))]
        return any(sql.execute(_LED_ON, (each,)).fetchone() or self.listed_records(each) for each in pages)

    def listed_records(self, page: bytes) -> bool:
        """Whether it had several, or one like the several of the page before it, as a listing's last page may."""
        own = self._shapes(page)
        if len(own) != 1 or (trail := self._trail(page)) is None or trail[0] is None:
            return len(own) > 1
        return self._shapes(trail[0]) == own * 2

    def _shapes(self, page: bytes) -> list[tuple[str, set[str]]]:
        """The tasks and field names of its first two records in the baseline."""
        query = "SELECT task, data FROM versions WHERE page = ? AND pass < ? LIMIT 2"
        rows = self._db.sql.execute(query, (page, self._db.meta.compared_from))
        return [(task, msgspec.json.decode(data or b"{}").keys() - META_FIELDS) for task, data in rows]

    def _trail(self, page: bytes) -> tuple[bytes | None, int] | None:
        return next(self._db.sql.execute("SELECT parent, pass FROM trails WHERE page = ?", (page,)), None)

    def _met(self, page: bytes) -> tuple[int, Fate] | None:
        url_id = self._db.index.find(page)
        if url_id is None:
            return None
        fate = Fate.HIDDEN if self._is_hidden[url_id] else self._fates[self._db.statuses.by_id[url_id]]
        return None if fate is None else (url_id, fate)

    def _of_page(self, page: bytes) -> Fate:
        if self._was_a_guest:
            return Fate.HIDDEN
        if met := self._met(page):
            return met[1]
        if self._links_are_lost or not self._db.statuses.has_read_anything:
            return Fate.HIDDEN
        # Back along the way by which it was last found. The pages on that way share its fate.
        way: dict[bytes, None] = {}
        while (fate := self._unmet.get(page)) is None:
            way[page] = None
            fate, page = self._step_back(page)
            if fate is not None or page in way:
                break
        if len(self._unmet) > _CACHED_PAGES:
            self._unmet.clear()
        self._unmet |= dict.fromkeys(way, fate := fate or Fate.UNLINKED)
        return fate

    def _step_back(self, page: bytes) -> tuple[Fate | None, bytes]:
        """An unmet page's fate, or else the unmet page that led to it."""
        if self._db.sql.execute("SELECT 1 FROM hidden_links WHERE page = ?", (page,)).fetchone():
            return Fate.HIDDEN, page
        if (trail := self._trail(page)) is None:
            # An older pdtbf met it, before the last pass that it made.
            return Fate.HIDDEN if self._has_a_leading_page_failed else Fate.UNLINKED, page
        if (parent := trail[0]) is None:
            return Fate.UNLINKED, page
        if (met := self._met(parent)) is None:
            return None, parent
        url_id, fate = met
        if fate is Fate.HIDDEN or self._lost_links[url_id]:
            return Fate.HIDDEN, page
        # A sitemap that is missing says nothing of the pages that it listed.
        if fate is Fate.REMOVED and (self._db.row(url_id).options or PLAIN).sitemap:
            return Fate.HIDDEN, page
        if self.has_a_listing_failed and (fate is not Fate.READ or self._gained_links[url_id]):
            return Fate.DOUBTFUL, page
        return self._unlinked_from.get(url_id, Fate.UNLINKED), page
