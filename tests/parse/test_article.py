import json
import sys

import pytest

from pdtbf.parse import Document
from pdtbf.parse.article import read_article
from pdtbf.parse.page import Page
from tests.parse.running import records

URL = "http://www.harbour.test/news/tide"
LINES = [
    f"The harbour's gauge number {number} stood higher on that night than at any time since it was built, they said."
    for number in range(1, 9)
]
STORY = "\n".join(LINES)
OTHER = "This sentence is about quite another matter, and is long enough to pass for a paragraph of the story itself."
MENU = "<ul>" + "".join(f"<li><a href=/{number}>Section number {number}</a>" for number in range(8)) + "</ul>"
TEASERS = f"<div><h3><a href=/other>Another story</a></h3><p>{OTHER}</div>" * 12


def paragraphs(lines=LINES):
    return "".join(f"<p>{line}</p>" for line in lines)


def article(body, head="<title>High tide | The Harbour</title>", url=URL, html="<html>", **more):
    found = records(f"<!doctype html>{html}<head>{head}</head><body>{body}", {"type": "article"}, url=url, **more)
    return found[0] if found else None


def story(top="", head="", **more):
    return article(f"<article><h1>High tide</h1>{top}{paragraphs()}</article>", head, **more)


def json_ld(*items):
    return f"<script type=application/ld+json>{json.dumps({'@graph': items})}</script>"


H1 = "<h1>High tide</h1>"
LAYOUTS = {
    "semantic": f"<nav>{MENU}</nav><article>{H1}{paragraphs()}</article><aside><p>{OTHER}</aside><footer>{OTHER}",
    "no names": f"<div>{MENU}</div><div>{H1}<div>{paragraphs()}</div></div><div>{MENU}<p>{OTHER}</div>",
    "line breaks": f"<div>{MENU}</div>{H1}<div>{'<br><br>'.join(LINES)}</div>",
    "a table": f"<table><tr><td>{MENU}<td>{H1}{paragraphs()}<td><p>{OTHER}</table>",
    "a box a paragraph": f"{H1}<div>{''.join(f'<div><div><p>{line}</div></div>' for line in LINES)}</div>",
    "cut by an advert": f"<div>{H1}<div><div>{paragraphs(LINES[:2])}</div></div><div class=ad-slot>{OTHER}</div>"
    f"<div><div>{paragraphs(LINES[2:])}</div></div></div>",
    "a first paragraph apart": f"<article>{H1}<p>{LINES[0]}<div>{paragraphs(LINES[1:])}</div></article>",
    "longer comments": f"<div>{H1}{paragraphs()}</div><div id=comments><div>{paragraphs([OTHER] * 40)}</div></div>",
    "longer teasers": f"{H1}<div>{paragraphs()}</div><div>{TEASERS}</div>",
    "a next story": f"<article>{H1}{paragraphs()}</article><article><h1>Low</h1>{paragraphs([OTHER] * 10)}</article>",
    "in a form": f"<form><div>{MENU}</div>{H1}<div>{paragraphs()}</div></form>",
    "misleading wrappers": f"{H1}<div class=sidebar-right><div class='widget share'>{paragraphs()}</div></div>",
    "hidden until a script runs": f"<div hidden>{H1}{paragraphs()}</div>",
    "furniture inside": f"<article>{H1}<div class=byline>By Ann</div>{paragraphs(LINES[:4])}<div>Advertisement</div>"
    f"<p>Read more: <a href=/other>The lowest tide that the harbour has ever seen</a><h3>More on tides</h3>{MENU}"
    f"<p style='display: none'>{OTHER}</p><button>Share</button><div class=relatedposts>{OTHER}</div>"
    f"{paragraphs(LINES[4:])}<h3>Comments</h3></article>",
    "its own title among the popular": f"<div>{paragraphs()}</div><div><h4>High tide</h4><p>{OTHER}</div>",
}


