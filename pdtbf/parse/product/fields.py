"""A product's fields. Each function gives its findings from the best down, and works only as far as it is asked."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from pdtbf.base.urls import normalize
from pdtbf.parse.automatic import Finding
from pdtbf.parse.html_tree import HtmlElement, parse_fragment
from pdtbf.parse.images import real_image
from pdtbf.parse.offers import term_of
from pdtbf.parse.product.currencies import currency_of, declared_currency
from pdtbf.parse.product.evidence import SCRIPT, SIGN, Evidence, has_value
from pdtbf.parse.product.marked_up import OPEN_GRAPH, source_of, strings_in
from pdtbf.parse.product.shown_facts import IN_STOCK, OUT_OF_STOCK, codes_in_attributes, codes_named_sku, without_label
from pdtbf.parse.product.state import SKU_KEYS, STOCK_KEYS
from pdtbf.parse.text import line_of, lines_of

MAX_IMAGES = 50
MAX_SKU_CHARS = 64
_CAN_BE_ORDERED = re.compile("instock|limited|only$|preorder|presale|backorder|madetoorder|^available|^true")
_GTINS = ("gtin13", "gtin", "gtin12", "gtin14", "gtin8", "isbn", "ean", "upc", "product:ean", "product:upc")
# In levels above the title.
_REACH_OF_DESCRIPTIONS = 5
# A bare "<" is text, as in "size <M>".
_TAG = re.compile(r"</\w+>|<(?:br|p|li|div|span|strong|img|hr|h\d|[uo]l)\b|<[bi]>|<!--", re.I)
_DESCRIPTIONS = ":is(div, p, section):is([class*=description i], [id*=description i])"


def _names(found: Evidence) -> Iterator[Finding]:
    for product in found.marked.products:
        yield Finding(" ".join(found.marked.name_of(product).split()), source_of(product))
    if found.heading_fit < 0.3:
        yield from found.marked.values("title")
    if (view := found.view) and (shown := found.shown) and view.start < shown.first < view.end:
        yield Finding(" ".join(view.texts[view.start : shown.first]).rstrip(" -–—|:,"), "the heading")
    if found.view:
        yield Finding(line_of(HtmlElement(found.view.title, found.root.tree)), "the heading")
    yield Finding(found.marked.titles[-1], "the page's title")


def _prices(found: Evidence) -> Iterator[Finding]:
    if found.price:
        yield found.price.amount


def _currencies(found: Evidence) -> Iterator[Finding]:
    if (price := found.price) is None:
        return
    stated = [Finding(offers[0].currency, source) for source, offers in found.marked.offers]
    shown = [Finding(each.sign, SIGN) for each in found.sums if each.amount == price.amount.value]
    for written, source in (price.currency, *stated, *shown):
        yield Finding(currency_of(written, found.page), source)
    # A style sheet may draw the sign.
    if not any(each.value for each in (price.currency, *shown)):
        yield Finding(declared_currency(found.page), SCRIPT)
        if len(signs := {each.sign for each in found.sums if each.sign}) == 1:
            yield Finding(currency_of(signs.pop(), found.page), "the page's other sums")


def _availabilities(found: Evidence) -> Iterator[Finding]:
    for source, offers in found.marked.offers:
        if offers[0].is_sold_out:
            yield Finding(OUT_OF_STOCK, source)
        if any(_CAN_BE_ORDERED.search(offer.availability) for offer in offers):
            # Some templates say so of every product. With variants, the button speaks only for one.
            if len(offers) == 1 and (refusal := found.refusal_to_sell()):
                yield refusal
            yield Finding(IN_STOCK, source)
    if found.shown_stock:
        yield found.shown_stock
    for value in found.state.values(STOCK_KEYS):
        if value is False or term_of(value) in ("outofstock", "soldout"):
            yield Finding(OUT_OF_STOCK, SCRIPT)
        if value is True or term_of(value) == "instock":
            yield Finding(IN_STOCK, SCRIPT)
    if found.price:
        yield Finding(IN_STOCK, "a price, with no sign of being sold out")


def _skus(found: Evidence) -> Iterator[Finding]:
    return (each for each in _codes(found) if len(each.value) <= MAX_SKU_CHARS)


def _codes(found: Evidence) -> Iterator[Finding]:
    """The shop's own code for the product, or failing that the id under which it lists it."""
    marked, url = found.marked, found.page.url.lower()
    unlabelled = (each._replace(value=without_label(each.value)) for each in marked.values("sku"))
    # Some templates fill it with the name.
    stated = [each for each in unlabelled if has_value(each) and not (" " in each.value and each.value in marked.names)]
    # Where the data and the page disagree, the URL settles it.
    yield from (each for each in stated if each.value.lower() in url)
    labelled = next(found.labelled("sku"), None)
    if labelled and labelled.value.lower() in re.split(r"[^a-z\d]+", url):
        yield labelled
    yield from stated
    if labelled:
        yield labelled
    yield from marked.shared_by_offers("sku")
    if found.view:
        yield from codes_named_sku(found.view)
    yield from found.in_state("sku")
    yield from found.ids_in_url()
    for value, source in marked.values("productID", "productId", "productGroupID", "product:retailer_item_id"):
        yield Finding(re.sub(r"\A(?:sku|mpn|isbn|upc):\s*", "", value).partition(" ")[0], source)
    yield from found.in_state(*SKU_KEYS)
    if found.view:
        yield from codes_in_attributes(found.view)


