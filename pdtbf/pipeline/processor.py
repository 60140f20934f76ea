"""A batch of replies in; their records and new links out. Whatever a page does to the rules, only that page fails."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from pdtbf.base.errors import OutOfTime, PdtbfError
from pdtbf.base.reasons import Reason
from pdtbf.base.request import PLAIN
from pdtbf.base.secrets import Secrets
from pdtbf.config.patterns import PatternTimeout
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.fetch.visit import Visit
from pdtbf.parse import Extraction
from pdtbf.parse.fields import is_empty
from pdtbf.parse.page import Document, Record
from pdtbf.parse.sitemaps import read_sitemap
from pdtbf.pipeline.compiled_config import CompiledConfig
from pdtbf.pipeline.sieve import KnownLinks, LinkSieve, Receipt
from pdtbf.pipeline.watchdog import Watchdog
from pdtbf.protocol.work import Item, Link, Outcome, PageReport, pack
from pdtbf.store.records import encode_page, hide_secrets
from pdtbf.store.writer import PageRecords

# Half of what one message may hold.
MAX_PAGE_RESULT_BYTES = 128 * 2**20
_MAX_VALIDATOR_CHARS = 1024


class PageResult(Struct, gc=False):
    page: PageReport
    # Roughly the bytes that it holds.
    size: int = 0
    # None unless the page was parsed.
    stored: PageRecords | None = None
    # None unless it has links that are not settled.
    receipt: Receipt | None = None


@dataclass(slots=True)
class Batch:
    results: list[PageResult] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    # The tasks and fields that got their first value, so that the summary can name those that never did.
    filled: list[tuple[str, str]] = field(default_factory=list)


class PageProcessor:
    def __init__(self, compiled: CompiledConfig, known: KnownLinks) -> None:
        config, settings, self._rules = compiled.config, compiled.settings, compiled.rules
        self._secrets = Secrets((settings.url_secrets | settings.hidden_secrets).items()) or None
        self._tasks = {task.task_id: task for task in config.tasks}
        self._unfilled = {task.task_id: set(task.stored_fields) for task in config.tasks}
        self._fingerprints = Fingerprinter(config.dedup, settings.url_secrets)
        self._sieve = LinkSieve(self._fingerprints, known, by_depth=config.scope.max_depth is not None)
        self._may_mistake_requests = config.dedup.fingerprint == "url" or bool(config.dedup.ignore_params)
        self._keeps_bodies = config.fetch.cache or config.fetch.warc is not None

    def process(self, visits: Iterable[Visit], watchdog: Watchdog) -> Batch:
        batch = Batch()
        for visit in visits:
            if visit.report is not None:
                batch.results.append(PageResult(visit.report))
                continue
            try:
                try:
                    watchdog.begin(visit.item.id, visit.site.task, len(visit.reply.body))
                    result = self._read(visit, batch)
                finally:
                    watchdog.end()
            except OutOfTime as error:
                watchdog.end()
                result = PageResult(visit.refuse(Outcome.FAILED, Reason.RULE_TIMEOUT, watchdog.explain(error)))
            except BaseException as error:
                reason = Reason.PATTERN_TIMEOUT if isinstance(error, PatternTimeout) else Reason.RULE_ERROR
                detail = str(error) if isinstance(error, PdtbfError) else f"{type(error).__name__}: {error}"
                result = PageResult(visit.refuse(Outcome.FAILED, reason, detail.encode("utf-8", "replace").decode()))
            batch.results.append(result)
        if with_links := [(result.page, result.receipt) for result in batch.results if result.receipt]:
            self._sieve.drop_known(with_links)
        return batch

    def process_extracted(
        self, task: str, item: Item, found: Extraction, fetched_at: float, batch: Batch
    ) -> PageReport:
        """For a page that an outside client has fetched and read. All its links count as new."""
        page, final = PageReport(item.id, Outcome.DONE), Document(item.url, b"", "", item.options or PLAIN)
        return self._result(page, item, task, final, found, fetched_at, batch).page

    def committed(self, receipts: list[Receipt]) -> None:
        """The master has these pages' links on disk, so later pages may leave them out."""
        self._sieve.committed(receipts)

    def _read(self, visit: Visit, batch: Batch) -> PageResult:
        item, task, reply, options = visit.item, visit.site.task, visit.reply, visit.options
        headers, document = reply.headers, visit.document
        parsed = self._rules.page(task, document) if visit.site.expiry is not None else None
        if parsed is not None and (lapse := visit.screen(parsed, batch.counts)):
            return PageResult(lapse)
        if item.is_probe:
            return PageResult(PageReport(item.id, Outcome.DONE))
        if options.sitemap:
            found = read_sitemap(task, document)
            found.links = self._rules.first_pages(found.links)
        elif reply.status < 300 and not self._rules.can_read(task, document):
            detail = f"no rule can read the type {document.content_type[:100]!r}"
            return PageResult(visit.refuse(Outcome.SKIPPED, Reason.UNUSABLE_TYPE, detail))
        else:
            depth = item.depth if self._sieve.by_depth else 0
            found = self._rules.extract(task, document, self._sieve.settled, depth, parsed)
        if found.refresh is not None:
            return PageResult(visit.refresh(found.refresh))
        if found.unreadable is not None and reply.status != 204:
            # A page from the cache would read the same again.
            outcome = Outcome.RETRY if item.body is None else Outcome.FAILED
            return PageResult(visit.refuse(outcome, Reason.UNREADABLE, found.unreadable))
        if reply.flaw:
            batch.counts[reply.flaw] += 1
        page = PageReport(item.id, Outcome.DONE, sign=found.sign or visit.sign)
        if found.canonical is not None and (hop := visit.alias_of(found.canonical)):
            self._take_for_alias(page, hop, document, found)
        is_settled = not (found.sign or found.is_open_ended) and reply.status < 300
        if options.method == "GET" and is_settled and page.outcome == Outcome.DONE:
            page.etag, page.modified = _validator(headers.get("etag")), _validator(headers.get("last-modified"))
        result = self._result(page, item, task, document, found, visit.fetched_at, batch)
        if result.size > MAX_PAGE_RESULT_BYTES:
            detail = f"its records and links come to more than {MAX_PAGE_RESULT_BYTES >> 20} MB"
            return PageResult(visit.refuse(Outcome.FAILED, Reason.TOO_LARGE, detail))
        if self._keeps_bodies and item.body is None:
            page.body = pack(visit.url, options.method, reply, visit.fetched_at, visit.sign)
            result.size += len(page.body.packed)
        return result

    def _take_for_alias(self, page: PageReport, hop: Link, document: Document, found: Extraction) -> None:
        """Its records are not stored in the canonical page's name, since it may show an old or a filtered version."""
        hop.fingerprint = self._fingerprints.of(hop.task, hop.url, hop.options)
        if hop.fingerprint == self._fingerprints.of(hop.task, document.url, document.options):
            document.url = hop.url
        else:
            page.outcome, page.final, found.records = Outcome.HOP, hop, []
            found.count("aliases")
            found.links = [links for links in found.links if not (links.options and links.options.file)]

    def _result(
        self,
        page: PageReport,
        item: Item,
        task: str,
        final: Document,
        found: Extraction,
        fetched_at: float,
        batch: Batch,
    ) -> PageResult:
        """`final` is where the item's redirects ended."""
        url, options = final.url, final.options
        key = self._fingerprints.of(task, url, options) if options.hops else item.fingerprint
        if key != item.fingerprint and page.final is None:
            page.final = Link(key, task, url, options)
        if found.counts:
            batch.counts.update(found.counts)
        receipt, size = self._sieve.put_links(page, item.depth, found, task, options)
        if self._may_mistake_requests and any(self._is_mistaken(link, key, final) for link in page.links):
            page.sign = "same_request"
        if self._unfilled[task] and (found.records or found.unpiped):
            self._note_filled(task, found.unpiped or found.records, batch)
        if found.records:
            asked_url = options.request_url or url
            if by_name := self._fingerprints.secrets:
                url, asked_url = by_name.for_identity(url), by_name.for_identity(asked_url)
            page.records = encode_page(
                self._tasks[task], key, url, asked_url, fetched_at, found.records, batch.counts, found.identities
            )
            for record in page.records:
                if self._secrets:
                    hide_secrets(record, self._secrets)
                size += len(record.data)
        return PageResult(page, size, PageRecords(task, key, page.records, fetched_at), receipt)

    @staticmethod
    def _is_mistaken(link: Link, key: bytes, final: Document) -> bool:
        """A next page that counts as this very page."""
        options = link.options
        if link.fingerprint != key or options is None or not (options.is_next or options.page is not None):
            return False
        return (link.url, options.body) != (final.url, final.options.body)

    def _note_filled(self, task: str, records: list[Record], batch: Batch) -> None:
        unfilled = self._unfilled[task]
        filled = [name for name in unfilled if not all(is_empty(record.get(name)) for record in records)]
        unfilled.difference_update(filled)
        batch.filled += [(task, name) for name in filled]


def _validator(value: str | None) -> str | None:
    return value if value and len(value) <= _MAX_VALIDATOR_CHARS else None