@pytest.mark.parametrize("body", LAYOUTS.values(), ids=LAYOUTS)
def test_the_text_is_the_body_alone(body):
    found = article(body)
    assert (found["title"], found["text"]) == ("High tide", STORY)
    assert found["markdown"].split() == ["#", "High", "tide", *STORY.split()]


def test_a_story_keeps_its_sources_quotations_and_names():
    more = (
        "<p>The gauge was read that night by <a class=author href=/ann>Ann Lee</a> and her two sons."
        "<div class=social-embed><blockquote><p>So high!</p><a href=http://social.test/1>3 May</a></blockquote></div>"
        "<ul><li><a href=http://tides.test/>Tide tables</a></ul>"
    )
    assert story(more)["text"].split("\n")[:4] == [
        "The gauge was read that night by Ann Lee and her two sons.",
        *("So high!", "3 May", "Tide tables"),
    ]


def amid(middle):
    """The lines that are kept of what stands in the middle of a dated story."""
    body = f"<article>{H1}{paragraphs(LINES[:4])}{middle}{paragraphs(LINES[4:])}</article>"
    return article(body, "<meta name=date content=2024-05-03>")["text"].split("\n")[4:-4]


def entries(href):
    return "".join(f"<section><h2><a href={href}{n}>Gauge {n}</a></h2><p>{OTHER}</section>" for n in range(3))


TABLE = "<table><tr><th>Day<tr><td>Friday</table>"
KEPT = {
    "a name in camel case": ("<h2 class='anchor anchorWithStickyNavbar_LWe7'>Use</h2>", ["Use"]),
    "wrapped code": ("<div class=code-toolbar><pre>a = 1</pre><div class=toolbar>Copy it.</div></div>", ["a = 1"]),
    "a line of code": ("<div><code>a = 1</code></div>", ["a = 1"]),
    "a wrapped table": (f"<div class=player-stats>{TABLE}</div>", ["Day", "Friday"]),
    "an id from a heading": (
        "<section id=date-formats><h2>2. Date formats</h2><p>ISO.</section>",
        ["2. Date formats", "ISO."],
    ),
    "an id that is a phrase": ("<section id=comments-in-c><h2>Comments</h2><p>Two.</section>", ["Comments", "Two."]),
    "an id in a row": (
        "".join(f"<div class=entry id={name}04><p>{name}.</div>" for name in ("BOWMAN", "DATE", "MELT", "ULL")),
        ["BOWMAN.", "DATE.", "MELT.", "ULL."],
    ),
    "a date in a sentence": ("<p>It was <span class=date>3 May</span> then.", ["It was 3 May then."]),
    "a sentence's start": ("<p><b><span class=date>3 May</span></b> was wet.", ["3 May was wet."]),
    "a sentence's end": ("<p><i>Press</i> <span class=button>Save</span>.", ["Press Save."]),
    "a sentence without spaces": ("<p>请按<span class=button>保存</span>按钮。", ["请按保存按钮。"]),
    "a long link in a sentence": (
        f"<p>As the <a class=popup href=/x>{'long ' * 12}report</a> said, one should take care.",
        [f"As the {'long ' * 12}report said, one should take care."],
    ),
    "a list's entries": (entries("http://maker.test/"), [line for n in range(3) for line in (f"Gauge {n}", OTHER)]),
    "linked headings over prose": (
        f"<h2><a href=/a>One</a></h2><p>{OTHER}<h2><a href=/b>Two</a></h2>",
        ["One", OTHER, "Two"],
    ),
    "a signature": ("<h4 class=code-header>pub fn new() -> <a href=/vec>Vec</a></h4>", ["pub fn new() -> Vec"]),
}
CUT = {
    "a name in camel case": f"<div class=stickyNavbar_LWe7><p>{OTHER}</div>",
    "a box with some code": f"<div class=promo><p>{OTHER}<pre>SAVE10</pre></div>",
    "code in a comment": "<div class=comment><pre>a = 1</pre></div>",
    "a table of links": "<div class=navbox><table><tr><th>Ports<td><a href=/a>The old harbour</a></table></div>",
    "a table for paging": "<div class=navheader><table><tr><th>3. The high tides<td><a href=/4>Next</a></table></div>",
    "comments": f"<section id=comments><h2>Comments</h2><p>{OTHER}</section>",
    "many comments": f"<section id=all-the-comments><h2>All the comments</h2><p class=comment>{OTHER}</section>",
    "a form": f"<section id=our-newsletter><h2>Our newsletter</h2><p>{OTHER}<input></section>",
    "teasers": entries("/news/"),
    "a lone linked heading": "<h3><a href=/other>The lowest tide that the harbour has seen</a></h3>",
}


