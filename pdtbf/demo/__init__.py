"""The practice shop: a made-up site to crawl on loopback, the same on every machine."""

from pdtbf.demo.catalogue import Category, Item, categories, items
from pdtbf.demo.server import serve

__all__ = ["Category", "Item", "categories", "items", "serve"]
