"""A config's rules, compiled once and run on every page."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from frostwork.encoding import resolve_label

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.base.request import PLAIN, Links, Options
from pdtbf.base.urls import normalize, route_of
from pdtbf.config.patterns import PatternTimeout
from pdtbf.config.schema import Config, FieldRule, Task
from pdtbf.parse.chains import compile_chains
from pdtbf.parse.charsets import Kind, kind_of, may_be_xml, read_content_type
from pdtbf.parse.directives import RobotsTags, canonical_of
from pdtbf.parse.fields import is_empty
from pdtbf.parse.files import PageFiles
from pdtbf.parse.follow import FollowEntry
from pdtbf.parse.links import LinkCollector
from pdtbf.parse.modules import Pipeline
from pdtbf.parse.names import check_field_names
from pdtbf.parse.page import Document, Extraction, Page, Record, RuleError
from pdtbf.parse.paginate import PREVIOUS_PAGE, Paginator
from pdtbf.parse.refresh import refresh_target
from pdtbf.parse.settled import SettledLinks
from pdtbf.parse.shapes import build_request, check_shape
from pdtbf.parse.unreadable import has_graphql_errors, is_empty_body, why_holding, why_unreadable

# Fields to leave out: each with those inside it, or with none if it is to go whole.
_Unwanted = dict[str, "_Unwanted"]


class _TaskRules:
    def __init__(self, task: Task, folder: Path, key: KeyPath) -> None:
        if task.encoding is not None and resolve_label(task.encoding) in (None, "replacement"):
            raise ConfigError(
                f"browsers know no encoding {task.encoding!r}; use a label such as utf-8 or gbk",
                (*key, "encoding"),
            )
        self.task_id = task.task_id
        self.encoding = task.encoding
        self.key = task.key
        self.defaults = task.defaults
        self.of_the_reply = _of_the_reply(task.long_fields)
        self.chains = compile_chains(task, folder, key)
        header_fields = [name for name, spec in task.long_fields.items() if spec.header is not None]
        self.follows = [
            FollowEntry(entry, task.task_id, (*key, "follow", index), header_fields)
            for index, entry in enumerate(task.follow)
        ]
        self.paginator = Paginator(task.paginate, (*key, "paginate")) if task.paginate else None
        self.starts = _start_links(task, key)
        self.modules = [rule.module for chain in self.chains for rule in chain.rules if rule.module]
        self.pipeline = Pipeline(task, folder, key) if task.pipeline else None
        self.functions = [(module.name, module.function) for module in self.modules]
        self.functions += self.pipeline.steps if self.pipeline else ()
        self.names_files = any(chain.names_files for chain in self.chains)
        # The chains whose records tell whether a listing goes on.
        self.listings = [chain for chain in self.chains if chain.can_be_empty] or self.chains
        self.follows_markup = any(
            entry.css or entry.xpath or entry.every_link or entry.listed_products for entry in task.follow
        )
        self.needs_tree = self.follows_markup or any(chain.starts_on_markup for chain in self.chains)
        self.kinds = {Kind.HTML, Kind.XML, Kind.UNLABELLED}
        if not self.needs_tree or not all(chain.starts_on_markup for chain in self.chains):
            self.kinds |= {Kind.JSON, Kind.TEXT}
        if self.modules:
            self.kinds = set(Kind)

    def of_the_body(self, records: list[Record]) -> list[Record]:
        """Without the fields that even an empty page has."""
        return [_without(each, self.of_the_reply) for each in records] if self.of_the_reply else records


class Rules:
    """Raises ConfigError for whatever is wrong with a rule and can be known without a page."""

    def __init__(self, config: Config, folder: Path) -> None:
        self._tasks = {
            task.task_id: _TaskRules(task, folder, ("tasks", index)) for index, task in enumerate(config.tasks)
        }
        self.folder = folder
        check_field_names(config)
        self._routed = {task.task_id for task in config.tasks if task.has_routes}
        self._robots_tags = RobotsTags(config.fetch.user_agent) if config.politeness.nofollow else None
        self._reads_canonical = config.scope.canonical
        self._paginators = {name: task.paginator for name, task in self._tasks.items() if task.paginator}
        # A paginator rewrites the links to its task, and may tell by a page's links whether a listing goes on.
        self._need_every_link = {
            name
            for name, task in self._tasks.items()
            if task.paginator or any(entry.task in self._paginators for entry in task.follows)
        }
        self.names_files = any(task.names_files for task in self._tasks.values())
        self.module_digests = {name: each.digest for task in self._tasks.values() for name, each in task.functions}

    def start_links(self, task_id: str) -> list[Links]:
        starts = [links._replace(urls=list(links.urls)) for links in self._tasks[task_id].starts]
        return self._at_first_pages(starts, None)

    def first_pages(self, batches: list[Links]) -> list[Links]:
        """Links from a file or a sitemap, each at the first page of its task's `paginate`."""
        sitemaps = [links for links in batches if links.options and links.options.sitemap]
        return sitemaps + self._at_first_pages([links for links in batches if links not in sitemaps], None)

    def wants_type(self, task_id: str, content_type: str) -> bool:
        """Whether a reply of this type is worth downloading. HTML always is: it may redirect."""
        return read_content_type(content_type)[0] in self._tasks[task_id].kinds or may_be_xml(content_type)

    def can_read(self, task_id: str, document: Document) -> bool:
        """Once it is downloaded."""
        labelled, kinds = read_content_type(document.content_type)[0], self._tasks[task_id].kinds
        if labelled in kinds and labelled is not Kind.UNLABELLED:
            return True
        is_past_the_end = document.options.page is not None and is_empty_body(document.body)
        return is_past_the_end or (labelled in kinds and not document.body) or kind_of(labelled, document.body) in kinds

    def page(self, task_id: str, document: Document) -> Page:
        """For whoever reads it before `extract` does, so that it is parsed once."""
        task = self._tasks[task_id]
        if document.status >= 300 and not self.can_read(task_id, document):
            # Its status and headers may be all that the rules want of an error page.
            document = replace(document, body=b"", content_type="text/html")
        return Page(document, task.encoding, needs_tree=task.needs_tree)

    def extract(
        self,
        task_id: str,
        document: Document,
        settled: SettledLinks | None = None,
        depth: int = 0,
        page: Page | None = None,
    ) -> Extraction:
        """Raises RuleError if a rule fails on this page. A link is `settled` only for pages of the same `depth`."""
        task = self._tasks[task_id]
        page = page or self.page(task_id, document)
        if target := refresh_target(page):
            return Extraction(refresh=target)
        carry, previous = _open_carry(document.options)
        settled = None if task_id in self._need_every_link else settled
        collector = LinkCollector(page, task_id, self._tasks, carry, settled, depth, self._routed)
        is_noindex = False
        if self._robots_tags is not None:
            is_noindex, collector.nofollow = self._robots_tags.read(page)
        records: list[Record] = []
        listed: list[Record] = []
        has_items = False
        files = PageFiles() if task.names_files else None
        for chain in task.chains if page.kind in task.kinds else ():
            own = chain.run(page, collector)
            if files is not None:
                own, collector.dropped = files.note([own, collector.dropped])
            if task.paginator and chain in task.listings:
                listed += own
            has_items |= chain.can_be_empty and any(_has_value(each, task.defaults) for each in task.of_the_body(own))
            merged = _with_carry(own, collector.carry)
            records += merged
            if chain.store:
                collector.result.records += merged
        result = self._follow(task, page, document.options, collector, records, listed, previous)
        if has_graphql_errors(page):
            result.sign = "partial_reply"
        # An error page whose status the task accepts is what it is.
        if not has_items and document.status < 300:
            result.unreadable = _fault_of(task, page, document.options, collector, records)
        if result.is_open_ended and page.kind is Kind.HTML:
            # Most pages of a site are in no listing, and their 304s are worth keeping.
            result.is_open_ended = document.options.is_next
        if self._reads_canonical and document.status < 300:
            result.canonical = canonical_of(page, document.options)
        if is_noindex:
            result.records = []
            result.count("noindex")
        if task.pipeline is not None and result.unreadable is None:
            task.pipeline.run(result)
        if files is not None:
            files.request(collector)
        return result

    def follow_records(self, task_id: str, url: str, options: Options, records: list[Record]) -> Extraction:
        """Like `extract`, for records that an outside client took from a page that it did not send."""
        task = self._tasks[task_id]
        page = Page(Document(url, b"", "text/plain", options))
        carry, previous = _open_carry(options)
        collector = LinkCollector(page, task_id, self._tasks, carry, routed=self._routed)
        merged = _with_carry(records, collector.carry)
        if not task.chains or any(chain.store for chain in task.chains):
            collector.result.records += merged
        return self._follow(task, page, options, collector, merged, records, previous)

    def _follow(
        self,
        task: _TaskRules,
        page: Page,
        options: Options,
        collector: LinkCollector,
        records: list[Record],
        listed: list[Record],
        previous: str | None,
    ) -> Extraction:
        result = collector.result
        for index, entry in enumerate(task.follows):
            try:
                entry.run(page, records, collector)
            except PatternTimeout:
                raise
            except Exception as exc:
                label = f"task {task.task_id!r}, follow entry {index + 1}"
                raise RuleError(f"{label}: {type(exc).__name__}: {exc}") from exc
        if self._paginators:
            result.links = self._at_first_pages(result.links, task.task_id)
        if task.paginator and (items := _items_of(task, task.paginator, page.url, listed + collector.dropped, result)):
            task.paginator.turn(page.url, options, items, previous, collector)
        return result

    def _at_first_pages(self, batches: list[Links], own_task: str | None) -> list[Links]:
        result: list[Links] = []
        for links in batches:
            paginator = None if links.task == own_task else self._paginators.get(links.task)
            result += paginator.first_pages(links) if paginator else (links,)
        return result


