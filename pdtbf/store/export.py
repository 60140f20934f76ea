"""Records to a file or stdout, one at a time."""

import csv
import io
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Any, BinaryIO

import msgspec

from pdtbf.base.errors import PdtbfError, StateDamaged, UsageError, require
from pdtbf.base.log import say
from pdtbf.base.wording import counted
from pdtbf.store.article_folder import is_folder, open_folder
from pdtbf.store.records import META_FIELDS

Records = Iterable[dict[str, Any]]
_encode = msgspec.json.Encoder().encode
# What a spreadsheet would run, allowing for the space it trims and the full-width signs it accepts.
_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+([.,][0-9]+)*([eE][-+]?[0-9]+)?")


def check_output(output: str) -> Path:
    """Raises UsageError unless this installation can write such a file. `crawl` asks before it starts."""
    suffix = Path(output).suffix.lower()
    if is_folder(output):
        raise UsageError(f"cannot write {output}: only articles can go to a folder; name a file, such as rows.csv")
    if suffix not in _FORMATS:
        raise UsageError(
            f"cannot tell the format of {output!r}; end its name with {', '.join(_FORMATS)}, "
            "or use - for JSON Lines on stdout. A folder for articles ends with /"
        )
    if suffix == ".parquet":
        require("pyarrow", "parquet", "Export to Parquet")
    elif suffix == ".xlsx":
        require("xlsxwriter", "xlsx", "Export to Excel")
    path = Path(os.path.realpath(os.path.expanduser(output)))
    if os.path.isdir(path):
        raise UsageError(f"cannot write {output}: it is a folder; name a file")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as exc:
        raise UsageError(
            f"cannot write {output}: {exc.strerror}; choose a folder that exists and that you may write to"
        ) from exc
    return path


def export(records: Records, output: str, columns: Sequence[str] = ()) -> int:
    """Returns how many records were written. From a damaged crawl it writes what it can, and then raises.

    A table has the `columns` even if it has no row.
    """
    tally = _Tally(records, columns)
    if output == "-":
        _to_stdout(tally)
    else:
        output = _to_file(tally, output)
    if tally.damage is None:
        return tally.count
    written = f"Wrote {counted(tally.count, 'record')} to {'stdout' if output == '-' else output}"
    raise StateDamaged(f"{tally.damage}\n{written + ', which may not be all' if tally.count else 'Wrote nothing'}.")


def export_articles(records: Records, output: str) -> str:
    """To a folder. Returns what to tell the user. From a damaged crawl it writes what it can, and then raises."""
    tally = _Tally(records, ())
    with _interruptible(), open_folder(output) as folder:
        try:
            folder.stage(tally)
            folder.publish(is_complete=tally.damage is None)
        except KeyboardInterrupt:
            say(f"Interrupted. Export again to bring {output} up to date.")
            raise
    written = f"Wrote {counted(folder.written, 'article')} to {output}"
    if tally.damage:
        raise StateDamaged(f"{tally.damage}\n{written}, which may not be all, and removed none.")
    notes = (
        (folder.removed, "Removed {} of an earlier export.", "stale article"),
        (folder.others, "Left out {} with no field markdown; export to a file for those.", "record"),
        (folder.repeated, "Left out {} for a URL that has a file already; --task chooses one task's.", "record"),
    )
    return " ".join([f"{written}.", *(note.format(counted(number, noun)) for number, note, noun in notes if number)])


class _Tally:
    """Counts the records that pass, and holds back the news of damage until the output is complete."""

    def __init__(self, records: Records, columns: Sequence[str]) -> None:
        self._records = records
        self.columns = columns
        self.count = 0
        self.damage: StateDamaged | None = None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        try:
            for record in self._records:
                self.count += 1
                yield record
        except StateDamaged as error:
            self.damage = error


def _to_file(records: _Tally, output: str) -> str:
    """It appears whole or not at all. Returns its name."""
    path, write = check_output(output), _FORMATS[Path(output).suffix.lower()]
    partial = path.with_name(f".pdtbf-export-{os.urandom(6).hex()}.tmp")
    with _interruptible():
        try:
            with partial.open("xb") as file:
                if path.exists():
                    partial.chmod(path.stat().st_mode & 0o777)
                write(records, file, records.columns)
            if records.damage and path.exists():
                # An earlier export may be the only complete one.
                names = (path.with_stem(f"{path.stem}.salvaged-{number}") for number in count(1))
                path = next(name for name in names if not name.exists())
                output = str(path)
            if records.count or not records.damage:
                partial.replace(path)
        except OSError as exc:
            raise PdtbfError(f"cannot write {output}: {exc.strerror}; free some space or choose another path") from exc
        except KeyboardInterrupt:
            say(f"Interrupted. {output} was not written.")
            raise
        finally:
            partial.unlink(missing_ok=True)
    return output


@contextmanager
def _interruptible() -> Iterator[None]:
    """Treats a request to end as Ctrl-C, so that there is time to tidy up."""
    fatal = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _to_stdout(records: Records) -> None:
    try:
        _write_json_lines(records, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except OSError as exc:
        # Python flushes stdout again as it exits, and would complain again.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        if not isinstance(exc, BrokenPipeError):
            raise PdtbfError(f"cannot write to stdout: {exc.strerror}; send it elsewhere") from exc


def _write_json_lines(records: Records, file: IO[bytes], columns: Sequence[str] = ()) -> None:
    for record in records:
        file.write(_encode(record) + b"\n")


def _write_json(records: Records, file: BinaryIO, columns: Sequence[str]) -> None:
    file.write(b"[")
    file.writelines((b",\n" if position else b"\n") + _encode(record) for position, record in enumerate(records))
    file.write(b"\n]\n")


def _write_parquet(records: Records, file: BinaryIO, columns: Sequence[str]) -> None:
    from pdtbf.store.parquet import ParquetColumns

    typed = ParquetColumns()
    with _spooled(map(typed.see, records), file, columns) as (names, lines):
        typed.write(names, lines, file)


def _write_xlsx(records: Records, file: BinaryIO, columns: Sequence[str]) -> None:
    from pdtbf.store.xlsx import within_the_limits, write_workbook

    with _spooled(within_the_limits(records), file, columns) as (names, lines):
        write_workbook(names, lines, file)


def _write_csv(records: Records, file: BinaryIO, columns: Sequence[str]) -> None:
    # Without the BOM, Excel reads the file in the system's legacy charset.
    with _spooled(records, file, columns) as (names, lines), io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
        rows = csv.writer(text)
        if names:
            rows.writerow(map(_cell, names))
        for record in map(msgspec.json.decode, lines):
            rows.writerow([_cell(record.get(name)) for name in names])


@contextmanager
def _spooled(records: Records, output: BinaryIO, columns: Sequence[str]) -> Iterator[tuple[list[str], Iterable[bytes]]]:
    """For formats that must know every column first: the columns (ours last), and the records as JSON Lines.

    Reading the sink twice would not do, since a running crawl could add a column in between.
    """
    names: dict[str, Any] = dict.fromkeys(columns)
    # Beside the output, because the system's temporary folder may be held in memory.
    with tempfile.TemporaryFile(dir=Path(output.name).parent) as spool:
        for record in records:
            names |= record
            spool.write(_encode(record) + b"\n")
        spool.seek(0)
        yield sorted(names, key=lambda name: META_FIELDS.index(name) if name in META_FIELDS else -1), spool


def _cell(value: object) -> str:
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value) else value
    return "" if value is None else _encode(value).decode()


_FORMATS: dict[str, Callable[[Records, BinaryIO, Sequence[str]], None]] = {
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".xlsx": _write_xlsx,
}
