"""Puts a stored crawl's failures back in its queue, between runs."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path

from pdtbf.config import Source
from pdtbf.errors import PdtbfError, UsageError
from pdtbf.frontier.fates import QUEUED
from pdtbf.frontier.ledger import CommitFailed, Ledger
from pdtbf.frontier.lock import lock_state_dir
from pdtbf.frontier.schema import open_for_reading, open_for_writing
from pdtbf.monitor.tally import progress_of
from pdtbf.reasons import SKIPS_TO_RETRY

_URLS_PER_COMMIT = 100_000


def requeue_failures(source: Source, reasons: Collection[str]) -> int:
    """All of them, unless `reasons` names some. Returns how many."""
    config, state_dir = source.config, Path(source.config.state_dir)
    # Says so if there is no crawl, where the lock would make its folder.
    open_for_reading(state_dir).close()
    lock = lock_state_dir(state_dir)
    try:
        with contextlib.closing(open_for_writing(state_dir)) as db:
            ledger = Ledger(db, config.tasks, source.secrets)
            tasks, count = {task.task_id for task in config.tasks}, 0
            for row in ledger.each_row(ledger.fates.ids_with(_codes(ledger, reasons))):
                if row.task in tasks:
                    ledger.fates.set(row.id, QUEUED)
                    count += 1
                    if count % _URLS_PER_COMMIT == 0:
                        _commit(ledger)
            if count:
                _commit(ledger)
            return count
    except CommitFailed as error:
        raise PdtbfError(f"Cannot write to {state_dir}: {error}. Make room on its disk, and try again.") from error
    finally:
        os.close(lock)


def _codes(ledger: Ledger, reasons: Collection[str]) -> list[int]:
    fates = ledger.fates
    if not reasons:
        return fates.codes_of("failed")
    failed = fates.reasons("failed")
    skipped = [reason for reason in fates.reasons("skipped") if reason in SKIPS_TO_RETRY]
    for reason in reasons:
        if reason not in failed and reason not in skipped:
            choices = ", ".join([*failed, *skipped])
            remedy = f"Choose from: {choices}." if choices else "This crawl has no failures."
            raise UsageError(f"No URL that can be retried has the reason {reason!r}. {remedy}")
    return [fates.failed(each) for each in failed if each in reasons] + [
        fates.skipped(each) for each in skipped if each in reasons
    ]


def _commit(ledger: Ledger) -> None:
    ledger.set_meta("progress", progress_of(ledger))
    ledger.commit()
