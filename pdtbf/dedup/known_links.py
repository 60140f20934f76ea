"""A worker's guess at which links the master already has. Taking a known link for new costs only time."""

from typing import Protocol

from pdtbf.dedup.shared_filter import SharedFilter

_CACHE_ENTRIES = 250_000


class KnownLinks(Protocol):
    def unknown(self, fingerprints: list[bytes], depths: list[int] | None) -> list[int]:
        """The positions of the links to upload. `depths` is given when a shorter path to a link is news."""

    def acknowledged(self, fingerprints: list[bytes], depths: list[int] | None) -> None:
        """The master has committed these."""


class FilterReader:
    def __init__(self, shared: SharedFilter) -> None:
        self._filter = shared

    def unknown(self, fingerprints: list[bytes], depths: list[int] | None) -> list[int]:
        return self._filter.missing(b"".join(fingerprints))

    def acknowledged(self, fingerprints: list[bytes], depths: list[int] | None) -> None:
        """The master has set their bits itself."""


class AcknowledgedCache:
    """For workers that cannot use the shared filter. Exact, and bounded by dropping its older half."""

    def __init__(self, entries: int = _CACHE_ENTRIES) -> None:
        self._half = entries // 2
        self._young: dict[bytes, int] = {}
        self._old: dict[bytes, int] = {}

    def unknown(self, fingerprints: list[bytes], depths: list[int] | None) -> list[int]:
        young, old = self._young, self._old
        if depths is None:
            return [n for n, each in enumerate(fingerprints) if each not in young and each not in old]
        return [
            n
            for n, (each, depth) in enumerate(zip(fingerprints, depths, strict=True))
            if depth < young.get(each, depth + 1) and depth < old.get(each, depth + 1)
        ]

    def acknowledged(self, fingerprints: list[bytes], depths: list[int] | None) -> None:
        if len(self._young) >= self._half:
            self._young, self._old = {}, self._young
        self._young.update(zip(fingerprints, depths or [0] * len(fingerprints), strict=True))
