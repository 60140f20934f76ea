"""One publish, from waiting for its turn to its commit.

Sources are read before the transaction begins, so that a slow shop never holds up a write by anyone else.
"""

from datetime import timedelta

from sqlalchemy import Connection

from pdtbf.base.log import printable
from pdtbf.catalog import clock
from pdtbf.catalog.classifier import Classifier
from pdtbf.catalog.db.bulk import insert_rows
from pdtbf.catalog.db.engines import Database, Lock, transaction
from pdtbf.catalog.db.tables import scan_runs
from pdtbf.catalog.normaliser import normalise
from pdtbf.catalog.publish.draft import write_draft
from pdtbf.catalog.publish.faults import record_faults
from pdtbf.catalog.publish.gathering import enabled_sources, gather
from pdtbf.catalog.publish.progress import Progress
from pdtbf.catalog.publish.readings import Publication, Reading
from pdtbf.catalog.publish.standing import leave_out_unfit, promote_intakes, update_candidates
from pdtbf.catalog.publish.turn import publishers_turn
from pdtbf.catalog.publish.twins import keep_stored_keys
from pdtbf.catalog.publish.unseen import keep_the_unseen
from pdtbf.catalog.review.configured import record_configured
from pdtbf.catalog.review.trials import settle_by_publish
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.staging import open_staging

SCAN_RUNS_KEPT = timedelta(days=90)


def publish(settings: Settings, database: Database, *, rescan: bool = False, quiet: bool = False) -> Publication:
    with publishers_turn(database) as connection, open_staging(settings.staging) as staging:
        sources = enabled_sources(settings, database, staging)
        with Progress(len(sources), quiet) as progress:
            readings = gather(sources, settings, staging, rescan, progress.on_read)
        _classify(readings, settings, database)
        publication = Publication(readings)
        with transaction(connection, Lock.OFFERS):
            leave_out_unfit(connection, staging, readings)
            settle_by_publish(connection, settings, readings)
            if not any(reading.has_failed for reading in readings):
                progress.on_write(readings)
                publication.snapshot_id = write_draft(connection, settings, publication)
                promote_intakes(connection, settings.site, readings)
            _log_runs(connection, publication)
            record_configured(connection, readings)
            record_faults(connection, settings.site, publication)
        if publication.snapshot_id is not None:
            update_candidates(staging, readings)
    return publication


def _classify(readings: list[Reading], settings: Settings, database: Database) -> None:
    classifier, scans = Classifier(settings), [reading.scan for reading in readings if reading.scan]
    for scan in scans:
        normalise(scan, settings.allow_private)
        keep_stored_keys(database, scan)
    keep_the_unseen(database, scans)
    for reading in readings:
        if reading.scan:
            reading.entries = [(listing, classifier.classify(listing)) for listing in reading.scan.listings]


def _log_runs(connection: Connection, publication: Publication) -> None:
    now, rows = clock.now(), []
    for reading in publication.readings:
        ending = reading.scan or reading.error
        assert ending is not None
        detail = reading.left_out or (reading.scan.note if reading.scan else str(reading.error))
        rows.append(
            {
                "snapshot_id": publication.snapshot_id,
                "source": reading.source.label,
                "outcome": ending.outcome.value,
                "detail": printable(detail),
                "raw_count": len(reading.entries),
                "classified_count": reading.classified_count,
                "public_count": reading.public_count,
                "finished_at": now,
            }
        )
    connection.execute(scan_runs.delete().where(scan_runs.c.finished_at < now - SCAN_RUNS_KEPT))
    insert_rows(connection, scan_runs, rows)
