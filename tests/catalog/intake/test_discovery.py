import pytest

from pdtbf.catalog.intake.discovery import discover
from pdtbf.catalog.keys import Role
from pdtbf.catalog.publish import report
from tests.catalog.rig import CHALLENGE, as_json, item
from tests.catalog.shops import Dujiao, dujiao_product


def rss(*urls):
    items = "".join(f"<item><link>{url}</link></item>" for url in urls)
    return f"<rss><channel><link>/search</link>{items}</channel></rss>"


def seed(catalog, *lines):
    (catalog.folder / "seeds.csv").write_text("\n".join(lines))
    catalog.configure(discovery={"seed_lists": ["seeds.csv"]})
    return discover(catalog.settings, catalog.database)


@pytest.mark.slow
def test_from_lists_and_searches_to_the_catalog_by_command(catalog, serve):
    listed, searched = (serve(Dujiao(dujiao_product("a"))) for _ in range(2))
    unrelated, blog = serve(Dujiao(dujiao_product("u", "Umbrella"))), serve({})
    index = serve(
        {
            "/shops.txt": f"{listed.origin}\n{blog.origin}",
            "/search?q=x": rss(searched.url("/products/a"), unrelated.origin, listed.origin),
        }
    )
    catalog.configure(
        discovery={"seed_lists": [index.url("/shops.txt"), "gone.txt"], "searches": [index.url("/search?q=x")]}
    )
    said = catalog.command("discover", status=1)
    for words in (
        "2 new candidates, 0 known, 2 passed over",
        "none of its 1 listing",
        "no Dujiao-Next API",
        "gone.txt",
    ):
        assert words in said
    catalog.feed("fox", item("doubt", "Inkwell Pro + Orbit Max \x1b[2J"))
    assert len(catalog.publish().readings) == 1
    queue = catalog.command("review")
    assert (queue.count("pending_review  dujiao_next"), "o1     several_products" in queue, "\x1b" in queue) == (
        2,
        True,
        False,
    )
    assert "c1: http" in catalog.command("approve", "c1", "o1")
    assert "it is approved" in catalog.command("reject", "c2", "c1", status=2)
    catalog.publish()
    statuses = [each["status"] for each in catalog.get("/admin/sources?status=published&status=rejected", Role.ADMIN)]
    assert (statuses, len(catalog.offers())) == (["published", "rejected"], 2)
    assert discover(catalog.settings, catalog.database).known == 2


def test_a_hit_must_be_https_and_public(catalog, serve):
    site = serve(Dujiao(dujiao_product("a")))
    catalog.configure(allow_private=False)
    found = seed(catalog, site.origin, f"https://localhost:{site.port}/")
    assert (found.added, found.passed_over, site.hits) == (0, 2, [])


def test_a_candidate_is_taken_only_while_its_api_holds(catalog, serve):
    site = serve(shop := Dujiao(dujiao_product("a")))
    seed(catalog, "name;url", f"Lantern;{site.origin}")
    catalog.decide("c1", "approve")
    catalog.detect()
    shop.trouble["/config"] = CHALLENGE
    assert "disable c1" in report.failure(catalog.publish(succeeds=False))
    shop.trouble["/config"] = as_json({"hello": "world"})
    assert "its API no longer holds" in report.warnings(catalog.publish())[0]
    assert ([each["status"] for each in catalog.get("/admin/sources", Role.ADMIN)], catalog.offers()) == (
        ["needs_re_review"],
        [],
    )
    broken, shop.trouble = shop.trouble, {}
    catalog.decide("c1", "approve")
    catalog.publish()
    shop.trouble = broken
    catalog.publish(succeeds=False)
    assert catalog.lowest() == "128.00"


def test_a_list_that_is_none_is_named_with_its_cause(catalog, serve):
    index = serve({"/challenge": CHALLENGE, "/words": "no sites here", "/empty": ""})
    lists = {"seed_lists": [index.url("/challenge"), index.url("/words")], "searches": [index.url("/empty")]}
    catalog.configure(discovery=lists)
    problems = discover(catalog.settings, catalog.database).unread_lists
    assert all(cause in said for said, cause in zip(problems, ("bot challenge", "of its reply", "no RSS"), strict=True))
