"""A task's `follow` entries: from a page and its records to requests."""

import re
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.base.request import PLAIN, Options
from pdtbf.config.patterns import Pattern
from pdtbf.config.schema import Follow, RequestShape
from pdtbf.parse.every_link import every_link
from pdtbf.parse.links import LinkCollector, encode_carry
from pdtbf.parse.page import Page, Record
from pdtbf.parse.relations import related_links
from pdtbf.parse.shapes import build_request, check_shape, fill, fill_header, fill_url, names_in
from pdtbf.parse.steps import Selector, compile_selector

_SOURCES = ("field", "css", "xpath", "url", "link", "every_link", "listed_products")
_RELATION = re.compile(r"(?!a\.|a:|link\.)[A-Za-z][\w.-]*(?::\S+)?")
_ANY_LINK = re.compile(r"(?:^|[,|])\s*(?:\.?//)?(?:a|\*)?(?:\[@?href\])?(?:/?@href|::attr\(href\))?\s*(?:$|[,|])")


class FollowEntry:
    def __init__(self, spec: Follow, own_task: str, key: KeyPath, header_fields: Collection[str] = ()) -> None:
        given = [name for name in _SOURCES if getattr(spec, name) not in (None, False)]
        if len(given) != 1:
            raise ConfigError(
                "a follow entry takes its URLs from exactly one of field, css, xpath, link, url, every_link and "
                f"listed_products; this has {' and '.join(given) or 'none'}",
                (*key, *given[1:2]),
            )
        if spec.url is not None and (spec.url.count("{") != spec.url.count("}") or "{}" in spec.url):
            raise ConfigError(f"{spec.url!r} has a stray brace; write a field as {{name}}", (*key, "url"))
        if spec.link is not None and not _RELATION.fullmatch(spec.link.strip()):
            message = f"{spec.link!r} is no relation, such as next; if it is a selector, write it under `css`"
            raise ConfigError(message, (*key, "link"))
        check_shape(spec, key)
        self.spec = spec
        self.task = own_task if spec.task is None else spec.task
        self._selector: Selector | None = None
        if given[0] in ("css", "xpath"):
            self._selector = compile_selector(given[0], getattr(spec, given[0]), (*key, given[0]))
        self._allow = [Pattern(text, (*key, "allow", i)) for i, text in enumerate(spec.allow)]
        self._deny = [Pattern(text, (*key, "deny", i)) for i, text in enumerate(spec.deny)]
        self._shaped = bool(spec.method or spec.headers or spec.json is not None or spec.form is not None)
        self._placeholders = names_in([spec.url, spec.json, spec.form, spec.headers])
        self._wanted = [*self._placeholders, *spec.carry]
        self._reads_headers = spec.link is not None or not {spec.field, *self._placeholders}.isdisjoint(header_fields)
        takes_all = spec.every_link or spec.listed_products or _ANY_LINK.search(spec.css or spec.xpath or "-")
        self._may_chain = self.task == own_task and not takes_all

    def run(self, page: Page, records: list[Record], collector: LinkCollector) -> None:
        """`records` have the page's carry merged in."""
        found = self._find(page, records, collector.carry)
        if collector.nofollow is not None and self.spec.url is None:
            found = [(collector.followable(self.task, hrefs), values) for hrefs, values in found]
        found = [each for each in found if each[0] and self._can_fill(each[1])]
        if self._reads_headers and not found:
            collector.result.is_open_ended = True
        is_next = self._may_chain and all(
            hrefs.count(found[0][0][0]) == len(hrefs) and all(values[n] == found[0][1][n] for n in self._placeholders)
            for hrefs, values in found
        )
        for hrefs, values in found:
            self._request(hrefs, values, collector, is_next)

    def _find(self, page: Page, records: list[Record], carry: Record) -> list[tuple[list[str], Record]]:
        """Hrefs, with the values that go into their requests."""
        spec = self.spec
        # A name that a record lacks comes from the first record that has it: a heading, say, beside items.
        shared = {name: _first_value(name, records, carry) for name in self._wanted}
        if self._selector:
            return [] if (root := page.root) is None else [(self._selector.links(root), shared)]
        if spec.link is not None:
            return [(related_links(page, spec.link), shared)]
        if spec.every_link:
            return [(every_link(page), shared)]
        if spec.listed_products:
            from pdtbf.parse.product.listed import listed_products

            return [(listed_products(page), shared)]
        if spec.field is not None and self._wanted:
            return [(_hrefs(record.get(spec.field)), shared | record) for record in records]
        if spec.field is not None:
            return [([href for record in records for href in _hrefs(record.get(spec.field))], shared)]
        holders = [shared | record for record in records if any(name in record for name in self._placeholders)]
        return [([fill_url(spec.url or "", each)], each) for each in holders or [shared] if self._can_fill(each)]

    def _can_fill(self, values: Record) -> bool:
        return all(values[name] is not None for name in self._placeholders)

    def _request(self, hrefs: list[str], values: Record, collector: LinkCollector, is_next: bool) -> None:
        spec, carry = self.spec, collector.carry
        if not (carry or self._wanted or self._shaped or is_next):
            collector.add_plain(self, self.task, hrefs, self._allow, self._deny)
            return
        urls = collector.resolve(self.task, hrefs)
        if spec.carry:
            carry = carry | {name: values[name] for name in spec.carry if values[name] is not None}
        if self._shaped:
            shape = RequestShape(
                method=spec.method,
                json=fill(spec.json, values),
                form=fill(spec.form, values),
                headers={name: fill_header(value, values) for name, value in spec.headers.items()},
            )
            urls, options = build_request(urls, shape, encode_carry(carry))
        else:
            options = Options(carry=encode_carry(carry)) if carry else PLAIN
        collector.add(self.task, urls, replace(options, is_next=True) if is_next else options, self._allow, self._deny)


def _first_value(name: str, records: list[Record], carry: Record) -> Any:
    return next((record[name] for record in records if record.get(name) is not None), carry.get(name))


def _hrefs(value: Any) -> list[str]:
    items = value if isinstance(value, list) else (value,)
    return [str(item) for item in items if type(item) is int or (isinstance(item, str) and item.strip())]
