"""Tells a shop's answer from its refusals, its outages and the pages of a bot filter in front of it."""

import json
import re
import time
from decimal import Decimal
from typing import Any

from pdtbf.base.reasons import TRANSIENT, Reason
from pdtbf.base.secrets import redact_uri
from pdtbf.base.urls import resolve_location
from pdtbf.catalog.listings import PageError, ScanError
from pdtbf.catalog.terms import Outcome
from pdtbf.net.exchange import REDIRECT_STATUSES, Reply, retry_after_s

_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")
# Not the word "captcha" or a vendor's script alone: ordinary pages have those too.
_CHALLENGE = re.compile(
    r"_cf_chl_opt|acw_sc__v2|aliyun_waf|px-captcha|captcha-delivery\.com|Incapsula incident|<title>\s{0,40}"
    r"(?:just a moment|attention required|checking your browser|one moment, please|verify(?:ing)? (?:that )?you are\b"
    r"|are you (?:a )?(?:human|robot)\b|ddos-guard"
    r"|(?:security check|(?:安全|人机|滑动|访问)验证)<)".encode(),
    re.I,
)
# Bot filters say this, and so do a shop's own pages for members.
_DENIAL = re.compile(rb"<title>\s{0,40}access denied<", re.I)


def looks_like_challenge(reply: Reply) -> bool:
    return _is_surely_a_challenge(reply) or _DENIAL.search(reply.body, 0, 2**16) is not None


def _is_surely_a_challenge(reply: Reply) -> bool:
    return reply.headers.get("cf-mitigated") == "challenge" or _CHALLENGE.search(reply.body, 0, 2**16) is not None


def challenge(url: str) -> ScanError:
    return ScanError(
        Outcome.CHALLENGE_REQUIRED,
        f"{redact_uri(url)} gave a web page instead of its data, probably a bot challenge; "
        "ask the shop to let pdtbf in",
    )


def failure_of(reply: Reply, url: str) -> ScanError | None:
    if error := _failure_of(reply, url):
        error.is_a_refusal = outcome_of_status(reply.status) == Outcome.BLOCKED and not _is_surely_a_challenge(reply)
    return error


def _failure_of(reply: Reply, url: str) -> ScanError | None:
    if reply.fault is not None:
        # What follows the semicolon is advice on a crawl's config.
        cause = reply.detail.partition("; ")[0]
        if reply.fault is Reason.BAD_URL:
            return PageError(Outcome.FAILED, cause)
        return ScanError(Outcome.NETWORK_ERROR if reply.fault in TRANSIENT else Outcome.FAILED, cause)
    if reply.status == 200:
        return None
    if reply.status != 429 and looks_like_challenge(reply):
        return challenge(url)
    if reply.status in REDIRECT_STATUSES:
        location = resolve_location(reply.headers.get("location", ""), url)
        target = redact_uri(location or "nowhere")[:200]
        moved = PageError(Outcome.FAILED, f"{redact_uri(url)} redirects to {target}; give the shop's final address")
        moved.location = location
        return moved
    wait_s = retry_after_s(reply.headers, time.time()) if "retry-after" in reply.headers else 0
    outcome = outcome_of_status(reply.status)
    error = ScanError if outcome in (Outcome.NETWORK_ERROR, Outcome.RATE_LIMITED) else PageError
    return error(outcome, f"{redact_uri(url)} answered with status {reply.status}", wait_s)


def outcome_of_status(status: int) -> Outcome:
    if status >= 500 or status == 408:
        return Outcome.NETWORK_ERROR
    refusals = {401: Outcome.BLOCKED, 403: Outcome.BLOCKED, 429: Outcome.RATE_LIMITED}
    return Outcome.NOT_FOUND if status in (404, 410) else refusals.get(status, Outcome.FAILED)


def json_of(reply: Reply, url: str) -> Any:
    if _MARKUP.match(reply.body):
        raise challenge(url)
    return parse_json(reply.body, redact_uri(url))


def parse_json(body: bytes, name: str) -> Any:
    """Numbers with a fraction are Decimals, so that a price never passes through a float."""
    try:
        return json.loads(body, parse_float=Decimal, parse_constant=Decimal)
    except json.JSONDecodeError as error:
        problem = f"is not JSON: {error.msg} at line {error.lineno}, column {error.colno}; mend it there"
    except UnicodeDecodeError:
        problem = "is not UTF-8 text; save it as UTF-8"
    except (ValueError, ArithmeticError, RecursionError):
        problem = "has a number or a depth of nesting that no listing needs"
    raise ScanError(Outcome.PARSE_ERROR, f"{name} {problem}")
