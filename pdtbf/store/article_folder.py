"""`-o FOLDER/`: a Markdown file for each article, and an llms.txt that lists them.

A file is ours if it is named after the URL in its own front matter. So there is no list of them to lose in a crash.
"""

import fcntl
import hashlib
import heapq
import json
import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from pdtbf.base.errors import PdtbfError, UsageError
from pdtbf.base.wording import counted
from pdtbf.store.records import META_FIELDS

INDEX = "llms.txt"
REMEDY = "crawl with --extract article or a rule {type: article}, or give -o a file such as records.jsonl"

_INDEX_SIGN = "> Articles saved by pdtbf, one Markdown file each."
_STAGE = ".pdtbf-export"
_PAGE_ENDING = re.compile(r"\.(?:x?html?|php|aspx?|md)(?=[/?#]|\Z)")
_UNSAFE = re.compile(r"\W{2,}|[^\w.]")
_MAX_STEM_BYTES = 150
_OUR_NAME = re.compile(r".*-[0-9a-f]{20}\.md")
_HEAD = b"---\nurl: "
_MAX_HEAD_BYTES = 1 << 20
_PLAIN_KEY = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)\Z)[a-z][a-z\d_]*")
# What JSON allows in a string and YAML does not, and the dashes at which simple readers end the front matter.
_TO_ESCAPE = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]|(?<=--)-")
_MARKUP = re.compile(r"[\\\[\]<>`*&]")
_MAX_TITLE_CHARS = 300
_KEPT_IN_URLS = "%/:?#[]@!$&'()*+,;="
_ENTRIES_IN_MEMORY = 100_000


def is_folder(output: str) -> bool:
    return output.endswith("/")


def check_folder(output: str) -> Path:
    """Raises UsageError unless articles can be written there. It makes nothing."""
    path = Path(os.path.realpath(os.path.expanduser(output)))
    try:
        tempfile.TemporaryFile(dir=next(each for each in (path, *path.parents) if each.exists())).close()
        is_foreign = (path / INDEX).exists() and _INDEX_SIGN.encode() not in _start_of(path / INDEX).splitlines()
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}; choose a folder that you may write to") from error
    if is_foreign:
        raise UsageError(f"{output}{INDEX} is not pdtbf's, and would be replaced; move it, or choose another folder")
    return path


def file_name(url: str) -> str:
    """`HOST-PATH-HASH.md`. A site must not be able to give two URLs one name, so the hash is a cryptographic one."""
    words = _PAGE_ENDING.sub("", unquote(url.partition("://")[2].removeprefix("www.")))
    stem = _UNSAFE.sub("-", unicodedata.normalize("NFC", words)).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    return f"{stem.strip('.-') or 'page'}-{hashlib.sha256(url.encode()).hexdigest()[:20]}.md"


