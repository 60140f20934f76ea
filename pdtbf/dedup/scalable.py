"""`backend: scalable`: pybloom-live's chain of Bloom filters, in the master's own memory. It has no capacity."""

from collections.abc import Sequence

from pdtbf.dedup.fingerprint import FINGERPRINT_BYTES
from pdtbf.dedup.seen import Committed, Request, SeenSet, Verdict

_FIRST_FILTER_URLS = 100_000
# Each filter of the chain gets 0.9 of the last one's rate, so together they come to nine times the figure given.
_CHAIN_FACTOR = 9


class ScalableBloom(SeenSet):
    def __init__(self, error_rate: float) -> None:
        from pybloom_live import ScalableBloomFilter

        self._filter = ScalableBloomFilter(_FIRST_FILTER_URLS, error_rate / _CHAIN_FACTOR)

    def load(self, committed: Committed) -> None:
        for joined in committed.fingerprints():
            for start in range(0, len(joined), FINGERPRINT_BYTES):
                self._filter.add(joined[start : start + FINGERPRINT_BYTES].hex())

    def remember(self, requests: Sequence[Request]) -> None:
        for each in requests:
            self._filter.add(each.fingerprint.hex())

    def judge(self, requests: Sequence[Request]) -> Verdict:
        return Verdict([each.fingerprint for each in requests if each.fingerprint.hex() not in self._filter])