@pytest.mark.parametrize(("middle", "lines"), KEPT.values(), ids=KEPT)
def test_what_only_looks_like_furniture_is_kept(middle, lines):
    assert amid(middle) == lines


@pytest.mark.parametrize("middle", CUT.values(), ids=CUT)
def test_furniture_that_looks_like_text_is_cut(middle):
    assert amid(middle) == []


def test_a_list_article_may_be_little_but_its_entries():
    found = article(f"<div>{H1}<p>{LINES[0]}</p><div>{entries('http://maker.test/')}</div></div>")
    assert found["text"].split("\n") == [LINES[0], *KEPT["a list's entries"][1]]


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("<p>a + b</p> <p>Adds</p> <p><code>2 + 3</code></p>", "a + b<br>Adds<br>`2 + 3`"),
        ("One of:<ul><li><p>a</p></li> <li>b</ul>or none", "One of:<br>* a<br>* b<br>or none"),
        ("<ol><li>a<li>b</ol>", "1. a<br>2. b"),
        ("<b>a<br>b</b><pre>c | d\n</pre>", "**a<br>b**<br>`c \\| d`"),
    ],
)
def test_a_cell_keeps_its_lines(cell, written):
    table = f"<table><thead><tr><th><p>Name<p>Use<tbody><tr><td>{cell}<tr><td><p>e</table>"
    assert f"\n\n| Name<br>Use |\n| --- |\n| {written} |\n| e |\n\n" in story(table)["markdown"]


def test_no_cell_begins_or_ends_with_a_line_break():
    table = "<table><tr><th><p>A<th><p>B<tr><td><p>a |<p>b<td><p></table>"
    assert "| A | B |\n| --- | --- |\n| a \\|<br>b | |" in story(table)["markdown"].replace("  ", " ")


def test_a_table_keeps_its_rows_and_its_lines_of_code():
    table = "<table><tr><th>Use{}<tr><td><pre>if a:\n    b()</pre><tr><td>c</table>"
    assert "\n\nUse\n\n---\n\n```\nif a:\n    b()\n```\n\n---\n\nc\n\n" in story(table.format(""))["markdown"]
    assert "<pre>if a:&#10;    b()</pre></td></tr><tr><td>c" in story(table.format("<th>Note"))["markdown"]


def test_pictures_and_captions_are_only_in_the_markdown():
    found = story("<figure><img data-src=/quay.jpg alt=Quay><figcaption>The quay at noon</figcaption></figure>")
    assert found["text"] == STORY
    assert "![Quay](http://www.harbour.test/quay.jpg)\n\nThe quay at noon\n\n" in found["markdown"]


