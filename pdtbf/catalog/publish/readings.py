"""What a publish learns about each source."""

from dataclasses import dataclass, field

from pdtbf.catalog.classifier import Verdict
from pdtbf.catalog.listings import Listing, Scan, ScanError
from pdtbf.catalog.sources import Source

Entry = tuple[Listing, Verdict | None]


@dataclass(slots=True)
class Reading:
    source: Source
    # One of these two.
    scan: Scan | None = None
    error: ScanError | None = None
    entries: list[Entry] = field(default_factory=list)
    # Why it is not in the snapshot, although that is no reason to roll back.
    left_out: str = ""
    public_count: int = 0

    @property
    def classified_count(self) -> int:
        return sum(verdict is not None for _, verdict in self.entries)

    @property
    def has_failed(self) -> bool:
        return self.error is not None and not self.left_out


@dataclass(slots=True)
class Publication:
    readings: list[Reading]
    # None: rolled back.
    snapshot_id: int | None = None
    history_rows: int = 0
    # Raw, classified and public. Less than the sum over sources, where two of them are one shop.
    totals: tuple[int, int, int] = (0, 0, 0)
    # The names of shops that were in the previous snapshot, and are not in this one.
    departed: list[str] = field(default_factory=list)
