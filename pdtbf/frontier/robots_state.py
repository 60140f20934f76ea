"""What the master knows of one origin's robots.txt (RFC 9309, section 2.3)."""

from pdtbf.frontier.ledger import Ledger
from pdtbf.protocol.work import Outcome, RobotsResult

REFRESH_S = 86_400
# After its attempts are spent, an origin's URLs fail for this long before robots.txt is tried again.
_FAILURE_S = 60
# With an old copy to go by, a refresh that failed is tried again this much later.
_REFRESH_RETRY_S = 3600


class RobotsState:
    __slots__ = ("attempts", "crawl_delay_s", "expires", "failure", "is_fetching", "rules")

    def __init__(self, origin: str, ledger: Ledger, epoch: float) -> None:
        """`epoch` is the Unix time at which the frontier's clock read zero."""
        query = "SELECT rules, crawl_delay_s, fetched_at FROM robots WHERE origin = ?"
        stored = ledger.db.execute(query, (origin,)).fetchone()
        self.rules: bytes | None = stored[0] if stored else None
        self.crawl_delay_s: float = stored[1] if stored else 0
        self.expires: float = stored[2] - epoch + REFRESH_S if stored else float("-inf")
        self.failure: RobotsResult | None = None
        self.is_fetching = False
        self.attempts = 0

    def learn(self, result: RobotsResult, now: float, retries: int) -> bool:
        """Returns whether the matter is settled. If not, the fetch is to be tried again."""
        self.attempts += 1
        if result.outcome == Outcome.DONE:
            self.rules, self.crawl_delay_s, self.failure = result.rules, result.crawl_delay_s, None
            self.expires = now + REFRESH_S
        elif self.rules is not None:
            self.expires = now + _REFRESH_RETRY_S
        elif result.outcome == Outcome.RETRY and self.attempts <= retries:
            return False
        else:
            self.failure, self.expires = result, now + _FAILURE_S
        self.attempts = 0
        return True
