"""Replaces the config's credentials wherever a site repeats them: in a URL, a header or the page itself."""

import html
import json
import re
from base64 import b64encode
from urllib.parse import quote, quote_plus

from pdtbf.config import Source
from pdtbf.config.redact import MIN_SECRET_CHARS, is_credential, named_as_secrets


class Redactor:
    def __init__(self, source: Source) -> None:
        self._markers: dict[bytes, bytes] = {}
        for name, value in _credentials(source):
            if len(value) >= MIN_SECRET_CHARS:
                spellings = (value, quote_plus(value), quote(value), html.escape(value), json.dumps(value)[1:-1])
                for spelling in spellings:
                    self._markers.setdefault(spelling.encode(errors="replace"), f"${{{name}}}".encode())
        # Longest first, in case one holds another.
        self._any = re.compile(b"|".join(map(re.escape, sorted(self._markers, key=len, reverse=True))))

    def hide(self, data: bytes) -> bytes:
        if not any(spelling in data for spelling in self._markers):
            return data
        return self._any.sub(lambda found: self._markers[found[0]], data)


def _credentials(source: Source) -> list[tuple[str, str]]:
    config, auth = source.config, source.config.auth
    found = list(named_as_secrets(source.secrets).items())
    named = [config.fetch.headers, config.login.fields if config.login else {}]
    for task in config.tasks:
        named += [entry.headers for entry in (*task.start_urls, *task.follow) if not isinstance(entry, str)]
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
