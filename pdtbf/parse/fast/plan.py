"""Which tasks can take the fast path, and what it then prepares for a page's rules."""

from dataclasses import dataclass, replace
from typing import Any

from pdtbf.config.schema import FieldRule, Rule
from pdtbf.parse.chains import Chain, CompiledRule
from pdtbf.parse.fast.locate import SELF_CONTAINED, Found, Locator
from pdtbf.parse.fast.nesting import VOID, check_nothing_lingers, is_inline
from pdtbf.parse.fast.paths import Path, Test, read_path, stays_inside
from pdtbf.parse.fast.scan import Scan
from pdtbf.parse.fast.tokens import COMMENT, Unsure, attributes_of, check_characters, compile_bytes, decode, many
from pdtbf.parse.follow import FollowEntry
from pdtbf.parse.page import Page

# A page that fails is read twice. After this many in a row, only one page in so many is tried.
PATIENCE = 16
# Proving an element costs more than parsing it, so a page with many is quicker on the tree path.
# Costs and savings are in the time that the HTML parser takes for one byte.
ALLOWANCE = 5000
_COST_OF_ELEMENT = 1200
_COST_OF_ELEMENT_BYTE = 5
_SAVED_A_BYTE = 0.7
_SAVED_A_BYTE_WITH_XPATH = 2.5

# What decides whether a page is in quirks mode.
_PROLOGUE = compile_bytes(many(rf"\s++|<(?!(?i:!doctype)){COMMENT}") + "(<(?i:!doctype)[^>]*+>)?")
_HAS_HREF = Test("href", "has")


@dataclass(slots=True)
class _Root:
    """The elements that one selector starts from."""

    path: Path
    locator: Locator
    # Of a field that takes only the first value, and reads an element and its text alike.
    picker: object | None = None
    first_only: bool = False


class Plan:
    """Raises ValueError for a task with a selector that could look beyond the elements it starts from."""

    def __init__(self, chains: list[Chain], follows: list[FollowEntry]) -> None:
        self._roots: list[_Root] = []
        # Entries that follow every <a>, and whether those with no href are among their matches.
        self._link_entries: list[tuple[FollowEntry, bool]] = []
        self._misses = 0
        has_xpath = any(entry.spec.xpath for entry in follows) or any(
            rule.spec.type == "xpath" for chain in chains for rule in chain.rules
        )
        self._saved_a_byte = _SAVED_A_BYTE_WITH_XPATH if has_xpath else _SAVED_A_BYTE
        for chain in chains:
            self._add_chain(chain)
        for entry in follows:
            if entry.spec.css is not None:
                self._add_follow(entry, _path("css", entry.spec.css))
            elif entry.spec.xpath is not None:
                self._add_follow(entry, _path("xpath", entry.spec.xpath))

    def _add_chain(self, chain: Chain) -> None:
        if any(rule.module for rule in chain.rules):
            raise ValueError("a module can ask for anything")
        if not chain.starts_on_markup:
            return
        first = chain.rules[0]
        if first.spec.pattern is None:
            self._add_page_fields(first)
            return
        self._add_root(_path(first.spec.type, first.spec.pattern))
        for rule in chain.rules:
            spec = rule.spec
            selects = [field.select for field in _fields(spec)] + ([] if rule is first else [spec.pattern])
            for select in selects if spec.type in ("css", "xpath") else ():
                self._add_relative(spec.type, select)
            for field in _fields(spec):
                self._add_relative("xpath" if spec.type == "xpath" else "css", field.remove)

    def _add_page_fields(self, rule: CompiledRule) -> None:
        if not rule.spec.content:
            raise ValueError("the rule takes the whole page")
        for spec, (_, picker, field) in zip(_fields(rule.spec), rule.fields, strict=True):
            path = _path(rule.spec.type, spec.select)
            self._add_relative(rule.spec.type, spec.remove)
            root = self._add_root(path)
            root.first_only = field.first_only and root.locator.is_exact and not path.descends
            needs_element = (
                spec.remove is not None or spec.as_ in ("html", "text", "url") or (spec.as_ and field.verbatim)
            )
            if root.first_only and (path.attribute or not needs_element):
                root.picker = picker

    def _add_follow(self, entry: FollowEntry, path: Path) -> None:
        is_plain = path.tag == "a" and path.tests in ((), (_HAS_HREF,)) and not path.descends and not path.gives_text
        if is_plain and path.attribute in (None, "href"):
            self._link_entries.append((entry, not path.tests and not path.attribute))
        else:
            self._add_root(path)

    def _add_relative(self, language: str, source: str | int | None) -> None:
        if source is None or stays_inside(language, str(source)):
            return
        if language != "css":
            raise ValueError("the selector leaves its match")
        # Its first step may match around the match as well as inside, so all such elements are kept.
        self._add_root(_path(language, source))

    def _add_root(self, path: Path) -> _Root:
        if path.attribute and not path.descends:
            path = replace(path, tests=(*path.tests, Test(path.attribute, "has")))
        self._roots.append(_Root(path, Locator(path)))
        return self._roots[-1]

    def prepare(self, page: Page) -> bool:
        """Gives an HTML page all that the rules will ask of it, or else leaves it as it was."""
        if self._misses < PATIENCE or self._misses % PATIENCE == 0:
            try:
                self._prepare(page)
            except Unsure:
                pass
            else:
                self._misses = 0
                return True
        self._misses += 1
        return False

    def _prepare(self, page: Page) -> None:
        source = page.utf8
        scan = Scan(source)
        answers: dict[object, list[Any]] = {entry: scan.hrefs(every) for entry, every in self._link_entries}
        prologue = _PROLOGUE.match(source)
        doctype = (prologue and prologue[1]) or b""
        may_be_quirky = doctype.lower() != b"<!doctype html>"
        room = ALLOWANCE + len(source) * self._saved_a_byte
        kept: list[Found] = []
        for root in self._roots:
            raws: list[str] | None = []
            first = len(kept)
            for found in root.locator.find(scan, may_be_quirky):
                kept.append(found)
                room -= _COST_OF_ELEMENT + _COST_OF_ELEMENT_BYTE * (found.end - found.start)
                if room < 0:
                    raise Unsure
                raws = _plain_value(root.path, found, source) if root.first_only and raws is not None else None
                # Blank text is no match, so for text the first element may not be enough.
                if root.first_only and (raws or not root.path.gives_text):
                    break
            if root.picker and raws is not None:
                answers[root.picker] = raws
                if root.path.gives_text:
                    _check_surroundings(source, kept[first:])
                del kept[first:]
        page.take_shortcut(answers, scan.base, _excerpt(source, doctype, kept) if kept else doctype)


