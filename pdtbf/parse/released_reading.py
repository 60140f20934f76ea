"""Text and numbers as the first release read them, faults included. Its record ids are hashes of these."""

import re
from collections.abc import Callable
from decimal import Decimal
from itertools import groupby

from pdtbf.parse.charsets import Kind, sniff
from pdtbf.parse.element import CODE_TAGS, Element
from pdtbf.parse.numbers import read_number
from pdtbf.parse.reading import Reading
from pdtbf.parse.text import ItemTexts

_BLOCK = re.compile(
    "address|article|aside|blockquote|body|caption|center|dd|details|dialog|div|dl|dt|fieldset|figcaption"
    "|figure|footer|form|h[1-6]|header|hgroup|hr|legend|li|main|menu|nav|ol|option|p|pre|section|summary"
    "|table|td|th|tr|ul|br"
)
_LINES = "article aside br dd details div dt fieldset figcaption footer form header hr legend li main nav table tr"
_PARAGRAPHS = "blockquote dl figure h1 h2 h3 h4 h5 h6 ol p pre title ul"
_BREAKS = dict.fromkeys(_LINES.split(), 1) | dict.fromkeys(_PARAGRAPHS.split(), 2)
_NUMBER = re.compile(
    r"((?<!\w)[-−])?((?:\d|(?<![\w.,])[.,](?=\d))(?:\d|[.,](?=\d)|[ '’](?=\d{3}(?!\d)))*+)([eE][-+]?\d{1,3}(?!\w))?"
)


class _ItemTexts(ItemTexts):
    def of(self, element: Element, is_price: bool) -> tuple[str, int]:
        nodes = [] if element.tag in CODE_TAGS else [node for node, _ in element.walk(CODE_TAGS | {"link", "meta"})]
        if element.tag == "time":
            return element.text().strip(), len(nodes)
        parts: list[str] = []
        previous, breaks = "", 0
        for is_text, run in groupby(nodes, lambda node: isinstance(node, str)):
            if not is_text:
                breaks = max(breaks, *(_BREAKS.get(node.tag, 0) for node in run if isinstance(node, Element)))
            elif words := " ".join((text := "".join(map(str, run))).split()):
                clings = previous.endswith("(") or (words[0] in ',:;.!?")' and not previous[-1:].isspace())
                parts += ("\n" * breaks or ("" if clings else " "), words)
                previous, breaks = text, 0
        return "".join(parts[1:]), len(nodes)


class _Released(Reading):
    item_texts = _ItemTexts
    finds_images = False

    @staticmethod
    def kind(labelled: Kind, body: bytes) -> Kind:
        if labelled is not Kind.UNLABELLED or (labelled := sniff(body)) not in (Kind.HTML, Kind.XML):
            return labelled
        start = body[:1024].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").lstrip().lower()
        return Kind.XML if start.startswith(b"<?xml") and b"<html" not in start else Kind.HTML

    @staticmethod
    def line(element: Element) -> str:
        return " ".join(element.text().split())

    @staticmethod
    def source_lines(element: Element) -> str:
        return element.text()

    @staticmethod
    def figures(element: Element, is_price: bool, prefers_current: bool) -> str:
        return element.text()

    @staticmethod
    def lines(element: Element) -> str:
        lines: list[str] = []
        pending: list[str] = []
        open_pres = 0

        def end_line() -> None:
            text = "".join(pending)
            pending.clear()
            if text.strip():
                lines.append(text.strip("\n") if open_pres else " ".join(text.split()))

        for item, opening in element.walk(CODE_TAGS | {"head", "template", "noscript", "iframe"}):
            if isinstance(item, str):
                pending.append(item)
            elif item.tag == "pre":
                end_line()
                open_pres += 1 if opening else -1
            elif open_pres:
                if opening and item.tag == "br":
                    pending.append("\n")
            elif _BLOCK.fullmatch(item.tag):
                end_line()
        end_line()
        return "\n".join(lines)

    @staticmethod
    def number(
        value: object, kind: str, decimal: str | None, language: Callable[[], str], from_machine: bool
    ) -> int | float | None:
        if not isinstance(value, str):
            return read_number(value, kind)
        from price_parser.parser import Price

        text = " ".join(value.split())
        number = Price.fromstring(text, decimal_separator=decimal).amount if kind == "price" else _first(text, decimal)
        if number is None or abs(float(number)) == float("inf"):
            return None
        return int(number) if kind == "int" else float(number)


def _first(text: str, decimal: str | None) -> Decimal | None:
    match = _NUMBER.search(text)
    if match is None or len(match[2]) > 400:
        return None
    whole, _, fraction = match[2].partition(decimal or _decimal_mark(match[2]))
    whole, fraction = re.sub(r"\D", "", whole), re.split(r"\D", fraction)[0]
    return Decimal(f"{'-' if match[1] else ''}0{whole}.{fraction}{match[3] or ''}")


def _decimal_mark(digits: str) -> str:
    if "." in digits and "," in digits:
        return max(".,", key=digits.rfind)
    if digits.count(".") > 1:
        return ","
    whole, _, fraction = digits.partition(",")
    return "," if digits.count(",") == 1 and (len(fraction) != 3 or whole in ("", "0")) else "."


AS_RELEASED = _Released()
