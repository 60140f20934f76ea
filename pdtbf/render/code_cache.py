"""The scripts and style sheets that a worker has fetched, so that a site's pages do not each ask for them."""

from time import monotonic

from pdtbf.fetch.exchange import Reply

MAX_BYTES = 32 * 2**20
MAX_AGE_S = 600
_OVERHEAD_BYTES = 2048
_UNCACHEABLE = ("no-store", "no-cache", "private", "max-age=0")

# The page's origin, since credentials and CORS headers depend on it, and the URL.
Key = tuple[str, str]


class CodeCache:
    def __init__(self) -> None:
        self._entries: dict[Key, tuple[float, Reply]] = {}
        self._bytes = 0

    def get(self, key: Key) -> Reply | None:
        entry = self._entries.get(key)
        return entry[1] if entry is not None and monotonic() < entry[0] else None

    def put(self, key: Key, reply: Reply) -> None:
        control = reply.headers.get("cache-control", "").lower()
        vary = reply.headers.get("vary", "").lower()
        if reply.status != 200 or any(word in control for word in _UNCACHEABLE):
            return
        if any(word in vary for word in ("*", "cookie", "referer")):
            return
        self._drop(key)
        self._entries[key] = (monotonic() + MAX_AGE_S, reply)
        self._bytes += len(reply.body) + _OVERHEAD_BYTES
        while self._bytes > MAX_BYTES:
            self._drop(next(iter(self._entries)))

    def _drop(self, key: Key) -> None:
        if entry := self._entries.pop(key, None):
            self._bytes -= len(entry[1].body) + _OVERHEAD_BYTES
