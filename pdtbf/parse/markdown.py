"""`as: markdown`: what a reader sees of an element, with links that work away from the page."""

import re

import turbohtml
from turbohtml import Markdown

from pdtbf.base.urls import normalize
from pdtbf.parse.html_tree import HtmlElement, parse_fragment
from pdtbf.parse.images import real_image

# By default, 2<sup>31</sup> would become 231, and a table inside a cell would stay the site's own markup.
_STYLE = Markdown(inline=Markdown.Inline(sup="^"), tables=Markdown.Tables(cell_blocks="text"))
_KEPT_IN_TABLES = re.compile("table|caption|t(?:head|body|foot|[rhd])|[abip]|img|strong|em|code|pre|su[bp]|br|[uo]l|li")
_KEPT_ATTRIBUTES = frozenset({"colspan", "rowspan", "href", "src", "alt"})
_LEADS_NOWHERE = re.compile(r"\Z|javascript:|vbscript:|data:", re.I)
_IGNORED_IN_URLS = re.compile(r"[\0- ]")


def markdown_of(html: str, base: str) -> str:
    # A tree of its own, since other fields must not see it changed.
    copy = parse_fragment(html)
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
    _strip_spanning_tables(root)
    root.rewrite_links(lambda href: _absolute_or_as_written(href, base))
    return root.to_markdown(_STYLE)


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


def _strip_spanning_tables(root: turbohtml.Element) -> None:
    """Markdown has no spans, so such a table is written as HTML, which must not bring the site's styles and scripts."""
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


def _absolute_or_as_written(href: str, base: str) -> str:
    url, fragment = normalize(href, base), href.partition("#")[2].strip()
    return href if url is None else f"{url}#{fragment}" if fragment else url
