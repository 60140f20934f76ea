"""The crawl's one cookie jar, kept in the state database."""

import msgspec

from pdtbf.auth.cookies import Cookie, Jar
from pdtbf.frontier.ledger import Ledger


class CookieStore:
    def __init__(self, ledger: Ledger, now: float) -> None:
        """Times here are Unix seconds, as in cookies."""
        self._ledger = ledger
        self.jar = Jar()
        for (packed,) in ledger.db.execute("SELECT cookies FROM cookies"):
            for cookie in msgspec.msgpack.decode(packed, type=list[Cookie]):
                self.jar.put(cookie, now)

    def update(self, cookies: list[Cookie], now: float) -> None:
        for domain in {cookie.domain for cookie in cookies if self.jar.put(cookie, now)}:
            packed = msgspec.msgpack.encode(self.jar.of_domain(domain))
            self._ledger.with_next_commit("INSERT OR REPLACE INTO cookies VALUES (?, ?)", domain, packed)
