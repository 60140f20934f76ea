"""A request's identity, in 16 bytes. Stored state and record ids depend on it, so it must never change."""

import re
import string
from fnmatch import translate

from msgspec.structs import replace
from xxhash import xxh3_128_digest

from pdtbf.base.request import Options
from pdtbf.base.secrets import Secrets
from pdtbf.config.schema import Dedup

FINGERPRINT_BYTES = 16
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_PATH_PARAMETER = re.compile(r";([^/;=]*)=[^/;]*")
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")


def _canonical_escape(match: re.Match[str]) -> str:
    character = chr(int(match[0][1:], 16))
    return character if character in _UNRESERVED else match[0].upper()


def _name_of(parameter: str) -> str:
    return parameter.partition("=")[0]


def derived(fingerprint: bytes, label: str) -> bytes:
    """An identity for something that belongs to a request but must never be taken for it."""
    return xxh3_128_digest(fingerprint + label.encode("utf-8", "replace"))


class Fingerprinter:
    def __init__(self, settings: Dedup, secrets: dict[str, str] | None = None) -> None:
        """`secrets` count by their names, so that a request stays the same one when its key is replaced."""
        self.secrets = Secrets(secrets.items()) if secrets else None
        self._url_only = settings.fingerprint == "url"
        self._headers = sorted(name.lower() for name in settings.headers)
        patterns = "|".join(map(translate, settings.ignore_params))
        self._ignored = re.compile(patterns).match if patterns else None

    def canonical(self, url: str) -> str:
        """One spelling for the normalised URLs that differ in escapes, parameter order or ignored parameters."""
        if "%" in url:
            url = _ESCAPE.sub(_canonical_escape, url)
        if "#" in url:
            # A route has a query of its own.
            page, route = map(self._without_ignored, url.split("#", 1))
            # Without its parameters it may be the home page, which has no route.
            return f"{page}#{route}" if route.strip("!/") else page
        return self._without_ignored(url)

    def _without_ignored(self, url: str) -> str:
        ignored = self._ignored
        if ignored and ";" in url:
            path, mark, query = url.partition("?")
            url = _PATH_PARAMETER.sub(lambda found: "" if ignored(found[1]) else found[0], path) + mark + query
        if "?" not in url:
            return url
        path, _, query = url.partition("?")
        kept = [part for part in query.split("&") if part and not (ignored and ignored(_name_of(part)))]
        # By name alone: the order of a repeated parameter's values can matter to a site.
        kept.sort(key=_name_of)
        return f"{path}?{'&'.join(kept)}" if kept else path

    def identity(self, task: str, url: str, options: Options | None) -> bytes:
        """Everything that tells this request from others."""
        if options is not None and options.file:
            # As its path does, it depends on the URL's very spelling, and on no task.
            return f"\0{url}\0file".encode("utf-8", "replace")
        if self.secrets:
            url = self.secrets.for_identity(url)
            if options is not None and options.body:
                options = replace(
                    options, body=self.secrets.for_identity(options.body.decode("latin-1")).encode("latin-1")
                )
        text = f"{task}\0{self.canonical(url)}".encode("utf-8", "replace")
        if options is None:
            return text
        if options.sitemap:
            text += b"\0sitemap"
        if self._url_only:
            return text
        if self._headers and options.headers:
            sent = {name.lower(): value for name, value in options.headers.items()}
            text += "".join(f"\0{name}:{sent[name]}" for name in self._headers if name in sent).encode()
        if options.method != "GET" or options.body:
            text += b"\0\0%b\0%b" % (options.method.encode(), options.body or b"")
        return text

    def of(self, task: str, url: str, options: Options | None = None) -> bytes:
        return xxh3_128_digest(self.identity(task, url, options))

    def of_many(self, task: str, urls: list[str], options: Options | None) -> list[bytes]:
        if self.secrets or self._ignored or (options is not None and self.identity("", "", options) != b"\0"):
            return [self.of(task, url, options) for url in urls]
        canonical = self.canonical
        return [
            xxh3_128_digest(f"{task}\0{canonical(url) if '?' in url or '%' in url else url}".encode("utf-8", "replace"))
            for url in urls
        ]


def split_fingerprints(joined: bytes) -> list[bytes]:
    ends = range(FINGERPRINT_BYTES, len(joined) + 1, FINGERPRINT_BYTES)
    return [joined[end - FINGERPRINT_BYTES : end] for end in ends]
