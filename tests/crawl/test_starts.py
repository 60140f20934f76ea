import gzip

import pytest

from pdtbf.base.reasons import Reason
from pdtbf.config.loader import config_from_dict
from pdtbf.coordinator.starts import BATCH_LINKS, hash_routes, start_batches, start_files_stamp
from pdtbf.parse import Rules
from tests.sites import Answer, page


@pytest.mark.slow
def test_a_crawl_from_the_sitemaps_that_robots_txt_names(project, serve):
    site = serve({f"/p{n}": page(f"P{n}", "/deeper") for n in range(7)})

    def urlset(n):
        return f'\ufeff\n<?xml version="1.0"?><urlset><url><loc>{site.origin}/p{n}</loc></url></urlset>'.encode()

    children = {
        "/file.xml.gz": Answer(gzip.compress(urlset(0)), headers={"Content-Type": "application/gzip"}),
        "/coded.xml.gz": Answer(gzip.compress(urlset(1)), headers={"Content-Encoding": "gzip"}),
        "/twice.xml.gz": Answer(gzip.compress(gzip.compress(urlset(2))), headers={"Content-Encoding": "gzip"}),
        "/empty.xml": "",
        "/gone.xml": page("Not found"),
        "/cdata.xml": '<s:urlset xmlns:s="urn:s"><s:url><s:loc>\n <![CDATA[/p3]]>\n</s:loc>'
        "<image:image><image:loc>/p6</image:loc></image:image></s:url></s:urlset>",
    }
    entries = "".join(f"<sitemap><loc>{site.url(path)}</loc></sitemap>" for path in [*children, "/index.xml"])
    site.pages |= children | {
        "/robots.txt": f"User-agent: *\nDisallow: /p5\nSitemap: {site.origin}/index.xml\nSitemap: /list.txt",
        "/index.xml": f"<sitemapindex>{entries}</sitemapindex>",
        "/list.txt": Answer(f"{site.origin}/p4\r\n{site.origin}/p5", headers={"Content-Type": "text/plain"}),
    }
    project.configure(task={"sitemaps": [site.origin]}, scope={"max_depth": 0, "allow": [r"/p\d"]})
    project.run()
    assert project.titles() == [f"P{n}" for n in range(5)]
    assert project.status()["pages"]["failed"] == 1
    asked = [hit.path for hit in site.hits]
    assert len(asked) == len(set(asked))


@pytest.mark.slow
def test_a_crawl_from_a_spreadsheet_and_an_unannounced_sitemap(project, serve):
    site = serve({"/a": page("A", "/c"), "/b": page("B"), "/c": page("C"), "/list": page("List")})
    site.pages |= {"/sitemap.xml": site.url("/list")}
    rows = ["sep=;", "Läden;", "Stadt;Seite", f"Köln;{site.origin}/a", "Ulm;folgt", f"Bonn; 127.0.0.1:{site.port}/b"]
    (project.folder / "shops.csv").write_bytes("\r\n".join(rows).encode("utf-16"))
    parse = [{"type": "css", "pattern": "body:has(h1)", "content": {"title": "h1"}}]
    shops = {"start_urls_file": {"path": "shops.csv", "carry": ["stadt"]}, "key": ["stadt", "title"]}
    project.configure(
        tasks=[
            {"task_id": "shops", "parse": parse, "follow": [{"css": "a"}], **shops},
            {"task_id": "lists", "parse": parse, "sitemaps": [site.origin]},
        ]
    )
    assert "bad_url" in project.run()
    found = {record["title"]: record.get("stadt") for record in project.records()}
    assert found == {"A": "Köln", "B": "Bonn", "C": "Köln", "List": None}


def test_a_long_file_comes_in_batches_and_its_stamp_follows_it(tmp_path):
    path = tmp_path / "urls.txt"
    path.write_text("".join(f"shop.test/{n}\n" for n in range(BATCH_LINKS)) + "oops\n")
    task = {"task_id": "t", "start_urls_file": "urls.txt", "paginate": {"start": 5}}
    config = config_from_dict({"tasks": [task]}, tmp_path, "c").config
    full, [last] = start_batches(config, Rules(config, tmp_path))
    assert [link.url for link in full] == [f"https://shop.test/{n}?page=5" for n in range(BATCH_LINKS)]
    assert (last.url, last.skip) == ("oops", Reason.BAD_URL)
    stamp = start_files_stamp(config)
    assert stamp == start_files_stamp(config)
    path.write_text("shop.test")
    assert stamp != start_files_stamp(config)


@pytest.mark.parametrize("render", [True, False])
def test_only_a_rendered_task_keeps_a_listed_route(tmp_path, capsys, render):
    (tmp_path / "u.txt").write_text("<https://app.test/#/a> # first\napp.test/#!b\nhttps://app.test/x#top\n")
    task = {"task_id": "t", "start_urls_file": "u.txt", "start_urls": ["https://app.test/#/c"], "render": render}
    config = config_from_dict({"tasks": [task]}, tmp_path, "c").config
    _, listed = start_batches(config, Rules(config, tmp_path))
    paths = [link.url.removeprefix("https://app.test") for link in listed]
    assert paths == (["/#/a", "/#!b", "/x"] if render else ["/", "/", "/x"])
    assert capsys.readouterr().err.count("route such as #/a") == len(hash_routes(config.tasks[0])) == (not render)
