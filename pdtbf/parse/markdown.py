"""`as: markdown`: what a reader sees of an element, with links that work away from the page."""

import re
from collections.abc import Container
from itertools import chain, islice
from typing import TypeGuard

import turbohtml
from turbohtml import Markdown

from pdtbf.base.urls import normalize
from pdtbf.parse.html_tree import HtmlElement, parse_fragment
from pdtbf.parse.images import real_image

# By default, 2<sup>31</sup> would become 231, and a table inside a cell would stay the site's own markup.
_STYLE = Markdown(inline=Markdown.Inline(sup="^"), tables=Markdown.Tables(cell_blocks="text"))
_KEPT_IN_TABLES = re.compile("table|caption|t(?:head|body|foot|[rhd])|[abip]|img|strong|em|code|pre|su[bp]|br|[uo]l|li")
_KEPT_ATTRIBUTES = frozenset({"colspan", "rowspan", "href", "src", "alt"})
_LANGUAGE = re.compile(
    r"(?:\b(?:highlight-(?:source-|lang-)?|lang(?:uage)?-)|\bbrush: ?|\bsourceCode )([\w+#]{1,30})(?![\w-])"
)
_NO_LANGUAGE = frozenset({"default", "none", "plain", "plaintext", "text"})
_ROW_GROUPS = ("thead", "tbody", "tfoot")
# Noncharacters, which stand around emphasis until its neighbours are known.
_BOLD, _ITALIC = ("\ufdd0", "\ufdd1"), ("\ufdd2", "\ufdd3")
# Another ends a line within a table's cell.
_BREAK = "\ufdd4"
_BREAKS = re.compile(f" ?{_BREAK}[ {_BREAK}]*")
_MARK = re.compile("[\ufdd0-\ufdd3]")
_EMPHASIZED = [
    re.compile(f"({start})( ?)([^\n {start}{end}][^\n{start}{end}]*?)( ?){end}") for start, end in (_ITALIC, _BOLD)
]
_LEADS_NOWHERE = re.compile(r"\Z|javascript:|vbscript:|data:", re.I)
_IGNORED_IN_URLS = re.compile(r"[\0- ]")


def markdown_of(html: str, base: str) -> str:
    # A tree of its own, since other fields must not see it changed.
    return markdown_of_copy(parse_fragment(html), base)


def markdown_of_copy(copy: HtmlElement, base: str) -> str:
    """It changes the element."""
    root = copy.node
    for unseen in root.select("script, style, svg title, svg desc, datalist, iframe, noembed, noframes"):
        unseen.extract()
    for option in root.select("option"):
        option.append(turbohtml.Text(" "))
    _load_images(copy)
    for link in root.select("a[href]"):
        is_blank = not link.text.strip() and link.select_one("img") is None
        if is_blank or _LEADS_NOWHERE.match(_IGNORED_IN_URLS.sub("", link.attr("href") or "")):
            link.unwrap()
    if "\xa0" in root.text:
        # They would be written as &#160;.
        for node in root.descendants:
            if isinstance(node, turbohtml.Text) and "\xa0" in node.data:
                node.data = node.data.replace("\xa0", " ")
    _part_paragraphs(root)
    _name_languages(root)
    _mark_terms(root)
    _undo_layout_tables(root)
    in_html = _strip_html_tables(root)
    _mark_lines_of_cells(root, but=in_html)
    _mark_emphasis(root, but=in_html)
    root.rewrite_links(lambda href: _absolute_or_as_written(href, base))
    # Two runs that touch are one.
    markdown = root.to_markdown(_STYLE).replace(_BOLD[1] + _BOLD[0], "").replace(_ITALIC[1] + _ITALIC[0], "")
    for pair in _EMPHASIZED:
        markdown = pair.sub(_emphasized, markdown)
    if _BREAK in markdown:
        markdown = _BREAKS.sub(_line_break, markdown)
    return _MARK.sub("", markdown)


def _load_images(page: HtmlElement) -> None:
    """As the page's scripts would. An image that they load makes its copy in a <noscript> needless."""
    follows_lazy = False
    for image in page.node.select("img"):
        url, is_copy = real_image(HtmlElement(image, page.tree)), image.closest("noscript") is not None
        is_lazy = url is not None and url != image.attr("src")
        if url is None or (is_copy and follows_lazy):
            image.extract()
        else:
            image.attrs["src"] = url
        follows_lazy = is_lazy and not is_copy


def _part_paragraphs(root: turbohtml.Element) -> None:
    """Two line breaks in a row stand for a new paragraph."""
    for second in root.select("br + br:not(:is(pre, code, a, h1, h2, h3, h4, h5, h6) br)"):
        first = second.previous_sibling
        if isinstance(first, turbohtml.Text) and first.data.isspace():
            first = first.previous_sibling
        if isinstance(first, turbohtml.Element) and first.tag in ("br", "p"):
            first.tag = second.tag = "p"


def _name_languages(root: turbohtml.Element) -> None:
    """Each highlighter names a block's language in its own way, on the block or on a wrapper."""
    for block in root.select("pre"):
        code = block.select_one("code")
        above = (each for each in block.ancestors if not _is(each, "td", "tr", "tbody", "table"))
        wrappers = (each for each in islice(above, 3) if isinstance(each, turbohtml.Element))
        for element in (block if code is None else code, block, *wrappers):
            named = element.attr("data-language") or element.attr("data-lang")
            if found := _LANGUAGE.search(f"lang-{named}" if named else element.attr("class") or ""):
                language = found[1].lower()
                block.attrs["class"] = "" if language in _NO_LANGUAGE else f"language-{language}"
                if code is not None:
                    code.attrs["class"] = ""
                break


