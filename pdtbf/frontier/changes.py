"""Noticing that a config no longer says what it said when the stored crawl began."""

import re
from typing import Any

import msgspec

from pdtbf.config.redact import is_credential, redact_uri
from pdtbf.config.schema import Config
from pdtbf.errors import KeyPath
from pdtbf.frontier.masking import Masker

# Keys that decide neither which pages are crawled nor what is kept of them.
_FREE_TASK_KEYS = ("task_name", "min_records")
_REQUEST_KEYS = ("headers", "json", "form")


def outline(config: Config, module_digests: dict[str, str], masker: Masker) -> dict[str, Any]:
    """The parts of a config that shape its records, as JSON data with no secrets."""
    data = msgspec.json.decode(msgspec.json.encode(config))
    for task in data["tasks"]:
        for key in _FREE_TASK_KEYS:
            task.pop(key, None)
        storage = task.setdefault("storage", {})
        storage.pop("handler", None)
        for name, value in storage.get("options", {}).items():
            text = masker.mask_text(redact_uri(str(value)))
            storage["options"][name] = None if is_credential(name) else text
        if "uri" in storage:
            storage["uri"] = redact_uri(storage["uri"])
        task["start_urls"] = [_hide_secrets(entry, masker) for entry in task.get("start_urls", ())]
        task["sitemaps"] = [masker.mask_url(_without_userinfo(url)) for url in task.get("sitemaps", ())]
        task["follow"] = [_hide_secrets(entry, masker) for entry in task.get("follow", ())]
        for rule in task.get("parse", ()):
            if "module_name" in rule:
                rule["module_name"] = [rule["module_name"], module_digests.get(rule["module_name"])]
    scope, dedup = data.get("scope", {}), data.get("dedup", {})
    return {
        "tasks": data["tasks"],
        "scope": {key: value for key, value in scope.items() if key != "max_pages"},
        "dedup": {key: dedup[key] for key in ("fingerprint", "headers", "ignore_params") if key in dedup},
    }


def first_difference(old: Any, new: Any, key: KeyPath = ()) -> KeyPath | None:
    if old == new:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        name = next(name for name in {**new, **old} if old.get(name, ...) != new.get(name, ...))
        return first_difference(old.get(name, ...), new.get(name, ...), (*key, name))
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and key[-1] != "module_name":
        position = next(n for n in range(len(old)) if old[n] != new[n])
        return first_difference(old[position], new[position], (*key, position))
    return key


def _hide_secrets(entry: Any, masker: Masker) -> Any:
    if isinstance(entry, str):
        entry = {"url": entry}
    for key in _REQUEST_KEYS:
        if key in entry:
            entry[key] = masker.mask_text(msgspec.json.encode(entry[key]).decode())
    if "url" in entry:
        entry["url"] = masker.mask_url(_without_userinfo(entry["url"]))
    return entry


def _without_userinfo(url: str) -> str:
    return re.sub(r"^(\w+://)[^/?#]*@", r"\1", url)
