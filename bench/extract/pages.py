"""Saved pages with their right answers, as Zyte's two extraction benchmarks lay them out."""

import gzip
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from publicsuffixlist import PublicSuffixList

from bench.errors import BenchError

WORKING, SET_ASIDE = PARTS = ("working", "set-aside")


@dataclass(frozen=True)
class SavedPage:
    file: Path
    url: str
    truth: dict[str, Any]
    part: str

    @property
    def kind(self) -> str:
        return "article" if "articleBody" in self.truth else "product"

    def read(self) -> bytes:
        return gzip.decompress(self.file.read_bytes())


def find_pages(folder: Path) -> list[SavedPage]:
    """Of each `ground-truth.json` in the folder or one below it. A third of the sites, by their hash, are set aside."""
    suffixes, pages = PublicSuffixList(), []
    for answers in sorted([*folder.glob("ground-truth.json"), *folder.glob("*/ground-truth.json")]):
        for name, truth in json.loads(answers.read_bytes()).items():
            host = urlsplit(truth["url"]).hostname
            digest = hashlib.sha256((suffixes.privatesuffix(host) or host).encode()).digest()
            part = SET_ASIDE if int.from_bytes(digest) % 3 == 0 else WORKING
            if (file := answers.parent / "html" / f"{name}.html.gz").exists():
                pages.append(SavedPage(file, truth["url"], truth, part))
    if not pages:
        raise BenchError(f"{folder} has no ground-truth.json with pages in html/ beside it; see docs/performance.md")
    return pages
