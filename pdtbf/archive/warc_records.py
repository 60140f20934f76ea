"""A fetched page as a WARC record, in a gzip member of its own. Needs the `warc` extra."""

import gzip
import re
import time
from http.client import responses
from io import BytesIO
from typing import Any

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from pdtbf import __version__
from pdtbf.archive.redaction import Redactor
from pdtbf.config.redact import is_credential
from pdtbf.fetch.headers import is_token
from pdtbf.protocol.work import Body

# They describe the bytes that were sent, and the body is kept decoded.
_OF_THE_TRANSFER = frozenset(
    {"content-encoding", "content-length", "transfer-encoding", "trailer", "content-md5", "digest"}
    | {"content-digest", "repr-digest"}
)
_UNPRINTABLE = re.compile(rb"[^\t -~]")
_USERINFO = re.compile(r"\A(\w+://)[^/?#]*@")
# The master compresses every page, and warcio's own level is the slowest.
_GZIP_LEVEL = 3


def info_record(file_name: str) -> bytes:
    writer = WARCWriter(out := BytesIO(), gzip=False)
    info = {"software": f"pdtbf/{__version__}", "format": "WARC File Format 1.0"}
    return _member(writer, writer.create_warcinfo_record(file_name, info), out)


def response_record(body: Body, content: bytes, redactor: Redactor) -> bytes:
    def printable(text: str) -> str:
        # Latin-1 gives back the bytes that were received.
        raw = redactor.hide(text.encode("latin-1", "replace"))
        return _UNPRINTABLE.sub(lambda found: b"%%%02X" % found[0][0], raw).decode()

    content = redactor.hide(content)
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
        printable(_USERINFO.sub(r"\1", body.url)),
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
