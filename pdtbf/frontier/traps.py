"""Notices a page that is queued in ever more versions, as a wiki's histories and a table's facets are.

An honest query, such as `?id=7&page=2`, has many values but few shapes. A trap combines its parameters in many ways.
"""

import re
from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

from pdtbf.base.request import PLAIN
from pdtbf.base.urls import is_paging_parameter, origin_of
from pdtbf.protocol.work import Link
from pdtbf.state.crawl_db import CrawlDb

MIN_URLS = 200
MIN_SHAPES = 6
# The sign's kind is this, and then the pattern to deny.
TRAP_SIGN = "query_trap "
_MAX_PATHS = 1000
_MAX_SHAPES = 100
_MAX_QUERY_CHARS = 1000
_MAX_SIGNS = 5
# Standing alone with so many values, a parameter may be what names a page.
_NAMING_VALUES = 10
_VALUES = re.compile(r"=[^&]*")
_DIGITS = re.compile(r"\d+")


@dataclass(slots=True)
class _Versions:
    urls: int = 0
    # A shape is a query without its values.
    shapes: Counter[str] = field(default_factory=Counter)
    pattern: str | None = None


class TrapWatch:
    def __init__(self, db: CrawlDb, notify: Callable[[str], None]) -> None:
        self._db = db
        self._notify = notify
        self._paths: OrderedDict[str, _Versions] = OrderedDict()

    def note(self, link: Link) -> None:
        """For a link with a query, as it is queued."""
        options = link.options or PLAIN
        if options.file or options.hops or options.page is not None or options.is_next:
            return
        path, _, query = link.url.partition("?")
        if (versions := self._paths.get(path)) is None:
            versions = self._paths[path] = _Versions()
            if len(self._paths) > _MAX_PATHS:
                self._paths.popitem(last=False)
        self._paths.move_to_end(path)
        versions.urls += 1
        if versions.pattern is not None:
            self._db.note_sign(TRAP_SIGN + versions.pattern, link.task, link.url)
            return
        shape = "&".join(sorted(_VALUES.sub("", query[:_MAX_QUERY_CHARS]).split("&")))
        if len(versions.shapes) < _MAX_SHAPES or shape in versions.shapes:
            versions.shapes[shape] += 1
        if versions.urls >= MIN_URLS and len(versions.shapes) >= MIN_SHAPES:
            self._report(link, path, versions)

    def _report(self, link: Link, path: str, versions: _Versions) -> None:
        db = self._db
        pattern = _without_secrets(path, db) + r"\?" + _all_but(_needed_parameters(versions))
        known = {sign.kind: sign.count for sign in db.meta.signs if sign.kind.startswith(TRAP_SIGN)}
        if len(known) >= _MAX_SIGNS and TRAP_SIGN + pattern not in known:
            del self._paths[path]
            return
        versions.pattern = pattern
        db.note_sign(TRAP_SIGN + pattern, link.task, link.url, total=known.get(TRAP_SIGN + pattern, 0) + versions.urls)
        if TRAP_SIGN + pattern not in known:
            self._notify(trap_message(pattern, versions.urls, db.masker.readable(link.url)))


def trap_message(pattern: str, count: int, example: str) -> str:
    return (
        f"{count:,} URLs look like versions of {example.partition('?')[0]}, with their parameters combined in many "
        f"ways, as in {example[:300]}. {_remedy(pattern)}"
    )


def remedy_for_endless(url: str) -> str:
    """For a way that leads on and on. Its URLs are taken to differ from this one in their numbers."""
    path, _, query = url.removeprefix(origin_of(url)).partition("?")
    if counters := [
        name for name, _, value in (pair.partition("=") for pair in query.split("&")) if _DIGITS.search(value)
    ]:
        return _remedy(rf"{_literal(path)}\?(.*&)?{_literal(counters[0])}=")
    if not _DIGITS.search(path):
        return "If those are not wanted, keep them out with `scope.deny`."
    return _remedy(_DIGITS.sub(r"\\d+", _literal(path)))


def _remedy(pattern: str) -> str:
    # Spelled so, it can stand in single quotes both in YAML and in a shell.
    pattern = pattern.replace("'", r"\x27")
    return f"To keep such URLs out, put `deny: ['{pattern}']` under `scope`, and run with --fresh."


def _without_secrets(path: str, db: CrawlDb) -> str:
    parts = re.split(r"\$\{\w+\}", db.masker.readable(path).removeprefix(origin_of(path)))
    # Alone, a slash would match the end of any folder.
    return "//[^/]+/" if parts == ["/"] else ".*".join(map(_literal, parts))


def _literal(text: str) -> str:
    return re.escape(text).replace(r"\-", "-")


def _needed_parameters(versions: _Versions) -> list[str]:
    """Those that turn pages, and the one, if any, that seems to name them."""
    uses: Counter[str] = Counter()
    for shape, count in versions.shapes.items():
        uses.update(dict.fromkeys(shape.split("&"), count))
    paging = sorted(name for name in uses if is_paging_parameter(name) and _turns_pages(name, versions))
    naming = (name for name, count in uses.most_common() if 2 * count >= versions.urls and name not in paging)
    return [name for name in naming if versions.shapes[name] >= _NAMING_VALUES][:1] + paging


def _turns_pages(name: str, versions: _Versions) -> bool:
    """Alone, or beside one other. A wiki's `offset` comes only with several."""
    return any(name in (names := shape.split("&")) and len(names) <= 2 for shape in versions.shapes)


def _all_but(names: list[str]) -> str:
    """A query that has any other parameter, or one of these twice."""
    if len(names) < 2:
        return "".join(f"(?!{_literal(name)}=[^&]*$)" for name in names)
    return f"(?!(&?({'|'.join(map(_literal, names))})=[^&]*){{1,2}}$)"
