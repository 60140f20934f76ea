"""A million records that all change: `python -m bench.changes` prints the time and peak memory of each step."""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench import nginx
from bench.errors import BenchError
from bench.measure import Cost, measure
from bench.program import run_program

TARGET_MB = 200
_PER_PAGE = 100
# On the second night, one page in this many answers 404.
_REMOVED_EVERY = 100
_PDTBF = (sys.executable, "-m", "pdtbf")
_CONTENT = {"title": "a", "link": {"select": "a", "as": "url"}, "price": {"select": "b", "as": "price"}}


def _price(item: int, night: int) -> float:
    return (item % 9973 + 100 * night + 1) / 100


def _write_site(root: Path, pages: int, night: int) -> None:
    """Every night raises every price. An item's number is the end of its link."""
    (root / "index.html").write_text("".join(f"<a class=shelf href=/{page}.html>{page}</a>" for page in range(pages)))
    for page in range(pages):
        path = root / f"{page}.html"
        if night and page % _REMOVED_EVERY == 0:
            path.unlink()
            continue
        items = range(page * _PER_PAGE, (page + 1) * _PER_PAGE)
        lines = (f"<li><a href=/item/{n}>Green tea, no. {n}</a><b>${_price(n, night):.2f}</b>" for n in items)
        path.write_text("".join(lines))
        # nginx makes its ETag of this time, in whole seconds.
        os.utime(path, (0, 1e9 + night))


def _check(output: Path, pages: int, night: int) -> None:
    """Every item has exactly one row, which says what the site did to it."""
    seen, wrong = bytearray(pages * _PER_PAGE), Counter[str]()
    with output.open("rb") as file:
        for row in map(json.loads, file):
            item = int(row["link"].rpartition("/")[2])
            if not night:
                expected = ("new", _price(item, 0), None)
            elif item // _PER_PAGE % _REMOVED_EVERY == 0:
                expected = ("gone", _price(item, 0), None)
            else:
                expected = ("changed", _price(item, 1), {"price": _price(item, 0)})
            wrong["wrong"] += (row["_change"], row["price"], row.get("_before")) != expected
            wrong["repeated"] += seen[item]
            seen[item] = True
    wrong["missing"] = seen.count(0)
    if +wrong:
        raise BenchError(f"the rows differ from what the site did: {dict(+wrong)}")


def _two_nights(root: Path, origin: str, folder: Path, pages: int, key: list[str]) -> Iterator[tuple[str, Cost]]:
    task = {"task_id": "items", "start_urls": [f"{origin}/index.html"], "key": key, "follow": [{"css": "a.shelf"}]}
    task["parse"] = [{"type": "css", "pattern": "li", "content": _CONTENT}]
    (folder / "config.yaml").write_text(json.dumps({"master_port": 0, "tasks": [task]}))
    for night, flags in enumerate(([], ["--recrawl", "--prune"])):
        _write_site(root, pages, night)
        yield " ".join(["run", *flags]), measure([*_PDTBF, "run", "--procs", "1", *flags], folder)
        cost = measure([*_PDTBF, "changes", "-o", "changes.jsonl"], folder)
        _check(folder / "changes.jsonl", pages, night)
        yield "changes", cost


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.changes", description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    pages, highest = max(1, parser.parse_args().records // _PER_PAGE), 0.0
    print("| Key | Command | Seconds | CPU seconds | Peak memory, MB | State, MB |\n|---|---|--:|--:|--:|--:|")
    for key in (["link"], []):
        with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as folder:
            Path(root).chmod(0o755)
            with nginx.serve(Path(root)) as origin:
                for command, cost in _two_nights(Path(root), origin, Path(folder), pages, key):
                    if cost.peak_pss_bytes is None:
                        raise BenchError("memory could not be sampled; run this on Linux, with more records")
                    peak_mb = cost.peak_pss_bytes / 1e6
                    state_mb = sum(file.stat().st_size for file in Path(folder).glob("**/crawl.db*")) / 1e6
                    figures = f"{cost.wall_s:.1f} | {cost.cpu_s:.1f} | {peak_mb:.0f} | {state_mb:,.0f}"
                    print(f"| {''.join(key) or 'none'} | `{command}` | {figures} |", flush=True)
                    highest = max(highest, peak_mb)
    if highest >= TARGET_MB:
        raise BenchError(f"the peak of {highest:.0f} MB is over the target of {TARGET_MB}")


if __name__ == "__main__":
    run_program(main)
