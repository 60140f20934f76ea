"""Crawling again. A new pass starts with nothing seen, but knows what earlier passes learnt of each page."""

import sqlite3

import msgspec
from msgspec.structs import replace

from pdtbf.base.errors import PdtbfError
from pdtbf.base.reasons import Reason
from pdtbf.base.request import Options
from pdtbf.config.schema import Config
from pdtbf.dedup.fingerprint import Fingerprinter, derived, split_fingerprints
from pdtbf.protocol.work import Body, Item, Link, Outcome, PageReport
from pdtbf.state.absence import fates_by_status
from pdtbf.state.crawl_db import CrawlDb, Row
from pdtbf.state.meta import CrawlMeta, write_meta
from pdtbf.state.url_status import DONE, READ_SITEMAP, REDIRECTED
from pdtbf.state.versions import renew_baseline

_FOR_EVERY_PASS = (
    *("crawl_id", "keys_as_shown", "salt", "outline", "logged_in", "login_page", "cookies_file", "records"),
    *("compared_from", "report", "unshared_keys"),
)
_PAGE_SKIPS = (Reason.FOLLOW_FILTER, Reason.BAD_URL, Reason.TOO_MANY_LINKS, Reason.NOFOLLOW)
_FIND = """
SELECT {column} FROM bodies AS asked JOIN bodies AS final ON final.request = coalesce(asked.target, asked.request)
WHERE asked.request = ? AND final.body IS NOT NULL
"""
_REMEMBER = """
INSERT OR {conflict} INTO kept
SELECT fingerprint, task, url, options, etag, modified, bare_links, rich_links
FROM urls LEFT JOIN (SELECT id, etag, modified, bare_links, rich_links, max(seq) FROM notes GROUP BY id) USING (id)
WHERE is_settled(id) = {settled} ORDER BY fingerprint
"""


def begin_pass(db: CrawlDb, *, reparse: bool, keeps_bodies: bool) -> None:
    """All or nothing. `db` is out of date afterwards, and must be opened again."""
    sql, statuses = db.sql, db.statuses.by_id
    sql.create_function("is_settled", 1, lambda url_id: statuses[url_id] in (DONE, READ_SITEMAP, REDIRECTED))
    old = db.meta
    kept = {name: getattr(old, name) for name in _FOR_EVERY_PASS}
    meta = CrawlMeta(**kept, pass_number=old.pass_number + 1, reparse=reparse)
    meta.unfilled = {task.task_id: task.stored_fields for task in db.tasks}
    try:
        sql.execute("BEGIN IMMEDIATE")
        if reparse or old.rules_changed:
            # A 304 would keep records that other rules made.
            sql.execute("DELETE FROM kept")
        else:
            sql.execute(_REMEMBER.format(conflict="REPLACE", settled=1))
            # A page that failed this time still has its older records, and the validators that go with them.
            sql.execute(_REMEMBER.format(conflict="IGNORE", settled=0))
        # Only later passes replace records, so only they pay for the index.
        sql.execute("CREATE INDEX IF NOT EXISTS records_by_page ON records (page) WHERE key IS NULL")
        fates = fates_by_status(db.statuses)
        renew_baseline(sql, db.tasks, old, meta, lambda url_id: fates[statuses[url_id]] is not None)
        for table in ("urls", "commits", "seen", "notes", "meta", *(() if keeps_bodies else ("bodies",))):
            sql.execute(f"DELETE FROM {table}")
        kept_lists = sql.execute("SELECT bare_links FROM kept WHERE length(bare_links)")
        db.link_lists.keep_only(packed for (packed,) in kept_lists)
        write_meta(sql, meta, CrawlMeta())
        sql.execute("COMMIT")
    except sqlite3.OperationalError as error:
        raise PdtbfError(f"Cannot begin a new pass: {error}. Make room on the disk; nothing was changed.") from error


