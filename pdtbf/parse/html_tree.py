"""The DOM that a browser with scripting off builds from HTML."""

import re
from typing import TYPE_CHECKING

from selectolax.lexbor import LexborHTMLParser, LexborNode

from pdtbf.parse.element import CODE_TAGS, Element

if TYPE_CHECKING:
    from pdtbf.parse.mirror import Mirror

_TABLE_PART = re.compile(r"\s*<(?:t[rdh]|tbody|thead|tfoot|caption)[\s>]", re.I)


class HtmlTree:
    __slots__ = ("_mirror", "parser", "root")

    def __init__(self, source: bytes | str) -> None:
        self.parser = LexborHTMLParser(source)
        root = self.parser.root
        assert root is not None, "the HTML parser always makes an <html>"
        self.root: LexborNode = root
        self._mirror: Mirror | None = None

    @property
    def mirror(self) -> "Mirror":
        """The same document in lxml, for XPath."""
        if self._mirror is None:
            from pdtbf.parse.mirror import Mirror

            self._mirror = Mirror(self.parser, self.root)
        return self._mirror


class HtmlElement(Element):
    __slots__ = ("is_page", "node", "tree")

    def __init__(self, node: LexborNode, tree: HtmlTree, is_page: bool = False) -> None:
        self.node = node
        self.tree = tree
        # It stands for a whole input, not for a match of some selector.
        self.is_page = is_page

    @property
    def tag(self) -> str:
        return self.node.tag or ""

    @property
    def identity(self) -> int:
        return self.node.mem_id

    def attributes(self) -> dict[str, str]:
        return {name: value or "" for name, value in self.node.attributes.items()}

    def children(self) -> list[Element | str]:
        return [
            child.text() if child.is_text_node else HtmlElement(child, self.tree)
            for child in self.node.iter(include_text=True)
            if child.is_text_node or child.is_element_node
        ]

    def text(self) -> str:
        node = self.node
        child = node.first_child
        if child is None:
            return ""
        only_text = child.is_text_node and child.next is None
        if only_text or node.tag in CODE_TAGS or node.css_first("script,style") is None:
            return node.text()
        prose = node.clone()
        prose.strip_tags(list(CODE_TAGS), recursive=True)
        return prose.text()

    def html(self) -> str:
        return self.node.html or ""


def parse_html(source: bytes | str) -> HtmlElement:
    tree = HtmlTree(source)
    return HtmlElement(tree.root, tree, is_page=True)


def parse_fragment(source: str) -> HtmlElement:
    """Parses HTML found in a string. Rows and cells get a table, without which their tags are dropped."""
    return parse_html("<table>" + source if _TABLE_PART.match(source) else source)
