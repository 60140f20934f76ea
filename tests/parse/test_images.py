import gzip
import os
import re
from pathlib import Path

import pytest

from pdtbf.base.errors import ConfigError
from pdtbf.base.files import file_path
from pdtbf.config.schema import FieldRule
from pdtbf.parse import Document
from pdtbf.parse.content import names_files
from pdtbf.parse.released_reading import AS_RELEASED
from tests.parse.running import compile_task, conformance_file, field, records, run, urls

SITE = "http://shop.test/"
DOT = "data:image/gif;base64,R0lGODlhAQABAAAAACw="


@pytest.mark.parametrize(
    "markup",
    [
        "<img id=x src=real.jpg>",
        f'<img id=x src="{DOT}" data-src=real.jpg>',
        "<img id=x src=blurred.jpg data-lazy-src=real.jpg>",
        '<img id=x src=blurred.jpg srcset="blurred.jpg 20w" data-original=real.jpg>',
        '<img id=x src=real.jpg data-lazy=true data-src="" data-original="{{ image.url }}">',
        "<img id=x src=real.jpg data-src=loading.gif>",
        '<img id=x src=s.jpg srcset="m.jpg 900w,real.jpg 1200w , s.jpg 300w,">',
        '<img id=x src=s.jpg srcset="m.jpg, real.jpg 1.5x">',
        '<img id=x src=real.jpg srcset="s.jpg 0.5x">',
        f'<img id=x src=s.jpg srcset="{DOT}" data-srcset="s.jpg 1x, real.jpg 2x">',
        '<img id=x data-src=s.jpg srcset="s.jpg 300w, real.jpg 900w">',
        "<img id=x src=/i/1x1.trans.gif data-fallback=none.jpg data-anything=real.jpg>",
        '<picture id=x><source srcset="real.jpg 2000w, m.jpg 800w"><img src=s.jpg srcset="m.jpg 800w"></picture>',
        "<picture><source type=image/avif srcset=z.avif><img id=x src=real.jpg></picture>",
        '<picture><source media="(max-width: 600px)" srcset="s.jpg 600w"><img id=x src=real.jpg></picture>',
        '<picture><source media="(min-width:700px)" srcset=m.jpg><source media="(min-width:64em)" srcset=real.jpg>'
        "<img id=x src=s.jpg></picture>",
        "<picture><source id=x data-srcset=real.jpg><img src=blurred.jpg></picture>",
        "<figure id=x><img src=spacer.gif><noscript><img src=real.jpg></noscript><figcaption>A mug</figure>",
        "<a id=x href=real.jpg><img src=s.jpg></a>",
        "<p id=x><img src=icon.png> /real.jpg</p>",
        "<div id=x data-src=real.jpg></div>",
        "<meta id=x property=og:image content=real.jpg>",
        "<video id=x><source src=real.jpg>No video</video>",
    ],
)
def test_the_real_image_is_taken(markup):
    assert field(markup, {"select": "#x", "as": "url"}) == SITE + "real.jpg"
    assert field(markup, {"select": "//*[@id='x']", "as": "file"}, "xpath") == file_path(SITE + "real.jpg")


@pytest.mark.parametrize(
    ("markup", "select", "path"),
    [
        ('<img srcset="/w_30,h_20/a.jpg 30w, /w_90,h_60/a.jpg 90w">', "img", "w_90,h_60/a.jpg"),
        ('<img data-srcset="a.jpg 2x, b.jpg 1x">', "img::attr(data-srcset)", "a.jpg"),
        ('<img data-src="a_{width}x.jpg" data-widths="[180, 1080, 360]">', "img", "a_1080x.jpg"),
        ("<img src=blank.gif data-src=a.jpg>", "img::attr(src)", "blank.gif"),
        *((f"<img src={name}>", "img", name) for name in ("loading-dock.jpg", "pixel.jpg", "grey.png", "mug-1x1.png")),
        *((f'<img src="{src}">', "img", None) for src in (DOT, "", "//:0", "/i/blank.gif?v=2", "default-lazy.png")),
    ],
)
def test_what_is_a_placeholder_and_what_is_not(markup, select, path):
    assert field(markup, {"select": select, "as": "url"}) == (path and SITE + path)


@pytest.mark.parametrize(
    ("type", "body", "spec"),
    [
        ("css", '<a href="/a b.pdf#page=2">', {"select": "a"}),
        ("xpath", '<a href="a b.pdf">', {"select": "//a/@href"}),
        ("regular", "get('a b.pdf')", {"regex": "'(.*)'"}),
        ("json", '{"u": "a b.pdf"}', {"select": "u"}),
        ("json", "{}", {"value": "a b.pdf"}),
        ("structured", '{"@type": "Book", "image": {"@type": "ImageObject", "url": "a b.pdf"}}', {"select": "image"}),
    ],
)
def test_a_file_is_its_path_and_is_requested(type, body, spec):
    kind = "application/json" if body[0] == "{" else "text/html"
    found = run(body, content_type=kind, parse=[{"type": type, "content": {"x": spec | {"as": "file"}}}])
    assert (found.records, urls(found)) == ([{"x": file_path(SITE + "a%20b.pdf")}], [SITE + "a%20b.pdf"])


def test_without_a_url_there_is_no_file():
    body = '<p><a href="mailto:a@shop.test"></a><p><a href="#"></a><p>No manual<p>N/A<p><a href=a.pdf></a>'
    assert field(body, {"select": "p", "as": "file"}) is None
    inner = {"select": "body", "content": {"all": {"select": "p", "as": "file", "all": True}}}
    assert field(body, inner)["all"] == [file_path(SITE + "a.pdf")]


def test_files_are_not_joined():
    with pytest.raises(ConfigError, match="remove `join`"):
        field("", {"select": "img", "as": "file", "all": True, "join": ","})


def test_content_tells_whether_it_names_files():
    inner = FieldRule(content={"photo": FieldRule(as_="file")})
    assert names_files({"name": "h1", "variants": FieldRule(content={"inner": inner})})
    assert not names_files({"name": "h1", "link": FieldRule(as_="url")})


def test_the_keys_of_the_first_release_are_still_made_of_src():
    rules = compile_task(parse=[{"type": "css", "content": {"x": {"select": "img", "as": "url"}}}])
    page = Document(SITE, b"<img src=s.jpg data-src=real.jpg>", "text/html", reading=AS_RELEASED)
    assert rules.extract("t", page).records == [{"x": SITE + "s.jpg"}]


@pytest.mark.slow
def test_lazy_images_of_real_shops_are_not_placeholders():
    conformance_file("products/ground-truth.json")
    content = {"src": "::attr(src)", "url": {"as": "url"}}
    rule = {"type": "css", "pattern": "img[data-src*='.jpg'], img[data-original*='.jpg']", "content": content}
    pages = Path(os.environ["PDTBF_CONFORMANCE_DATA"], "products/html").iterdir()
    found = [each for page in pages for each in records(gzip.decompress(page.read_bytes()), rule)]
    assert len(found) > 500
    assert [each for each in found if not re.search(r"\.(jpe?g|webp)", each["url"] or "", re.I)] == []
