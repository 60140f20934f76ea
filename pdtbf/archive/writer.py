"""The master's archive: pages gather in memory, and reach the disk just before the commit that marks them done."""

from pathlib import Path

import zstandard

from pdtbf.archive.files import NumberedFiles
from pdtbf.archive.redaction import Redactor
from pdtbf.archive.warc_records import info_record, response_record
from pdtbf.config import Source
from pdtbf.fetch.packed_bodies import unpack
from pdtbf.frontier.ledger import Row
from pdtbf.protocol.work import Body, Outcome, Page
from pdtbf.reasons import Reason

# A sitemap may be this large whatever `fetch.max_body_mb` says.
_SITEMAP_MB = 50


class Archive:
    def __init__(self, source: Source, folder: str) -> None:
        self._folder = folder
        self._redactor = Redactor(source)
        self._most_bytes = max(source.config.fetch.max_body_mb, _SITEMAP_MB) * 2**20
        self._files = NumberedFiles(Path(folder), info_record)
        self._pending: list[bytes] = []

    def add(self, row: Row, page: Page) -> None:
        """Fails a page that cannot be archived, so that it is never counted as done."""
        body = page.body
        if body is None or page.outcome != Outcome.DONE:
            return
        if row.options is not None and row.options.sitemap and body.url.endswith("/robots.txt"):
            # The worker may have made this reply up, from the rules that it was sent.
            return
        content = self._content(body)
        if content is None:
            page.outcome, page.reason, page.body = Outcome.FAILED, Reason.BAD_ENCODING, None
            page.detail = "its worker sent a damaged copy for the archive"
        else:
            self._pending.append(response_record(body, content, self._redactor))

    def flush(self) -> str | None:
        """Returns what is wrong, if the pages could not be written. They are then kept for the next try."""
        if self._pending:
            try:
                self._files.append(b"".join(self._pending))
            except OSError as error:
                return (
                    f"the archive in {self._folder} cannot be written ({error.strerror}); "
                    "make room on its disk, and the crawl goes on"
                )
            self._pending.clear()
        return None

    def close(self) -> None:
        self._files.close()

    def _content(self, body: Body) -> bytes | None:
        try:
            # Unpacking allocates whatever size the frame claims.
            if zstandard.frame_content_size(body.packed) > self._most_bytes:
                return None
        except zstandard.ZstdError:
            return None
        reply = unpack(body)
        return None if reply is None else reply.body
