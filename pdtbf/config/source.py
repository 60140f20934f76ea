"""A loaded config together with where it came from."""

from dataclasses import dataclass, field
from pathlib import Path

from pdtbf.config.redact import named_as_secrets
from pdtbf.config.schema import Config
from pdtbf.config.tree import Place
from pdtbf.errors import ConfigError, KeyPath

# Shorter values, such as a count read from the environment, would match all over a message.
_MIN_SECRET_CHARS = 4


def format_key(key: KeyPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")


@dataclass(slots=True)
class Origins:
    """What loading has learnt about a config's values: where each was written, and which are secret."""

    label: str
    places: dict[KeyPath, Place] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict, repr=False)

    def explain(self, error: ConfigError) -> ConfigError:
        known = error.key
        while known and known not in self.places:
            known = known[:-1]
        place = self.places[known] if known else None
        where = f"{self.label}:{place}" if isinstance(place, int) else place or self.label
        name = format_key(error.key)
        if name and where != f"--set {name}":
            where += f": {name}"
        return ConfigError(f"{where}: {self._hide_secrets(str(error))}", error.key)

    def _hide_secrets(self, message: str) -> str:
        for name, value in sorted(self.secrets.items(), key=lambda secret: -len(secret[1])):
            if len(value) >= _MIN_SECRET_CHARS:
                for spelling in (value, repr(value)[1:-1]):
                    message = message.replace(spelling, f"${{{name}}}")
        return message


@dataclass(frozen=True, slots=True)
class Source:
    config: Config = field(repr=False)
    path: Path | None
    folder: Path
    origins: Origins = field(repr=False)

    @property
    def secrets(self) -> dict[str, str]:
        """Values read from the environment, by variable; literal credentials in headers, by key path."""
        return self.origins.secrets

    @property
    def url_secrets(self) -> dict[str, str]:
        """The secrets that the tasks send, and which may therefore turn up in URLs."""
        tasks = repr([(task.start_urls, task.sitemaps, task.follow) for task in self.config.tasks])
        return {name: value for name, value in named_as_secrets(self.secrets).items() if value in tasks}

    def explain(self, error: ConfigError) -> ConfigError:
        """The same error, led by the file, line and key at fault, and with no secret in it."""
        return self.origins.explain(error)
