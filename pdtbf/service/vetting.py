"""Checks on an upload from a worker that this run did not fork, beyond what its types already promise."""

import re

import msgspec

from pdtbf.protocol.messages import BAD_REQUEST, Refusal, UploadTasks
from pdtbf.protocol.work import Link
from pdtbf.reasons import Reason
from pdtbf.urls import normalize

# Most URLs are normal at a glance, and the parser takes five times as long to say so.
_plainly_normal = re.compile(
    r"""
    https?://(?:(?!xn--)[a-z0-9-]++\.)*+(?!xn--)[a-z][a-z0-9-]*+  # no punycode, address or port
    (?:/(?!\.|%2[eE])[\w.~%!$&()*+,;=:@-]*+)++                   # no dot segment
    (?:\?[\w.~%!$&()*+,;=:@/?-]*+)?
    """,
    re.ASCII | re.VERBOSE,
).fullmatch


class _Stamp(msgspec.Struct, rename={"id": "_id", "fetched_at": "_fetched_at"}):
    id: str
    fetched_at: str


_read_stamp = msgspec.json.Decoder(_Stamp).decode


def vet(upload: UploadTasks) -> None:
    for page in upload.pages:
        for record in page.records:
            try:
                record.data.decode()
                is_sound = _read_stamp(record.data).id == record.id
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                is_sound = False
            if not is_sound:
                raise Refusal(BAD_REQUEST, "a record's data must be a JSON object with its _id and _fetched_at")
        if page.final is not None and not _is_normal(page.final):
            raise Refusal(BAD_REQUEST, "a page's final URL must be a normalised http or https URL")
        for link in page.links:
            # Scope reads the host off the URL's text, which is right only for a normalised one.
            if link.skip is None and not _is_normal(link):
                link.skip = Reason.BAD_URL


def _is_normal(link: Link) -> bool:
    return _plainly_normal(link.url) is not None or normalize(link.url) == link.url
