"""`--extract` and `-o FOLDER/`, on pages of our own and on real software."""

import json
import re
from html import unescape

import pytest
import yaml

from bench import nginx
from pdtbf.demo import categories
from tests import manuals, mediawiki
from tests.chromium import need_chromium
from tests.commands import wait_until

WORDS = "Boil fresh water, warm the pot, and leave the leaves in it for three minutes."
PRODUCT = {"@type": "Product", "name": "Pot", "offers": {"@type": "Offer", "price": "9.50", "priceCurrency": "EUR"}}


def story(title, more=""):
    return f"<title>{title}</title><nav><a href=/>Home</a>{more}</nav><main><h1>{title}</h1><p>{WORDS}</main><i>7</i>"


@pytest.fixture
def site(serve):
    links = "<a href=/tea>Tea</a> <a href=/alias>Alias</a> <a href=/cups>Cups</a> <a rel=nofollow href=/old>Old</a>"
    pages = {"/": links, "/tea": story("Tea"), "/cups": story("Cups"), "/old": story("Old")}
    return serve(pages | {"/alias": "<link rel=canonical href=/tea>" + story("Tea")})


def crawl(project, *arguments, status=0):
    return project.start("crawl", "--procs", 2, *arguments).finish(status)


def articles(project):
    """The front matter and the Markdown of each file, by its URL. The index lists just these."""
    folder, found = project.folder / "corpus", {}
    listed = re.findall(r"^- \[.*\]\((\S+)\): <\S+>$", (folder / "llms.txt").read_text("utf-8"), re.M)
    assert sorted([*listed, "llms.txt"]) == sorted(path.name for path in folder.iterdir())
    for name in listed:
        _, front, markdown = (folder / name).read_text("utf-8").split("---\n", 2)
        fields = yaml.safe_load(front)
        found[fields["url"]] = fields | {"markdown": markdown.strip()}
    return found


def test_a_site_becomes_a_folder_and_a_config(project, site, pdtbf):
    flags = ("--extract", "article", "--field", "n:int=i", "--field", "first=//nav/a", "--save-config", "saved.yaml")
    assert "Wrote 2 articles to corpus/." in crawl(project, site.url("/"), *flags, "-o", "corpus/")
    found = articles(project)
    assert found.keys() == {site.url("/tea"), site.url("/cups")}
    assert found[site.url("/tea")].items() >= {"n": 7, "first": "Home", "markdown": f"# Tea\n\n{WORDS}"}.items()
    saved = yaml.safe_load((project.folder / "saved.yaml").read_text())
    assert (saved["politeness"], saved["scope"]) == ({"nofollow": True}, {"canonical": True})
    del site.pages["/cups"]
    project.start("run", "saved.yaml", "--procs", 1, "--set", "master_port=0").finish()
    assert "Removed 1 stale article" in pdtbf("export", "saved.yaml", "-o", "corpus/")
    assert articles(project) == {site.url("/tea"): found[site.url("/tea")]}


def test_a_list_of_urls_becomes_a_folder(project, site):
    (project.folder / "urls.txt").write_text(f"{site.url('/cups')}\n{site.url('/missing')}\n")
    crawl(project, "--from", "urls.txt", "--extract", "article", "-o", "corpus/")
    site.pages.clear()
    crawl(project, "--from", "urls.txt", "--extract", "article", "-o", "corpus/", "--fresh", status=1)
    assert articles(project).keys() == {site.url("/cups")}


def test_products_obey_no_marks_meant_for_search_engines(project, serve):
    pot = f"<script type=application/ld+json>{json.dumps(PRODUCT)}</script><h1>Pot</h1>"
    site = serve({"/": story("Tea", "<a rel=nofollow href=/pot>Pot</a>"), "/pot": pot})
    crawl(project, site.url("/"), "--extract", "product", "-o", "items.json")
    [item] = json.loads((project.folder / "items.json").read_text())
    assert (item["name"], item["price"]) == ("Pot", 9.5)


def test_try_shortens_a_long_text(project, pdtbf):
    (project.folder / "tea.html").write_text(f"<h1>Tea</h1><p>{WORDS * 50}")
    assert WORDS * 5 not in pdtbf("try", "tea.html", "--extract", "article")
    assert WORDS * 50 in pdtbf("try", "tea.html", "--extract", "article", "--all")