def _gtins(found: Evidence) -> Iterator[Finding]:
    stated = list(_valid_gtins(found.marked.values(*_GTINS)))
    # Each variant has its own.
    if len({each.value.zfill(14) for each in stated}) < 2:
        yield from stated
        yield from _valid_gtins(chain(found.marked.shared_by_offers(*_GTINS), found.labelled("gtin")))


def _valid_gtins(findings: Iterable[Finding]) -> Iterator[Finding]:
    for value, source in findings:
        digits = re.sub(r"[ -]", "", value)
        weighted = (int(digit) * (3 if place % 2 else 1) for place, digit in enumerate(reversed(digits)))
        if re.fullmatch(r"[0-9]{8}|[0-9]{12,14}", digits) and int(digits) and sum(weighted) % 10 == 0:
            yield Finding(digits, source)


def _brands(found: Evidence) -> Iterator[Finding]:
    for value, source in chain(found.marked.values("brand", "manufacturer", "product:brand"), found.labelled("brand")):
        # Microdata on a whole line takes its label in.
        yield Finding(" ".join((value.rpartition(": ")[2] if source == "microdata" else value).split()), source)
    if not found.marked.products:
        yield from found.in_state("brand", "vendor")


def _descriptions(found: Evidence) -> Iterator[Finding]:
    stated = list(found.marked.values("description"))
    yield from (_as_text(each) for each in stated if each.source != OPEN_GRAPH)
    view = found.view
    for node in view.within(_REACH_OF_DESCRIPTIONS).select(_DESCRIPTIONS)[:20] if view else ():
        if view and view.is_own(node) and not view.part(node).holds_title:
            is_prose = sum(len(link.text) for link in node.select("a")) < len(node.text.strip()) / 4
            if is_prose and len(text := lines_of(HtmlElement(node, found.root.tree))) > 30:
                yield Finding(text, "the part named description")
    yield from map(_as_text, stated)


def _as_text(finding: Finding) -> Finding:
    return finding._replace(value=lines_of(parse_fragment(finding.value))) if _TAG.search(finding.value) else finding


def _images(found: Evidence) -> Iterator[Finding]:
    def urls(addresses: Iterable[str | None]) -> list[str]:
        absolute = (normalize(each, found.page.base) for each in addresses if each)
        return list(dict.fromkeys(filter(None, absolute)))[:MAX_IMAGES]

    marked = found.marked
    for item in (*marked.products, *marked.variants[:1], marked.open_graph):
        yield Finding(urls(strings_in(item.get("image"), ("contentUrl", "url"))), source_of(item))
    if found.view and (name := found.view.title.text.lower().split()):
        named = (
            node for node in found.root.node.select("img[alt]") if (node.attr("alt") or "").lower().split() == name
        )
        yield Finding(urls(real_image(HtmlElement(node, found.root.tree)) for node in named), "pictures of that name")


FIELDS: dict[str, Callable[[Evidence], Iterator[Finding]]] = {
    "name": _names,
    "price": _prices,
    "currency": _currencies,
    "availability": _availabilities,
    "sku": _skus,
    "gtin": _gtins,
    "brand": _brands,
    "description": _descriptions,
    "images": _images,
}