def add_validators(db: CrawlDb, item: Item) -> None:
    """Lets the worker ask whether the page has changed since an earlier pass."""
    query = "SELECT options, etag, modified FROM kept WHERE fingerprint = ?"
    found = db.sql.execute(query, (item.fingerprint,)).fetchone()
    if found is not None:
        carried_then = found[0] and db.masker.decode(found[0]).carry
        # What a page is handed ends up in its records, so it must be unchanged too.
        if (carried_then or None) == (item.options and item.options.carry):
            item.etag, item.modified = found[1:]


def fill_in_unchanged(db: CrawlDb, fingerprints: Fingerprinter, row: Row, page: PageReport) -> None:
    """Makes an unchanged page's result what it was last time, but for the records, which stay in place."""
    query = "SELECT etag, modified, bare_links, rich_links FROM kept WHERE fingerprint = ?"
    found = db.sql.execute(query, (row.fingerprint,)).fetchone()
    if found is None:
        page.outcome, page.reason, page.detail = Outcome.FAILED, "http_304", "nothing is kept of this page"
        return
    page.etag, page.modified, page.bare_links = found[0], found[1], db.link_lists.unpack(found[2])
    page.rich_links = db.unpack_links(found[3])
    page.links = list(page.rich_links)
    for fingerprint in split_fingerprints(page.bare_links):
        if db.index.find(fingerprint) is not None:
            # Only its depth can be news, and its fingerprint is enough for that.
            page.links.append(Link(fingerprint, "", ""))
        elif place := db.sql.execute("SELECT task, url FROM kept WHERE fingerprint = ?", (fingerprint,)).fetchone():
            task, url = place[0], db.masker.unmask_url(place[1])
            # A link that its page skipped has an identity made from the reason.
            own = fingerprints.of(task, url)
            skip = {derived(own, reason): reason for reason in _PAGE_SKIPS}.get(fingerprint)
            page.links.append(Link(fingerprint, task, url, None, skip))


class Bodies:
    """`fetch.cache`: the pages as they were fetched, so that other rules can be run over them."""

    def __init__(self, config: Config, db: CrawlDb) -> None:
        self._db = db
        self._fingerprints = Fingerprinter(config.dedup, db.masker.named)
        mask = db.masker.mask_text
        self._actions = {
            task.task_id: msgspec.json.encode(
                [replace(action, with_=action.with_ and mask(action.with_)) for action in task.actions]
            ).decode()
            for task in config.tasks
            if task.actions
        }

    def put(self, row: Row, final_options: Options | None, body: Body) -> None:
        """`row` is the leased request, which may be a late hop of the one that rules will ask for."""
        # An alias keeps a body of its own, since it may have links that its canonical page lacks.
        while row.options is not None and row.options.hops and not row.options.alias and row.parent is not None:
            row = self._db.row(row.parent)
        asked, final = self._key(row.task, row.url, row.options), self._key(row.task, body.url, final_options)
        mask = self._db.masker.mask_url
        body = replace(body, url=mask(body.url), headers={name: mask(value) for name, value in body.headers.items()})
        insert = "INSERT OR REPLACE INTO bodies VALUES (?, ?, ?)"
        self._db.with_next_commit(insert, final, None, msgspec.msgpack.encode(body), size=len(body.packed))
        if asked != final:
            self._db.with_next_commit(insert, asked, final, None)

    def has(self, task: str, url: str, options: Options | None) -> bool:
        return self._db.sql.execute(_FIND.format(column=1), (self._key(task, url, options),)).fetchone() is not None

    def get(self, row: Row) -> Body | None:
        key = self._key(row.task, row.url, row.options)
        found = self._db.sql.execute(_FIND.format(column="final.body"), (key,)).fetchone()
        if found is None:
            return None
        body = msgspec.msgpack.decode(found[0], type=Body)
        body.url = self._db.masker.unmask_url(body.url)
        body.headers = {name: self._db.masker.unmask(value) for name, value in body.headers.items()}
        return body

    def _key(self, task: str, url: str, options: Options | None) -> bytes:
        # With no task in it: new rules may send a page to another. But other actions make another page of a URL.
        return self._fingerprints.of(self._actions.get(task, ""), url, options)
