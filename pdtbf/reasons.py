"""Why a URL was skipped or failed, or a record dropped. The values are stored and shown, so they are fixed."""

from enum import StrEnum


class Reason(StrEnum):
    # Skipped: left alone on purpose.
    OUT_OF_SCOPE = "out_of_scope"
    NOT_ALLOWED = "not_allowed"
    DENIED = "denied"
    TOO_DEEP = "too_deep"
    ROBOTS = "robots_txt"
    PRIVATE_ADDRESS = "private_address"
    BAD_URL = "bad_url"
    NOT_HTTP = "not_http"
    URL_TOO_LONG = "url_too_long"
    REPEATING_PATH = "repeating_path"
    TOO_MANY_LINKS = "too_many_links"
    FOLLOW_FILTER = "follow_filter"
    UNUSABLE_TYPE = "unusable_type"
    LOGIN_PAGE = "login_page"
    TASK_REMOVED = "task_removed"

    # Failed: wanted, but not obtained.
    # A bad status is named by its number instead, as in "http_404".
    HOST_UNAVAILABLE = "host_unavailable"
    DNS = "dns"
    CONNECT = "connect"
    PROXY = "proxy"
    TLS = "tls"
    TIMEOUT = "timeout"
    BAD_REQUEST = "bad_request"
    BAD_REPLY = "bad_reply"
    INCOMPLETE = "incomplete_body"
    BAD_ENCODING = "bad_content_encoding"
    TOO_LARGE = "body_too_large"
    TOO_MANY_REDIRECTS = "too_many_redirects"
    BAD_REDIRECT = "bad_redirect"
    ROBOTS_UNREACHABLE = "robots_txt_unreachable"
    RENDER_TIMEOUT = "render_timeout"
    RENDER_FAILED = "render_failed"
    RULE_ERROR = "rule_error"
    RULE_TIMEOUT = "rule_timeout"
    CRASHED_WORKER = "crashed_worker"
    LOGIN_FAILED = "login_failed"
    CHALLENGE = "challenge"
    CLIENT_ERROR = "client_error"
    LEASE_EXPIRED = "lease_expired"


# Faults that another attempt may not meet again.
TRANSIENT = frozenset({Reason.DNS, Reason.CONNECT, Reason.PROXY, Reason.TIMEOUT, Reason.BAD_REPLY, Reason.INCOMPLETE})
# These were in scope and had been leased, so queueing them again bypasses no check.
SKIPS_TO_RETRY = (Reason.ROBOTS, Reason.PRIVATE_ADDRESS, Reason.UNUSABLE_TYPE)
