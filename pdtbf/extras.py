"""Libraries that only some features need."""

from importlib.util import find_spec

from pdtbf.errors import UsageError


def require(module: str, extra: str, feature: str) -> None:
    """Looks without importing, so that it is safe before a fork."""
    if find_spec(module) is None:
        raise UsageError(f'{feature} needs the `{extra}` extra: run pip install ".[{extra}]" in pdtbf\'s checkout.')
