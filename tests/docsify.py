"""A manual for the real docsify to show, as a single-page app with hash routes. All its assets are on loopback."""

import mimetypes
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.sites import Answer

DIST = Path(__file__).parents[1] / ".tools/docsify/package/dist"
SHELL = """<!DOCTYPE html><meta charset=utf-8><title>Tea</title><link rel=stylesheet href=/dist/themes/core.min.css>
<div id=app></div><script>
window.$docsify = {loadSidebar: true, subMaxLevel: 2, alias: {"/.+/_sidebar.md": "/_sidebar.md"}}
</script><script src=/dist/docsify.min.js></script>"""
# Each file's title, and the links in its text. Two are not in the sidebar, and one is linked only by a section.
_PAGES = {
    "README": ("A manual of tea", "[how to brew](brewing.md)"),
    "brewing": ("Brewing", "[the water](deep/water.md#notes) or [home](/)"),
    "deep/water": ("Water", "[the kettle](brewing.md)"),
    "kinds/README": ("Kinds of tea", "[green tea](kinds/绿茶.md)"),
    "kinds/绿茶": ("绿茶 & matcha", "[all kinds](kinds/)"),
}
MARKDOWN = {
    name: f"# {title}\n\nThis is page {number}, on {title}.\n\n## Notes\n\nSee {links}.\n"
    for number, (name, (title, links)) in enumerate(_PAGES.items())
}
SIDEBAR = "- [Home](/)\n- [Brewing](brewing.md)\n- [Kinds](kinds/)\n"


def docsify_site():
    """The pages for `serve`."""
    if not DIST.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs docsify; `make docsify` installs it with npm")
    files = {f"/{name}.md": text for name, text in (MARKDOWN | {"_sidebar": SIDEBAR}).items()} | {"/": SHELL}
    files |= {f"/dist/{name}": (DIST / name).read_bytes() for name in ("docsify.min.js", "themes/core.min.css")}

    def answer(hit):
        path = unquote(urlsplit(hit.path).path)
        kind = mimetypes.guess_type(path)[0] or "text/html"
        return Answer(files[path], headers={"Content-Type": f"{kind}; charset=utf-8"}) if path in files else None

    return answer
