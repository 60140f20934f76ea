"""spider, in Rust, through its makers' Node.js binding: it follows links and keeps nothing."""

from pathlib import Path

from bench.contenders.contender import Contender, trusting
from bench.job import Job
from bench.tools import node_modules_with

_VERSION = "0.0.157"


class Spider(Contender):
    links_only = True

    def install(self) -> str:
        _package()
        return f"spider-rs {_VERSION}: every core, its own concurrency, no extraction, nothing stored"

    def command(self, job: Job, folder: Path) -> list[str]:
        return [*trusting(job), "node", str(Path(__file__).with_name("crawl.js")), str(_package()), *job.start_urls]


def _package() -> Path:
    names = ("@spider-rs/spider-rs", "@spider-rs/spider-rs-linux-x64-gnu")
    return node_modules_with("spider", [f"{name}@{_VERSION}" for name in names]) / names[0]
