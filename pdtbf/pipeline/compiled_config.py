"""A config made ready to work with. A forked worker inherits it; a remote one builds it from the master's settings."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from pdtbf.base.errors import ConfigError, PdtbfError
from pdtbf.config import Source
from pdtbf.config.schema import Config
from pdtbf.config.source import as_data
from pdtbf.net.engine import preload
from pdtbf.parse import Rules
from pdtbf.parse.functions import find_source, is_handed_over
from pdtbf.protocol.messages import Settings
from pdtbf.render import check_browser
from pdtbf.store.routes import check_sinks, stored_by_workers

_FOR_THE_MASTER = ("master_host", "master_port", "token", "allow_clients", "master_tls", "state_dir", "files_dir")


@dataclass(frozen=True, slots=True)
class CompiledConfig:
    config: Config
    rules: Rules
    # The same for the wire. It never holds code.
    settings: Settings

    def for_crawl(self, keys_as_shown: bool) -> "CompiledConfig":
        if keys_as_shown or not any(task.key for task in self.config.tasks):
            return self
        from pdtbf.parse.released_keys import KeyKeepingRules

        return replace(self, rules=KeyKeepingRules(self.config, self.rules.folder))


def compile_source(source: Source) -> CompiledConfig:
    rules = Rules(source.config, source.folder)
    data = as_data(source.config)
    for key in _FOR_THE_MASTER:
        data.pop(key, None)
    data.get("dedup", {}).pop("uri", None)
    # Only the master logs in.
    data.get("login", {}).pop("fields", None)
    data.get("login", {}).pop("steps", None)
    for task in data["tasks"]:
        # No worker needs it: a forked one has its own copy, and a remote one uploads or is given --mongo-uri.
        task.get("storage", {}).pop("uri", None)
        task.get("storage", {}).pop("options", None)
    digest = hashlib.sha256(msgspec.json.encode([data, rules.module_digests])).hexdigest()
    settings = Settings(digest=digest, config=data, module_digests=rules.module_digests)
    settings.url_secrets, settings.hidden_secrets = source.identity_secrets, source.url_secrets
    return CompiledConfig(source.config, rules, settings)


def adopt_settings(settings: Settings, folder: Path, mongo_uri: str | None) -> CompiledConfig:
    data = settings.config
    if mongo_uri is not None:
        for task in data["tasks"]:
            task.setdefault("storage", {})["uri"] = mongo_uri
    ca_file = data.get("fetch", {}).get("ca_file")
    if ca_file and not Path(ca_file).exists():
        data["fetch"]["ca_file"] = str(folder / Path(ca_file).name)
    try:
        config = msgspec.convert(data, Config)
    except msgspec.ValidationError as error:
        raise PdtbfError(
            f"This worker cannot read the master's settings ({error}). Run the same version of pdtbf on both."
        ) from error
    for name, digest in settings.module_digests.items():
        _check_module(name, digest, folder)
    try:
        preload(config.fetch)
        check_browser(config)
        if mongo_uri is not None:
            check_sinks(stored_by_workers(config))
        return CompiledConfig(config, Rules(config, folder), settings)
    except ConfigError as error:
        raise PdtbfError(f"This worker cannot use the master's settings: {error}") from error


def _check_module(name: str, digest: str, folder: Path) -> None:
    """Runs before the file is imported, so that a master can only choose a file that it already has."""
    if is_handed_over(name):
        raise PdtbfError(
            f"The crawl uses {name}, a callable that only the program which started the master has. The master never "
            "sends code: move it to a module that both machines can import, and name it as package.module:function."
        )
    path = find_source(name, folder)
    if path is None or hashlib.sha256(path.read_bytes()).hexdigest() != digest:
        raise PdtbfError(
            f"The crawl's module {name!r} {'is not in' if path is None else 'differs in'} {folder.resolve()}. "
            "The master never sends code: copy its file there or install it, or name its folder with --rules-dir."
        )
