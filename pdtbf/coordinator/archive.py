"""`fetch.warc`: pages gather as WARC records, and reach the disk just before the commit that marks them done."""

import gzip
import re
import time
from base64 import b64encode
from http.client import responses
from io import BytesIO
from pathlib import Path
from typing import Any

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from pdtbf.base import __version__
from pdtbf.base.reasons import Reason
from pdtbf.base.request import is_token
from pdtbf.base.secrets import Secrets, is_credential, named_as_secrets
from pdtbf.base.urls import without_userinfo
from pdtbf.config import Source
from pdtbf.config.schema import RequestShape
from pdtbf.coordinator.archive_files import NumberedFiles
from pdtbf.fetch.visit import SITEMAP_BYTES
from pdtbf.protocol.work import Body, Outcome, PageReport, unpack
from pdtbf.state.crawl_db import Row

# They describe the bytes that were sent, and the body is kept decoded.
_OF_THE_TRANSFER = frozenset(
    {"content-encoding", "content-length", "transfer-encoding", "trailer", "content-md5", "digest"}
    | {"content-digest", "repr-digest"}
)
_UNPRINTABLE = re.compile(rb"[^\t -~]")
# The master compresses every page, and warcio's own level is the slowest.
_GZIP_LEVEL = 3


class Archive:
    def __init__(self, source: Source, folder: str) -> None:
        self._folder = folder
        self._secrets = Secrets(_credentials(source))
        self._most_bytes = max(source.config.fetch.max_body_mb * 2**20, SITEMAP_BYTES)
        self._files = NumberedFiles(Path(folder), _info_record)
        self._pending: list[bytes] = []

    def add(self, row: Row, page: PageReport) -> None:
        """Fails a page that cannot be archived, so that it is never counted as done."""
        body = page.body
        if body is None or page.outcome != Outcome.DONE:
            return
        if row.options is not None and row.options.sitemap and body.url.endswith("/robots.txt"):
            # The worker may have made this reply up, from the rules that it was sent.
            return
        reply = unpack(body, self._most_bytes)
        if reply is None:
            page.outcome, page.reason, page.body = Outcome.FAILED, Reason.BAD_ENCODING, None
            page.detail = "its worker sent a damaged copy for the archive"
        else:
            self._pending.append(_response_record(body, reply.body, self._secrets))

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


def _info_record(file_name: str) -> bytes:
    writer = WARCWriter(out := BytesIO(), gzip=False)
    info = {"software": f"pdtbf/{__version__}", "format": "WARC File Format 1.0"}
    return _member(writer, writer.create_warcinfo_record(file_name, info), out)


def _response_record(body: Body, content: bytes, secrets: Secrets) -> bytes:
    """In a gzip member of its own, with the config's credentials replaced wherever the site repeats them."""

    def printable(text: str) -> str:
        # Latin-1 gives back the bytes that were received.
        raw = secrets.hide(text).encode("latin-1", "replace")
        return _UNPRINTABLE.sub(lambda found: b"%%%02X" % found[0][0], raw).decode()

    if secrets:
        content = secrets.hide(content.decode("latin-1")).encode("latin-1", "replace")
    headers = [
        (name, printable(value))
        for name, value in body.headers.items()
        if is_token(name) and name.lower() not in _OF_THE_TRANSFER and not is_credential(name)
    ]
    headers.append(("content-length", str(len(content))))
    fields = {"WARC-Date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(body.fetched_at))}
    if body.method != "GET":
        fields["Pdtbf-Request-Method"] = printable(body.method)
    writer = WARCWriter(out := BytesIO(), gzip=False)
    record = writer.create_warc_record(
        printable(without_userinfo(body.url)),
        "response",
        payload=BytesIO(content),
        length=len(content),
        warc_headers_dict=fields,
        http_headers=StatusAndHeaders(f"{body.status} {responses.get(body.status, 'OK')}", headers, "HTTP/1.1"),
    )
    return _member(writer, record, out)


def _member(writer: Any, record: Any, out: BytesIO) -> bytes:
    writer.write_record(record)
    return gzip.compress(out.getvalue(), _GZIP_LEVEL, mtime=0)


def _credentials(source: Source) -> list[tuple[str, str]]:
    config, auth = source.config, source.config.auth
    found = list(named_as_secrets(source.secrets).items())
    named = [config.fetch.headers, *(step.fields for step in (config.login.forms if config.login else ()))]
    for task in config.tasks:
        entries: list[RequestShape] = [*task.starts, *task.follow]
        named += [entry.headers for entry in entries]
    for values in named:
        for name, value in values.items():
            if is_credential(name):
                found += [(name, value), (name, value.removeprefix("Bearer "))]
    if auth.bearer:
        found.append(("auth.bearer", auth.bearer))
    if auth.basic:
        pair = f"{auth.basic.user}:{auth.basic.password}".encode(errors="replace")
        found += [("auth.basic", auth.basic.password), ("auth.basic", b64encode(pair).decode())]
    return found