class ArticleFolder:
    """Articles wait in a hidden folder until all are written, so an export that fails there changes nothing.

    Names are bytes in UTF-8, as the index spells them, whatever the locale.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stage = path / _STAGE
        # The index's entries: the latest in memory, and the others in sorted files.
        self._entries: list[str] = []
        self._runs: list[Path] = []
        self.written = self.others = self.repeated = self.removed = 0

    def stage(self, records: Iterable[dict[str, Any]]) -> None:
        for record in records:
            url, markdown = record.get("_url"), record.get("markdown")
            if not (isinstance(url, str) and isinstance(markdown, str)):
                self.others += 1
                continue
            name = file_name(url)
            try:
                with open(self._staged(name.encode()), "xb") as file:
                    file.write(f"{_front_matter(record)}\n{markdown}\n".encode())
            except FileExistsError:
                self.repeated += 1
            else:
                self.written += 1
                self._list(url, name, str(record.get("title") or url))
        if self.others and not self.written:
            others = counted(self.others, "record")
            raise UsageError(f"a folder holds articles, and of {others} none has the field markdown; {REMEDY}")

    def publish(self, is_complete: bool) -> None:
        """Unless it is complete, an earlier export may hold articles that this one lacks, and they stay."""
        with (self._stage / INDEX).open("w", encoding="utf-8") as index:
            index.writelines(self._index_lines())
        if is_complete:
            self._remove_stale()
        for entry in self._sorted_entries():
            name = entry.split("\t")[1].encode()
            os.replace(self._staged(name), os.path.join(bytes(self._path), name))
        if is_complete or not (self._path / INDEX).exists():
            (self._stage / INDEX).replace(self._path / INDEX)

    def _staged(self, name: bytes) -> bytes:
        # What a killed export leaves must not pass for an article.
        return os.path.join(bytes(self._stage), name + b".new")

    def _list(self, url: str, name: str, title: str) -> None:
        shown = _as_text(" ".join(title.split())[:_MAX_TITLE_CHARS])
        self._entries.append(f"{quote(url, safe=_KEPT_IN_URLS)}\t{name}\t{shown}\n")
        if len(self._entries) == _ENTRIES_IN_MEMORY:
            self._runs.append(run := self._stage / str(len(self._runs)))
            run.write_text("".join(sorted(self._entries)), "utf-8")
            self._entries.clear()

    def _sorted_entries(self) -> Iterator[str]:
        with ExitStack() as stack:
            runs = [stack.enter_context(run.open(encoding="utf-8")) for run in self._runs]
            yield from heapq.merge(sorted(self._entries), *runs)

    def _index_lines(self) -> Iterator[str]:
        yield f"# {_as_text(self._path.name) or 'Articles'}\n\n{_INDEX_SIGN}\n"
        section = None
        for entry in self._sorted_entries():
            url, name, title = entry[:-1].split("\t")
            if (site := url.partition("://")[2].partition("/")[0]) != section:
                yield f"\n## {_as_text(section := site)}\n\n"
            yield f"- [{title}]({name}): <{url}>\n"

    def _remove_stale(self) -> None:
        with os.scandir(bytes(self._path)) as entries:
            for entry in entries:
                name = entry.name.decode(errors="replace")
                may_be_ours = _OUR_NAME.fullmatch(name) and entry.is_file(follow_symlinks=False)
                if may_be_ours and not os.path.exists(self._staged(entry.name)) and _is_ours(entry.path, name):
                    os.unlink(entry.path)
                    self.removed += 1


@contextmanager
def open_folder(output: str) -> Iterator[ArticleFolder]:
    path = check_folder(output)
    is_new = not path.exists()
    try:
        path.mkdir(parents=True, exist_ok=True)
        with _alone_in(path, output):
            yield ArticleFolder(path)
    except OSError as error:
        raise PdtbfError(f"cannot write {output}: {error.strerror}; free some space or choose another path") from error
    finally:
        if is_new:
            with suppress(OSError):  # It goes only if it is empty.
                path.rmdir()


@contextmanager
def _alone_in(path: Path, output: str) -> Iterator[None]:
    """With an empty stage, whatever an export that was killed has left there."""
    handle = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PdtbfError(f"another export is writing {output}; wait for it, or choose another folder") from None
        shutil.rmtree(path / _STAGE, ignore_errors=True)
        (path / _STAGE).mkdir()
        try:
            yield
        finally:
            shutil.rmtree(path / _STAGE, ignore_errors=True)
    finally:
        os.close(handle)


def _front_matter(record: dict[str, Any]) -> str:
    """Each value is one line of JSON, which is also YAML."""
    fields = {"url": record["_url"]}
    for name, value in record.items():
        if name not in (*META_FIELDS, "text", "markdown"):
            fields["url_field" if name == "url" else name] = value
    lines = (
        f"{name if _PLAIN_KEY.fullmatch(name) else _json(name)}: {_json(value)}\n" for name, value in fields.items()
    )
    return f"---\n{''.join(lines)}---\n"


def _json(value: Any) -> str:
    return _TO_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False, default=str))


def _as_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", "".join(filter(str.isprintable, text)))


def _start_of(path: Path | bytes) -> bytes:
    with open(path, "rb") as file:
        return file.read(_MAX_HEAD_BYTES)


def _is_ours(path: bytes, name: str) -> bool:
    with suppress(OSError, ValueError):
        if (start := _start_of(path)).startswith(_HEAD + b'"'):
            return file_name(json.loads(start.removeprefix(_HEAD).partition(b"\n")[0])) == name
    return False
