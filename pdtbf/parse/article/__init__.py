"""The `article` rule: a page's main text, as plain text and as Markdown, with its title, author, date and language."""

import turbohtml

from pdtbf.parse.article.body import find_core, measure, widened
from pdtbf.parse.article.copying import clean_copy
from pdtbf.parse.article.credits import author_of, language_of, near_the_top, published_of
from pdtbf.parse.article.declared import Declared
from pdtbf.parse.article.genres import SHORT, is_a_manual, is_a_text
from pdtbf.parse.article.outline import Box, outline_of
from pdtbf.parse.article.roles import BoxRole
from pdtbf.parse.article.titles import Titles
from pdtbf.parse.article.trimming import Cuts
from pdtbf.parse.automatic import Finding, Findings
from pdtbf.parse.element import Element, Pruned
from pdtbf.parse.html_tree import HtmlElement, parse_html
from pdtbf.parse.markdown import markdown_of_copy
from pdtbf.parse.page import Page
from pdtbf.parse.text import line_of, lines_of


def read_article(page: Page) -> Findings:
    root = _html_of(page)
    if root is None or (page_body := root.node.select_one("body")) is None:
        return None
    declared = Declared(page, root)
    titles = Titles(declared, page.url)
    boxes = outline_of(page_body)
    measure(boxes, page.url)
    core, headline = find_core(boxes, titles.headline(boxes))
    if core is None:
        return None
    near = near_the_top(headline, core, boxes)
    published = published_of(declared, page.url, near)
    body = widened(core, headline, is_manual=True)
    is_manual = is_a_manual(body, declared.meta("generator"), is_dated=published is not None)
    is_short = body.prose < SHORT
    # A story has less to do with what is around it than a manual's section, or the few lines of a short page.
    if not is_manual and (published or not is_short):
        body = widened(core, headline, is_manual=False)
    cuts = Cuts(boxes, headline, page.url, is_manual)
    cuts.trim(body, core)
    copy, captions = clean_copy(body.node, cuts.furniture, cuts.captions)
    content = HtmlElement(copy, root.tree)
    text = lines_of(Pruned(content, captions) if captions else content)
    if not text or (is_short and not is_a_text(text, body, page_body, is_manual)):
        return None
    title = titles.title(_shown(headline, boxes, root), headline)
    if title:
        copy.insert(0, heading := turbohtml.Element("h1"))
        heading.text = title.value
    source = _described(body.node)
    found = {
        "title": title,
        "author": author_of(declared, titles, near),
        "published": published,
        "language": language_of(page, declared, text),
        "text": Finding(text, source),
        "markdown": Finding(markdown_of_copy(content, page.base), source),
    }
    return {name: finding for name, finding in found.items() if finding}


def _html_of(page: Page) -> HtmlElement | None:
    root = page.root
    if root is None or isinstance(root, HtmlElement):
        return root
    # XHTML that was served as XML. Its own `html` would write <title/>, which HTML never closes.
    return parse_html(Element.html(root)) if root.is_html else None


def _shown(headline: Box | None, boxes: list[Box], root: HtmlElement) -> str:
    if headline is None:
        return ""
    hidden = {box.node for box in boxes[headline.index + 1 : headline.end] if box.role is BoxRole.HIDDEN}
    return line_of(HtmlElement(clean_copy(headline.node, hidden, set())[0], root.tree)).strip("\u200b ")


def _described(element: turbohtml.Element) -> str:
    name, classes = element.attr("id"), (element.attr("class") or "").split()
    return element.tag + (f"#{name}" if name else f".{classes[0]}" if classes else "")[:60]
