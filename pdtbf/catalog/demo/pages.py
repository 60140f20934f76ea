"""The pages of the demo's shops, which the catalog's links lead to."""

import re
from html import escape

from pdtbf.catalog.demo.wares import Ware

# Where each platform keeps a ware's page, and a shop's.
_WARE = re.compile(r"/(?:p/|products/p|goods/G|item/k)([0-9]{1,9})")
_HOME = re.compile(r"/|/shop/\w+")
_STYLE = (
    "body{font:1.1rem/1.6 system-ui,sans-serif;max-width:40rem;margin:2rem auto;padding:0 1rem}"
    "h1{line-height:1.2}.price{font-size:1.5rem}footer{margin-top:2rem;color:#666}"
)


def page_at(path: str, shop: str, currency: str, wares: list[Ware]) -> str | None:
    if _HOME.fullmatch(path):
        links = "".join(f'<li><a href="/p/{each.number}">{escape(each.title)}</a></li>' for each in wares)
        return _page(shop, f"<h1>{escape(shop)}</h1><ul>{links}</ul>")
    asked = _WARE.fullmatch(path)
    if (ware := next((each for each in wares if asked and each.number == int(asked[1])), None)) is None:
        return None
    stock = f"<p>{ware.stock} in stock</p><button>Add to cart</button>" if ware.stock else "<p>Sold out</p>"
    body = f'<h1>{escape(ware.title)}</h1><p class="price">{currency} {ware.price}</p>{stock}'
    return _page(f"{ware.title} | {shop}", f'<nav><a href="/">{escape(shop)}</a></nav><main>{body}</main>')


def missing_page(shop: str) -> str:
    return _page(shop, f'<h1>No such page</h1><p>Go to <a href="/">{escape(shop)}</a>.</p>')


def _page(title: str, body: str) -> str:
    return (
        '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style>{body}"
        "<footer>This shop is made up, and sells nothing.</footer>"
    )
