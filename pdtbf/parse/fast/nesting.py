"""Proves that an element's subtree is what its source says, wherever in the page it stands.

That holds when every tag inside is closed in order, none of them closes another by implication, and no
formatting element from earlier in the page is waiting to be reopened.
"""

from pdtbf.parse.fast.tokens import NAME_END, QUICK_TAG_END, TOKEN, Unsure, compile_bytes, many


def _names(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


# A browser reopens these after an element that cut them short. An <a> or a <button> also ends an open one.
_LINGERING = "a b big code em font i nobr s small strike strong tt u button"
_HEADINGS = _names("h1 h2 h3 h4 h5 h6")
# Each of these ends an open <p>.
BLOCKS = _HEADINGS | _names(
    "address article aside blockquote center dd details div dl dt figcaption figure footer header hr li main nav "
    "ol p pre section summary table ul"
)
INLINE = (_names(_LINGERING) - {b"nobr"}) | _names(
    "abbr acronym bdi bdo br cite data del dfn img input ins kbd label link mark meta picture q samp source span "
    "sub sup time var wbr"
)
VOID = _names("br col hr img input link meta source wbr")
_SECTIONS = _names("thead tbody tfoot")
# Under any other parent these would end some element, or be dropped.
_PARENTS = {
    b"li": _names("ul ol"),
    b"tr": _SECTIONS | {b"table"},
    b"col": _names("colgroup"),
    **dict.fromkeys(_names("dd dt"), _names("dl")),
    **dict.fromkeys(_names("td th"), _names("tr")),
    **dict.fromkeys(_SECTIONS | _names("caption colgroup"), _names("table")),
}
_OUTSIDE_CELLS = _SECTIONS | _names("table tr colgroup")

_OPENS = f"(?:>| {QUICK_TAG_END})[^<]*+"
_SPANS = many(f"<span{_OPENS}</span>[^<]*+")
_PHRASES = many("|".join(f"<{tag}{_OPENS}{_SPANS}</{tag}>[^<]*+" for tag in ("span", "code", "em", "strong")))
# Passes over the commonest well-closed ones, which `end_of` would take far longer to accept.
_NOT_PLAINLY_CLOSED = compile_bytes(
    rf"<(?=[abcefinstu])({_LINGERING.replace(' ', '|')}){NAME_END}(?!{_OPENS}{_PHRASES}</\1>)"
)


def is_inline(name: bytes) -> bool:
    return name in INLINE or b"-" in name


def end_of(source: bytes, name: bytes, start: int, limit: int = 2**62) -> int:
    """Where the element ends whose content begins at `start`. Raises Unsure unless it is in good order."""
    end_tag = b"</%b>" % name
    first_tag = source.find(b"<", start, limit)
    if first_tag >= 0 and source.startswith(end_tag, first_tag, limit):
        return first_tag + len(end_tag)
    stack = [name]
    # Around an inline element a <p> may be open, which a block inside would end.
    takes_blocks = name in BLOCKS
    for token in TOKEN.finditer(source, start, limit):
        closing, tag, unreadable = token.groups()
        if unreadable:
            break
        if tag is None:
            continue
        if closing:
            if stack.pop() != tag:
                break
            if not stack:
                return token.end()
            continue
        if tag in INLINE or b"-" in tag:
            if tag in (b"a", b"button") and tag in stack:
                break
        elif not takes_blocks or b"p" in stack or not _fits(tag, stack[-1]):
            break
        if tag not in VOID:
            stack.append(tag)
    raise Unsure


def _fits(tag: bytes, parent: bytes) -> bool:
    if tag in _PARENTS:
        return parent in _PARENTS[tag]
    return tag in BLOCKS and parent not in _OUTSIDE_CELLS and not (tag in _HEADINGS and parent in _HEADINGS)


def check_nothing_lingers(source: bytes, start: int, end: int) -> None:
    """Raises Unsure unless every formatting element that opens in this stretch also closes in it."""
    # Nested elements are read again for each one around them, so the work needs a bound.
    room = 8 * (end - start)
    for opening in _NOT_PLAINLY_CLOSED.finditer(source, start, end):
        tag = TOKEN.match(source, opening.start(), end)
        if tag is None or tag[2] is None or opening[1] == b"nobr" or room < 0:
            raise Unsure
        room -= end_of(source, opening[1], tag.end(), end) - opening.start()
