import pytest

from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.connectors.dispatch import read_source
from pdtbf.catalog.normaliser import normalise
from pdtbf.catalog.settings.schema import Fetching, Settings, SourceSettings
from pdtbf.catalog.sources import Source
from pdtbf.catalog.staging import open_staging
from pdtbf.catalog.terms import Kind


@pytest.fixture
def read(tmp_path):
    """`read(kind, url)` gives a source's normalised scan, as the publisher would have it."""

    def read(kind, url, *, allow_private=True, **fetch):
        settings = Settings(allow_private=allow_private, fetch=Fetching(**{"retries": 0, **fetch}))
        with Client(settings) as client, open_staging(str(tmp_path / "staging.db")) as staging:
            source = Source(Kind(kind), url, SourceSettings(kind=kind, url=url))
            scan = read_source(source, client, staging, rescan=True)
        normalise(scan, allow_private)
        return scan

    return read