def _fault_of(
    task: _TaskRules, page: Page, options: Options, collector: LinkCollector, records: list[Record]
) -> str | None:
    """For a page in which no rule's pattern found a value."""
    found, not_its_own = collector.result, task.defaults | collector.carry
    links = len(found.settled) + sum(len(each.urls) for each in found.links)
    # A count of nothing is 0.
    values = (record for record in task.of_the_body(records + collector.dropped) if any(record.values()))
    has_values = any(_has_value(record, not_its_own) for record in values)
    is_in_chain = options.is_next or options.page is not None
    # A listing's title is no item, and neither is the title of a holding page in its place.
    lists_nothing = is_in_chain and task.listings and task.listings[0].can_be_empty and not collector.dropped
    if lists_nothing or not (has_values or links or found.skipped):
        return why_unreadable(page, options, task.chains, task.follows_markup)
    return why_holding(page, links)


def _of_the_reply(content: Mapping[str, object]) -> _Unwanted:
    found: _Unwanted = {}
    for name, spec in content.items():
        if isinstance(spec, FieldRule) and ((inner := _of_the_reply(spec.content or {})) or spec.is_of_the_reply):
            found[name] = inner
    return found


def _without(value: Any, unwanted: _Unwanted) -> Any:
    if isinstance(value, list):
        return [_without(item, unwanted) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _without(item, unwanted[name]) if name in unwanted else item
        for name, item in value.items()
        if unwanted.get(name, True)
    }


