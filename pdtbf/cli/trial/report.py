"""What each of a task's rules matched on a page, and which of its links a crawl would keep."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pdtbf.base.reasons import Reason, advice_for
from pdtbf.base.request import PLAIN, Options, depth_below, is_file
from pdtbf.base.urls import host_of, origin_of
from pdtbf.base.wording import counted
from pdtbf.cli.trial.hints import NEEDS_BROWSER, hints_for
from pdtbf.config.schema import AUTOMATIC_FIELDS, Config, FieldRule, Task
from pdtbf.config.scope import CrawlScope
from pdtbf.fetch.site import Sites
from pdtbf.parse.automatic import Findings
from pdtbf.parse.chains import CompiledRule, compile_chains
from pdtbf.parse.element import Element
from pdtbf.parse.every_link import every_link
from pdtbf.parse.fields import is_empty
from pdtbf.parse.links import LinkCollector
from pdtbf.parse.page import Document, Extraction, Page
from pdtbf.parse.relations import related_links
from pdtbf.parse.steps import compile_selector, compile_step

_LISTED = 10
_EXCERPT_CHARS = 80


def match_lines(config: Config, task: Task, folder: Path, document: Document) -> Iterator[str]:
    return (line for line in _lines(config, task, folder, document) if not (task.render and NEEDS_BROWSER in line))


def _lines(config: Config, task: Task, folder: Path, document: Document) -> Iterator[str]:
    page = Page(document, task.encoding)
    collector = LinkCollector(page, task.task_id, {each.task_id for each in config.tasks}, {})
    for chain in compile_chains(task, folder, ()):
        inputs: list[Any] = [page]
        for rule in chain.rules:
            spec = rule.spec
            number = next(index for index, each in enumerate(task.parse, 1) if each is spec)
            label = f"Rule {number}, {spec.type} {spec.module_name or spec.pattern or '(the whole input)'}"
            label += "" if spec.store else " (store: false)"
            outputs = rule.run(inputs, page, collector)
            if not inputs:
                yield f"{label}: no input"
            elif rule.reader:
                yield from _automatic_lines(f"Rule {number}, {spec.type}", rule, rule.reader(page), page)
            elif rule.module:
                yield f"{label}: {counted(len(outputs), 'record')}"
            else:
                step = compile_step(spec, ())
                matches = [match for value in inputs for match in step.matches(value)]
                yield f"{label}: {counted(len(matches), 'match', 'matches')}"
                if not matches:
                    yield from _hint_lines(hints_for(spec.type, spec.pattern or "*", inputs, page), 2)
                elif rule.fields:
                    yield from _field_lines(rule, matches, page)
                elif outputs:
                    yield f"  first  {_shown(outputs[0])}"
            inputs = outputs
    for number, entry in enumerate(task.follow, 1):
        if entry.listed_products:
            from pdtbf.parse.product.listed import listed_products

            yield f"Follow {number}, listed products: {counted(len(listed_products(page)), 'link')}"
        if entry.every_link:
            yield f"Follow {number}, every link: {counted(len(every_link(page)), 'link')}"
        elif entry.link:
            yield f"Follow {number}, link {entry.link}: {counted(len(related_links(page, entry.link)), 'link')}"
        elif selector := entry.css or entry.xpath:
            kind = "css" if entry.css else "xpath"
            hrefs = [] if page.root is None else compile_selector(kind, selector, ()).links(page.root)
            yield f"Follow {number}, {kind} {selector}: {counted(len(hrefs), 'link')}"
            if not hrefs and not (page.root is not None and compile_selector(kind, selector, ()).select(page.root)):
                yield from _hint_lines(hints_for(kind, selector, [page], page), 2)


def _automatic_lines(label: str, rule: CompiledRule, found: Findings, page: Page) -> Iterator[str]:
    kind = rule.spec.type
    if found is None:
        yield f"{label}: the page is no {kind}"
        yield from _hint_lines(hints_for(kind, "", [page], page), 2)
        return
    yield f"{label}: 1 record"
    names = [name for name in AUTOMATIC_FIELDS[kind] if name not in rule.spec.fields]
    width = max(map(len, names), default=0)
    for name in names:
        told = f"{excerpt(found[name].value)}  from {found[name].source}" if name in found else "not found"
        yield f"  {name:<{width}}  {told}"
    if rule.fields:
        yield from _field_lines(rule, [page.root], page)


def _field_lines(rule: CompiledRule, matches: list[Any], page: Page) -> Iterator[str]:
    width = max(len(name) for name, _, _ in rule.fields)
    for name, pick, field in rule.fields:
        picked = [pick(match) for match in matches]
        values = [value for raws in picked if not is_empty(value := field.value(raws, page))]
        yield f"  {name:<{width}}  {len(values):,} of {len(matches):,}  {excerpt(values[0]) if values else ''}".rstrip()
        if values:
            continue
        spec = rule.spec.fields.get(name)
        select = spec.select if isinstance(spec, FieldRule) else spec
        if isinstance(spec, FieldRule) and (spec.css or spec.xpath or spec.is_of_the_reply):
            continue
        if raw := next((raws for raws in picked if raws), None):
            yield from _hint_lines([f"It selects {_shown(raw[0])}, which gives no value."], 4)
        elif select is not None:
            kind = "json" if rule.spec.type == "structured" else rule.selecting.type
            yield from _hint_lines(hints_for(kind, str(select), matches, page), 4)


def _shown(match: Any) -> str:
    return excerpt(match.html() if isinstance(match, Element) else match)


def _hint_lines(hints: list[str], indent: int) -> list[str]:
    return [f"{' ' * indent}Hint: {hint}" for hint in hints]


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def excerpt(value: Any) -> str:
    text = as_json(value)
    return text if len(text) <= _EXCERPT_CHARS else f"{text[: _EXCERPT_CHARS - 3]}..."


def link_lines(
    found: Extraction, sites: Sites, scope: CrawlScope, robots: Mapping[str, bytes | None], *, whole: bool
) -> Iterator[str]:
    """Judges as if the page were a start URL, so a link's depth is the least that it could be."""
    kept: dict[str, str] = {}
    dropped: dict[str, dict[str, None]] = {}
    for _, url, skip in found.skipped:
        dropped.setdefault(skip, {})[url] = None
    for task, urls, options in found.links:
        for url in urls:
            origin, depth = origin_of(url), depth_below(0, options)
            site = sites.open(origin, named=bool(scope.start_hosts.get(host_of(url))), robots=robots.get(origin))
            if reason := scope.refusal(url, depth, options) or site.refusal(url, depth):
                dropped.setdefault(reason, {})[url] = None
            else:
                kept[f"{_request(url, options or PLAIN)} -> {'a file' if is_file(options) else task}"] = origin
    yield f"Links kept: {len(kept):,}"
    yield from listing(list(kept), 2, whole=whole)
    if unread := set(kept.values()) - set(robots):
        yield f"  (robots.txt was not read for {counted(len(unread), 'site')} among these)"
    not_http = found.counts.get(Reason.NOT_HTTP, 0)
    yield f"Links dropped: {sum(map(len, dropped.values())) + not_http:,}"
    for name, refused in dropped.items():
        yield _heading(name, len(refused))
        yield from listing(list(refused), 4, whole=whole)
    if not_http:
        yield _heading(Reason.NOT_HTTP, not_http)


def _request(url: str, options: Options) -> str:
    # A body may hold a secret, so only its size is shown.
    body = f" ({counted(len(options.body), 'byte')})" if options.body else ""
    return url if options.method == "GET" else f"{options.method} {url}{body}"


def _heading(reason: str, count: int) -> str:
    advice = advice_for(reason)
    return f"  {reason} ({count:,})" + (f": {advice.meaning}" if advice else "")


def listing(items: Sequence[str], indent: int, *, whole: bool) -> list[str]:
    lines = list(items if whole else items[:_LISTED])
    if len(lines) < len(items):
        lines.append(f"... and {len(items) - len(lines):,} more; --all lists them")
    return [" " * indent + line for line in lines]
