"""Runs the rules over one fetched page, within a time limit, and shapes the result for the master."""

import signal
from dataclasses import dataclass
from time import monotonic
from types import FrameType

from pdtbf.config.redact import hide
from pdtbf.config.schema import Config
from pdtbf.dedup.fingerprint import Fingerprinter, derived
from pdtbf.fetch.packed_bodies import pack
from pdtbf.fetch.visit import Visit
from pdtbf.harvest.filled_fields import FilledFields
from pdtbf.parse import Document, Extraction, RuleError, Rules
from pdtbf.parse.sitemaps import read_sitemap
from pdtbf.postbox import Postbox
from pdtbf.protocol.work import Link, Outcome, Page
from pdtbf.reasons import Reason
from pdtbf.request import Links
from pdtbf.scope import MAX_URL_CHARS
from pdtbf.store.records import encode_page
from pdtbf.store.sink import PageRecords

# Half of what one message may hold.
MAX_PAGE_RESULT_BYTES = 128 * 2**20
_MAX_VALIDATOR_CHARS = 1024
# About what a URL and its fingerprint take while their page waits for its sink.
_BYTES_PER_LINK = 160


def rule_time_limit_s(config: Config) -> float:
    """Short enough that a worker held up by one page still keeps its leases."""
    return config.lease_s / 3


@dataclass(slots=True)
class Harvest:
    """A page's result, with its links not yet checked against the known ones."""

    page: Page
    depth: int
    groups: list[tuple[Links, list[bytes]]]
    # Already in their final form: the links that are to be skipped.
    skipped: list[Link]
    # None unless the page was parsed.
    stored: PageRecords | None
    size: int


class _OutOfTime(BaseException):
    """Not an Exception, so that a user's module cannot swallow it by accident."""


class Harvester:
    def __init__(self, config: Config, rules: Rules, url_secrets: dict[str, str]) -> None:
        self._url_secrets = url_secrets
        self._rules = rules
        self._tasks = {task.task_id: task for task in config.tasks}
        self._fingerprints = Fingerprinter(config.dedup, url_secrets)
        self._keeps_all_links = config.scope.max_depth is not None
        self._keeps_bodies = config.fetch.cache or config.fetch.warc is not None
        self.counts: dict[str, int] = {}
        self.filled = FilledFields(config)

    def shape(
        self,
        url_id: int,
        depth: int,
        task: str,
        key: bytes,
        urls: tuple[str, str],
        at: float,
        found: Extraction,
    ) -> Harvest:
        """`urls` are the final URL and the one first asked for; `key` is the final request's fingerprint."""
        counts, fingerprints = self.counts, self._fingerprints
        for name, count in found.counts.items():
            counts[name] = counts.get(name, 0) + count
        self.filled.look_at(task, found.records)
        if self._url_secrets:
            urls = (hide(urls[0], self._url_secrets), hide(urls[1], self._url_secrets))
        records = encode_page(self._tasks[task], key, *urls, at, found.records, counts) if found.records else []
        size = 0
        for record in records:
            size += len(record.data)
        groups = []
        for links in found.links:
            groups.append((links, fingerprints.of_many(links.task, links.urls, links.options)))
            size += _BYTES_PER_LINK * len(links.urls)
            if links.options is not None:
                size += len(links.urls) * (len(links.options.carry or b"") + len(links.options.body or b""))
        skipped = [self._skipped(*each) for each in found.skipped]
        return Harvest(
            Page(url_id, Outcome.DONE, records),
            depth,
            groups,
            skipped,
            PageRecords(task, key, records, at),
            size,
        )

    def harvest(self, visit: Visit) -> Harvest:
        item, task, reply, options = visit.item, visit.site.task, visit.reply, visit.options
        document = Document(visit.url, reply.body, reply.headers.get("content-type", ""), options)
        found = read_sitemap(task, document) if options.sitemap else self._rules.extract(task, document)
        if options.sitemap:
            found.links = self._rules.first_pages(found.links)
        if found.refresh is not None:
            if visit.site.expiry is not None and visit.site.expiry.is_login_page(found.refresh):
                detail = "it asks for a login even after several new ones"
                return without_records(visit.refuse(Outcome.EXPIRED, Reason.LOGIN_FAILED, detail))
            return without_records(visit.hop(303, found.refresh))
        if reply.flaw:
            self.counts[reply.flaw] = self.counts.get(reply.flaw, 0) + 1
        key = self._fingerprints.of(task, visit.url, options) if options.hops else item.fingerprint
        urls = (visit.url, options.request_url or visit.url)
        harvest = self.shape(item.id, item.depth, task, key, urls, visit.fetched_at, found)
        if harvest.size > MAX_PAGE_RESULT_BYTES:
            detail = f"its records and links come to more than {MAX_PAGE_RESULT_BYTES >> 20} MB"
            return without_records(visit.refuse(Outcome.FAILED, Reason.TOO_LARGE, detail))
        page = harvest.page
        if key != item.fingerprint:
            page.final = Link(key, task, visit.url, options)
        if self._keeps_bodies and item.body is None:
            page.body = pack(visit.url, options.method, reply, visit.fetched_at)
            harvest.size += len(page.body.packed)
        if options.method == "GET":
            page.etag, page.modified = (
                _validator(reply.headers, "etag"),
                _validator(reply.headers, "last-modified"),
            )
        if page.etag or page.modified or self._keeps_all_links:
            self.keep_all_links(harvest)
        return harvest

    @staticmethod
    def keep_all_links(harvest: Harvest) -> None:
        page = harvest.page
        for links, fingerprints in harvest.groups:
            if links.options is None:
                page.bare_links += b"".join(fingerprints)
            else:
                pairs = zip(fingerprints, links.urls, strict=True)
                page.rich_links += [Link(each, links.task, url, links.options) for each, url in pairs]
        harvest.size += len(page.bare_links)

    def _skipped(self, task: str, url: str, reason: Reason) -> Link:
        # Under an identity of its own: another page or follow entry may yet accept the same URL.
        url = url[: MAX_URL_CHARS + 1].encode("utf-8", "replace").decode()
        return Link(derived(self._fingerprints.of(task, url), reason), task, url, None, reason)


