"""Whether a finished crawl counts as a success."""

from pdtbf.config.schema import Config
from pdtbf.frontier.fates import DONE
from pdtbf.frontier.ledger import Ledger

_EXAMPLES = 3
_REMEDIES = {
    "robots_txt": "The site's robots.txt forbids it.",
    "private_address": "If that is intended, name the host in scope.hosts or set fetch.allow_private.",
    "out_of_scope": "Add the host that it redirects to to scope.hosts.",
}


def faults(config: Config, ledger: Ledger) -> list[str]:
    """Each is a reason to exit with status 1."""
    if not ledger.fates.has_read_anything:
        return [_nothing_fetched(ledger)]
    return [
        f"Task {task.task_id} ended with {count:,} records, below its min_records of {task.min_records:,}. "
        "Check that its rules still match the site."
        for task in config.tasks
        if task.min_records and (count := _current_records(ledger, task.task_id)) < task.min_records
    ]


_CURRENT = """
SELECT page FROM records WHERE task = ? AND (key IS NULL OR pass = ? OR page IN (
    SELECT fingerprint FROM notes JOIN urls USING (id) JOIN kept USING (fingerprint)
    WHERE coalesce(notes.etag, notes.modified) = coalesce(kept.etag, kept.modified)))
"""


def _current_records(ledger: Ledger, task_id: str) -> int:
    """Those that this pass stored, or found unchanged."""
    if "pass" not in ledger.meta:
        return ledger.records.counts.get(task_id, 0)
    ids = (ledger.index.find(page) for (page,) in ledger.db.execute(_CURRENT, (task_id, ledger.meta["pass"])))
    return sum(url_id is not None and ledger.fates.by_id[url_id] == DONE for url_id in ids)


def _nothing_fetched(ledger: Ledger) -> str:
    fates = ledger.fates
    lines = ["No start URL could be fetched:"]
    reason = ""
    for row in ledger.rows(fates.ids_with(fates.codes_of("failed") + fates.codes_of("skipped"))[:_EXAMPLES]):
        reason = fates.names[fates.by_id[row.id]].partition(":")[2]
        detail = ledger.note(row.id).detail
        lines.append(f"  {row.url}: {reason}" + (f": {detail}" if detail else ""))
    lines.append(_REMEDIES.get(reason, "Check the address and that the site is up, then run the same command again."))
    return "\n".join(lines)
