"""A loaded config together with where it came from."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.base.secrets import Secrets, named_as_secrets
from pdtbf.config.schema import Config
from pdtbf.config.tree import Place

# Shorter values, such as a count read from the environment, would match all over a message.
_MIN_SECRET_CHARS = 4


def format_key(key: KeyPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")


def as_data(config: Config) -> dict[str, Any]:
    """In JSON's types. In a path that is not UTF-8, each stray byte becomes a question mark."""
    text = json.dumps(msgspec.to_builtins(config), ensure_ascii=False)
    data: dict[str, Any] = json.loads(text.encode(errors="replace"))
    return data


@dataclass(slots=True)
class Origins:
    """What loading has learnt about a config's values: where each was written, and which are secret."""

    label: str
    places: dict[KeyPath, Place] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict, repr=False)

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            raise self.explain(error) from None

    def explain(self, error: ConfigError) -> ConfigError:
        """The same error, led by the file, line and key at fault, and with no secret in it."""
        known = error.key
        while known and known not in self.places:
            known = known[:-1]
        place = self.places[known] if known else None
        where = f"{self.label}:{place}" if isinstance(place, int) else place or self.label
        name = format_key(error.key)
        if name and where != f"--set {name}":
            where += f": {name}"
        return ConfigError(f"{where}: {Secrets(self.secrets.items(), _MIN_SECRET_CHARS).hide(str(error))}", error.key)


@dataclass(frozen=True)
class Source:
    config: Config = field(repr=False)
    path: Path | None
    folder: Path
    origins: Origins = field(repr=False)

    @property
    def secrets(self) -> dict[str, str]:
        """Values read from the environment, by variable; literal credentials in headers, by key path."""
        return self.origins.secrets

    @cached_property
    def url_secrets(self) -> dict[str, str]:
        """The secrets that the tasks send, and which may therefore turn up in URLs."""
        named = named_as_secrets(self.secrets)
        return {name: value for name, value in named.items() if Secrets([(name, value)]).are_in(self._requests)}

    @cached_property
    def identity_secrets(self) -> dict[str, str]:
        """Those that count by name in a fingerprint. Stored ids fix this test, which misses any with a backslash."""
        return {name: value for name, value in self.url_secrets.items() if value in self._requests}

    @cached_property
    def _requests(self) -> str:
        tasks = self.config.tasks
        typed = [action.with_ for task in tasks for action in task.actions if action.with_]
        return repr([*((task.start_urls, task.sitemaps, task.follow) for task in tasks), *typed])
