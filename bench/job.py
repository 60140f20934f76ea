"""What every contender is asked to do, and the check that it did."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bench.errors import BenchError

Record = Mapping[str, object]


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """Follow every link from the start URLs, and keep one record for each page."""

    description: str
    start_urls: tuple[str, ...]
    # By field name, the CSS selector of the element whose text is kept.
    fields: Mapping[str, str]
    # Requests in flight to one host.
    per_host: int
    # By URL, the fields that the page's record must have.
    truth: Mapping[str, Record]

    def check(self, contender: str, records: Iterable[Record]) -> None:
        """Raises unless there is exactly one record for each page, with its `_url` and the right fields."""
        unseen = dict(self.truth)
        for record in records:
            url = str(record.get("_url"))
            expected = unseen.pop(url, None)
            if expected is None:
                fault = "a second record" if url in self.truth else "a record, but it is not a page"
                raise BenchError(f"{contender} gave {url} {fault}")
            found = {name: record.get(name) for name in self.fields}
            if found != expected:
                raise BenchError(f"{contender} read {url} as {found}, but it holds {expected}")
        if unseen:
            raise BenchError(f"{contender} missed {len(unseen):,} of {len(self.truth):,} pages, such as {min(unseen)}")