class GuardedHarvester:
    """Whatever one page does to the rules, only that page fails. Uses SIGALRM, so it needs the main thread."""

    def __init__(self, harvester: Harvester, limit_s: float, postbox: Postbox) -> None:
        self._harvester = harvester
        self._limit_s = limit_s
        self._postbox = postbox
        postbox.hang_s = 2 * limit_s
        self._deadline: float | None = None
        # One steady timer is cheaper than setting and clearing one for each page.
        signal.signal(signal.SIGALRM, self._check_time)
        signal.setitimer(signal.ITIMER_REAL, limit_s / 10, limit_s / 10)

    def harvest(self, visit: Visit) -> Harvest:
        if visit.page is not None:
            return without_records(visit.page)
        self._postbox.begin_page(visit.item.id)
        try:
            try:
                self._deadline = monotonic() + self._limit_s
                return self._harvester.harvest(visit)
            finally:
                self._deadline = None
        except _OutOfTime:
            reason = Reason.RULE_TIMEOUT
            detail = f"its rules ran for over {self._limit_s:.3g} s; simplify them, or raise lease_s"
        except (Exception, SystemExit) as error:
            reason = Reason.RULE_ERROR
            detail = str(error) if isinstance(error, RuleError) else f"{type(error).__name__}: {error}"
        finally:
            self._postbox.end_page()
        return without_records(visit.refuse(Outcome.FAILED, reason, detail.encode("utf-8", "replace").decode()))

    def close(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _check_time(self, signum: int, frame: FrameType | None) -> None:
        if self._deadline is not None and monotonic() > self._deadline:
            self._deadline = None
            raise _OutOfTime


def without_records(page: Page) -> Harvest:
    return Harvest(page, 0, [], [], None, 0)


def _validator(headers: dict[str, str], name: str) -> str | None:
    value = headers.get(name)
    return value if value and len(value) <= _MAX_VALIDATOR_CHARS else None