def test_try_says_where_each_value_came_from(site, pdtbf):
    assert re.search(r'title +"Tea" +from the <h1>', pdtbf("try", site.url("/tea"), "--extract", "article"))
    assert "the page is no article" in pdtbf("try", site.url("/"), "--extract", "article")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("-o", "corpus/"), "crawl with --extract article"),
        (("-o", "corpus/", "--extract", "product"), "crawl with --extract article"),
        (("-o", "corpus", "--extract", "article"), "ends with /"),
        (("--extract", "article", "--each", "p"), "does not go with --each"),
        (("--extract", "article", "--field", "x=a["), "--field x:"),
        (("--extract", "recipe"), "'article', 'product'"),
    ],
)
def test_a_mistake_is_refused_before_the_crawl(project, site, pdtbf, flags, said):
    assert said in pdtbf("crawl", site.url("/"), *flags, status=2)
    assert not site.paths and not list(project.folder.iterdir())


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_the_python_manual_becomes_one_clean_file_a_page(project):
    root = manuals.locate("python")
    with nginx.serve(root) as origin:
        crawl(project, origin + manuals.START, "--extract", "article", "-o", "corpus/")
    found = {url.removeprefix(origin): each for url, each in articles(project).items()}
    # Those are bare lists of links.
    missing = manuals.walk(root).keys() - found.keys()
    assert {path for path in missing if not path.startswith("/genindex-")} == {"/contents.html", "/faq/index.html"}
    for path, each in found.items():
        markdown = each["markdown"]
        assert each["language"] == "en" and markdown.startswith("# ")
        assert not re.search(r"¶|Previous topic|Report a Bug|Show Source|Created using", markdown), path
        assert not re.search(r"\]\((?![a-z]+:)[\w./-]*\.html", markdown), path
        file = root / path.partition("?")[0].lstrip("/")
        html = (file / "index.html" if file.is_dir() else file).read_text("utf-8")
        # Each line of code is there, with its indentation.
        for block in re.findall(r'<div class="highlight"><pre>(.*?)</pre>', html, re.S):
            lines = unescape(re.sub("<.*?>", "", block)).splitlines()
            assert [line for line in lines if line.rstrip() not in markdown] == [], path
    assert found["/library/json.html"]["title"] == "json — JSON encoder and decoder"
    assert "\n## Basic Usage\n" in found["/library/json.html"]["markdown"]
    assert "```python3\n>>> import json\n" in found["/library/json.html"]["markdown"]
    assert "\n| JSON | Python |\n" in found["/library/json.html"]["markdown"]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_wiki_becomes_one_clean_file_a_page(project):
    with mediawiki.MediaWiki() as wiki:
        crawl(project, wiki.url, "--extract", "article", "-o", "corpus/")
        urls = wiki.article_urls()
    found = articles(project)
    titles = [each["title"] for each in found.values()]
    for title, url in urls.items():
        markdown = found[url]["markdown"]
        assert titles.count(title) == 1
        assert markdown.replace("\\", "").startswith(f"# {title}\n\n{mediawiki.LEADS[title]}\n")
        assert not re.search(r"\bedit\b|Jump to|Retrieved from|Categor|From Teas", markdown)
        if title != mediawiki.MAIN_PAGE:
            parts = ("\n## Brewing\n\n1. Warm", "\n| Infusion | Seconds |\n", "```\ndef steep():\n    return")
            assert all(part in markdown for part in (*parts, "\n## See also\n\n- ["))
    assert not set(titles) & mediawiki.ALIASES.keys()


@pytest.mark.slow
@pytest.mark.timeout(300)
@pytest.mark.parametrize("flags", [(), ("--render",)])
def test_a_listing_that_a_script_draws_leads_to_its_products(project, flags):
    if flags:
        need_chromium()
    server = project.start("shop", "--port", 0)
    origin = wait_until(lambda: re.search(r"(http://\S+)/ ", server.said))[1]
    category = categories()[0]
    wanted = category.page(1)[:3]
    only = "|".join(f"{item.path}$" for item in wanted)
    crawl(project, origin + category.path, "--extract", "product", "--allow", only, *flags, "-o", "items.json")
    found = json.loads((project.folder / "items.json").read_text())
    assert sorted((each["sku"], each["price"]) for each in found) == sorted((each.sku, each.price) for each in wanted)
