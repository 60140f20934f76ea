"""The figures of an open crawl."""

from pdtbf.frontier.fates import DONE, QUEUED
from pdtbf.frontier.ledger import Ledger
from pdtbf.monitor.progress import Pages, Progress


def progress_of(ledger: Ledger) -> Progress:
    fates = ledger.fates
    failed, skipped = fates.reasons("failed"), fates.reasons("skipped")
    return Progress(
        pages=Pages(fates.counts[DONE], sum(failed.values()), fates.counts[QUEUED], sum(skipped.values())),
        records=sum(ledger.records.counts.values()),
        records_by_task=ledger.records.counts,
        empty_fields={
            task: names
            for task, names in ledger.meta.get("unfilled", {}).items()
            if names and ledger.records.counts.get(task)
        },
        failed=failed,
        skipped=skipped,
        counts=dict(ledger.meta.get("counts", {})),
        false_positive_rate=ledger.meta.get("false_positive_rate", 0),
        expected_lost=ledger.meta.get("expected_lost", 0),
    )
