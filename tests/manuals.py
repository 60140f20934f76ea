"""Debian's HTML manuals as sites to crawl, and what a crawl of each must find.

The walk uses the standard library alone, so that it shares no parser and no URL code with the crawler.
"""

import os
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import pytest

from bench import nginx

# By name: the Debian package, and where it puts the manual.
MANUALS = {
    "postgresql": ("postgresql-doc-15", Path("/usr/share/doc/postgresql-doc-15/html")),
    "python": ("python3.11-doc", Path("/usr/share/doc/python3.11-doc/html")),
}
START = "/index.html"
_HOST = "manual.invalid"


def locate(name):
    """The manual's folder. Without it or nginx the test is skipped, or fails in CI."""
    package, folder = MANUALS[name]
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    if not (folder / "index.html").is_file():
        give_up(f"{folder} holds no manual; run `apt-get install {package}`")
    if nginx.find() is None:
        give_up(nginx.MISSING)
    return folder.resolve()


@cache
def walk(root):
    """The title of every page that <a> links lead to from START, by its path and query.

    A page is a URL, not a file: `/faq/`, `/faq/index.html` and `/faq/index.html?x` are three.
    """
    titles = {}
    pending = [(START, "")]
    seen = set(pending)
    while pending:
        path, query = pending.pop()
        file = root / unquote(path).lstrip("/")
        if file.is_dir():
            # nginx redirects a folder to its name with a slash, and serves the index there.
            path, file = path.rstrip("/") + "/", file / "index.html"
        elif path.endswith("/"):
            continue
        # Like nginx, is_file() follows symbolic links; it is false for dead links of both kinds.
        if file.suffix != ".html" or not file.is_file():
            continue
        target = f"{path}?{query}" if query else path
        page = _Page()
        page.feed(file.read_text(encoding="utf-8"))
        page.close()
        titles[target] = " ".join(page.title.split())
        for href in page.hrefs:
            link = urlsplit(urljoin(f"http://{_HOST}{target}", href))
            if link.netloc == _HOST and (link.path, link.query) not in seen:
                seen.add((link.path, link.query))
                pending.append((link.path, link.query))
    return titles


class _Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.title = ""
        self.hrefs = set()
        self._in_title = False

    def handle_starttag(self, tag, attrs):
        # Inline SVG has titles too; the page's own comes first.
        self._in_title = tag == "title" and not self.title
        if tag == "a" and (href := dict(attrs).get("href")):
            self.hrefs.add(href.strip().partition("#")[0])

    def handle_endtag(self, tag):
        self._in_title = False

    def handle_data(self, data):
        if self._in_title:
            self.title += data
