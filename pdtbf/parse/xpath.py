"""XPath 1.0 selectors."""

import math
import re
from typing import Any

from lxml import etree

from pdtbf.parse.element import Element
from pdtbf.parse.html_tree import HtmlElement
from pdtbf.parse.xml_tree import XmlElement

_NAME = r"[^\W\d][\w.-]*"
_TOKEN = re.compile(
    rf"""(?P<literal>"[^"]*"|'[^']*')|(?P<call>(?:{_NAME}:)?{_NAME})(?=\s*\()|(?P<prefixed>{_NAME}:{_NAME})"""
    rf"|{_NAME}|(?P<here>(?<![./])\.//?)|[\[\]$]"
)
_CALLABLE = re.compile(
    "and|or|div|mod|text|node|comment|processing-instruction|last|position|count|id|local-name|namespace-uri"
    "|name|string|concat|starts-with|contains|substring(-before|-after)?|string-length|normalize-space"
    "|translate|boolean|not|true|false|lang|number|sum|floor|ceiling|round|has-class|re:(test|match|replace)"
)
_ENDS_IN_TEXT = re.compile(r"\btext\(\)[\s)]*$")


class XPath:
    """Raises ValueError for an expression that is not valid."""

    def __init__(self, source: str) -> None:
        self.gives_text_nodes = bool(_ENDS_IN_TEXT.search(source))
        try:
            self._in_match = _compile(_rewrite(source, on_page=False))
            self._on_page = _compile(_rewrite(source, on_page=True))
            self._on_page(etree.Element("html"))  # Some faults show only when it runs.
        except etree.XPathError as exc:
            raise ValueError(f"{source!r} is not valid XPath 1.0 ({exc})") from exc

    def adopt(self, scope: Element) -> XmlElement:
        if isinstance(scope, XmlElement):
            return scope
        assert isinstance(scope, HtmlElement)
        mirror = scope.tree.mirror
        element = mirror.root if scope.is_page else mirror.element_of(scope.node)
        return XmlElement(element, scope.tree, scope.is_page)

    def select(self, scope: Element, first: bool = False) -> list[Any]:
        scope = self.adopt(scope)
        found: Any = (self._on_page if scope.is_page else self._in_match)(scope.element)
        if isinstance(found, list):
            return [item if isinstance(item, str) else _wrap(item, scope) for item in (found[:1] if first else found)]
        if isinstance(found, float):
            return [int(found) if found.is_integer() else found] if math.isfinite(found) else []
        # string() of nothing is "", which is no match.
        return [] if found == "" else [found]

    def links(self, scope: Element) -> list[str]:
        hrefs: list[str] = []
        for item in self.select(scope):
            if isinstance(item, str):
                hrefs.append(item)
            elif isinstance(item, XmlElement):
                href = item.element.get("href")
                hrefs += item.links() if href is None else (href,)
        return hrefs


def _wrap(item: Any, scope: XmlElement) -> Element | str:
    if isinstance(item, tuple):  # A namespace node: prefix and URI.
        return str(item[1])
    return XmlElement(item, scope.tree) if isinstance(item.tag, str) else item.text or ""


def _has_class(context: Any, *names: str) -> bool:
    return set(names) <= set(context.context_node.get("class", "").split())


def _compile(source: str) -> etree.XPath:
    # Extension functions are registered anew at every call, so only expressions that use them get them.
    uses_re = "re:" in source
    return etree.XPath(
        source,
        namespaces={"re": "http://exslt.org/regular-expressions"} if uses_re else None,
        extensions={(None, "has-class"): _has_class} if "has-class" in source else None,
        regexp=uses_re,
        smart_strings=False,
    )


def _rewrite(source: str, on_page: bool) -> str:
    """Makes `dc:title` match by its written name and, on a whole page, `./x` match at any depth."""
    depth = 0

    def replace(token: re.Match[str]) -> str:
        nonlocal depth
        text = token[0]
        depth += (text == "[") - (text == "]")
        if text == "$":
            raise ValueError(f"{source!r} uses a variable; write its value in place")
        if token["call"] and not _CALLABLE.fullmatch(text):
            raise ValueError(f"{source!r} calls {text}(), which XPath 1.0 does not have")
        if token["prefixed"]:
            return f"*[name()='{text}']"
        return "//" if token["here"] and on_page and depth == 0 else text

    return _TOKEN.sub(replace, source)
