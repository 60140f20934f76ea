"""`backend: bloom`: a blocked Bloom filter in shared memory.

A fingerprint sets one bit in each of the eight words of two 64-byte blocks, so a look-up touches two cache lines.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pdtbf.dedup.shared_filter import BLOCK_BYTES, SharedFilter, Words

# Keeps the temporary arrays inside the processor's cache.
_CHUNK_URLS = 2048
# Odd multipliers, one for each word of a block. The top six bits of a product choose the word's bit.
_SALTS = np.array(
    [
        0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63,
        0x27D4EB2F165667C5, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xD6E8FEB86659FD93,
    ],
    dtype=np.uint64,
)  # fmt: skip
_ONE = np.uint64(1)


def false_positive_rate(bytes_per_url: float) -> float:
    load = 2 * BLOCK_BYTES / bytes_per_url
    # Entries fall on blocks by a Poisson law, and the fuller blocks cause most of the false hits.
    one_block = sum(
        math.exp(n * math.log(load) - load - math.lgamma(n + 1)) * (1 - (63 / 64) ** n) ** 8
        for n in range(1, int(load + 10 * math.sqrt(load)) + 10)
    )
    return float(one_block**2)


def bytes_per_url_for(error_rate: float) -> float:
    low, high = 0.5, 64.0
    for _ in range(14):
        middle = (low + high) / 2
        # Half the rate asked for, so that it is a bound and not an average.
        low, high = (low, middle) if false_positive_rate(middle) <= error_rate / 2 else (middle, high)
    return high


def _places(halves: Words, blocks: Words) -> tuple[NDArray[np.int64], Words]:
    """For each 64-bit half of a fingerprint: its block, and its bit in each of the block's words."""
    rows = ((halves >> np.uint64(32)) * np.uint64(len(blocks))) >> np.uint64(32)
    masks = halves[:, None] * _SALTS
    masks >>= np.uint64(58)
    return rows.view(np.int64), np.left_shift(_ONE, masks, out=masks)


def _lacking(blocks: Words, rows: NDArray[np.int64], masks: Words) -> Words:
    """One word for each row, zero where the block has all of the row's bits."""
    found = blocks.take(rows, axis=0)
    found &= masks
    lacking: Words = (found == 0).view(np.uint64).ravel()
    return lacking


def _chunks(fingerprints: bytes) -> Iterable[Words]:
    halves = np.frombuffer(fingerprints, dtype="<u8")
    return (halves[start : start + 2 * _CHUNK_URLS] for start in range(0, len(halves), 2 * _CHUNK_URLS))


class SharedBloom(SharedFilter):
    def __init__(self, capacity: int, error_rate: float) -> None:
        super().__init__(capacity, bytes_per_url_for(error_rate))

    def _error_rate(self, bytes_per_url: float) -> float:
        return false_positive_rate(bytes_per_url)

    def _missing(self, blocks: Words, fingerprints: bytes) -> list[int]:
        positions: list[int] = []
        for number, halves in enumerate(_chunks(fingerprints)):
            lacking = _lacking(blocks, *_places(halves, blocks))
            positions += (np.flatnonzero(lacking[::2] | lacking[1::2]) + number * _CHUNK_URLS).tolist()
        return positions

    def _set(self, blocks: Words, fingerprints: bytes) -> None:
        for halves in _chunks(fingerprints):
            rows, masks = _places(halves, blocks)
            while len(rows):
                # When a block occurs twice only its last write stays, so check and repeat.
                blocks[rows] = blocks.take(rows, axis=0) | masks
                lost = np.flatnonzero(_lacking(blocks, rows, masks))
                rows, masks = rows[lost], masks[lost]