def _mark_terms(root: turbohtml.Element) -> None:
    """Markdown has no definition lists, so a term is a bold line above its definition."""
    for term in root.select("dt"):
        if "sig" in (term.attr("class") or "").split():
            # A signature, whose stars and underscores would otherwise be escaped.
            term.text = " ".join(term.text.split())
            term.wrap_children(turbohtml.Element("code"))
        if term.select_one("p, div, pre, dl, ul, ol, table, b, strong, a[href]") is None:
            term.wrap_children(turbohtml.Element("strong"))


def _undo_layout_tables(root: turbohtml.Element) -> None:
    """A cell in Markdown is one line, which would flatten the sections or the code of a page laid out in a table."""
    for table in root.select("table"):
        rows = [row for part in table for row in (part.children if _is(part, *_ROW_GROUPS) else ()) if _is(row, "tr")]
        cells = [[cell for cell in row if _is(cell, "td", "th")] for row in rows]
        has_header = bool(rows) and (_is(rows[0].parent, "thead") or any(_is(cell, "th") for cell in cells[0]))
        is_one_column = all(len(row) <= 1 for row in cells)
        if is_one_column and has_header and len(rows) > 1:
            # Its rows are entries. As blocks they lose no columns, and rules keep them apart.
            if is_undone := table.select_one("td :is(h1, h2, h3)") is not None or _has_lines_of_code(table):
                for row in rows[1:]:
                    row.insert(0, turbohtml.Element("hr"))
        elif is_one_column:
            is_undone = table.select_one("h1, h2, h3, pre, p + p") is not None
        else:
            is_undone = not has_header and table.select_one("td :is(h1, h2), p + p + p") is not None
        if is_undone:
            for element in (table, *table.children, *rows, *chain.from_iterable(cells)):
                if isinstance(element, turbohtml.Element):
                    element.tag = "div"


def _has_lines_of_code(element: turbohtml.Element) -> bool:
    return any("\n" in block.text.strip() or block.select_one("br") is not None for block in element.select("pre"))


def _is(node: turbohtml.Node | None, *tags: str) -> TypeGuard[turbohtml.Element]:
    return isinstance(node, turbohtml.Element) and node.tag in tags


def _strip_html_tables(root: turbohtml.Element) -> Container[turbohtml.Element]:
    """A table with spans or lines of code is written as HTML, which must not bring the site's styles and scripts."""
    for cell in dict.fromkeys(block.closest("td, th") for block in root.select(":is(td, th) pre")):
        if cell is not None and cell.attr("colspan") is None and _has_lines_of_code(cell):
            # turbohtml chooses HTML for a single table only if it has a span.
            cell.attrs["colspan"] = "1"
    tables = {cell.closest("table") for cell in root.select(":is(td, th):is([colspan], [rowspan])")}
    inside: dict[turbohtml.Element, None] = {}
    for table in root.select("table"):
        if table in tables and table not in inside:
            inside |= dict.fromkeys(table.iter_elements(include_self=True))
    for element in inside:
        for name in set(element.attrs) - _KEPT_ATTRIBUTES:
            del element.attrs[name]
        if not _KEPT_IN_TABLES.fullmatch(element.tag):
            if element.tag in ("div", "dt", "dd"):
                element.append(turbohtml.Text(" "))
            element.unwrap()
    return inside


def _mark_lines_of_cells(root: turbohtml.Element, but: Container[turbohtml.Element]) -> None:
    """A row is one line of Markdown, so <br> has to part a cell's paragraphs and items."""
    for block in root.select(":is(td, th) :is(p, div, pre, ul, ol, li, dt, dd, br):not(pre *, code *)"):
        if block in but or block.closest("table") is None:
            continue
        if block.tag == "li":
            block.append(turbohtml.Text(_BREAK))
            continue
        # An item's first line stays with its bullet.
        if block.tag != "br" and not block.matches("li > :is(p, div):first-child"):
            block.insert_before(turbohtml.Text(_BREAK))
        block.insert_after(turbohtml.Text(_BREAK))


def _line_break(found: re.Match[str]) -> str:
    """None is needed at either end of a cell."""
    before, after = found.string[max(0, found.start() - 2) : found.start()], found.string[found.end() : found.end() + 1]
    return " " if after == "|" or (before.endswith("|") and before != "\\|") else "<br>"


def _mark_emphasis(root: turbohtml.Element, but: Container[turbohtml.Element]) -> None:
    """turbohtml writes all of a page's emphasis as HTML once any has a letter past ASCII, so we write it ourselves."""
    for element in root.select(":is(em, i, strong, b):not(pre *, code *)"):
        if element not in but:
            if element.select_one("p, div, li, table, pre, h1, h2, h3, h4, h5, h6") is None and element.text.strip():
                opening, closing = _BOLD if element.tag in ("strong", "b") else _ITALIC
                element.insert(0, turbohtml.Text(opening))
                element.append(turbohtml.Text(closing))
            element.tag = "span"


def _emphasized(found: re.Match[str]) -> str:
    """Without stars where Markdown would show them as they are, as between a bracket and a letter."""
    opening, lead, words, trail = found.groups()
    before, after = found.string[found.start() - 1 : found.start()], found.string[found.end() : found.end() + 1]
    lead, trail = lead * bool(before.strip()), trail * bool(after.strip())
    before, after = lead or before, trail or after
    is_blocked = (before.isalnum() and not words[0].isalnum()) or (after.isalnum() and not words[-1].isalnum())
    stars = "" if is_blocked else "**" if opening == _BOLD[0] else "*"
    return f"{lead}{stars}{words}{stars}{trail}"


def _absolute_or_as_written(href: str, base: str) -> str:
    url, fragment = normalize(href, base), href.partition("#")[2].strip()
    return href if url is None else f"{url}#{fragment}" if fragment else url
