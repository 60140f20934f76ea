"""The catalog's fixed words. They are stored, and shown in the API."""

from enum import StrEnum


class Kind(StrEnum):
    MERCHANT_JSON = "merchant_json"
    WOOCOMMERCE = "woocommerce"
    SCHEMA_ORG = "schema_org"
    DUJIAO_NEXT = "dujiao_next"
    SHOP_16688 = "16688"
    LDXP = "ldxp"
    CRAWL = "crawl"
    OTHER = "other"


class Status(StrEnum):
    """Where an application or a discovered candidate stands."""

    SUBMITTED = "submitted"
    VALIDATION_FAILED = "validation_failed"
    DUPLICATE = "duplicate"
    PENDING_REVIEW = "pending_review"
    REJECTED = "rejected"
    MANUAL = "manual"
    QUEUED = "queued"
    APPROVED = "approved"
    PUBLISHED = "published"
    DISABLED = "disabled"
    NEEDS_RE_REVIEW = "needs_re_review"


# The publisher reads these.
ENABLED = (Status.APPROVED, Status.PUBLISHED)
# These do not stand in the way of a new application for the same shop.
TURNED_AWAY = (Status.VALIDATION_FAILED, Status.DUPLICATE, Status.REJECTED, Status.DISABLED)


class Stock(StrEnum):
    IN_STOCK = "in_stock"
    OUT_OF_STOCK = "out_of_stock"
    UNAVAILABLE = "unavailable"
    UNKNOWN = "unknown"


class Doubt(StrEnum):
    """Why an offer stays out of sight until a person approves it."""

    SEVERAL_PRODUCTS = "several_products"
    DESCRIPTION_ONLY = "description_only"
    ACCESSORY = "accessory"


class Outcome(StrEnum):
    """How a scan of one shop ended."""

    SUCCESS = "success"
    PARTIAL_SUCCESS = "partial_success"
    EMPTY_SHOP = "empty_shop"
    CLOSED = "closed"

    NETWORK_ERROR = "network_error"
    FAILED = "failed"
    RATE_LIMITED = "rate_limited"
    PARSE_ERROR = "parse_error"
    BLOCKED = "blocked"
    API_CHANGED = "api_changed"
    CHALLENGE_REQUIRED = "challenge_required"
    NOT_FOUND = "not_found"
