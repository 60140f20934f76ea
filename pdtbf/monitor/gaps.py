"""The one place where gaps are worked out: the signs that a crawl's data may be missing or wrong.

Most follow from the URLs' statuses, so they go when a retry succeeds. The cost does not grow with the crawl.
docs/gaps.md lists the kinds, whose names are fixed.
"""

from collections.abc import Iterator

from pdtbf.base.reasons import DEAD_LINKS, Reason, explain
from pdtbf.base.wording import counted
from pdtbf.fetch.visit import GUEST_PAGES
from pdtbf.frontier import TRAP_SIGN, remedy_for_endless, trap_message
from pdtbf.render.signs import ACTION_GAPS, is_needless
from pdtbf.state.crawl_db import CrawlDb
from pdtbf.state.meta import Gap, Progress
from pdtbf.state.url_status import Loss, Role

# For `CrawlDb.note_sign`. A message may name {count} and {example}.
_SIGNS = {
    "login_unconfirmed": "The login may have failed: {example} "
    "Check `login.fields`, and say in `login.logged_in` what only a member's pages show.",
    "no_cookies": "The crawl ran as a guest, since {example}. "
    "Log in with a browser, export its cookies again, and run with --recrawl.",
    "partial_reply": "{count} reported errors beside their data, as at {example}. Check those pages' records.",
    "same_request": "{count} led to a next page that counts as the same request, as at {example}, so paging ended. "
    "Take its parameter out of `dedup.ignore_params`, or set `dedup.fingerprint: request`.",
    "hash_routes": "What follows the # in a start URL such as {example} is for the page's script, and was left out. "
    "Set `render: true`, or crawl the URLs from which that script loads its data.",
    "likely_trap": "Links lead on and on, as at {example}, which is at least 100 links from a start URL.",
    **ACTION_GAPS,
}
# One URL with such a reason is a gap.
_KINDS: dict[str, str] = {
    Reason.UNREADABLE: "unreadable_pages",
    **dict.fromkeys((Reason.RULE_ERROR, Reason.RULE_TIMEOUT, Reason.CRASHED_WORKER), "rules_failed"),
    Reason.OUT_OF_MEMORY: "rules_failed",
    Reason.PATTERN_TIMEOUT: "slow_pattern",
    **dict.fromkeys((Reason.HOST_UNAVAILABLE, Reason.CHALLENGE, Reason.ROBOTS_UNREACHABLE), "host_given_up"),
    Reason.LOGIN_FAILED: "login_failed",
    Reason.ACTION_FAILED: "action_failed",
    **dict.fromkeys((Reason.REPEATING_PATH, Reason.URL_TOO_LONG), "likely_trap"),
    Reason.TOO_MANY_LINKS: "too_many_links",
}
_KINDS_BY_ROLE = {Role.NEXT_PAGE: "chain_cut", Role.FILE: "files_missing"}
_OPENINGS = {
    "files_missing": "Records name files that were not downloaded: {example}{others}",
    "chain_cut": "Paging was cut at {example}{others}, so the pages after it are missing",
    "start_failed": "The start URL or sitemap {example}{others} was not read, so all that it leads to is missing",
    "unreadable_pages": "No rule could read {example}{others}",
    "rules_failed": "The rules failed on {example}{others}",
    "slow_pattern": "A pattern took too long on {example}{others}",
    "host_given_up": "A host was given up, and with it {example}{others}",
    "action_failed": "An action could not be done on {example}{others}",
    "login_failed": "No login opened {example}{others}",
    "likely_trap": "Links seem to lead on without end, as at {example}{others}",
    "too_many_links": "A page had too many links to follow them all, such as {example}{others}",
    "many_failures": "A large share of the pages failed: {example}{others}",
}
# Pairs of a count and a share of all the pages tried. Reaching both of any pair is a gap.
_TOO_MANY_FAILURES = ((10, 0.2), (5, 0.5))
_TOO_MANY_OTHER_FAILURES = ((5, 0.05), (2, 0.25), (1, 0.5))
_DROPPED = {"too_large": "are too large for MongoDB", "refused_by_database": "were refused by the database"}
_MAX_SHOWN_CHARS = 300


def find_gaps(db: CrawlDb, progress: Progress) -> list[Gap]:
    gaps = [*_of_lost_urls(db, progress), *_of_signs(db, progress)]
    # Until the end, the pages that fill a task or a field may be yet to come.
    if progress.state == "finished":
        gaps += _of_empty_results(db, progress)
    for name, why in _DROPPED.items():
        if count := progress.counts.get(name):
            message = f"Records were dropped: {count:,} {why}. Extract less from such pages, or change the sink."
            gaps.append(Gap("records_dropped", None, count, None, message))
    if count := progress.counts.get(GUEST_PAGES):
        message = (
            f"{counted(count, 'page')} offered a login and no logout, so the session may have ended. "
            "Say in `login.logged_in` what only a member's pages show, and run with --recrawl."
        )
        gaps.append(Gap("guest_pages", None, count, None, message))
    if lost := round(progress.expected_lost):
        message = f"The filter took about {counted(lost, 'new URL')} for known. Set `dedup.exact: true` to miss none."
        gaps.append(Gap("filter_loss", None, lost, None, message))
    return gaps


