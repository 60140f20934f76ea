"""From a file or a dict to a checked config."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.inspect import type_info

from pdtbf.config.convert import convert
from pdtbf.config.overrides import apply_override
from pdtbf.config.resolve import resolve
from pdtbf.config.schema import Config
from pdtbf.config.source import Origins, Source
from pdtbf.config.tree import Node, tree_from_data
from pdtbf.config.yaml_reader import YamlError, decode, read_yaml
from pdtbf.errors import ConfigError

MAX_FILE_BYTES = 16 * 2**20


def load_config(path: Path, overrides: Sequence[str] = ()) -> Source:
    """Reads a YAML file and applies `a.b=value` overrides. Its errors already name file and line."""
    root = read_tree(path, "a 'tasks:' list")
    for override in overrides:
        root = apply_override(root, type_info(Config), override)
    absolute = Path(os.path.abspath(path))
    return _build(root, Origins(str(path)), absolute, absolute.parent, absolute.stem)


def read_tree(path: Path, needs: str) -> Node:
    """The mapping in a YAML file. `needs` is the least that such a file holds."""
    try:
        root = read_yaml(decode(_read(path)))
    except YamlError as exc:
        raise ConfigError(f"{path}:{exc.line}: {exc}") from None
    if not isinstance(root.value, dict):
        found = "is empty" if root.is_null else "is not a mapping of settings"
        raise ConfigError(f"{path}: the file {found}; a config needs at least {needs}")
    return root


def config_from_dict(data: Mapping[str, object], folder: Path, name: str) -> Source:
    """Checks `data` as if it were the file `name`.yaml in `folder`."""
    origins = Origins(name)
    try:
        root = tree_from_data(data)
    except ConfigError as exc:
        raise origins.explain(exc) from None
    return _build(root, origins, None, Path(os.path.abspath(folder)), name)


def _build(root: Node, origins: Origins, path: Path | None, folder: Path, name: str) -> Source:
    try:
        config = resolve(convert(root, Config, origins), folder, name, origins.places)
    except ConfigError as exc:
        raise origins.explain(exc) from None
    return Source(config, path, folder, origins)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        twins = (path.with_suffix(".yaml"), path.with_suffix(".yml"), Path(f"{path}.txt"))
        twin = next((twin for twin in twins if twin.is_file()), None)
        remedy = f"did you mean {twin}?" if twin else "create it, or give the path of your config"
        raise ConfigError(f"{path}: no such config file in {path.absolute().parent}; {remedy}") from None
    except IsADirectoryError:
        raise ConfigError(f"{path}: this is a folder; name the file, as in {path / 'config.yaml'}") from None
    except OSError as exc:
        raise ConfigError(f"{path}: cannot be read ({exc.strerror}); check its path and permissions") from exc
    if len(raw) > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: larger than {MAX_FILE_BYTES >> 20} MB; is this the right file?")
    return raw
