"""Keeps the config's secrets out of stored requests: a marker is stored, and today's value is sent."""

import json
import re
from urllib.parse import quote_plus

import msgspec

from pdtbf.config.redact import MIN_SECRET_CHARS, named_as_secrets
from pdtbf.request import Options


class Masker:
    def __init__(self, secrets: dict[str, str], salt: str) -> None:
        """A site cannot know `salt`, so crawled text can never pose as a marker and be sent as a secret."""
        self._marker = re.compile(rf"<{salt}:([^<>]+):\d>")
        markers: dict[bytes, bytes] = {}
        self._back: list[tuple[bytes, bytes]] = []
        for name, value in sorted(secrets.items(), key=lambda pair: -len(pair[1])):
            if len(value) >= MIN_SECRET_CHARS:
                spellings = (value, quote_plus(value), json.dumps(value, ensure_ascii=False)[1:-1])
                for number, spelling in enumerate(spellings):
                    pair = (f"<{salt}:{name}:{number}>".encode(), spelling.encode("utf-8", "replace"))
                    markers.setdefault(pair[1], pair[0])
                    self._back.append(pair)
        self._forth = list(markers.items())
        self.url_secrets = named_as_secrets(secrets)
        names = tuple(f"<{salt}:{name}:".encode() for name in self.url_secrets)
        self._in_urls = [(spelling, marker) for spelling, marker in self._forth if marker.startswith(names)]
        self.touches_urls = bool(self._in_urls)

    def mask_url(self, url: str) -> str:
        return _replace(url.encode(), self._in_urls).decode() if self._in_urls else url

    def unmask_url(self, url: str) -> str:
        return _replace(url.encode(), self._back).decode() if "<" in url else url

    def readable(self, stored: str) -> str:
        """With each marker as `${NAME}`."""
        return self._marker.sub(r"${\1}", stored)

    def mask_text(self, text: str) -> str:
        return _replace(text.encode("utf-8", "replace"), self._forth).decode()

    def encode(self, options: Options) -> bytes:
        return msgspec.msgpack.encode(_swap(options, self._forth))

    def decode(self, stored: bytes) -> Options:
        return _swap(msgspec.msgpack.decode(stored, type=Options), self._back)


def _replace(data: bytes, pairs: list[tuple[bytes, bytes]]) -> bytes:
    for old, new in pairs:
        data = data.replace(old, new)
    return data


def _swap(options: Options, pairs: list[tuple[bytes, bytes]]) -> Options:
    if not pairs or not (options.headers or options.body or options.request_url):
        return options
    return msgspec.structs.replace(
        options,
        headers={name: _replace(value.encode(), pairs).decode() for name, value in options.headers.items()},
        request_url=options.request_url and _replace(options.request_url.encode(), pairs).decode(),
        body=options.body and _replace(options.body, pairs),
    )
