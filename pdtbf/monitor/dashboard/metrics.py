"""A snapshot in Prometheus's text format. Hosts are no labels: there may be millions."""

from collections.abc import Mapping

from pdtbf.monitor.dashboard.view import Snapshot

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def exposition(snapshot: Snapshot) -> str:
    progress, pages = snapshot.progress, snapshot.progress.pages
    # A retry takes URLs out of the failed, and a recrawl may remove records, so those are gauges.
    return "".join(
        [
            _single("pages_done_total", "counter", "Pages finished in this pass of the crawl.", pages.done),
            _single("pages_queued", "gauge", "URLs queued or in flight.", pages.queued),
            _labelled("pages_failed", "gauge", "URLs that failed.", "reason", progress.failed),
            _labelled("pages_skipped", "gauge", "URLs that were skipped.", "reason", progress.skipped),
            _labelled("records", "gauge", "Records stored.", "task", progress.records_by_task),
            _labelled("events_total", "counter", "Other events, such as retries.", "event", progress.counts),
            _single("pages_per_second", "gauge", "Speed over the last 5 seconds.", progress.pages_per_s),
            _single("requests_in_flight", "gauge", "Host slots that are leased out.", snapshot.in_flight),
            _single("workers", "gauge", "Workers and plain clients.", progress.workers),
            _single("hosts", "gauge", "Hosts that the master has in memory.", snapshot.hosts),
            _single("paused", "gauge", "1 while the crawl is paused.", int(snapshot.state == "paused")),
            _single("run_seconds", "gauge", "Time since this run began.", snapshot.elapsed_s),
        ]
    )


def _head(name: str, kind: str, meaning: str) -> str:
    return f"# HELP pdtbf_{name} {meaning}\n# TYPE pdtbf_{name} {kind}\n"


def _single(name: str, kind: str, meaning: str, value: float) -> str:
    return f"{_head(name, kind, meaning)}pdtbf_{name} {value}\n"


def _labelled(name: str, kind: str, meaning: str, label: str, values: Mapping[str, int]) -> str:
    samples = (f'pdtbf_{name}{{{label}="{key.translate(_ESCAPES)}"}} {value}\n' for key, value in values.items())
    return _head(name, kind, meaning) + "".join(samples)
