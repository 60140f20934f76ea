"""The faults. Each leaves a run going, and returns whether it really struck."""

import os
import signal
import time
from collections.abc import Callable
from functools import partial
from random import Random

from bench.faults.crawl import Crawl
from bench.faults.site import PAUSE_S

Fault = Callable[[Crawl, Random], bool]
_KILLED = -signal.SIGKILL


def _kill_worker(crawl: Crawl, random: Random) -> bool:
    workers = crawl.run.children()[1:]
    return bool(workers) and crawl.signal(random.choice(workers), signal.SIGKILL)


def _kill_master(crawl: Crawl, random: Random) -> bool:
    for master in crawl.run.children()[:1]:
        crawl.signal(master, signal.SIGKILL)
    return _resume_after(crawl, 1)


def _kill_supervisor(crawl: Crawl, random: Random) -> bool:
    crawl.run.kill()
    return _resume_after(crawl, _KILLED)


def _kill_all(crawl: Crawl, random: Random) -> bool:
    crawl.run.kill_all()
    return _resume_after(crawl, _KILLED)


def _kill_all_twice(crawl: Crawl, random: Random) -> bool:
    """The second kill comes about when the next run is opening the state."""
    _kill_all(crawl, random)
    crawl.wait_for("the master to start", lambda: bool(crawl.run.children()))
    time.sleep(random.uniform(0, 0.05))
    return _kill_all(crawl, random)


def _interrupt(crawl: Crawl, random: Random) -> bool:
    os.killpg(crawl.run.pid, signal.SIGINT)
    return _resume_after(crawl, 130)


def _freeze_worker(crawl: Crawl, random: Random) -> bool:
    workers = crawl.run.children()[1:]
    if not workers or not crawl.signal(worker := random.choice(workers), signal.SIGSTOP):
        return False
    heard = len(crawl.run.said)
    # Or the other worker would finish the site meanwhile.
    crawl.site.server.pause_s = 10 * PAUSE_S
    # One that is frozen in the middle of a page is taken for hung, and killed, before its lease is over.
    signs = (f":{worker}' fell silent", "was ended by signal")
    deadline = time.monotonic() + 3
    # One that had not registered yet is never missed.
    while not (is_missed := any(sign in crawl.run.said[heard:] for sign in signs)) and time.monotonic() < deadline:
        time.sleep(0.01)
    time.sleep(random.uniform(0, 0.4))
    crawl.site.server.pause_s = PAUSE_S
    crawl.signal(worker, signal.SIGCONT)
    return is_missed


def _fill_disk(crawl: Crawl, random: Random, *, then_kill: bool = False) -> bool:
    heard = len(crawl.run.said)
    if not (children := crawl.run.children()):
        return False
    with crawl.disk.full(children[0]):
        is_held = crawl.wait_for("word of the full disk", lambda: "cannot be written" in crawl.run.said[heard:])
        if then_kill:
            crawl.run.kill_all()
    if then_kill:
        crawl.resume(_KILLED)
    return is_held


def _take_mongodb_down(crawl: Crawl, random: Random, *, gently: bool = False, then_kill: bool = False) -> bool:
    mongod = crawl.mongod
    assert mongod is not None
    if gently:
        mongod.stop()
    else:
        mongod.kill()
    time.sleep(crawl.settings.outage_s * random.uniform(1, 1.5))
    crawl.note_memory()
    is_live = crawl.run.poll() is None
    if then_kill:
        crawl.run.kill_all()
    mongod.start()
    if then_kill:
        crawl.resume(_KILLED)
    return is_live


def _resume_after(crawl: Crawl, status: int) -> bool:
    run = crawl.run
    crawl.resume(status)
    return run.returncode == status


FAULTS: dict[str, Fault] = {
    "kill-worker": _kill_worker,
    "kill-master": _kill_master,
    "kill-supervisor": _kill_supervisor,
    "kill-all": _kill_all,
    "kill-all-twice": _kill_all_twice,
    "ctrl-c": _interrupt,
    "freeze-worker": _freeze_worker,
    "full-disk": _fill_disk,
    "full-disk-kill-all": partial(_fill_disk, then_kill=True),
    "mongodb-stop": partial(_take_mongodb_down, gently=True),
    "mongodb-kill": _take_mongodb_down,
    "mongodb-kill-all": partial(_take_mongodb_down, then_kill=True),
}


def faults_for(sink: str) -> list[str]:
    return [name for name in FAULTS if sink != "sqlite" or not name.startswith("mongodb")]