MANUAL = """<div class=crumbs role=navigation><a href=/>Home</a> » Cookies</div><div role=main><section id=cookies>
<h1>Cookies<a href=#cookies>¶</a></h1><p>They are <a href=../kept.html#how title=How>kept</a>.
<section id=comments><h2><a href=#toc1>Comments</a><a href=#comments>¶</a></h2>
<div class=highlight-python><div><pre><span class=comment># Note</span>
<span class=linenos>2</span>if a:
    b()</pre><button>Copy</button></div></div>
<dl><dt class=sig>get(<em>*all_names</em>)<a href=#get>¶</a><dd><p>Gives the cookies that have one of these names.</dl>
<aside class=footnote><p>Not on Sundays.</aside><div role=tabpanel hidden><p>On Windows too.</div>
<table><tr class=header><th>Name<th>Until<tr><td>a<td class=date>May&nbsp;3</table></section>
<section><h2>See also<span class=mw-editsection>[<a href=?edit>edit</a>]</span></h2><ul><li><a href=jars>Jars</a></ul>
</section></section></div><div class=footer>© The authors of this manual, who reserve all of their rights.</div>"""
MANUAL_IN_MARKDOWN = """# Cookies

They are [kept](http://www.harbour.test/kept.html#how).

## Comments

```python
# Note
if a:
    b()
```

**`get(*all_names)`**

Gives the cookies that have one of these names.

Not on Sundays.

On Windows too.

| Name | Until |
| --- | --- |
| a | May 3 |

## See also

- [Jars](http://www.harbour.test/news/jars)"""


def test_a_manual_keeps_its_structure_without_menus_or_marks():
    assert article(MANUAL, "<title>Cookies — Jar 2.0 documentation</title>")["markdown"] == MANUAL_IN_MARKDOWN


@pytest.mark.parametrize(
    ("block", "fence"),
    [
        ("<pre><code class='hljs language-js'>a</code></pre>", "```js"),
        ("<div class='language-c++ x'><div class=highlight><pre><code>a</code></pre></div></div>", "```c++"),
        ("<div class='mw-highlight mw-highlight-lang-lua mw-content-ltr'><pre>a</pre></div>", "```lua"),
        ("<pre data-language=sh>a</pre>", "```sh"),
        ("<pre class='brush: php'>a</pre>", "```php"),
        ("<div class=highlight-default><pre>a</pre></div>", "```"),
        ("<div class=highlight-c><table><tr><td class=linenos><pre>1</pre><td><pre>a</pre></table></div>", "```c"),
    ],
)
def test_code_has_its_language(block, fence):
    assert f"\n\n{fence}\na\n```\n\n" in story(block)["markdown"]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (f"<nav>{MENU}</nav><main><h1>Tea</h1><p>It is a drink.</main><footer>{OTHER}</footer>", "It is a drink."),
        (
            f"<div>{MENU}</div><div><h1>Tea</h1><p>Boil the water.<p>Then pour it.</div>",
            "Boil the water.\nThen pour it.",
        ),
        ("<h1>Install</h1><pre>pip install tea</pre>", "pip install tea"),
        ("<h1>茶</h1><p>お茶は飲み物です。", "お茶は飲み物です。"),
    ],
)
def test_a_short_page_is_an_article(body, text):
    assert article(body)["text"] == text


NO_ARTICLES = {
    "empty": "",
    "links": f"<h1>Index</h1>{MENU}",
    "links with a count": f"<h1>Index</h1><p>Showing 8 of 30.</p>{MENU}",
    "teasers": f"<h1>News</h1><div>{TEASERS}</div>",
    "teasers for other sites": f"<h1>News</h1><div>{entries('http://other.test/')}</div>",
    "login": "<h1>Log in</h1><p>Please enter your name and your password to go on.<form><input type=password></form>",
    "shell": "<noscript>You need to enable JavaScript to run this app.</noscript><div id=root>Loading...</div>",
    "footer": f"<nav>{MENU}</nav><div id=app></div><footer><p>{OTHER}<p>{OTHER}</footer>",
    "cookies": f"<div id=app></div><div class=cookie-notice>{paragraphs([OTHER] * 8)}</div>",
    "search": "<h1>Search</h1><form><label>Words to look for, with spaces between them <input></label></form>",
}


@pytest.mark.parametrize("body", NO_ARTICLES.values(), ids=NO_ARTICLES)
def test_a_page_with_no_main_text_is_no_article(body):
    assert article(body) is None


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/xml", f"<rss><channel><description>{STORY}</description></channel></rss>"),
        ("application/json", json.dumps({"text": STORY})),
        ("text/html", "<frameset><frame src=a></frameset>"),
    ],
)
def test_other_documents_are_no_articles(content_type, body):
    assert records(body, {"type": "article"}, content_type=content_type) == []


