"""Reads what comes from outside: JSON requests in any of their spellings, and remote workers' uploads."""

import json
import re
from dataclasses import dataclass
from typing import Annotated, Any, get_args

import msgspec

from pdtbf.base.reasons import Reason
from pdtbf.base.urls import normalize, route_of
from pdtbf.protocol.messages import BAD_REQUEST, AnyRequest, Refusal, UploadFile, UploadTasks
from pdtbf.protocol.work import Link

MAX_NESTING = 128
_OLD_KEYS = {"CLIENT_ID": "client_id", "CLIENT_NAME": "client_name"}
# What programs write for "no error", in lower case.
_NO_ERROR = ("", "0", "null", "none", "nil", "false", "undefined", "ok", "success")
_Status = Annotated[int, msgspec.Meta(ge=100, le=999)]
_REQUEST_TYPES = [each.__struct_config__.tag for each in get_args(AnyRequest) if each is not UploadFile]
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
# Most URLs are normal at a glance, and the parser takes five times as long to say so.
_plainly_normal = re.compile(
    r"""
    https?://(?:(?!xn--)[a-z0-9-]++\.)*+(?!xn--)[a-z][a-z0-9-]*+  # no punycode, address or port
    (?:/(?!\.|%2[eE])[\w.~%!$&()*+,;=:@-]*+)++                   # no dot segment
    (?:\?[\w.~%!$&()*+,;=:@/?-]*+)?
    """,
    re.ASCII | re.VERBOSE,
).fullmatch


@dataclass(slots=True)
class UploadedPage:
    url: str
    records: list[dict[str, Any]]
    # Set by a client that could not get the page.
    status: int | None
    error: str | None

    @property
    def has_failed(self) -> bool:
        return self.error is not None or not 200 <= (self.status or 200) < 300


def parse_json_request(frame: bytes | bytearray) -> tuple[AnyRequest, bool]:
    """Also says whether the old spelling was used. Raises DecodeError for what is not JSON at all."""
    _check_nesting(frame)
    try:
        # Not msgspec: what other languages write may hold NaN, half a surrogate pair or a huge integer.
        data = json.loads(frame.decode("utf-8-sig"), parse_int=_parse_int)
    except ValueError as error:
        raise msgspec.DecodeError(f"it is not UTF-8 JSON ({error})") from error
    if not isinstance(data, dict):
        raise Refusal(BAD_REQUEST, "a message must be a JSON object")
    if data.get("request_type") not in _REQUEST_TYPES:
        raise Refusal(BAD_REQUEST, f"request_type must be one of: {', '.join(_REQUEST_TYPES)}")
    old_spelling = any(key in data for key in _OLD_KEYS)
    for old, new in _OLD_KEYS.items():
        if old in data:
            data.setdefault(new, data.pop(old))
    try:
        return msgspec.convert(data, AnyRequest, strict=False), old_spelling
    except (msgspec.ValidationError, OverflowError) as error:
        raise Refusal(BAD_REQUEST, str(error)) from error


def uploaded_pages(items: Any) -> list[UploadedPage]:
    if isinstance(items, dict) and "url" not in items and "items" in items:
        items = items["items"]
    if isinstance(items, dict):
        items = [items]
    if not isinstance(items, list):
        raise Refusal(BAD_REQUEST, 'items must be a list of {"url": ..., "items": [records]}')
    return [_uploaded_page(number, each) for number, each in enumerate(items)]


def _uploaded_page(number: int, page: Any) -> UploadedPage:
    if not isinstance(page, dict) or not isinstance(page.get("url"), str):
        raise Refusal(BAD_REQUEST, f"items[{number}] must be an object with the leased URL in `url`")
    status, error = _status(number, page.get("status")), _error(page.get("error"))
    records = page.get("items") or page.get("data") or page.get("items", page.get("data"))
    # With a list or an object under another name, it is more likely that the records are there than that it has none.
    if records is None and (status or error):
        has_failed = UploadedPage("", [], status, error).has_failed
        records = (
            [] if has_failed or not any(each and isinstance(each, list | dict) for each in page.values()) else None
        )
    if isinstance(records, dict):
        records = [records]
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise Refusal(BAD_REQUEST, f"items[{number}].items must be a list of objects, empty if there are no records")
    uploaded = UploadedPage(page["url"], records, status, error)
    if uploaded.has_failed and any(records):
        raise Refusal(
            BAD_REQUEST,
            f"items[{number}] has records, but its status or error says that it failed; send only one of the two",
        )
    return uploaded


def _status(number: int, written: Any) -> int | None:
    if not written:
        return None
    try:
        return int(msgspec.convert(written, _Status, strict=False))
    except (msgspec.ValidationError, UnicodeError):
        raise Refusal(BAD_REQUEST, f"in items[{number}], status must be an HTTP status, such as 200") from None


def _error(written: Any) -> str | None:
    if not written or str(written).strip().lower() in _NO_ERROR:
        return None
    return written if isinstance(written, str) else json.dumps(written)


def _parse_int(digits: str) -> int | str:
    # Python refuses to convert very long ones, and they are stored as text in any case.
    return int(digits) if len(digits) < 100 else digits


def _check_nesting(frame: bytes | bytearray) -> None:
    if frame.count(b"[") + frame.count(b"{") <= MAX_NESTING:
        return
    import numpy as np

    brackets = np.frombuffer(_STRING.sub(b"", frame).translate(None, _NOT_BRACKETS), dtype=np.uint8)
    steps = ((brackets == ord("[")) | (brackets == ord("{"))).astype(np.int8) * 2 - 1
    if len(steps) and steps.cumsum(dtype=np.int32).max() > MAX_NESTING:
        raise msgspec.DecodeError(f"it is nested more than {MAX_NESTING} deep")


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
    return _plainly_normal(link.url) is not None or f"{normalize(link.url)}{route_of(link.url)}" == link.url
