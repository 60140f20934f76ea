"""Runs one extractor over saved pages, in an interpreter that has it. Reads its job from stdin, and prints JSON."""

import gzip
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Extractor = Callable[[bytes, str], dict[str, Any] | None]

# A round takes a fraction of a second, and one alone can be off by half on a shared machine.
_ROUNDS = 15


def _pdtbf(kind: str) -> Extractor:
    from pdtbf.config.schema import Config, Rule, Task
    from pdtbf.parse import Document, Rules

    rules = Rules(Config(tasks=(Task(task_id=kind, parse=(Rule(type=kind),)),)), Path())
    return lambda body, url: next(
        iter(rules.extract(kind, Document(url, body, "text/html; charset=utf-8")).records), None
    )


def _trafilatura(kind: str) -> Extractor:
    import trafilatura

    return lambda body, url: {"text": trafilatura.extract(body.decode(), include_comments=False)}


def _extruct(kind: str) -> Extractor:
    import extruct
    from price_parser import Price

    def extract(body: bytes, url: str) -> dict[str, Any] | None:
        # Without RDFa and microformats, which would triple its time and give no product.
        syntaxes = ["json-ld", "microdata", "opengraph"]
        data = extruct.extract(body.decode(), base_url=url, syntaxes=syntaxes, uniform=True, errors="ignore")
        product = next((each for each in _objects(data) if "product" in str(each.get("@type")).lower()), None)
        if product is None:
            return None

        def first(*names: str) -> str | None:
            return next((str(each[name]) for each in _objects(product) for name in names if each.get(name)), None)

        price = Price.fromstring(first("price", "lowPrice", "product:price:amount", "og:price:amount")).amount_float
        is_out = any(word in (first("availability") or "").lower() for word in ("out", "discontinued"))
        return {"price": price, "sku": first("sku"), "availability": "out_of_stock" if is_out else "in_stock"}

    return extract


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(each)


def main() -> None:
    job = json.load(sys.stdin)
    extract = {"pdtbf": _pdtbf, "trafilatura": _trafilatura, "extruct": _extruct}[job["extractor"]](job["kind"])
    pages = [(gzip.decompress(Path(file).read_bytes()), url) for file, url in job["pages"]]
    # The first round pays for imports and for compiling patterns.
    records = [extract(*page) for page in pages]
    seconds = []
    for _ in range(_ROUNDS):
        began = time.process_time()
        for page in pages:
            extract(*page)
        seconds.append(time.process_time() - began)
    json.dump({"records": records, "cpu_ms": statistics.median(seconds) * 1000 / len(pages)}, sys.stdout)


if __name__ == "__main__":
    main()
