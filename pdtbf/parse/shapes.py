"""Turns `method`, `json`, `form` and `headers` into a request's options."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import msgspec

from pdtbf.config.schema import RequestShape
from pdtbf.errors import ConfigError, KeyPath
from pdtbf.parse.json_values import as_string
from pdtbf.request import Options

FORM_TYPE = "application/x-www-form-urlencoded"

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.A)
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f]")


def check_shape(shape: RequestShape, key: KeyPath) -> None:
    if shape.json is not None and shape.form is not None:
        raise ConfigError("a request has one body; keep either `json` or `form`", (*key, "form"))
    if shape.method is not None and not _TOKEN.fullmatch(shape.method):
        raise ConfigError(f"{shape.method!r} is not an HTTP method; try GET or POST", (*key, "method"))
    if shape.json is not None and (shape.method or "").upper() in ("GET", "HEAD"):
        raise ConfigError(f"{shape.method} sends no body; use POST, or `form` for a query", (*key, "json"))
    for name, value in shape.headers.items():
        if not _TOKEN.fullmatch(name):
            raise ConfigError(f"{name!r} is not a valid header name", (*key, "headers", name))
        if _CONTROL.search(value):
            raise ConfigError(f"header {name} holds a line break or control code", (*key, "headers", name))
    try:
        build_request([], shape, None)
    except TypeError as exc:
        raise ConfigError(f"the body cannot be sent as JSON ({exc})", key) from exc


def build_request(urls: list[str], shape: RequestShape, carry: bytes | None) -> tuple[list[str], Options]:
    """A form sent by GET goes into the URLs, as a browser's does."""
    has_body = shape.json is not None or shape.form is not None
    method = shape.method.upper() if shape.method else "POST" if has_body else "GET"
    headers = dict(shape.headers)
    body = None
    if shape.form is not None and method in ("GET", "HEAD"):
        if query := _encode_form(shape.form):
            urls = [f"{url}{'&' if '?' in url else '?'}{query}" for url in urls]
    elif has_body:
        body = msgspec.json.encode(shape.json) if shape.form is None else _encode_form(shape.form).encode()
        if not any(name.lower() == "content-type" for name in headers):
            headers["Content-Type"] = "application/json" if shape.form is None else FORM_TYPE
    return urls, Options(method=method, body=body, headers=headers, carry=carry)


def _encode_form(form: Mapping[str, Any]) -> str:
    return urlencode(
        [
            (name, "" if item is None else as_string(item))
            for name, value in msgspec.to_builtins(form).items()
            for item in (value if isinstance(value, list | tuple) else (value,))
        ]
    )
