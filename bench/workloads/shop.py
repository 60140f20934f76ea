"""The generated site over plain HTTP."""

from collections.abc import Iterator
from contextlib import contextmanager

from bench import nginx, site
from bench.job import Job


@contextmanager
def start(pages: int) -> Iterator[Job]:
    root = site.generate(pages)
    # Otherwise the first contender alone would wait for the disk.
    for file in root.rglob("*.html"):
        file.read_bytes()
    with nginx.serve(root, directives="charset utf-8;") as origin:
        yield Job(
            description=f"follow every link of {pages:,} pages, keep title and price",
            start_urls=(origin + site.path(0),),
            fields={"title": "title", "price": ".price"},
            per_host=64,
            truth={origin + site.path(n): {"title": site.title(n), "price": site.price(n)} for n in range(pages)},
        )
