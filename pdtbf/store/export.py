"""Records to a file or stdout, one at a time."""

import csv
import io
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from pdtbf.errors import PdtbfError, UsageError
from pdtbf.store.records import META_FIELDS

Records = Callable[[], Iterator[dict[str, Any]]]

_encode = msgspec.json.Encoder().encode
# What a spreadsheet would run, allowing for the space it trims and the full-width signs it accepts.
_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+([.,][0-9]+)*([eE][-+]?[0-9]+)?")


def export(records: Records, output: str) -> int:
    """Returns how many records were written. A file appears whole or not at all."""
    if output == "-":
        return _to_stdout(records)
    write = _FORMATS.get(Path(output).suffix.lower())
    if write is None:
        raise UsageError(
            f"cannot tell the format of {output!r}; end its name with {', '.join(_FORMATS)}, "
            "or use - for JSON Lines on stdout"
        )
    path = Path(os.path.realpath(os.path.expanduser(output)))
    if os.path.isdir(path):
        raise UsageError(f"cannot write {output}: it is a folder; name a file")
    partial = path.with_name(f".pdtbf-export-{os.urandom(6).hex()}.tmp")
    try:
        file = partial.open("xb")
    except OSError as exc:
        raise UsageError(
            f"cannot write {output}: {exc.strerror}; choose a folder that exists and that you may write to"
        ) from exc
    try:
        with file:
            if path.exists():
                partial.chmod(path.stat().st_mode & 0o777)
            count = write(records, file)
        partial.replace(path)
    except OSError as exc:
        raise PdtbfError(f"cannot write {output}: {exc.strerror}; free some space or choose another path") from exc
    finally:
        partial.unlink(missing_ok=True)
    return count


def _to_stdout(records: Records) -> int:
    count = 0
    try:
        for record in records():
            sys.stdout.buffer.write(_encode(record) + b"\n")
            count += 1
        sys.stdout.buffer.flush()
    except OSError as exc:
        # Python flushes stdout again as it exits, and would complain again.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        if not isinstance(exc, BrokenPipeError):
            raise PdtbfError(f"cannot write to stdout: {exc.strerror}; send it elsewhere") from exc
    return count


def _write_json_lines(records: Records, file: BinaryIO) -> int:
    count = 0
    for record in records():
        file.write(_encode(record) + b"\n")
        count += 1
    return count


def _write_csv(records: Records, file: BinaryIO) -> int:
    # The header needs every record seen first. Reading the sink twice would not do: a running crawl could
    # add a column in between.
    names: dict[str, None] = {}
    count = 0
    with tempfile.TemporaryFile(dir=Path(file.name).parent) as spool:
        for record in records():
            names.update(dict.fromkeys(record))
            spool.write(_encode(record) + b"\n")
            count += 1
        columns = [name for name in names if name not in META_FIELDS]
        columns += [name for name in META_FIELDS if name in names]
        spool.seek(0)
        # Without the BOM, Excel reads the file in the system's legacy charset.
        with io.TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
            rows = csv.writer(text)
            if columns:
                rows.writerow(map(_cell, columns))
            for record in map(msgspec.json.decode, spool):
                rows.writerow([_cell(record.get(name)) for name in columns])
    return count


def _cell(value: object) -> str:
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value) else value
    return "" if value is None else _encode(value).decode()


_FORMATS = {".jsonl": _write_json_lines, ".ndjson": _write_json_lines, ".csv": _write_csv}