def _path(language: str, source: str | int | None) -> Path:
    path = read_path(language, source) if isinstance(source, str) else None
    if path is None:
        raise ValueError("the selector's shape is not supported")
    return path


def _fields(rule: Rule) -> list[FieldRule]:
    content = rule.content or {}
    return [value if isinstance(value, FieldRule) else FieldRule(select=value) for value in content.values()]


def _plain_value(path: Path, found: Found, source: bytes) -> list[str] | None:
    """What the path selects in this element, or None if it takes a parser to tell."""
    name = found.tag[1]
    if path.attribute:
        return [decode(attributes_of(found.tag)[path.attribute.encode()], True)]
    content = source[found.tag.end() : found.end - len(name) - len(b"</>")]
    if b"<" in content or name in VOID or name in (b"script", b"style", b"pre"):
        return None
    text = decode(content, False)
    if path.gives_text:
        return [text.replace("\r\n", "\n").replace("\r", "\n")] if text.strip() else []
    return [" ".join(text.split())]


def _excerpt(source: bytes, doctype: bytes, kept: list[Found]) -> bytes:
    """A page of these elements alone."""
    outermost: list[Found] = []
    for found in sorted(kept, key=lambda found: found.start):
        if not outermost or found.start >= outermost[-1].end:
            outermost.append(found)
    _check_surroundings(source, outermost)
    pieces = b"".join([source[found.start : found.end] for found in outermost])
    check_characters(pieces)
    return doctype + b"<body>" + pieces


def _check_surroundings(source: bytes, elements: list[Found]) -> None:
    """Raises Unsure if an element from earlier in the page could be reopened in one of these, or end it."""
    checked = 0
    for start, end, tag in elements:
        name = tag[1]
        if start < checked or name in VOID or name in SELF_CONTAINED:
            continue
        # What lingers is reopened before an inline element, not in it.
        if is_inline(name) and source.count(b"<", tag.end(), end) == 1:
            continue
        check_nothing_lingers(source, checked, start)
        checked = end
