import json
import socket
import threading
import uuid
from collections import Counter

import pymongo
import pytest
from msgspec.structs import replace

from pdtbf.base.errors import PdtbfError, SinkUnavailable
from pdtbf.config.schema import Config, Storage, Task
from pdtbf.state.records import iter_records
from pdtbf.store.mongo import MongoSink, check_reachable, connect, read_records
from pdtbf.store.records import MAX_BSON_BYTES, encode_page
from pdtbf.store.writer import PageRecords
from tests.mongod import Mongod


def task_at(uri, db="test", table="items"):
    return Task(task_id="t", storage=Storage(target="mongodb", uri=uri, db=db, table=table))


def page(task, number, fetched_at, fields):
    key, url = number.to_bytes(16), f"http://shop.test/{number}"
    return PageRecords(task.task_id, key, encode_page(task, key, url, url, fetched_at, fields, Counter()), fetched_at)


def values(*items):
    return [{"v": item} for item in items]


def stored(task):
    return sorted(record["v"] for record in read_records(task))


@pytest.fixture(scope="module")
def server():
    """These tests kill their server and make it fail, so they do not share one."""
    with Mongod() as server:
        yield server


@pytest.fixture
def task(server):
    return task_at(server.uri, table=uuid.uuid4().hex)


@pytest.fixture
def sink(task):
    sink = MongoSink([task])
    yield sink
    sink.close()


@pytest.fixture
def collection(server, task):
    with pymongo.MongoClient(server.uri) as client:
        yield client.test[task.storage.table]
        client.admin.command("configureFailPoint", "failCommand", mode="off")


def fail_next(collection, command, **how):
    data = {"failCommands": [command], **how}
    collection.database.client.admin.command("configureFailPoint", "failCommand", mode={"times": 1}, data=data)


def test_a_reparsed_page_replaces_a_later_fetch(task, sink):
    sink.write([page(task, 1, 20.0, values("a", "b", "c"))])
    sink.write([page(task, 1, 10.0, values("x"))._replace(overrides=frozenset())])
    assert stored(task) == ["x"]


def test_a_reparsed_key_replaces_a_later_fetch_but_not_one_of_its_own_batch(task, sink):
    task = replace(task, key=("k",))
    old, first, latest = (page(task, n, at, [{"k": 1, "v": n}]) for n, at in ((1, 30.0), (2, 10.0), (3, 20.0)))
    sink.write([old])
    sink.write([latest._replace(overrides=frozenset()), first._replace(overrides=frozenset({first.records[0].id}))])
    assert stored(task) == [3]


def test_odd_records_round_trip_through_insert_and_replay(task, sink):
    deep = {}
    for _ in range(150):
        deep = {"a": deep}
    fields = [
        {"specs": {"Max. load": "5 kg"}, "a.b": "$a", "$set": {"$x": 1}, "": 2**40, "f": 1.0},
        {"$ref": "c", "$id": 1, "link": {"$ref": "c", "$id": 2**40}, "schema": {"$ref": "#/a"}},
        deep,
    ]
    for fetched_at in (1, 2, 2):
        written = page(task, 1, fetched_at, fields)
        assert sink.write([written]) == []
        read = list(iter_records(Config(tasks=(task,)), None))
        assert json.dumps(read) == json.dumps([json.loads(record.data) for record in written.records])


@pytest.mark.parametrize("now", [[], ["x"], ["x", "y", "z", "zz"]])
@pytest.mark.parametrize("order", ["in turn", "late", "one batch", "one batch, late"])
def test_the_latest_fetch_of_a_page_is_all_that_stays(task, sink, now, order):
    pages = [page(task, 1, 1, [{"v": "old", "gone": 1}] * 3), page(task, 1, 2, values(*now))]
    if "late" in order:
        pages.reverse()
    sink.write([page(task, 0, 1, values("before")), page(task, 2, 1, values("next"))])
    for batch in [pages] if "batch" in order else [pages[:1], pages[1:]]:
        sink.write(batch)
    # A page with no records leaves nothing behind to show that a late write is outdated.
    left = ["old"] * 3 if "late" in order and not now else now
    assert stored(task) == ["before", "next", *left]
    assert not any("gone" in record for record in read_records(task) if record["v"] != "old")


def test_an_outdated_empty_page_removes_nothing(task, sink):
    sink.write([page(task, 1, 2, values(1, 2))])
    sink.write([page(task, 1, 1, [])])
    assert stored(task) == [1, 2]
    sink.write([PageRecords("t", (1).to_bytes(16), [])])
    assert stored(task) == []


