"""What a pass reports, with a real frontier and state database but no sockets."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from pdtbf.base.errors import PdtbfError
from pdtbf.base.request import Options
from pdtbf.config.schema import Follow
from pdtbf.protocol.work import Outcome, PageReport
from pdtbf.state.comparison import Comparison, gone_records
from pdtbf.state.passes import begin_pass
from pdtbf.state.versions import iter_changes
from pdtbf.store.records import encode_page
from tests.frontier.rig import Rig

SITE = "http://a.test"


class Nights(Rig):
    """A site maps each path to its records and links, to a reason for failing, or to a URL that it redirects to."""

    def __init__(self, folder, key, has_etags):
        self._key, self._has_etags, self._has_run = key, has_etags, False
        super().__init__(folder, f"{SITE}/", state_dir=str(folder), politeness={"per_host": 8})

    def _open(self):
        task = replace(self.config.tasks[0], key=self._key, follow=(Follow(css="a"),))
        self.config = replace(self.config, tasks=(task,))
        super()._open()

    def begin(self):
        if self._has_run:
            begin_pass(self.db, reparse=False, keeps_bodies=False)
            self.crash()
        self._has_run, self.fetched_whole = True, []

    def night(self, site, **counts):
        """A whole pass. Returns its changes."""
        self.begin()
        self.db.counts.update(counts)
        return self.finish(site)

    def finish(self, site):
        while lease := self.lease(items=1):
            self.now += 1
            self.release(lease, answered=1)
            self.upload(self._answer(lease.items[0], site))
        self.frontier.commit()
        if self.db.meta.compared_from is not None:
            self.comparison = comparison = Comparison(self.db)
            for _ in comparison.steps():
                self.frontier.commit()
            if rows := list(self.db.each_row(comparison.to_read_again)):
                for row in rows:
                    comparison.forget_validators(row)
                self.frontier.commit()
                self.frontier.requeue(rows)
                return self.finish(site)
            self.db.meta.report = comparison.report
        self.db.meta.progress = replace(self.progress, state="finished")
        self.frontier.commit()
        return self.changes()

    def changes(self):
        rows = iter_changes(self.config, None)
        return sorted((row["_change"], row["name"], *row.get("_before", {}).items()) for row in rows)

    def _answer(self, item, site):
        found = site.get(item.url.removeprefix(SITE), "http_404")
        if isinstance(found, str) and "://" in found:
            return PageReport(item.id, Outcome.HOP, final=self.link(found, Options(hops=1, request_url=item.url)))
        if isinstance(found, str):
            outcome = Outcome.SKIPPED if found == "robots_txt" else Outcome.FAILED
            return PageReport(item.id, outcome, reason=found)
        if item.etag == repr(found):
            return PageReport(item.id, Outcome.UNCHANGED)
        self.fetched_whole.append(item.url.removeprefix(SITE))
        records, paths = found
        links = [self.link(SITE + path, Options(file=True) if path.endswith(".jpg") else None) for path in paths]
        encoded = encode_page(self.config.tasks[0], item.fingerprint, item.url, item.url, self.now, records, Counter())
        page = PageReport(item.id, Outcome.DONE, encoded, links)
        if self._has_etags:
            page.etag, page.rich_links = repr(found), [link for link in links if link.options]
            page.bare_links = b"".join(link.fingerprint for link in links if not link.options)
        return page


@pytest.fixture
def make(tmp_path):
    made = []
    yield lambda key=(), has_etags=False: made.append(Nights(tmp_path, key, has_etags)) or made[-1]
    made[-1].db.close()


@pytest.fixture(params=[(key, etags) for key in ((), ("name",)) for etags in (False, True)], ids=str)
def crawl(request, make):
    return make(*request.param)


def items(names, **prices):
    return [{"price": prices.get(name, 5), "name": name} for name in names]


def paged(names, size=3, **prices):
    parts = [names[start : start + size] for start in range(0, len(names), size)]
    return {
        f"/{n or ''}": (items(part, **prices), [f"/{n + 1}"] * (n + 1 < len(parts))) for n, part in enumerate(parts)
    }


def shop(*shelves, **prices):
    """A listing for each shelf, and a page for each product."""
    site = {"/": ([], [f"/shelf{n}" for n in range(len(shelves))])}
    for n, names in enumerate(shelves):
        site[f"/shelf{n}"] = ([], [f"/{name}" for name in names])
        site |= {f"/{name}": (items(name, **prices), []) for name in names}
    return site


def test_the_first_pass_is_all_new_until_the_second_finishes_and_keeps_nothing_for_it(crawl):
    crawl.frontier.commit()
    with pytest.raises(PdtbfError, match="No pass of this crawl has finished"):
        crawl.changes()
    assert crawl.night(paged("ab")) == [("new", "a"), ("new", "b")]
    assert not crawl.db.sql.execute("SELECT 1 FROM sqlite_master WHERE name = 'versions'").fetchone()
    crawl.begin()
    crawl.visit()
    crawl.frontier.commit()
    assert crawl.changes() == [("new", "a"), ("new", "b")]


def test_one_item_in_or_out_of_a_paged_listing_is_one_row(crawl):
    crawl.night(paged("abcdefghi"))
    assert crawl.night(paged("Zabcdefghi", c=6)) == [("changed", "c", ("price", 5)), ("new", "Z")]
    assert crawl.night(paged("Yabcdefgh", c=6)) == [("gone", "Z"), ("gone", "i"), ("new", "Y")]
    assert crawl.night(paged("abcdefgh", c=6)) == [("gone", "Y")]
    assert crawl.night(paged("hgfedcba", c=6)) == []


@pytest.mark.parametrize("how", ["http_410", "unlinked", "emptied", "its listing went"])
def test_a_record_is_gone_once_and_new_when_it_comes_back(crawl, how):
    site = shop("ab", "c")
    without = {
        "unlinked": site | {"/shelf1": ([], [])},
        "emptied": site | {"/c": ([], [])},
        "its listing went": site | {"/shelf1": "http_404"},
    }.get(how, site | {"/c": how})
    crawl.night(site)
    assert [crawl.night(each) for each in (without, without, site, site)] == [[("gone", "c")], [], [("new", "c")], []]


@pytest.mark.parametrize(
    ("path", "fault"),
    [("/", "http://b.test/down"), ("/shelf1", "login_failed"), ("/shelf1", "robots_txt"), ("/c", "http://b.test/down")],
)
def test_what_a_fault_hides_is_neither_gone_nor_pruned_nor_new_afterwards(crawl, path, fault):
    site = shop("ab", "cd") | {"http://b.test/down": "rule_error"}
    crawl.night(site)
    for _ in range(2):
        assert crawl.night(site | {path: fault}) == []
        assert not any(gone_records(crawl.db))
    assert crawl.comparison.counts["hidden"] == {"/": 4, "/shelf1": 2, "/c": 1}[path]
    assert crawl.night(shop("ab", "c", c=9)) == [("changed", "c", ("price", 5)), ("gone", "d")]


def test_a_fault_elsewhere_does_not_keep_a_record_from_being_gone(crawl):
    crawl.night(shop("abc", "de"))
    site = shop("ac", "de") | {"/shelf1": "http_403", "/a": (items("a"), ["/a.jpg"]), "/a.jpg": "disk_error"}
    assert crawl.night(site) == [("gone", "b")]


def test_a_failed_file_is_no_failed_listing(crawl):
    crawl.night(shop("ab"))
    site = shop("ac") | {"/c": (items("c"), ["/c.jpg"]), "/c.jpg": "http_403"}
    assert crawl.night(site) == [("gone", "b"), ("new", "c")]


def test_an_item_that_slid_to_a_failed_page_is_not_gone(crawl):
    crawl.night(paged("abcde"))
    broken = paged("Zabcde") | {"/1": "http_403"}
    assert [crawl.night(each) for each in (broken, broken, paged("Zabcde"))] == [[("new", "Z")], [], []]


def test_an_item_that_slid_from_a_failed_page_is_not_new(crawl):
    crawl.night(paged("abcde"))
    assert crawl.night(paged("acde") | {"/1": "http_403"}) == [("gone", "b")]
    assert crawl.night(paged("acde")) == []


def test_a_link_that_slid_to_a_failed_listing_is_gone_only_once_that_is_read(crawl):
    crawl.night(shop("ab", "cd"))
    broken = shop("Za", "bcd") | {"/shelf1": "http_403"}
    assert [crawl.night(each) for each in (broken, broken, shop("Za", "cd"))] == [[("new", "Z")], [], [("gone", "b")]]


def test_a_page_that_a_failed_one_also_linked_to_is_not_gone(make):
    crawl = make(has_etags=True)
    crawl.night(shop("ab", "bc"))
    assert crawl.night(shop("a", "bc") | {"/shelf1": "http_403"}) == []


def test_nothing_is_gone_for_a_crawl_that_lost_its_session(crawl):
    crawl.night(shop("ab"))
    assert crawl.night(shop("a"), guest_pages=1) == []
    assert crawl.night(shop("a")) == [("gone", "b")]


@pytest.mark.parametrize("quiet_nights", [0, 1])
def test_a_key_that_an_unchanged_page_still_has_is_not_gone(make, quiet_nights):
    crawl = make(("name",), has_etags=True)
    site = {"/": (items("ab"), ["/sale"]), "/sale": (items("bc"), [])}
    for _ in range(1 + quiet_nights):
        crawl.night(site)
    site["/sale"] = (items("c"), [])
    assert crawl.night(site) == [] and not any(gone_records(crawl.db))
    site["/sale"] = ([], [])
    assert (crawl.night(site), crawl.fetched_whole) == ([("gone", "c")], ["/sale"])
    site["/"] = (items("a"), ["/sale"])
    assert crawl.night(site) == [("gone", "b")]


def test_keys_that_no_two_pages_shared_cost_no_second_fetch(make):
    crawl = make(("name",), has_etags=True)
    crawl.night(shop("ab"))
    assert (crawl.night(shop("ab") | {"/b": "http_404"}), crawl.fetched_whole) == ([("gone", "b")], [])


def test_pages_of_their_own_are_not_mixed_up_for_having_equal_records(make):
    def site(**prices):
        pages = {f"/{path}": ([{"name": "Mug", "price": price}], []) for path, price in prices.items()}
        return {"/": ([], list(pages))} | pages

    crawl = make()
    crawl.night(site(a=1, b=2, c=3))
    swapped = [("changed", "Mug", ("price", 1)), ("changed", "Mug", ("price", 2))]
    assert crawl.night(site(a=2, b=1, d=3)) == [*swapped, ("gone", "Mug"), ("new", "Mug")]


def test_a_size_that_one_product_loses_and_another_gains_has_not_moved(make):
    crawl = make()
    site = {"/": ([], ["/a", "/b"]), "/a": (items("SML"), []), "/b": (items("SM"), [])}
    crawl.night(site)
    assert crawl.night(site | {"/a": site["/b"], "/b": site["/a"]}) == [("gone", "L"), ("new", "L")]


def test_before_has_just_the_fields_that_differ(crawl):
    crawl.night({"/": ([{"name": "a", "same": {"x": 1, "y": 2}, "flag": 1, "lost": "x", "_change": 0}], [])})
    crawl.night({"/": ([{"name": "a", "same": {"y": 2, "x": 1}, "flag": True, "won": [], "_change": 0}], [])})
    [row] = iter_changes(crawl.config, "t")
    assert (row["_change"], row["_change_"], row["_before"]) == ("changed", 0, {"flag": 1, "lost": "x", "won": None})


def test_a_pass_that_goes_on_after_a_retry_reports_all_of_itself(crawl):
    crawl.night(shop("abc"))
    site = shop("abc", a=1, b=2)
    assert crawl.night(site | {"/b": "http_403", "/c": "http_404"}) == [("changed", "a", ("price", 5)), ("gone", "c")]
    crawl.frontier._admission.requeue_failed()
    assert crawl.finish(site) == [("changed", "a", ("price", 5)), ("changed", "b", ("price", 5))]


@pytest.mark.parametrize("seed", [2, 20])
def test_the_reports_replay_a_changing_listing_whatever_fails(crawl, seed):
    chance, names, prices, replica = random.Random(seed), [f"item{chr(97 + n)}" for n in range(16)], {}, {}
    for night in range(12):
        names.insert(chance.randrange(len(names)), f"added{chr(97 + night)}")
        if chance.random() < 0.7:
            names.remove(chance.choice(names))
        prices[chance.choice(names)] = night + 10
        site, has_fault = paged(names, size=5, **prices), night % 3 == 1
        crawl.night(site | ({chance.choice(list(site)): "http_403"} if has_fault else {}))
        for row in iter_changes(crawl.config, None):
            assert (row["name"] in replica) == (row["_change"] != "new")
            if row["_change"] == "gone":
                assert row["name"] not in names and replica.pop(row["name"])
            else:
                assert row.get("_before", {}).get("price") == replica.get(row["name"])
                replica[row["name"]] = row["price"]
        assert has_fault or replica == {name: prices.get(name, 5) for name in names}


@pytest.mark.parametrize(
    ("signs", "is_gone"),
    [(["action_unused"], False), (["action_replaced"], False), (["action_unused", "action_worked"], True)],
)
def test_what_a_renamed_button_leaves_unloaded_is_not_gone(make, signs, is_gone):
    crawl = make()
    crawl.night({"/": (items("abc"), [])})
    crawl.begin()
    for sign in signs:
        crawl.db.note_sign(sign, crawl.config.tasks[0].task_id, SITE)
    assert crawl.finish({"/": (items("ab"), [])}) == [("gone", "c")] * is_gone


def test_a_page_whose_new_address_fails_is_not_gone_until_that_is_read(crawl):
    crawl.night(shop("ab"))
    broken = shop("aB") | {"/B": "http_403"}
    assert [crawl.night(each) for each in (broken, broken, shop("aB"))] == [[], [], [("gone", "b"), ("new", "B")]]


def test_a_link_that_always_failed_keeps_no_neighbour_from_being_gone(crawl):
    crawl.night(shop("abZ") | {"/Z": "http_403"})
    assert crawl.night(shop("aZ") | {"/Z": "http_403"}) == [("gone", "b")]


def test_a_site_whose_only_start_url_answers_404_has_not_lost_the_pages_behind_it(crawl):
    site = shop("ab")
    crawl.night(site)
    assert [crawl.night(each) for each in (site | {"/": "http_404"}, site)] == [[], []]
