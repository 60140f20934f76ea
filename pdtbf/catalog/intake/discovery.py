"""Looks for Dujiao-Next shops in seed lists and search results. What passes waits in staging for a person."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.dialects.sqlite import insert

from pdtbf.base.errors import PdtbfError
from pdtbf.base.log import printable, say
from pdtbf.base.secrets import redact_uri
from pdtbf.base.urls import origin_of
from pdtbf.base.wording import counted
from pdtbf.catalog import clock
from pdtbf.catalog.addresses import BadAddress, shop_address
from pdtbf.catalog.classifier import Classifier
from pdtbf.catalog.connectors import dujiao_next
from pdtbf.catalog.connectors.client import STRANGERS_REMEDY, Budget, Client
from pdtbf.catalog.connectors.replies import challenge, looks_like_challenge
from pdtbf.catalog.connectors.schema_org import sitemap_links
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.db.tables import source_intakes
from pdtbf.catalog.listings import ScanError, one_source
from pdtbf.catalog.normaliser import normalise
from pdtbf.catalog.platforms import identity, source_key
from pdtbf.catalog.publish.gathering import SITES_AT_ONCE
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.staging import candidates, open_staging
from pdtbf.catalog.terms import Kind, Outcome, Status
from pdtbf.config.schema import UrlFile
from pdtbf.config.url_file import read_url_file

MAX_SITES = 100_000
BUDGET = Budget(reply_mb=16, source_mb=256, source_s=900, reply_remedy=STRANGERS_REMEDY, time_remedy=STRANGERS_REMEDY)


@dataclass(slots=True)
class Findings:
    added: int = 0
    known: int = 0
    passed_over: int = 0
    unread_lists: list[str] = field(default_factory=list)


def discover(settings: Settings, database: Database) -> Findings:
    findings, classifier, stop = Findings(), Classifier(settings), threading.Event()
    hits = _hits(settings, findings)
    with open_staging(settings.staging) as staging, ThreadPoolExecutor(SITES_AT_ONCE) as pool:
        known = _known_keys(settings, database, staging)
        new = [site for site in hits if identity(Kind.DUJIAO_NEXT, site) not in known]

        def examine(site: str) -> bool:
            try:
                with Client(settings, BUDGET, stop) as client, one_source():
                    name, detail = _vet(client, classifier, site)
            except ScanError as error:
                say(f"{site} is passed over: {error}")
                return False
            _stage(staging, site, name, detail, hits[site])
            say(f"{site} waits for review: {detail}")
            return True

        try:
            findings.added = sum(pool.map(examine, new))
        finally:
            stop.set()
    findings.known = len(hits) - len(new)
    findings.passed_over += len(new) - findings.added
    return findings


def _hits(settings: Settings, findings: Findings) -> dict[str, str]:
    """Each site's root, and the list that first named it."""
    readers: list[tuple[str, Callable[[Settings, str], Iterator[str]]]]
    readers = [(each, _seeds) for each in settings.discovery.seed_lists]
    readers += [(each, _search_results) for each in settings.discovery.searches]
    hits: dict[str, str] = {}
    for address, read in readers:
        label = printable(redact_uri(address) if "://" in address else address)
        try:
            for text in read(settings, address):
                try:
                    hits.setdefault(f"{origin_of(shop_address(text, settings.allow_private))}/", label)
                except BadAddress as error:
                    say(f"{text[:200]!r} is passed over: the URL {error}")
                    findings.passed_over += 1
                if len(hits) >= MAX_SITES:
                    raise PdtbfError(f"one run takes {MAX_SITES:,} sites; split the lists")
        except (ScanError, PdtbfError) as error:
            findings.unread_lists.append(f"Cannot read {label}: {error}")
    return hits


def _seeds(settings: Settings, address: str) -> Iterator[str]:
    """As a crawl's `start_urls_file` is read."""
    if "://" not in address:
        return (text for text, _, _ in read_url_file(UrlFile(path=address)))
    with Client(settings) as client, tempfile.NamedTemporaryFile(prefix="pdtbf-seeds-") as copy:
        if looks_like_challenge(reply := client.get(address)):
            raise challenge(address)
        copy.write(reply.body)
        copy.flush()
        try:
            return iter(list(_seeds(settings, copy.name)))
        except PdtbfError as error:
            raise PdtbfError(str(error).replace(copy.name, "its reply")) from error


def _search_results(settings: Settings, url: str) -> Iterator[str]:
    with Client(settings) as client:
        reply = client.get(url, accept="application/rss+xml, application/xml")
    if (groups := sitemap_links(reply, url)) is None:
        raise ScanError(Outcome.PARSE_ERROR, "it gave no RSS or Atom feed; check the address")
    return (each for links in groups for each in links.urls)


def _known_keys(settings: Settings, database: Database, staging: Database) -> set[str]:
    """Rejected ones too: a person need not say no twice."""
    keys = {identity(Kind(each.kind), each.url) for each in settings.sources if each.url}
    for store, table in ((database, source_intakes), (staging, candidates)):
        with store.reading() as connection:
            rows = connection.execute(select(table.c.kind, table.c.url).where(table.c.source_key.is_not(None)))
            keys.update(identity(Kind(row.kind), row.url) for row in rows)
    return keys


def _vet(client: Client, classifier: Classifier, site: str) -> tuple[str, str]:
    try:
        scan = dujiao_next.read(client, site)
    except ScanError as error:
        if error.is_lasting or error.outcome == Outcome.CHALLENGE_REQUIRED:
            raise ScanError(error.outcome, f"it has no Dujiao-Next API that can be read ({error})") from error
        raise
    normalise(scan, client.settings.allow_private)
    matches = [each for each in scan.listings if (verdict := classifier.classify(each)) and not verdict.doubt]
    if not matches:
        raise ScanError(Outcome.FAILED, f"none of its {counted(len(scan.listings), 'listing')} matches a product")
    return scan.name, f"{len(matches):,} of {counted(len(scan.listings), 'listing')} match, such as: {matches[0].name}"


def _stage(staging: Database, site: str, name: str, detail: str, found_in: str) -> None:
    row = insert(candidates).values(
        status=Status.PENDING_REVIEW,
        kind=Kind.DUJIAO_NEXT,
        url=site,
        source_key=source_key(Kind.DUJIAO_NEXT, site),
        name=name,
        detail=detail,
        note=found_in,
        created_at=clock.now(),
        updated_at=clock.now(),
    )
    with staging.writing(Lock.INTAKES) as connection:
        connection.execute(row.on_conflict_do_nothing())
