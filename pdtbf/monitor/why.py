"""One URL's status as text, for `pdtbf why`."""

import heapq
from collections import Counter
from collections.abc import Iterator

from pdtbf.base.files import file_path
from pdtbf.base.reasons import explain
from pdtbf.base.urls import host_of, normalize, origin_of, route_of
from pdtbf.config.scope import CrawlScope, limits_for
from pdtbf.fetch.site import Sites
from pdtbf.state.crawl_db import Row
from pdtbf.state.history import History, UrlHistory

# An API may be sent millions of POSTs at one URL.
_MAX_REQUESTS = 20
_MAX_BODY_CHARS = 200
_WORDS = {
    "queued": "queued, or being fetched",
    "read": "read as a sitemap",
    "redirected": "redirected",
}


def why_lines(history: History, written: str) -> list[str]:
    spellings = _spellings(written)
    for find in (history.ids_of, history.ids_ending_at):
        for spelling in spellings:
            if lines := _met(history, find(spelling)):
                return lines
    url = normalize(spellings[0]) or normalize(spellings[-1])
    if url is None:
        return [f"{written} was never met, and is not a valid http or https URL."]
    config, origin = history.config, origin_of(url)
    robots = history.db.robots(origin) if limits_for(config.politeness, host_of(url)).robots else None
    site = Sites(config).open(origin, robots=robots[0] if robots else None)
    reason = CrawlScope(config, history.db.start_hosts()).refusal(url, 1, None) or site.refusal(url, 1)
    if reason is None:
        return [f"{url} was never met. It is in scope, but no `follow` entry has matched a link to it."]
    return [f"{url} was never met. A link to it would be skipped: {reason}", *_indented(_advice(reason, ""))]


def _spellings(written: str) -> list[str]:
    """What to look for, in turn. An invalid link is stored as its page wrote it."""
    if url := normalize(written):
        return list(dict.fromkeys([url + route_of(written), url]))
    guesses = [] if "://" in written else [normalize(f"{scheme}://{written}") for scheme in ("http", "https")]
    return [written, *filter(None, guesses)]


def _met(history: History, ids: Iterator[int]) -> list[str]:
    statuses: Counter[str] = Counter()

    def rank(url_id: int) -> tuple[int, int]:
        status = history.db.statuses.name_of(url_id)
        statuses[status.replace(":", ": ")] += 1
        return (0 if status.startswith("failed") else 2 if status.startswith("skipped") else 1, url_id)

    chains = [history.redirects_of(history.entry(each)) for each in heapq.nsmallest(_MAX_REQUESTS, ids, key=rank)]
    records = history.record_counts([chain[-1].row for chain in chains if chain[-1].status == "done"])
    accepted = {chain[0].row.task for chain in chains if chain[0].status != "skipped"}
    lines = []
    for chain in chains:
        first, last = chain[0], chain[-1]
        facts = [("Task", first.row.task)]
        facts += [("Redirect", _request(each.row)) for each in chain[1:]]
        facts += [("Fate", _status(last, records)), *_advice(last.reason, last.detail)]
        if first.status == "skipped" and first.row.task in accepted:
            facts.append(("Note", "This concerns one way to the URL only; the task also accepted it."))
        first_asked, found_on = history.sources(first.row)
        if first_asked is not None:
            facts.append(("Via", f"a redirect from {first_asked}"))
        facts += [("Depth", str(first.row.depth)), ("Found on", found_on or "the list of start URLs")]
        lines += ["", _request(first.row), *_indented(facts)]
    if statuses.total() > len(chains):
        tally = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        lines += ["", f"These are {len(chains)} of {statuses.total():,} requests for this URL: {tally}."]
    return lines[1:]


def _request(row: Row) -> str:
    options = row.options
    if options is None or (options.method == "GET" and not options.body):
        return row.url
    body = (options.body or b"").decode()
    return f"{options.method} {row.url} {body[:_MAX_BODY_CHARS]}{'...' * (len(body) > _MAX_BODY_CHARS)}".rstrip()


def _status(entry: UrlHistory, records: dict[bytes, int]) -> str:
    if entry.status == "done":
        count = records.get(entry.row.fingerprint, 0)
        return f"done, with {count:,} record{'s' * (count != 1)}"
    if entry.status == "read" and (options := entry.row.options) and options.file:
        return f"saved as {file_path(options.request_url or entry.row.url)}"
    return _WORDS.get(entry.status) or f"{entry.status}: {entry.reason}"


def _advice(reason: str, detail: str) -> list[tuple[str, str]]:
    detail, advice = explain(reason, detail)
    facts = [("Detail", detail)] if detail else []
    if advice:
        return [("Meaning", f"{advice.meaning}."), *facts, ("Remedy", f"{advice.remedy}.")]
    return facts


def _indented(facts: list[tuple[str, str]]) -> list[str]:
    return [f"  {label:<9} {text}" for label, text in facts]
