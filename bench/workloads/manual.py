"""Debian's Python manual: large, real pages."""

from collections.abc import Iterator
from contextlib import contextmanager

from bench import nginx
from bench.errors import BenchError
from bench.job import Job
from tests import manuals


@contextmanager
def start(pages: int) -> Iterator[Job]:
    package, folder = manuals.MANUALS["python"]
    if not (folder / "index.html").is_file():
        raise BenchError(f"{folder} holds no manual; run `apt-get install {package}`, or leave workload c out")
    titles = manuals.walk(folder.resolve())
    # Downloads get a type, as a real server gives them, so that no crawler has to guess whether they are pages.
    with nginx.serve(folder, directives="charset utf-8; default_type text/plain;") as origin:
        yield Job(
            description=f"titles from the {len(titles):,} pages of the Python manual",
            start_urls=(origin + manuals.START,),
            fields={"title": "title"},
            truth={origin + path: {"title": title} for path, title in titles.items()},
            can_be_cut=False,
        )
