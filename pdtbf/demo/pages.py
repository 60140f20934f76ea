"""The practice shop's pages. `render` turns a request target into a reply, with no I/O."""

import json
import re
from collections.abc import Callable
from functools import cache, partial
from html import escape
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qs

from pdtbf.demo.catalogue import Category, Product, categories, items

_ROBOTS = "User-agent: *\nDisallow: /basket\n"

_STYLE = """\
body { margin: 0; font: 16px/1.5 system-ui, sans-serif; color: #24292b; background: #faf8f4 }
header, main, footer { max-width: 60rem; margin: auto; padding: 1rem 1.5rem }
header { display: flex; justify-content: space-between; border-bottom: 1px solid #ddd6c8 }
footer, small { color: #666 }
a { color: #17605b; text-decoration: none }
img { width: 100%; border-radius: .5rem }
th { padding-right: 2rem; text-align: left }
.brand, .price, .category-name { font-weight: 600; font-size: 1.2rem }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(12rem, 1fr)); gap: 1.5rem; padding: 0 }
.grid li { list-style: none }
.grid a, .grid small { display: block }
.item { display: grid; grid-template-columns: repeat(auto-fit, minmax(18rem, 1fr)); gap: 2rem }
.variants .price { font-size: 1rem }
.gallery { display: grid; grid-template-columns: 1fr 1fr; gap: .5rem }
.gallery img:first-child { grid-column: span 2 }
"""

# As in many real shops, a listing's markup holds no products: the browser draws them from the JSON.
_LISTING_SCRIPT = """\
for (const product of window.listing.products) {
  const card = document.querySelector("template").content.cloneNode(true);
  card.querySelector("a").href = product.url;
  card.querySelector("img").src = product.image;
  card.querySelector("span").textContent = product.title;
  card.querySelector("small").textContent = `$${product.price.toFixed(2)} · ★ ${product.rating}`;
  document.querySelector(".grid").append(card);
}
"""

_IMAGE_WIDTH, _PHOTO_WIDTH = 400, 1600
_PAINT = {"Amber": "#e0a030", "Charcoal": "#444", "Moss": "#7a8f4e", "Slate": "#708090"}
_SHAPES = (
    '<circle cx="40" cy="30" r="18"/>',
    '<rect x="24" y="14" width="32" height="32" rx="5"/>',
    '<path d="M40 12 60 47H20z"/>',
)


class Resource(NamedTuple):
    text: str
    content_type: str = "text/html"
    status: HTTPStatus = HTTPStatus.OK


def render(target: str) -> Resource:
    path, _, query = target.partition("?")
    if category := _listings().get(path):
        number = parse_qs(query).get("page", ["1"])[0]
        if re.fullmatch(r"[1-9][0-9]{0,8}", number):
            return _listing(category, int(number))
    elif page := _fixed_pages().get(path):
        return page()
    body = '<h1>No such page</h1><p>Start again from <a href="/">the front page</a>.</p>'
    return _layout("No such page", body)._replace(status=HTTPStatus.NOT_FOUND)


@cache
def _listings() -> dict[str, Category]:
    return {category.path: category for category in categories()}


@cache
def _fixed_pages() -> dict[str, Callable[[], Resource]]:
    pages: dict[str, Callable[[], Resource]] = {
        "/": _front_page,
        "/basket": partial(_layout, "Basket", "<h1>Your basket is empty</h1>"),
        "/robots.txt": partial(Resource, _ROBOTS, "text/plain"),
        "/style.css": partial(Resource, _STYLE, "text/css"),
        "/listing.js": partial(Resource, _LISTING_SCRIPT, "text/javascript"),
    }
    for category in categories():
        pages.update((item.path, partial(_item_page, category, item)) for item in category.items)
    for item in items():
        for paths, width in ((item.image_paths, _IMAGE_WIDTH), (item.photo_paths, _PHOTO_WIDTH)):
            pages.update((path, partial(_image, item, view, width)) for view, path in enumerate(paths))
    return pages


def _layout(title: str, main: str) -> Resource:
    return Resource(f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)} · Practice Shop</title>
