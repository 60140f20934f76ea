"""What the visible page says of a product's stock, and the values that it gives under a label."""

import re
from collections.abc import Iterator

from pdtbf.parse.automatic import Finding
from pdtbf.parse.product import vocabulary as words
from pdtbf.parse.product.view import Node, Vicinity, is_page_link

IN_STOCK, OUT_OF_STOCK = "in_stock", "out_of_stock"
# In pieces of text after the title.
_REACH_OF_STOCK = 80
_CODE = r"(?=[\w./+#-]*\d)[a-zа-я\d][\w./+#-]{1,38}[a-zа-я\d](?:\(\w{1,5}\))?"
_SPACED_CODE = r"(?-i:(?=.*\d)[A-Z\d][A-Z\d./-]*(?: [A-Z\d./-]+){1,3})\Z"
# These could be words or a count, so they must stand alone.
_WEAK_CODE = r"(?-i:[A-Z][A-Z_-]{2,38}|[a-z]+(?:[_-][a-z]+)+|\d\d)\Z"
_SENTENCE_GOES_ON = re.compile(r" [a-zà-ÿа-я]{2}")
_MARKS = " .:#：-"
_WITH_SKU = "[data-sku], [data-product-sku], [data-product_sku], input[name=sku], meta[itemprop=sku]"
_SKU_ATTRIBUTES = ("data-sku", "data-product-sku", "data-product_sku", "value", "content")
_DISABLED = re.compile(r"disabled(?![\w\]]*:)")
_BARE_CODE = re.compile(rf"(?![\d.]{{,3}}\Z|\d+\.\d\d\Z){_CODE}", re.I)


def _labelled(label: str, value: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """What finds the label, and what must follow it."""
    return re.compile(rf"\W{{0,2}}{label}"), re.compile(rf"[\s.:#：-]*({value})(?![\w/-]|[.,]\d)", re.I)


_LABELS = {
    "sku": _labelled(words.SKU_LABEL, rf"{_SPACED_CODE}|{_CODE}|{_WEAK_CODE}"),
    "gtin": _labelled(words.GTIN_LABEL, r"\d[\d-]{6,15}\d"),
    "brand": _labelled(words.BRAND_LABEL + r"\s*(?:[:：]|\Z)", r"\w[^:|]{0,39}\Z"),
}


def labelled_values(view: Vicinity, kind: str) -> Iterator[Finding]:
    """Each that stands after its label, in the same piece of text or in the next."""
    label, value = _LABELS[kind]
    for index, text in enumerate(view.lowered):
        if len(text) > 70 or not (found := label.match(text) or ("|" in text and _after_a_bar(label, text))):
            continue
        rest = view.texts[index][found.end() :].partition(" | ")[0]
        is_joined = bool(rest.strip(_MARKS)) and rest.lstrip(" .").startswith((":", "#", "："))
        rest = rest if rest.strip(_MARKS) else _piece_after(view, index)
        node = view.nodes[index]
        if not (match := value.match(rest)):
            continue
        # As in "Reference 600-series steel", or in "30-day returns" after a label that was left empty.
        if not is_joined and _SENTENCE_GOES_ON.match(rest, match.end()):
            continue
        # Any words may follow a menu's "Brand".
        is_a_number = kind != "brand" and len(match[1]) > 2 and any(map(str.isdigit, match[1]))
        is_named = kind == "sku" and kind in " ".join(view.names_around(node, 2)).split()
        is_a_label = is_a_number or is_named or ":" in text or node.tag in ("th", "td", "dt")
        if is_a_label and view.is_own(node) and not view.part(node).is_link:
            yield Finding(match[1], f"the label {view.texts[index][found.start() : found.end()].strip()!r}")


def _piece_after(view: Vicinity, index: int) -> str:
    """Unless it heads the next row."""
    pieces = zip(view.texts[index + 1 : index + 3], view.nodes[index + 1 : index + 3], strict=True)
    return next(("" if node.tag in ("th", "dt") else text for text, node in pieces if text.strip(_MARKS)), "")


def _after_a_bar(label: re.Pattern[str], text: str) -> re.Match[str] | None:
    return next(filter(None, (label.match(text, bar.end()) for bar in re.finditer(r"\|", text))), None)


def without_label(code: str) -> str:
    label, _, rest = code.partition(":")
    return rest.strip() if rest and _LABELS["sku"][0].fullmatch(label.lower().rstrip(" .")) else code


def has_a_sold_out_button(view: Vicinity) -> bool:
    buttons = view.scope.select("button[disabled]")[:20]
    return any(words.SOLD_OUT.search(each.text.strip()[:80].lower()) and view.is_own(each) for each in buttons)


def codes_named_sku(view: Vicinity) -> Iterator[Finding]:
    for text, node in zip(view.texts, view.nodes, strict=True):
        if _BARE_CODE.fullmatch(text) and "sku" in view.part(node).names.split() and view.is_own(node):
            yield Finding(text, "the part named sku")


def codes_in_attributes(view: Vicinity) -> Iterator[Finding]:
    """Only if there is just one, since each variant has its own."""
    nodes = (node for node in view.scope.select(_WITH_SKU)[:100] if not (view.is_of_another(node) or _is_a_tile(node)))
    codes = {next(filter(None, map(node.attr, _SKU_ATTRIBUTES)), "").strip() for node in nodes} - {""}
    if len(codes) == 1:
        yield Finding(codes.pop(), "an attribute named sku")


def _is_a_tile(node: Node) -> bool:
    """All its words lead to a page, as those of a recommended product do."""
    link = node.select_one("a[href]")
    return link is not None and is_page_link(link) and "" != link.text.strip() == node.text.strip()


def is_shown_as_a_code(view: Vicinity, code: str) -> bool:
    """Whether it stands after some label, though not one that we know."""
    return any(
        text.endswith(code) and f"{view.texts[index - 1]}{text[: -len(code)]}".rstrip().endswith((":", "#"))
        for index, text in enumerate(view.texts)
    )


def shown_stock(view: Vicinity) -> Finding | None:
    """Templates keep the words for both states in the page, so a working button outweighs a word with no label."""
    said = {
        index: state
        for state, pattern in ((IN_STOCK, words.IN_STOCK), (OUT_OF_STOCK, words.SOLD_OUT))
        for index in view.matching(pattern, 80, _REACH_OF_STOCK)
        if index >= view.start - 5
        and view.is_own(view.nodes[index])
        and not words.NOT_OF_STOCK.search(view.lowered[index])
    }
    first = min(said, default=None)
    if first is None or (said[first] == OUT_OF_STOCK and (IN_STOCK in said.values() or not _is_labelled(view, first))):
        if any(map(_works, view.buy_buttons)):
            return Finding(IN_STOCK, "the buy button")
        if IN_STOCK in said.values():
            first = min(index for index, state in said.items() if state == IN_STOCK)
    if first is None and not view.buy_buttons:
        awaited = (index for index in view.matching(words.AWAITED, 80, _REACH_OF_STOCK) if index >= view.start)
        first = next((index for index in awaited if view.is_own(view.nodes[index])), None)
    return None if first is None else Finding(said.get(first, OUT_OF_STOCK), f"the words {view.texts[first]!r}")


def _is_labelled(view: Vicinity, index: int) -> bool:
    return any(map(words.STOCK_LABEL.match, view.lowered[max(0, index - 1) : index + 1]))


def _works(button: Node) -> bool:
    is_off = button.attr("disabled") is not None or button.attr("aria-disabled") == "true"
    return not (
        is_off or _DISABLED.search(button.attr("class") or "") or words.SOLD_OUT.search(button.text.strip().lower())
    )
