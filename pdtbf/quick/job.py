"""The state folder of a `pdtbf crawl`. It holds a config too, so that every other command can work on the crawl."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from pdtbf.config import Source, load_config
from pdtbf.config.schema import Config
from pdtbf.errors import UsageError
from pdtbf.monitor.summary import JOB_COMMAND, JOB_CONFIG
from pdtbf.quick.flags import Draft
from pdtbf.urls import host_of, normalize


def to_yaml(data: dict[str, Any]) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=1000)


def open_job(draft: Draft, config: Config, arguments: Sequence[str]) -> Source:
    """`config` is the draft as loaded, and `arguments` are the command line's."""
    folder = Path(".pdtbf") / _name(draft, config)
    text = to_yaml({"state_dir": ".", "master_port": 0, **draft.data})
    # Listing failures or exporting sends nothing, so it must not need the secrets.
    text = re.sub(r"(\$\{PDTBF_(?:HEADER|URL_PASSWORD)_\w+)\}", r"\1:-}", text)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _replace(folder / JOB_CONFIG, text)
        _replace(folder / JOB_COMMAND, _resuming_command(draft, arguments))
    except OSError as error:
        raise UsageError(
            f"Cannot keep the crawl's state in {folder}: {error.strerror}. Run from a folder that you may write to."
        ) from error
    return load_config(folder / JOB_CONFIG)


def _name(draft: Draft, config: Config) -> str:
    """Covers what decides the records. Speed, the page limit, the output and a renewed token do not."""
    scope = {key: value for key, value in draft.data.get("scope", {}).items() if key != "max_pages"}
    # As loaded too, since a ${NAME} in a URL may stand for another site tomorrow.
    places = [(normalize(str(url)) or "").partition("?")[0] for url in config.tasks[0].start_urls]
    job = json.dumps([draft.data["tasks"], draft.data.get("fetch"), scope, places], sort_keys=True)
    host = re.sub(r"[^\w.-]", "", host_of(places[0]))[:60]
    return f"{host}-{hashlib.sha256(job.encode()).hexdigest()[:10]}"


def _resuming_command(draft: Draft, arguments: Sequence[str]) -> str:
    words = [word for word in arguments if word not in ("--fresh", "--recrawl")]
    for secret, shown in draft.masked.items():
        words = [word.replace(secret, shown) for word in words]
    return shlex.join(["pdtbf", "crawl", *words])


def _replace(path: Path, text: str) -> None:
    # Another command may be reading it.
    partial = path.with_suffix(f".{os.getpid()}.tmp")
    partial.write_text(text, encoding="utf-8", errors="replace")
    partial.replace(path)
