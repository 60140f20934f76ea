"""Keeps the config's secrets out of stored requests: a marker is stored, and today's value is sent.

A marker is `<salt:NAME:number>`. A site cannot know the salt, so crawled text can never pose as a marker and be sent
as a secret. The number says how the value was spelled.
"""

import html
import json
import re
from collections.abc import Callable
from functools import cache
from urllib.parse import quote, quote_plus

import msgspec

from pdtbf.base.request import Options
from pdtbf.base.secrets import Secrets, named_as_secrets
from pdtbf.base.urls import normalize, route_of

# A variable that is not named as a secret is masked only in the first few spellings, those that a config can hold.
_CONFIG_SPELLINGS = 3
_ENCODED_ONCE, _ENCODED_TWICE = 5, 6


@cache
def _spellings(value: str) -> tuple[str, ...]:
    """Stored markers name these by position, so a new one goes last."""
    raw, in_json = value.encode("utf-8", "replace"), json.dumps(value, ensure_ascii=False)[1:-1]
    # As the URL standard escapes a query and a path.
    in_query, in_path = quote(raw, "!$%&()*+,/:;=?@[\\]^`{|}"), quote(raw.replace(b"\\", b"/"), "!$%&'()*+,/:;=@[]|")
    once, twice = quote(raw, ""), quote_plus(quote_plus(raw))
    return value, quote_plus(raw), in_json, in_query, in_path, once, twice, quote_plus(in_json), html.escape(value)


class Masker:
    def __init__(self, values: dict[str, str], salt: str) -> None:
        self._values = values
        self._salt = salt
        self._marker = re.compile(rf"<{salt}:([^<>]+):(\d)>")
        self._all = Secrets(values.items())
        self.named = named_as_secrets(values)
        self._named = Secrets(self.named.items())

    def mask_url(self, url: str) -> str:
        return self._named.replace(url, self._mark) if self.named else url

    def mask_text(self, text: str) -> str:
        return self._all.replace(text, self._mark)

    def unmask(self, stored: str) -> str:
        return self._marker.sub(self._value_of, stored)

    def unmask_url(self, stored: str) -> str:
        if "<" not in stored or (url := self.unmask(stored)) == stored:
            return stored
        # A key that has been replaced may need escapes that the last one did not.
        return normal + route_of(url) if (normal := normalize(url)) else url

    def readable(self, stored: str) -> str:
        """With each marker, and any secret that an older pdtbf left unmasked, as `${NAME}`."""
        return self._named.hide(self._marker.sub(r"${\1}", stored))

    def encode(self, options: Options) -> bytes:
        return msgspec.msgpack.encode(self._swap(options, self.mask_text, self.mask_url))

    def decode(self, stored: bytes) -> Options:
        return self._swap(msgspec.msgpack.decode(stored, type=Options), self.unmask, self.unmask)

    def _mark(self, name: str, found: re.Match[str]) -> str:
        value, spelled = self._values[name], found[0]
        known = _spellings(value)[: None if name in self.named else _CONFIG_SPELLINGS]
        if spelled in known:
            return f"<{self._salt}:{name}:{known.index(spelled)}>"
        # A site's own way of escaping means the same as ours.
        number = _ENCODED_TWICE if "%25" in spelled and "%" not in value else _ENCODED_ONCE
        return f"<{self._salt}:{name}:{number}>" if name in self.named else spelled

    def _value_of(self, marker: re.Match[str]) -> str:
        return _spellings(self._values[marker[1]])[int(marker[2])] if marker[1] in self._values else marker[0]

    def _swap(self, options: Options, in_request: Callable[[str], str], in_carry: Callable[[str], str]) -> Options:
        def swapped(data: bytes | None, swap: Callable[[str], str]) -> bytes | None:
            return data and swap(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

        if not self._all:
            return options
        return msgspec.structs.replace(
            options,
            headers={name: in_request(value) for name, value in options.headers.items()},
            request_url=options.request_url and in_request(options.request_url),
            alias=options.alias and in_request(options.alias),
            body=swapped(options.body, in_request),
            carry=swapped(options.carry, in_carry),
        )