def test_xhtml_is_read():
    page = f"<html xmlns='http://www.w3.org/1999/xhtml'><head><title/></head><body>{H1}{paragraphs()}</body></html>"
    assert records(page, {"type": "article"}, content_type="application/xhtml+xml")[0]["text"] == STORY


def test_chinese_is_weighed_by_what_it_says():
    lines = [
        "昨夜港口的水位创下新高。",
        "管理处说没有船只受损。",
        "码头今天早上已经重新开放。",
        "居民被提醒注意下一次大潮。",
    ] * 5
    body = f"<div><p>{OTHER}</div><div><div>港口大潮</div><div>2024年5月3日</div><div>{paragraphs(lines)}</div></div>"
    found = article(body, "<title>港口大潮_海港日报</title>", html="<html lang=zh-cn>")
    assert (found["title"], found["language"]) == ("港口大潮", "zh-CN")
    assert found["text"].endswith("\n".join(lines)) and OTHER not in found["text"]


@pytest.mark.parametrize(
    ("head", "top", "title"),
    [
        ("<title>High tide - The Harbour</title>", "", "High tide"),
        ("<title>Harbour | High tide</title>", "", "High tide"),
        ("<title>Tides - a guide</title><meta property=og:title content='Tides - a guide'>", "", "Tides - a guide"),
        (
            "<meta property=og:title content='Up &amp;amp; up | Post'><meta property=og:site_name content=Post>",
            "",
            "Up & up",
        ),
        ("<title>Tide | The Daily Post</title>", "<h1><a href=/>The Daily Post</a></h1><h2>Tide</h2>", "Tide"),
        ("<title>Tide | The Daily Post</title>", "<h1>The Daily Post</h1><h2>Tide</h2>", "Tide"),
        ("<title>You will not believe it</title>", H1, "High tide"),
        ("<title>The tide was high</title>", "<h1>My account</h1><h1>Basket</h1>", "The tide was high"),
        ("", "", None),
    ],
)
def test_title(head, top, title):
    assert article(f"{top}<div>{paragraphs()}</div>", head)["title"] == title


@pytest.mark.parametrize(
    ("head", "top", "author"),
    [
        (json_ld({"@type": "NewsArticle", "author": [{"name": "Ann Lee"}, "Bo Ek"]}), "", "Ann Lee, Bo Ek"),
        (json_ld({"@type": "BlogPosting", "author": {"@id": "#a"}}, {"@id": "#a", "name": "Ann Lee"}), "", "Ann Lee"),
        ("<meta name=author content='By Ann Lee'>", "", "Ann Lee"),
        ("", "<p class=byline>By <a rel=author href=/ann>Ann Lee</a> on Friday", "Ann Lee"),
        ("", "<div class=post-author>by Ann Lee</div>", "Ann Lee"),
        ("", "<p>By <a rel=author href=/a>Ann Lee</a> and <a rel=author href=/b>Bo Ek</a>", "Ann Lee, Bo Ek"),
        ("", "<p><a rel=author href=/a>Ann Lee</a> <a rel=author href=/a>All her posts</a>", "Ann Lee"),
        (
            "",
            "<p class=byline><a href=/by/a>Ann Lee</a>, <a href=/by/b>Bo Ek</a> in <a href=/on/sea>Sea</a>",
            "Ann Lee, Bo Ek",
        ),
        ("", "<p class=byline>By Ann Lee, 3 May 2024", "Ann Lee"),
        ("", "<p class=byline>By Ann Lee | Published on Friday, May 3, 2024 at 10:00", "Ann Lee"),
        ("", "<p class=byline>Posted on 2024-05-03 by Ann Lee", "Ann Lee"),
        ("", "<p class=byline>By Ann Lee on <a href=/2024/05/03>3 May 2024</a>", "Ann Lee"),
        ("", "<p class=byline>London, 3 May 2024", None),
        ("<meta property=article:author content=http://social.test/ann>", "", None),
        ("<meta name=author content=Harbour>", "", None),
        (json_ld({"@type": ["Article", 3], "author": [{"name": {}}, 7, None], "datePublished": {}}), "", None),
    ],
)
def test_author(head, top, author):
    assert story(top, head)["author"] == author


