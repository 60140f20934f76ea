"""Runs in Scrapy's own environment, so it imports nothing from this repository."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import scrapy
from scrapy.http import TextResponse


class EveryLink(scrapy.Spider):
    name = "every-link"

    def __init__(self, job_file: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        job = json.loads(Path(job_file).read_text())
        self.start_urls = job["start_urls"]
        self.allowed_domains = [urlsplit(url).hostname for url in self.start_urls]
        self.selectors = {name: f"{selector}::text" for name, selector in job["fields"].items()}
        self.known = set(self.start_urls)

    def parse(self, response: TextResponse) -> Iterator[dict[str, str | None] | scrapy.Request]:
        yield {"_url": response.url} | {name: response.css(css).get() for name, css in self.selectors.items()}
        for href in response.xpath("//a/@href").getall():
            # Scrapy's own filter sees a link only once it is a Request, which about halves its speed.
            url = response.urljoin(href).partition("#")[0]
            if url not in self.known:
                self.known.add(url)
                yield scrapy.Request(url)
