"""`fetch.cache`: the pages as they were fetched, so that other rules can be run over them."""

import msgspec

from pdtbf.config.schema import Config
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.frontier.ledger import Ledger, Row
from pdtbf.protocol.work import Body
from pdtbf.request import Options

_FIND = """
SELECT {column} FROM bodies AS asked JOIN bodies AS final ON final.request = coalesce(asked.target, asked.request)
WHERE asked.request = ? AND final.body IS NOT NULL
"""


class Bodies:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self._ledger = ledger
        self._fingerprints = Fingerprinter(config.dedup, ledger.masker.url_secrets)

    def put(self, row: Row, final_options: Options | None, body: Body) -> None:
        """`row` is the leased request, which may be a late hop of the one that rules will ask for."""
        while row.options is not None and row.options.hops and row.parent is not None:
            row = self._ledger.row(row.parent)
        asked, final = self._key(row.url, row.options), self._key(body.url, final_options)
        body = msgspec.structs.replace(body, url=self._ledger.masker.mask_url(body.url))
        insert = "INSERT OR REPLACE INTO bodies VALUES (?, ?, ?)"
        self._ledger.with_next_commit(insert, final, None, msgspec.msgpack.encode(body), size=len(body.packed))
        if asked != final:
            self._ledger.with_next_commit(insert, asked, final, None)

    def has(self, url: str, options: Options | None) -> bool:
        return self._ledger.db.execute(_FIND.format(column=1), (self._key(url, options),)).fetchone() is not None

    def get(self, row: Row) -> Body | None:
        found = self._ledger.db.execute(
            _FIND.format(column="final.body"), (self._key(row.url, row.options),)
        ).fetchone()
        if found is None:
            return None
        body = msgspec.msgpack.decode(found[0], type=Body)
        body.url = self._ledger.masker.unmask_url(body.url)
        return body

    def _key(self, url: str, options: Options | None) -> bytes:
        # With no task in it: new rules may send a page to another.
        return self._fingerprints.of("", url, options)
