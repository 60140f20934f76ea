"""Writing a config for the user to keep."""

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


def holds(path: Path, text: str) -> bool:
    try:
        return path.is_file() and path.read_bytes() == text.encode()
    except OSError:
        return False
