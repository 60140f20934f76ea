"""`backend: set` and `digest`: each request's identity, or a digest of it, in the master's own memory."""

import hashlib
from collections.abc import Callable, Sequence

from xxhash import xxh3_128_digest

from pdtbf.config.schema import Dedup
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.dedup.seen import Committed, Request, SeenSet, Verdict

_DIGESTS: dict[str, Callable[[bytes], bytes]] = {
    "md5": lambda identity: hashlib.md5(identity, usedforsecurity=False).digest(),
    "sha1": lambda identity: hashlib.sha1(identity, usedforsecurity=False).digest(),
}


class MemorySet(SeenSet):
    def __init__(self, settings: Dedup) -> None:
        self._identity = Fingerprinter(settings).identity
        self._digest = _DIGESTS[settings.digest] if settings.backend == "digest" else None
        self._keys: set[bytes] = set()
        # Fingerprints that their request does not spell out: redirect hops, URLs cut short, and those
        # made under other `dedup` settings.
        self._unspelt: set[bytes] = set()

    def load(self, committed: Committed) -> None:
        for requests in committed.requests():
            self.remember(requests)

    def remember(self, requests: Sequence[Request]) -> None:
        for each in requests:
            if (key := self._key(each)) is None:
                self._unspelt.add(each.fingerprint)
            else:
                self._keys.add(key)

    def judge(self, requests: Sequence[Request]) -> Verdict:
        new: list[bytes] = []
        known: list[bytes] = []
        for each in requests:
            if (key := self._key(each)) is not None:
                (known if key in self._keys or each.fingerprint in self._unspelt else new).append(each.fingerprint)
        return Verdict(new, known)

    def _key(self, request: Request) -> bytes | None:
        identity = self._identity(request.task, request.url, request.options)
        if xxh3_128_digest(identity) != request.fingerprint:
            return None
        return identity if self._digest is None else self._digest(identity)
