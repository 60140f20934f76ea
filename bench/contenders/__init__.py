"""The crawlers under test. Each is a module with the functions of `Contender`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from bench.contenders import pdtbf, scrapy
from bench.job import Job, Record


class Contender(Protocol):
    def install(self) -> str:
        """Makes the crawler ready to run, and says which version it is and how it is set up."""

    def command(self, job: Job, folder: Path) -> list[str]:
        """Writes the job's input files into an empty `folder`, and gives the command to time."""

    def records(self, folder: Path) -> Iterable[Record]:
        """Reads back what the command stored. This is not timed."""


CONTENDERS: dict[str, Contender] = {"pdtbf": pdtbf, "scrapy": scrapy}