def _of_lost_urls(db: CrawlDb, progress: Progress) -> Iterator[Gap]:
    groups: dict[tuple[str, str], list[Loss]] = {}
    others = []
    for loss in db.statuses.losses():
        kind = _KINDS.get(loss.reason, "start_failed" if loss.role is Role.START else None)
        kind = _KINDS_BY_ROLE.get(loss.role, kind)
        if kind is not None:
            groups.setdefault((kind, loss.task), []).append(loss)
        elif loss.has_failed:
            others.append(loss)
    if _are_too_many(others, progress.pages.done + progress.pages.failed):
        groups["many_failures", ""] = others
    for (kind, _), losses in groups.items():
        commonest, count = max(losses, key=lambda loss: loss.urls), sum(loss.urls for loss in losses)
        task, url, detail = db.example_of(commonest.code)
        detail, advice = explain(commonest.reason, detail)
        url, detail = _shortened(url), "" if commonest.reason.startswith("http_") else _shortened(detail)
        opening = _OPENINGS[kind].format(example=url, others=f" and {count - 1:,} more" if count > 1 else "")
        message = f"{opening} ({commonest.reason}{': ' * bool(detail)}{detail})."
        if advice:
            message += f" {advice.remedy}."
        is_one_task = all(loss.task == task for loss in losses) or len(db.tasks) == 1
        yield Gap(kind, task if is_one_task else None, count, url, message)


def _are_too_many(failures: list[Loss], tried: int) -> bool:
    total = sum(loss.urls for loss in failures)
    alive = sum(loss.urls for loss in failures if loss.reason not in DEAD_LINKS)
    return any(
        count >= least and count >= share * tried
        for count, limits in ((total, _TOO_MANY_FAILURES), (alive, _TOO_MANY_OTHER_FAILURES))
        for least, share in limits
    )


def _of_signs(db: CrawlDb, progress: Progress) -> Iterator[Gap]:
    for sign in db.meta.signs:
        if is_needless(sign.kind, [each.kind for each in db.meta.signs if each.task == sign.task]):
            continue
        if sign.kind.startswith(TRAP_SIGN):
            example = db.masker.readable(sign.example)
            message = trap_message(sign.kind.removeprefix(TRAP_SIGN), sign.count, example)
            yield Gap("likely_trap", sign.task, sign.count, _shortened(example), message)
        # A long way that came to an end by itself was no trap.
        if sign.kind in _SIGNS and (sign.kind != "likely_trap" or progress.pages.queued):
            example = _shortened(db.masker.readable(sign.example))
            message = _SIGNS[sign.kind].format(count=counted(sign.count, "page"), example=example)
            if sign.kind == "likely_trap":
                message += f" {remedy_for_endless(example)}"
            yield Gap(sign.kind, sign.task or None, sign.count, example or None, message)


def _of_empty_results(db: CrawlDb, progress: Progress) -> Iterator[Gap]:
    counts = {task.task_id: db.current_records(task.task_id) for task in db.tasks}
    for task in db.tasks:
        name, rules = task.task_id, [rule for rule in task.parse if rule.store]
        if task.storage.target == "none" or not rules:
            continue
        # A module may be there only to make requests, and `max_pages` may have come before the task's turn.
        emits = any(rule.content or rule.is_automatic for rule in rules) or (
            task.parse[-1].store and task.parse[-1].type != "module"
        )
        is_excused = any(counts.values()) and (progress.pages.queued or not emits)
        if not counts[name] and not is_excused and (emits or any(rule.type == "module" for rule in rules)):
            message = f"Task {name} gave no records. Check that links lead to its pages, and try its rules on one."
            if task.pipeline and (dropped := db.counts["dropped_by_pipeline"]):
                message = (
                    f"Task {name} gave no records, and a pipeline dropped {dropped:,}. "
                    "Check that each of its functions returns the records to keep."
                )
            yield Gap("empty_task", name, 1, None, message)
        # A field with a default is known to be optional.
        fields = [each for each in progress.empty_fields.get(name, ()) if each not in task.defaults]
        if counts[name] and fields:
            message = f"In task {name}, every record had an empty {', '.join(fields)}; try its rules on a page."
            yield Gap("empty_fields", name, len(fields), fields[0], message)


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_SHOWN_CHARS else f"{text[:_MAX_SHOWN_CHARS]}..."
