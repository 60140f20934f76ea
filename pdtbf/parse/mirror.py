"""A copy of the browser's DOM in lxml, so that XPath sees the document that CSS sees.

The quick way is to let libxml2 parse lexbor's serialisation. But libxml2 has nesting rules of its own (no
<p> in <h1>, no <table> in <a>) and a depth limit. Every tag in the serialisation is closed, so whenever it
departs from the DOM it is left with an end tag that it logs; then the tree is copied node by node instead.
"""

import re

from lxml import etree
from selectolax.lexbor import LexborHTMLParser, LexborNode

_PARSER = etree.HTMLParser(encoding="utf-8", huge_tree=True, collect_ids=False)

# Void elements that libxml2 takes for containers.
_NEW_VOID_TAGS = ("source", "track", "wbr", "embed", "keygen", "bgsound")
_RAW_TEXT_TAGS = "script|style|xmp|iframe|noembed|noframes"
_NEW_VOID = re.compile(
    rf"<(?:!--.*?-->|({_RAW_TEXT_TAGS})[ >].*?</\1>"
    rf"|({'|'.join(_NEW_VOID_TAGS)})(?: (?:[^\">]|\"[^\"]*\")*+)?>)",
    re.S,
)
# In SVG and MathML these are ordinary elements, but libxml2 reads their content as it would in HTML.
_FOREIGN = f"*:is(svg,math) :is(template,title,textarea,{_RAW_TEXT_TAGS.replace('|', ',')})"
_NOT_XML_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NOT_IN_NAME = re.compile("[\\s&<>/\"'{}\x00-\x1f\ufffe\uffff]")


class Mirror:
    __slots__ = ("_by_element", "_by_node", "_dom", "root")

    def __init__(self, parser: LexborHTMLParser, dom: LexborNode) -> None:
        self._dom = dom
        root = reparse(parser)
        self.root = copy_nodes(dom) if root is None else root
        self._by_node: dict[int, etree._Element] = {}
        self._by_element: dict[etree._Element, LexborNode] = {}

    def element_of(self, node: LexborNode) -> etree._Element:
        self._pair_up()
        return self._by_node[node.mem_id]

    def node_of(self, element: etree._Element) -> LexborNode:
        self._pair_up()
        return self._by_element[element]

    def _pair_up(self) -> None:
        if not self._by_node:
            nodes = [node for node in self._dom.traverse() if node.is_element_node]
            self._by_element = dict(zip(self.root.iter("*"), nodes, strict=True))
            self._by_node = {node.mem_id: element for element, node in self._by_element.items()}


def reparse(parser: LexborHTMLParser) -> etree._Element | None:
    """libxml2's reading of the serialised DOM, or None if that could differ from the DOM."""
    if parser.tags("plaintext") or parser.tags("frameset"):
        return None
    if (parser.tags("svg") or parser.tags("math")) and any(map(_holds_markup, parser.css(_FOREIGN))):
        return None
    # lexbor reopens an unclosed <a> or <b> inside a <textarea>.
    if any(map(_holds_markup, parser.tags("textarea"))):
        return None
    source = parser.html or ""
    if any(map(parser.tags, _NEW_VOID_TAGS)):
        source = _NEW_VOID.sub(lambda tag: f"{tag[0]}</{tag[2]}>" if tag[2] else tag[0], source)
    root: etree._Element | None = etree.fromstring(source.encode(), _PARSER)
    if root is None or len(_PARSER.error_log):
        return None
    # A template's content is not part of the DOM.
    for template in list(root.iter("template")):
        template.text = None
        del template[:]
    return root


def _holds_markup(node: LexborNode) -> bool:
    return node.tag == "template" or not all(child.is_text_node for child in node.iter(include_text=True))


def copy_nodes(dom: LexborNode) -> etree._Element:
    root = _PARSER.makeelement("html", _attributes(dom))
    # Parents stay referenced: lxml looks upwards for a live proxy whenever it frees one.
    parents = [(dom, root)]
    for source, parent in parents:
        last: etree._Element | None = None
        for node in source.iter(include_text=True):
            if node.is_text_node:
                text = _NOT_XML_TEXT.sub(" ", node.text())
                if last is None:
                    parent.text = (parent.text or "") + text
                else:
                    last.tail = (last.tail or "") + text
            elif node.is_element_node:
                tag = _NOT_IN_NAME.sub("_", node.tag or "_").lower()
                last = etree.SubElement(parent, tag, _attributes(node))
                parents.append((node, last))
            elif node.is_comment_node:
                last = etree.Comment("")
                last.text = _NOT_XML_TEXT.sub(" ", (node.html or "")[4:-3])
                parent.append(last)
    while parents:
        parents.pop()
    return root


def _attributes(node: LexborNode) -> dict[str, str]:
    return {
        _NOT_IN_NAME.sub("_", name).lower(): _NOT_XML_TEXT.sub(" ", value or "")
        for name, value in node.attributes.items()
    }
