"""Runs the demo. Its roles are threads of one process, which a real catalog keeps apart."""

import contextlib
import secrets
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import pdtbf
from pdtbf import demo as practice_shop
from pdtbf.base.errors import UsageError
from pdtbf.base.log import say
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.db.opening import open_database
from pdtbf.catalog.demo import configs
from pdtbf.catalog.demo.shops import LISTED, UNLISTED, UNLISTED_WITH_NO_FEED, ShopServer
from pdtbf.catalog.intake.workers import Errand, run_detector, run_intake_worker
from pdtbf.catalog.keys import Role, read_keys
from pdtbf.catalog.publish import report
from pdtbf.catalog.publish.publisher import publish
from pdtbf.catalog.settings import Settings, load_settings
from pdtbf.catalog.web.server import listen, make_server

PUBLISH_EVERY_S = 15
# So that the charts have something to show from the start.
_FIRST_ROUNDS = 4


def run_demo(port: int, config: Path | None) -> None:
    # So that the folder is removed after `kill` as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given = read_keys()
    keys = {role: given.get(role) or secrets.token_urlsafe(18) for role in Role}
    listener, url = listen("127.0.0.1", port)
    with listener, contextlib.ExitStack() as stack:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="pdtbf-demo-", ignore_cleanup_errors=True))
        )
        shop_listener, shop_url = listen("127.0.0.1", 0)
        _start(practice_shop.serve, shop_listener)
        shops, newcomer = [ShopServer(shop) for shop in LISTED], ShopServer(UNLISTED)
        crawl, config = configs.write_crawl(folder, shop_url), config or folder / "catalog.yaml"
        _create(config, configs.catalog_config(crawl, shops, url))
        stack.callback(config.unlink, missing_ok=True)
        say("Crawling the practice shop.")
        pdtbf.run(crawl)
        settings = load_settings(config)
        database = stack.enter_context(open_database(settings.database))
        report.show(publish(settings, database))
        for _ in range(_FIRST_ROUNDS):
            _next_day(settings, database, shops)

        _start(make_server(settings, database, keys).run, [listener])
        stop = threading.Event()
        stack.callback(stop.set)
        _start(run_detector, settings, Errand(url, keys[Role.DETECTOR], False, stop))
        _start(run_intake_worker, settings, Errand(url, keys[Role.INTAKE_WORKER], False, stop))
        say(f"\nServing the catalog at {url}/")
        say(f"  Apply at {url}/apply with {newcomer.url}")
        say(f"  or, for a shop that has to be crawled, with {ShopServer(UNLISTED_WITH_NO_FEED).url}")
        say(f"  Review at {url}/admin with the key {keys[Role.ADMIN]}")
        say(f"  Its config is {config}")
        say(f"It publishes every {PUBLISH_EVERY_S} s, and sends no mail. Ctrl-C ends it and keeps nothing.")
        while True:
            time.sleep(PUBLISH_EVERY_S)
            _next_day(settings, database, shops)


def _start(work: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _create(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"Cannot create {path}: {error.strerror}. Name a new file, or leave out --config.") from error


def _next_day(settings: Settings, database: Database, shops: list[ShopServer]) -> None:
    for shop in shops:
        shop.day += 1
    publication = publish(settings, database, quiet=True)
    if publication.snapshot_id is None:
        say(report.failure(publication), level="warning")
