"""Where a downloaded file goes. Stored records hold these paths, so a URL's path may never change."""

import hashlib
import re
import unicodedata
from typing import Self
from urllib.parse import unquote, urlsplit

_UNSAFE = re.compile(r"[^\w-]+")
_EXTENSION = re.compile(r"(?:\.tar)?\.[A-Za-z0-9]{1,8}\Z")
_DIGEST = re.compile(r"-([0-9a-f]{20})(?![0-9a-f])")
_MAX_PART_BYTES = 100
# Not `doc` or `xls`, under which names many sites export HTML.
_NEVER_HTML = re.compile(
    r"\.(?:jpe?g|png|gif|webp|avif|bmp|tiff?|pdf|epub|docx|xlsx|pptx|od[tsp]|csv|zip|t?gz|bz2|xz|7z|rar|tar|mp[34]|m4a"
    r"|mov|webm|wav|ogg|flac)\Z"
)


def file_path(url: str) -> str:
    """`HOST/NAME-HASH.EXT` for a normalized URL. Each part is a plain name, so the path cannot leave its folder."""
    parts = urlsplit(url)
    name = unquote(parts.path.rpartition("/")[2])
    extension = found[0] if (found := _EXTENSION.search(name)) else ""
    # A site must not be able to give two URLs one path, so the hash is a cryptographic one.
    digest = hashlib.sha256(url.encode()).hexdigest()[:20]
    host = ".".join(filter(None, map(_plain, parts.netloc.split("."))))[-_MAX_PART_BYTES:].lstrip(".")
    return f"{host or 'host'}/{_plain(name.removesuffix(extension)) or 'file'}-{digest}{extension.lower()}"


def cannot_be_a_page(url: str) -> bool:
    """Whether its file's extension rules out HTML."""
    return _NEVER_HTML.search(file_path(url)) is not None


def digests_in(text: str) -> list[str]:
    """The hashes of the paths that a text holds. A path's own is its last."""
    return _DIGEST.findall(text)


def _plain(text: str) -> str:
    safe = _UNSAFE.sub("-", unicodedata.normalize("NFC", text)).strip("-")
    return safe.encode()[:_MAX_PART_BYTES].decode(errors="ignore")


class FileRef(str):
    """The value of an `as: file` field: the file's path, which remembers the URL that it is to be fetched from."""

    __slots__ = ("url",)
    url: str

    def __new__(cls, url: str) -> Self:
        self = super().__new__(cls, file_path(url))
        self.url = url
        return self

    def __getnewargs__(self) -> tuple[str]:
        return (self.url,)