<link rel="stylesheet" href="/style.css">
</head>
<body>
<header><a class="brand" href="/">Practice Shop</a> <a href="/basket">Basket</a></header>
<main>
{main}
</main>
<footer>A made-up shop for trying pdtbf. Nothing here is for sale.</footer>
</body>
</html>
""")


def _front_page() -> Resource:
    cards = "\n".join(
        f"""<li class="category">
  <img src="{category.items[0].image_paths[0]}" alt="">
  <a class="category-name" href="{category.path}">{escape(category.name)}</a>
  <small>{len(category.items)} items</small>
</li>"""
        for category in categories()
    )
    return _layout("Categories", f'<h1>Categories</h1>\n<ul class="grid">\n{cards}\n</ul>')


def _listing(category: Category, number: int) -> Resource:
    products = [
        {
            "sku": item.sku,
            "title": item.title,
            "url": item.path,
            "image": item.image_paths[0],
            "price": item.price,
            "rating": item.rating,
        }
        for item in category.page(number)
    ]
    data = {"page": number, "pages": category.page_count, "products": products}
    pager = " ".join(
        f"<b>{other}</b>" if other == number else f'<a href="{category.path}?page={other}">{other}</a>'
        for other in range(1, category.page_count + 1)
    )
    return _layout(
        f"{category.name}, page {number}",
        f"""<h1>{escape(category.name)}</h1>
<ul class="grid"></ul>
<nav class="pager">Page {pager}</nav>
<template><li><a><img alt=""><span></span></a><small></small></li></template>
<script>
window.listing = {_script_json(data)};
</script>
<script src="/listing.js"></script>""",
    )


def _item_page(category: Category, item: Product) -> Resource:
    product = {
        "@context": "https://schema.org",
        "@type": "Product",
        "sku": item.sku,
        "name": item.title,
        "offers": {
            "@type": "Offer",
            "price": f"{item.price:.2f}",
            "priceCurrency": "USD",
            "availability": f"https://schema.org/{'InStock' if item.stock else 'OutOfStock'}",
        },
    }
    title = escape(item.title)
    images = "".join(
        f'<img class="photo" src="{small}" srcset="{small} {_IMAGE_WIDTH}w, {large} {_PHOTO_WIDTH}w" alt="{title}">'
        for small, large in zip(item.image_paths, item.photo_paths, strict=True)
    )
    variants = item.variants
    offers = "".join(
        f'\n      <li class="variant"><span class="size">{each.size}</span> <small class="sku">{each.sku}</small> '
        f'<span class="price">${each.price:,.2f}</span></li>'
        for each in variants
    )
    specs = "".join(f"\n      <tr><th>{name}</th><td>{value}</td></tr>" for name, value in item.specs.items())
    sizes = "".join(
        f"\n      <tr><td>{each.size}</td><td>{each.width_cm} cm</td><td>{each.height_cm} cm</td></tr>"
        for each in variants
    )
    buy = '<form action="/basket"><button class="buy">Add to basket</button></form>' if item.stock else ""
    return _layout(
        item.title,
        f"""<p class="crumb"><a href="/">Categories</a> › <a href="{category.path}">{escape(category.name)}</a></p>
<article class="item">
  <div class="gallery">{images}</div>
  <div>
    <h1>{title}</h1>
    <p class="price">${item.price:,.2f}</p>
    <p class="stock">{f"{item.stock}&nbsp;in stock" if item.stock else "Sold out"}</p>
    <p class="description">Made in small batches and finished in {item.colour.lower()}.</p>
    <ul class="variants">{offers}
    </ul>
    {buy}
    <table class="specs">{specs}
    </table>
    <table class="sizes">
      <tr><th>Size</th><th>Width</th><th>Height</th></tr>{sizes}
    </table>
    <p class="added">Added on {item.added_on.day} {item.added_on:%B %Y}</p>
  </div>
  <script type="application/ld+json">{_script_json(product)}</script>
</article>""",
    )


def _image(item: Product, view: int, width: int) -> Resource:
    paint = _PAINT.get(item.colour, item.colour.lower())
    return Resource(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 80 60" width="{width}"><title>{item.sku}</title>'
        f'<rect width="80" height="60" fill="#e9e3d6"/><g fill="{paint}">{_SHAPES[view]}</g></svg>',
        "image/svg+xml",
    )


def _script_json(data: object) -> str:
    # A "<" in the data could end the script element early.
    return json.dumps(data, ensure_ascii=False).replace("<", "\\u003c")
