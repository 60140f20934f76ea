"""Why a URL was skipped or failed, and what a user can do about it. docs/reasons.md has the same words.

The values are stored and shown, so they are fixed.
"""

from enum import StrEnum
from typing import NamedTuple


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
    NOFOLLOW = "nofollow"
    UNUSABLE_TYPE = "unusable_type"
    LOGIN_PAGE = "login_page"
    TASK_REMOVED = "task_removed"
    PAST_LAST_PAGE = "past_last_page"
    OTHER_CARRY = "other_carry"
    # Either: a link is skipped, and a reply fails.
    PATTERN_TIMEOUT = "pattern_timeout"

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
    ACTION_FAILED = "action_failed"
    RULE_ERROR = "rule_error"
    RULE_TIMEOUT = "rule_timeout"
    UNREADABLE = "unreadable_reply"
    OUT_OF_MEMORY = "out_of_memory"
    DISK_ERROR = "disk_error"
    NOT_A_FILE = "not_a_file"
    CRASHED_WORKER = "crashed_worker"
    LOGIN_FAILED = "login_failed"
    CHALLENGE = "challenge"
    CLIENT_ERROR = "client_error"
    LEASE_EXPIRED = "lease_expired"


# Faults that another attempt may not meet again.
TRANSIENT = frozenset({Reason.DNS, Reason.CONNECT, Reason.PROXY, Reason.TIMEOUT, Reason.BAD_REPLY, Reason.INCOMPLETE})
# A few of these are found on every site.
DEAD_LINKS = frozenset({"http_404", "http_410", Reason.DNS})
# No request got as far as the site.
UNREACHED = frozenset({Reason.DNS, Reason.CONNECT, Reason.PROXY, Reason.TLS})
_HOSTS_FAULTS = TRANSIENT | UNREACHED | {Reason.UNREADABLE, "http_401", "http_403", "http_408", "http_429"}
# These were in scope and had been leased, so queueing them again bypasses no check.
SKIPS_TO_RETRY = (Reason.ROBOTS, Reason.PRIVATE_ADDRESS, Reason.UNUSABLE_TYPE)


def may_be_the_hosts_fault(reason: str | None) -> bool:
    return reason is not None and (reason in _HOSTS_FAULTS or reason.startswith("http_5"))


class Advice(NamedTuple):
    meaning: str
    remedy: str