def test_a_commenter_is_not_the_author():
    comment = "<div class=comments><span class=author>Bo Ek</span><time datetime=2024-06-01>June</time></div>"
    found = article(f"<article>{H1}{paragraphs()}</article>{comment}")
    assert (found["author"], found["published"]) == (None, None)


@pytest.mark.parametrize(
    ("head", "top", "published"),
    [
        (json_ld({"@type": "Article", "datePublished": "2024-05-03T10:00:00Z"}), "", "2024-05-03T10:00:00+00:00"),
        ("<meta property=article:published_time content='2024-05-03 10:00+0200'>", "", "2024-05-03T10:00:00+02:00"),
        ("<meta name=date content='Fri, 03 May 2024 10:00:00 GMT'>", "", "2024-05-03T10:00:00+00:00"),
        ("<meta name=date content=0001-01-01T00:00:00>", "<time datetime=2024-05-03>Friday</time>", "2024-05-03"),
        ("", "<p class=date>Posted on May 3rd, 2024", "2024-05-03"),
        ("", "<p class=date>3 May 2024, 10:00", "2024-05-03"),
        ("", "<p class=date>3.5.2024", "2024-05-03"),
        ("", "<p class=time>2024年5月3日", "2024-05-03"),
        ("", "<p class=date>03/05/2024", None),
        ("", "<p class=date>2024-02-30", None),
        ("", "<p>Updated <time datetime=2024-05-03>Friday</time>", None),
        ("<meta property=article:modified_time content=2024-05-03>", "", None),
    ],
)
def test_published(monkeypatch, head, top, published):
    monkeypatch.setitem(sys.modules, "dateparser", None)
    assert story(top, head)["published"] == published


@pytest.mark.parametrize(
    ("html", "head", "line", "language"),
    [
        ("<html lang=en-gb>", "", OTHER, "en-GB"),
        ("<html>", "<meta property=og:locale content=pt_BR>", OTHER, "pt-BR"),
        ("<html>", "", OTHER, None),
        ("<html lang=en>", "", "昨夜、港の水位はこれまでで最も高くなりました。", "ja"),
        ("<html lang=en>", "", "Прошлой ночью вода в гавани поднялась выше обычного.", None),
    ],
)
def test_language(html, head, line, language):
    assert article(paragraphs([line] * 4), head, html=html)["language"] == language


def test_each_value_says_where_it_came_from_and_the_tree_stays_as_it_was():
    page = Page(Document("http://a.test/2024/05/03/x", f"<html lang=en>{MANUAL}".encode(), "text/html"))
    before = page.root.html()
    sources = {name: found.source for name, found in read_article(page).items()}
    assert page.root.html() == before
    assert sources.pop("text") == sources.pop("markdown")
    assert sources == {"title": "the <h1>", "published": "the URL", "language": "<html lang>"}


@pytest.mark.slow
@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "piece",
    [
        *("<div>x", "<div class=share><p>x", "<ul class=menu><li><a href=/>x</a>", "<table><tr><td><p>x", "<dl><dt>x"),
        *(
            "<figure><img src=a>x",
            "<header><h2>x</h2>",
            "<h1>x</h1>",
            "<p><time>x</time>",
            "<pre>x</pre>",
            TEASERS[:200],
        ),
    ],
)
def test_a_huge_or_deep_page_is_read_in_proportion(piece):
    assert article(f"<div>{H1}{paragraphs()}{piece * 20_000}")["title"] == "High tide"
