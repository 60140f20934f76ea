"""The files that the user keeps: a config, and a crawl's output."""

import os
import tempfile
from pathlib import Path

from pdtbf.errors import UsageError


def save_new(path: Path, text: str, flag: str) -> None:
    """Never overwrites. `flag` is the one that names the file."""
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{path} already exists. Remove it, or name another file with {flag}.") from None
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}. Give {flag} a file in a folder that you may write to."
        ) from error


def check_output(output: str) -> None:
    """So that a slip in the name is not found only after hours of crawling."""
    from pdtbf.store.export import check_format

    check_format(output)
    if output == "-":
        return
    path = os.path.realpath(os.path.expanduser(output))
    if os.path.isdir(path):
        raise UsageError(f"cannot write {output}: it is a folder; name a file")
    try:
        tempfile.TemporaryFile(dir=os.path.dirname(path)).close()
    except OSError as error:
        raise UsageError(
            f"cannot write {output}: {error.strerror}; choose a folder that exists and that you may write to"
        ) from error


def holds(path: Path, text: str) -> bool:
    try:
        return path.is_file() and path.read_bytes() == text.encode()
    except OSError:
        return False
