"""Where the user's Python files are looked for."""

from pathlib import Path


def find_module(name: str, folder: Path) -> Path | None:
    file = name.removesuffix(".py") + ".py"
    return next((path.resolve() for path in (folder / file, folder / "rules" / file) if path.is_file()), None)