def _has_value(record: Record, not_its_own: Record) -> bool:
    return any(not is_empty(value) and value != not_its_own.get(name) for name, value in record.items())


def _items_of(task: _TaskRules, paginator: Paginator, url: str, records: list[Record], found: Extraction) -> list[Any]:
    """What a page of a listing lists, by which it is told from the other pages."""
    items: list[Any] = []
    for record in task.of_the_body(records):
        if _has_value(record, task.defaults):
            key = [record.get(name) for name in task.key]
            items.append(record if not key or any(map(is_empty, key)) else key)
    # Such a task may list nothing but links, or give the same record, such as its title, on every page.
    lists_links = (task.modules or not task.chains) if not items else not task.listings[0].can_be_empty
    return items + paginator.item_links(url, found.links) if lists_links else items


def _open_carry(options: Options) -> tuple[Record, str | None]:
    """What earlier levels handed to a page, and the digest of the page before it in a listing."""
    carry: Record = msgspec.json.decode(options.carry) if options.carry else {}
    return carry, carry.pop(PREVIOUS_PAGE, None)


def _with_carry(records: list[Record], carry: Record) -> list[Record]:
    if not carry:
        return records
    return [record | {name: value for name, value in carry.items() if is_empty(record.get(name))} for record in records]


def _start_links(task: Task, key: KeyPath) -> list[Links]:
    result: list[Links] = []
    for index, start in enumerate(task.starts):
        at = (*key, "start_urls", index)
        if (url := normalize(start.url)) is None:
            raise ConfigError(f"{start.url!r} is not a valid URL; write it in full, as https://host/path", at)
        check_shape(start, at)
        urls, options = build_request([url + route_of(start.url) if task.has_routes else url], start, None)
        shared = None if options == PLAIN else options
        if result and result[-1].options == shared:
            result[-1].urls.extend(urls)
        else:
            result.append(Links(task.task_id, urls, shared))
    return result
