"""One place to read listings from, and where the word to read it came from."""

from dataclasses import dataclass

from pdtbf.base.log import printable
from pdtbf.base.secrets import redact_uri
from pdtbf.base.urls import origin_of
from pdtbf.catalog.platforms import digest_token, hosted_token, platform_origin, shop_code
from pdtbf.catalog.settings.schema import SourceSettings
from pdtbf.catalog.terms import Kind


@dataclass(frozen=True, slots=True)
class Source:
    kind: Kind
    url: str
    # Exactly one of these is set.
    configured: SourceSettings | None = None
    intake_id: int | None = None
    candidate_id: int | None = None
    # Approved, and not yet published.
    is_new_candidate: bool = False
    # Its owner has agreed to that, and the operator recorded it when approving.
    ignores_robots: bool = False

    @property
    def label(self) -> str:
        """Its name in messages and in `scan_runs`, with no secret in it."""
        if self.kind == Kind.CRAWL and self.configured:
            return printable(f"crawl {self.configured.shop}")
        return printable(f"{self.kind} {redact_uri(self.url) if '://' in self.url else self.url}")

    @property
    def shop_token(self) -> str:
        """Its shop's, as far as the address tells: a hosted shop may answer with another code than it is asked by."""
        if self.kind in (Kind.LDXP, Kind.SHOP_16688):
            return hosted_token(self.kind, platform_origin(self.url), shop_code(self.url) or "")
        if self.kind == Kind.MERCHANT_JSON:
            return digest_token(self.kind, printable(self.url))
        if self.kind == Kind.CRAWL and self.configured:
            return digest_token(self.kind, self.configured.shop or "")
        return digest_token(Kind.CRAWL if self.kind == Kind.OTHER else self.kind, origin_of(self.url))

    @property
    def review_id(self) -> str | None:
        """What `approve` and `disable` call it."""
        return f"c{self.candidate_id}" if self.candidate_id else str(self.intake_id) if self.intake_id else None
