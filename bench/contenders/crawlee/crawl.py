"""Runs in Crawlee's own environment, so it imports nothing from this repository."""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import urljoin

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.storage_clients import MemoryStorageClient

# Fixed, because left alone Crawlee takes fewer requests when the CPU is busy.
_IN_FLIGHT = 16


async def crawl(job: dict[str, Any], output: TextIO) -> None:
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=_IN_FLIGHT, desired_concurrency=_IN_FLIGHT, max_concurrency=_IN_FLIGHT
        ),
        respect_robots_txt_file=True,
        use_session_pool=False,
        configure_logging=False,
    )
    known = {*job["start_urls"], *job["left_out"]}

    @crawler.router.default_handler
    async def handle(context: ParselCrawlingContext) -> None:
        url = context.request.url
        fields = {name: context.selector.css(f"{css}::text").get() for name, css in job["fields"].items()}
        print(json.dumps({"_url": url} | fields), file=output)
        origin = url[: url.index("/", 8) + 1]
        links = {urljoin(url, href) for href in context.selector.root.xpath("//a/@href", smart_strings=False)}
        if new := [link for link in links - known if link.startswith(origin)]:
            known.update(new)
            await context.add_requests(new)

    await crawler.run(job["start_urls"])


if __name__ == "__main__":
    with open("records.jsonl", "w") as records:
        asyncio.run(crawl(json.loads(Path(sys.argv[1]).read_text()), records))