def test_keyed_records_keep_the_latest_fetch_and_are_never_deleted(task, sink):
    keyed = replace(task, key=("sku",))
    sink.write([page(keyed, number, when, [{"sku": 1, "v": when}]) for number, when in enumerate([2, 3, 1])])
    sink.write([page(keyed, 1, 4, [])])
    assert stored(task) == [3]


def test_concurrent_writers_agree_on_the_latest(task, sink):
    keyed = replace(task, key=("sku",))
    batches = [[page(keyed, when, when, [{"sku": n, "v": when} for n in range(200)])] for when in (2, 4, 1, 3)]
    threads = [threading.Thread(target=sink.write, args=(batch,)) for batch in batches]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert stored(task) == [4] * 200


def test_large_batches_and_the_largest_record(task, sink):
    pages = [page(task, number, 1, values("x" * 4096) * 100) for number in range(50)]
    largest = page(task, 99, 1, values("x" * (MAX_BSON_BYTES - 200)))
    assert sink.write([*pages, largest]) == sink.write([largest]) == []
    assert len(stored(task)) == 5001


def test_refused_documents_do_not_take_their_batch_with_them(task, sink, collection):
    collection.database.create_collection(collection.name, validator={"v": {"$type": "int"}})
    collection.create_index("v", unique=True)
    written = page(task, 1, 1, values(1, "text", 1, 2))
    for _ in range(2):
        refused = dict(sink.write([written]))
        assert set(refused) == {written.records[1].id, written.records[2].id}
        assert "validation" in refused[written.records[1].id]
        assert stored(task) == [1, 2]


@pytest.mark.parametrize(
    ("command", "how"),
    [
        ("insert", {"errorCode": 14031}),  # Out of disk space.
        ("insert", {"writeConcernError": {"code": 64, "errmsg": "timed out"}}),
        ("update", {"closeConnection": True}),
        ("delete", {"closeConnection": True}),
        ("delete", {"writeConcernError": {"code": 64, "errmsg": "timed out"}}),
    ],
)
def test_a_retry_completes_an_interrupted_write(task, sink, collection, command, how):
    sink.write([page(task, 1, 1, values(1, 2, 3))])
    replay = [page(task, 1, 2, values(4)), page(task, 2, 2, values(5))]
    fail_next(collection, command, **how)
    with pytest.raises(SinkUnavailable):
        sink.write(replay)
    assert sink.write(replay) == []
    assert stored(task) == [4, 5]


def test_a_view_is_fatal_rather_than_retried(task, sink, collection):
    collection.database.command("create", collection.name, viewOn="other", pipeline=[])
    with pytest.raises(PdtbfError, match="choose another db or table"):
        sink.write([page(task, 1, 1, values(1))])


@pytest.mark.slow
def test_confirmed_records_survive_a_kill(server, task, sink):
    sink.write([page(task, 1, 1, values(1))])
    server.kill()
    try:
        with pytest.raises(SinkUnavailable, match=server.uri):
            sink.write([page(task, 2, 1, values(2))])
    finally:
        server.start()
    sink.write([page(task, 2, 1, values(2))])
    assert stored(task) == [1, 2]


def test_tasks_may_share_a_collection(task):
    other = replace(task, task_id="other")
    sink = MongoSink([task, other, Task(task_id="in sqlite")])
    sink.write([page(task, 1, 1, values(1)), page(other, 2, 1, values(2))])
    sink.close()
    assert (stored(task), stored(other)) == ([1], [2])


def test_check_leaves_no_thread(task):
    before = set(threading.enumerate())
    check_reachable(task)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("uri", "names", "words"),
    [
        ("mongodb://ann:hunter2@{closed}", {}, "cannot be reached .*refused.* Start it"),
        ("mongodb://ann:hunter2@{live}", {}, "refused the login"),
        ("mongodb://ann:x@hunter2@{live}", {}, "percent-encode"),
        ("mongodb://{live}/?tsl=true", {}, "Unknown option.*tls"),
        ("mongodb://{live}", {"db": "a.b"}, "database named 'a.b'"),
        ("mongodb://{live}", {"table": "system.x"}, "collection named"),
    ],
)
def test_check_explains(server, uri, names, words):
    before = set(threading.enumerate())
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        uri = uri.format(closed=f"127.0.0.1:{unlistened.getsockname()[1]}", live=f"127.0.0.1:{server.port}")
        with pytest.raises(PdtbfError, match=words) as caught:
            check_reachable(task_at(uri, **names))
    assert "hunter2" not in str(caught.value)
    assert set(threading.enumerate()) <= before


def test_the_driver_never_retries_writes_by_itself(mongod):
    with connect(f"{mongod.uri}/?retryWrites=true") as client:
        assert client.options.retry_writes is False
