"""How the last publish went, and how the mail is doing."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select

from pdtbf.catalog.db.current import latest_snapshot
from pdtbf.catalog.db.tables import notification_outbox, scan_runs
from pdtbf.catalog.publish.faults import Fault, current_faults


@dataclass(frozen=True, slots=True)
class Run:
    snapshot_id: int | None
    source: str
    outcome: str
    detail: str
    raw_count: int
    classified_count: int
    public_count: int
    finished_at: datetime


@dataclass(frozen=True, slots=True)
class Health:
    last_publish: list[Run]
    # The sources that made it roll back, if it did.
    faults: list[Fault]
    mail: dict[str, int]


def health(connection: Connection) -> Health:
    latest = select(func.max(scan_runs.c.finished_at)).scalar_subquery()
    columns = (scan_runs.c[name] for name in Run.__slots__)
    query = select(*columns).where(scan_runs.c.finished_at == latest).order_by(scan_runs.c.id)
    runs = [Run(*row) for row in connection.execute(query)]
    # A publish with no sources leaves no runs, and must not be taken for the one before it.
    if runs and (snapshot := latest_snapshot(connection)) and snapshot.published_at > runs[0].finished_at:
        runs = []
    mail = connection.execute(select(notification_outbox.c.status, func.count()).group_by(notification_outbox.c.status))
    return Health(runs, current_faults(connection), dict(mail.all()))
