"""`python -m bench.extract DIR` prints each extractor's F1, and its CPU time a page, parsing included."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from bench.errors import BenchError
from bench.extract import side
from bench.extract.pages import PARTS, SavedPage, find_pages
from bench.extract.scores import PRODUCT_FIELDS, field_f1, text_f1
from bench.markdown import table
from bench.program import run_program
from bench.tools import python_with

_PEERS = {
    "article": ("trafilatura", "trafilatura==2.*", "lxml_html_clean"),
    "product": ("extruct", "extruct==0.18.*", "price-parser"),
}


def _run(extractor: str, kind: str, pages: list[SavedPage]) -> dict[str, Any]:
    command = [sys.executable, "-m", side.__name__]
    if extractor != "pdtbf":
        command = [str(python_with(*_PEERS[kind])), "-I", side.__file__]
    job = {"extractor": extractor, "kind": kind, "pages": [(str(page.file), page.url) for page in pages]}
    done = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise BenchError(f"{extractor} failed (see above); --no-peers runs pdtbf alone")
    return json.loads(done.stdout)


def _scores(kind: str, records: list[dict[str, Any] | None], pages: list[SavedPage]) -> list[float]:
    given, truths = [record or {} for record in records], [page.truth for page in pages]
    if kind == "article":
        return [text_f1([each.get("text") or "" for each in given], [each["articleBody"] for each in truths])]
    return [field_f1(field, given, truths) for field in PRODUCT_FIELDS]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.extract", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="holds ground-truth.json, or folders that do")
    parser.add_argument("--part", choices=PARTS, help="tune on `working` alone, so that the other part stays a test")
    parser.add_argument("--kind", choices=tuple(_PEERS))
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    found = find_pages(options.folder)
    for kind in [options.kind] if options.kind else _PEERS:
        rows = [["Sites", "Pages", "Extractor", *(PRODUCT_FIELDS if kind == "product" else ["text"]), "CPU ms a page"]]
        mistaken = []
        for part in [options.part] if options.part else PARTS:
            pages = [page for page in found if page.part == part and page.kind == kind]
            for extractor in ["pdtbf", _PEERS[kind][0]][: 1 if options.no_peers else 2] if pages else ():
                result = _run(extractor, kind, pages)
                scores = (f"{score:.3f}" for score in _scores(kind, result["records"], pages))
                rows.append([part, str(len(pages)), extractor, *scores, f"{result['cpu_ms']:.1f}"])
            if kind == "product" and (others := [page for page in found if page.part == part and page.kind != kind]):
                taken = sum(record is not None for record in _run("pdtbf", kind, others)["records"])
                mistaken.append(f"Of {len(others)} articles on {part} sites, {taken} were taken for products.")
        print(f"F1 of {kind}s", "", table(rows), "", *mistaken, sep="\n")


run_program(main)
