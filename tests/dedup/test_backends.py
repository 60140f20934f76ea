import random

import msgspec
import pytest

from pdtbf.base.errors import UsageError
from pdtbf.dedup import backends, redis_set
from pdtbf.dedup.shared_filter import SharedBitmap
from pdtbf.protocol.work import Link, Outcome, PageReport
from tests.frontier.rig import Rig


def url(number):
    return f"http://a.test/{number}"


def known_urls(rig):
    rig.frontier.commit()
    return sorted(row[0] for row in rig.db.sql.execute("SELECT url FROM urls"))


def test_a_backend_agrees_with_a_plain_set_of_what_was_committed(tmp_path, dedup):
    rig, chance = Rig(tmp_path, url(0), dedup=dedup), random.Random(1)
    links = [rig.link(url(n)) for n in range(300)]
    everything, committed, pending = {link.fingerprint for link in links}, set(), {links[0].fingerprint}
    for _ in range(40):
        found = chance.sample(range(300), 5)
        rig.visit(*map(url, found))
        pending.update(links[n].fingerprint for n in found)
        if chance.random() < 0.6:
            rig.frontier.commit()
            committed |= pending
        elif chance.random() < 0.5:
            rig.crash()
            pending = committed | {links[0].fingerprint}
        new, known = map(set, rig.seen.judge(links))
        assert known == (committed if dedup["backend"] in ("set", "digest", "redis") else set())
        assert new.isdisjoint(committed)
        assert len(new) >= (0 if dedup["backend"] == "sqlite" else len(everything - committed) - 2)


@pytest.mark.slow
@pytest.mark.parametrize("exact", [False, True])
def test_crashes_lose_no_url_and_double_none(tmp_path, dedup, exact):
    rig, chance = Rig(tmp_path, url(0), dedup={**dedup, "exact": exact}, run_entries=7), random.Random(2)
    while lease := rig.lease(items=1):
        number = int(lease.items[0].url.rpartition("/")[2])
        rig.release(lease, answered=1)
        rig.upload(rig.page(lease.items[0], *(url(n % 60) for n in (0, number + 1, number * 2, number * 7))))
        rig.crash() if chance.random() < 0.15 else rig.frontier.commit()
    assert known_urls(rig) == rig.stored_urls() == sorted(map(url, range(60)))


def test_the_backend_can_change_on_resume(tmp_path, dedup):
    rig = Rig(tmp_path, url(0), dedup={"backend": "sqlite"})
    rig.visit(url(1), url(2))
    rig.frontier.commit()
    rig.db.sql.close()
    rig = Rig(tmp_path, url(0), dedup=dedup)
    rig.visit(url(0), url(2), url(3))
    assert known_urls(rig) == list(map(url, range(4)))


def test_a_hop_hides_no_url_and_a_bare_fingerprint_doubles_none(tmp_path, dedup):
    rig, elsewhere = Rig(tmp_path, url(0), url(1), dedup=dedup), "http://b.test/"
    first, second = rig.lease(items=2).items
    rig.upload(PageReport(first.id, Outcome.HOP, final=rig.link(elsewhere)))
    rig.frontier.commit()
    page = rig.page(second, elsewhere)
    page.links.append(Link(first.fingerprint, "", ""))
    rig.upload(page)
    assert known_urls(rig) == [url(0), url(1), elsewhere, elsewhere]


def test_a_bitmap_is_wrong_as_often_as_it_says():
    bitmap, added = SharedBitmap(20_000), random.Random(1).randbytes(16 * 20_000)
    bitmap.add(added, list)
    assert bitmap.missing(added) == []
    false_hits = 100_000 - len(bitmap.missing(random.Random(2).randbytes(16 * 100_000)))
    assert false_hits / 100_000 == pytest.approx(bitmap.error_rate_now, rel=0.05)


@pytest.mark.parametrize("harm", ["flush", "stop", "old snapshot"])
def test_harm_to_redis_costs_no_url_and_it_is_refilled(tmp_path, redis_server, monkeypatch, harm):
    rig = Rig(tmp_path, url(0), dedup={"backend": "redis", "uri": redis_server.uri})
    seen = rig.seen
    monkeypatch.setattr(seen, "_retry_s", 0)
    monkeypatch.setattr(redis_set, "_REFILL_SLICE", 2)
    redis_server.client.save()
    rig.visit(*map(url, range(10)))
    rig.frontier.commit()
    redis_server.client.flushall() if harm == "flush" else redis_server.kill()
    if harm == "old snapshot":
        redis_server.start()
        # A connection that broke would give the loss away by itself.
        seen._client.connection_pool.disconnect()
    rig.visit(*map(url, range(11)))
    assert "Redis at redis://127.0.0.1" in seen.warning
    rig.frontier.commit()
    if harm == "stop":
        redis_server.start()
    for number in range(12, 20):
        rig.visit(*map(url, range(number)))
        rig.frontier.commit()
    assert known_urls(rig) == sorted(map(url, range(19)))
    assert seen.warning is None
    assert len(seen.judge([rig.link(url(n)) for n in range(25)]).known) == 19


def test_crawls_share_a_redis_but_not_their_urls(tmp_path_factory, redis_server):
    dedup = {"backend": "redis", "uri": redis_server.uri}
    rigs = [Rig(tmp_path_factory.mktemp("crawl"), url(0), dedup=dedup) for _ in range(2)]
    for rig in rigs:
        rig.visit(url(1))
        assert known_urls(rig) == [url(0), url(1)]
        assert rig.seen.warning is None
    assert [redis_server.client.ttl(key) > 0 for key in redis_server.client.scan_iter()] == [True, True]


@pytest.mark.parametrize("backend", ["scalable", "redis"])
def test_a_missing_library_names_its_extra(tmp_path, monkeypatch, backend):
    dedup = msgspec.structs.replace(Rig(tmp_path, url(0)).config.dedup, backend=backend)
    monkeypatch.setattr("pdtbf.base.errors.find_spec", lambda name: None)
    with pytest.raises(UsageError, match=rf'pip install "\.\[{backend}\]"'):
        backends.check_backend(dedup)