ADVICE = {
    "out_of_scope": Advice("Its host is not in scope", "Add the host to `scope.hosts`"),
    "not_allowed": Advice("It matches no pattern of `scope.allow`", "Add a pattern that matches it"),
    "denied": Advice("It matches a pattern of `scope.deny`", "Narrow that pattern"),
    "too_deep": Advice("It is more than `scope.max_depth` links from a start URL", "Raise `scope.max_depth`"),
    "robots_txt": Advice(
        "The site's robots.txt forbids it",
        "Leave it, or with the owner's consent set `robots: false` for the host in `politeness.hosts`",
    ),
    "private_address": Advice(
        "Its host has an address that is not on the public internet",
        "If that is intended, name the host in `scope.hosts` or set `fetch.allow_private`",
    ),
    "bad_url": Advice("It is not a valid URL", "Check the page's link, or the rule or file that gave it"),
    "not_http": Advice("Its scheme is not http or https", "Fetch it with another tool"),
    "url_too_long": Advice(
        "It has more than 16,384 characters", "Check the rule that made it; send long queries as a POST"
    ),
    "repeating_path": Advice(
        "Its path has one segment more than 8 times, as when a relative link feeds on itself",
        "If the page is real, make it a start URL in a fresh crawl",
    ),
    "too_many_links": Advice("Its page has more than 100,000 links", "Narrow the `follow` entry's selector"),
    "follow_filter": Advice("A `follow` entry's own `allow` or `deny` refused it", "Change that entry's patterns"),
    "nofollow": Advice("Its link or the linking page says `nofollow`", "Leave it, or turn off `politeness.nofollow`"),
    "unusable_type": Advice(
        "No rule of its task can read its Content-Type",
        "Add a rule that reads the type, or keep such links out with `scope.deny`",
    ),
    "login_page": Advice(
        "It is the login page or a logout link, and fetching it would end the session",
        "Leave it or, if it is an ordinary page, make it a start URL",
    ),
    "task_removed": Advice(
        "Its task was taken out of the config while it was queued", "Put the task back and crawl with `--fresh`"
    ),
    "past_last_page": Advice(
        "It is the page after a listing's last, and the site has no such page", "Leave it; the listing has ended"
    ),
    "other_carry": Advice(
        "Its page was already queued with other carried fields, and is crawled once, with those",
        "To keep every link's values, also store the linking page's records, and join the two by URL",
    ),
    "pattern_timeout": Advice(
        "A regular expression of the config ran out of time on it",
        "Rewrite that pattern so that no repeat holds another, as `(a+)+` does",
    ),
    "host_unavailable": Advice(
        "Its host failed or pushed back on every request for 10 minutes",
        "Retry when the site is back, with a larger `politeness.delay_s`",
    ),
    "dns": Advice("Its host's name could not be resolved", "Check the name and this machine's resolver"),
    "connect": Advice("No connection could be made", "Check the port and that the site is up"),
    "proxy": Advice(
        "The proxy could not be reached, or refused the request", "Check `fetch.proxies` and its passwords"
    ),
    "tls": Advice("The TLS handshake or the certificate was bad", "It depends on the cause; `pdtbf failed` gives both"),
    "timeout": Advice("The reply did not end in time", "Raise `fetch.timeout_s`, or lower `politeness.per_host`"),
    "bad_request": Advice(
        "A header of the request cannot be sent",
        "Check the `headers` of its `follow` entry, and the fields put into them",
    ),
    "bad_reply": Advice("The reply was missing or was not HTTP", "Retry later; with `fetch.engine: httpx`, try `curl`"),
    "incomplete_body": Advice("The body was cut off", "Retry later, or raise `fetch.retries`"),
    "bad_content_encoding": Advice(
        "The body is not what its Content-Encoding says", "Send `Accept-Encoding: identity` in `fetch.headers`"
    ),
    "body_too_large": Advice(
        "The decoded body, or what the rules made of it, is over the limit",
        "Raise `fetch.max_body_mb`, or extract less from the page",
    ),
    "too_many_redirects": Advice("It redirects more than 20 times", "Check whether the site needs cookies or a login"),
    "bad_redirect": Advice("It redirects to something that is no http or https URL", "Keep it out with `scope.deny`"),
    "robots_txt_unreachable": Advice(
        "The site's robots.txt could not be read, which forbids the whole site", "Retry when the site is well"
    ),
    "login_failed": Advice("The login that it needs did not succeed", "Check the `login` block and its password"),
    "challenge": Advice(
        "The site answered with a challenge page instead",
        "Pass the challenge in a browser and import its cookies, or crawl more slowly",
    ),
    "render_timeout": Advice(
        "In the browser, `wait_for` never matched or the page never came to rest",
        "Check or set `render.wait_for`, allow the request that the detail names, or raise `fetch.timeout_s`",
    ),
    "render_failed": Advice(
        "The browser crashed on it, or it made more than 300 requests",
        "Check the machine's free memory, or set `render.wait_for` to take the page sooner",
    ),
    "action_failed": Advice(
        "One of `render.actions` could not be done on the page",
        "Mend the action that the detail names; for a button that only some pages have, add `repeat: 1`",
    ),
    "rule_error": Advice("A rule raised an error on the page", "Mend the rule that the detail names"),
    "rule_timeout": Advice(
        "Its rules worked for over a third of `lease_s`, or waited for over half of it",
        "Simplify the rules, or raise `lease_s`",
    ),
    "unreadable_reply": Advice(
        "The reply was nothing that the task's rules can read, such as a holding page or an API's error",
        "Retry later; if it lasts, check the request, and the types of the task's rules",
    ),
    "out_of_memory": Advice(
        "Parsing it took far more memory than a page of its size needs", "Keep it out with `scope.deny`"
    ),
    "not_a_file": Advice(
        "The site sent a web page in the place of a picture, a document or an archive",
        "Select the link to the file itself, or set `fetch.referer` or `login` if the site wants them",
    ),
    "disk_error": Advice(
        "The file could not be written", "Check `files_dir`, and the temporary folder of any remote worker"
    ),
    "crashed_worker": Advice(
        "Three workers crashed or hung while parsing it, or six were lost while they held it",
        "Check the task's `module` rules and the machine's free memory",
    ),
    "client_error": Advice("A plain client reported that it could not fetch it", "See that client's log"),
    "lease_expired": Advice(
        "Plain clients took it and never uploaded it", "Check that the clients upload every URL that they lease"
    ),
    "http_401": Advice(
        "The site wants credentials", "Add a `login` block, or an `Authorization` header in `fetch.headers`"
    ),
    "http_403": Advice(
        "The site refuses this client", "Check whether the page needs a login, and whether the site allows crawling"
    ),
    "http_404": Advice("The site has no such page", "Check the URL, if you typed it or a rule built it"),
    "http_429": Advice("The site wants fewer requests", "Raise `politeness.delay_s` or `fetch.retries`"),
    "http_5xx": Advice("The site had a fault of its own", "Retry later"),
    "http_xxx": Advice(
        "The site answered with a status that is neither a success nor a redirect to follow",
        "If it is passing, add it to `fetch.retry_statuses`",
    ),
}


def advice_for(reason: str) -> Advice | None:
    """None for a reason that a newer worker named."""
    if reason not in ADVICE and reason.startswith("http_"):
        reason = "http_5xx" if reason.startswith("http_5") else "http_xxx"
    return ADVICE.get(reason)


def explain(reason: str, detail: str) -> tuple[str, Advice | None]:
    """One URL's detail and advice. TLS fails for many causes, so its detail ends with the remedy for this one."""
    advice = advice_for(reason)
    if reason == Reason.TLS and advice and "; " in detail:
        detail, _, remedy = detail.rpartition("; ")
        advice = advice._replace(remedy=remedy[:1].upper() + remedy[1:])
    return detail, advice
