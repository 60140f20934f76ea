"""What the master tells clients of its config, and what a remote worker makes of it. Never code."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec

from pdtbf import fetch
from pdtbf.config import Source
from pdtbf.config.redact import redact_uri
from pdtbf.config.schema import Auth, Config, Follow, StartUrl, Task
from pdtbf.errors import ConfigError, PdtbfError
from pdtbf.parse import Rules
from pdtbf.parse.module_files import find_module
from pdtbf.protocol.messages import Settings
from pdtbf.render.needs import check_browser
from pdtbf.store.routes import check_sinks, stored_by_workers

_FOR_THE_MASTER = ("master_host", "master_port", "token", "allow_clients", "master_tls", "state_dir")


def settings_of(source: Source, rules: Rules) -> Settings:
    data = msgspec.json.decode(msgspec.json.encode(source.config))
    for key in _FOR_THE_MASTER:
        data.pop(key, None)
    data.get("dedup", {}).pop("uri", None)
    # Only the master logs in.
    data.get("login", {}).pop("fields", None)
    for task in data["tasks"]:
        # No worker needs it: a forked one has its own copy, and a remote one uploads or is given --mongo-uri.
        task.get("storage", {}).pop("uri", None)
        task.get("storage", {}).pop("options", None)
    digest = hashlib.sha256(msgspec.json.encode([data, rules.module_digests])).hexdigest()
    return Settings(digest=digest, config=data, module_digests=rules.module_digests, url_secrets=source.url_secrets)


def holds_secrets(source: Source) -> bool:
    """Whether fetching for this crawl takes anything that only token holders may see."""
    config, secrets = source.config, source.secrets
    if source.url_secrets or config.fetch.headers or config.fetch.proxies or config.login or config.auth != Auth():
        return True
    for task in config.tasks:
        starts = [StartUrl(url=each) if isinstance(each, str) else each for each in (*task.start_urls, *task.sitemaps)]
        entries: list[StartUrl | Follow] = [*starts, *task.follow]
        for entry in entries:
            sent = msgspec.json.encode([entry.json, entry.form]).decode()
            if (
                entry.headers
                or (entry.url and "@" in entry.url)
                or any(each in sent for each in secrets.values() if each)
            ):
                return True
    return False


def task_setting(task: Task, secrets: dict[str, str], *, trusted: bool) -> dict[str, Any]:
    follow = msgspec.to_builtins(task.follow)
    for entry in follow:
        for key in ("headers", "json", "form"):
            if key == "headers" or any(each in str(entry.get(key, "")) for each in secrets.values() if each):
                entry.pop(key, None)
        if "url" in entry:
            entry["url"] = redact_uri(entry["url"])
            for name, value in secrets.items():
                entry["url"] = entry["url"].replace(value, f"${{{name}}}") if value else entry["url"]
    storage = msgspec.structs.asdict(task.storage)
    del storage["options"]
    storage["uri"] = redact_uri(task.storage.uri) if trusted and task.storage.target == "mongodb" else None
    return {
        "task_id": task.task_id,
        "task_name": task.task_name or task.task_id,
        "parse": [{"priority": rule.priority} | msgspec.to_builtins(rule) for rule in task.parse],
        "follow": follow,
        "storage": {key: value for key, value in storage.items() if value is not None},
    }


def adopt_settings(settings: Settings, folder: Path, mongo_uri: str | None) -> tuple[Config, Rules]:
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
        fetch.preload(config.fetch)
        check_browser(config)
        if mongo_uri is not None:
            check_sinks(stored_by_workers(config))
        return config, Rules(config, folder)
    except ConfigError as error:
        raise PdtbfError(f"This worker cannot use the master's settings: {error}") from error


def _check_module(name: str, digest: str, folder: Path) -> None:
    """Runs before the file is imported, so that a master can only choose a file that it already has."""
    path = find_module(name, folder)
    if path is None or hashlib.sha256(path.read_bytes()).hexdigest() != digest:
        raise PdtbfError(
            f"The crawl's module rule {name!r} {'is not in' if path is None else 'differs in'} {folder.resolve()}. "
            "The master never sends code: copy its file there, or name its folder with --rules-dir."
        )
