"""`backend: bitmap`: one bit for each URL, chosen by one hash. The smallest filter, and the most often wrong."""

import math

import numpy as np
from numpy.typing import NDArray

from pdtbf.dedup.shared_filter import SharedFilter, Words

_BYTES_PER_URL = 2


def _places(blocks: Words, fingerprints: bytes) -> tuple[NDArray[np.int64], Words]:
    bits = np.frombuffer(fingerprints, dtype="<u8")[::2] % np.uint64(64 * blocks.size)
    return (bits >> np.uint64(6)).view(np.int64), np.uint64(1) << (bits & np.uint64(63))


class SharedBitmap(SharedFilter):
    def __init__(self, capacity: int) -> None:
        super().__init__(capacity, _BYTES_PER_URL)

    def _error_rate(self, bytes_per_url: float) -> float:
        return -math.expm1(-1 / (8 * bytes_per_url))

    def _missing(self, blocks: Words, fingerprints: bytes) -> list[int]:
        words, masks = _places(blocks, fingerprints)
        positions: list[int] = np.flatnonzero(blocks.ravel().take(words) & masks == 0).tolist()
        return positions

    def _set(self, blocks: Words, fingerprints: bytes) -> None:
        # `|=` would keep only one bit of a word that occurs twice.
        np.bitwise_or.at(blocks.ravel(), *_places(blocks, fingerprints))
