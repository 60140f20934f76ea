"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

MAX_PROCS = 1024
DEFAULT_CONFIG = Path("config.yaml")

ConfigPath = Annotated[Path, typer.Argument(metavar="[CONFIG]", help="The crawl's YAML file.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a config key, as in politeness.per_host=8."),
]
Procs = Annotated[
    int | None,
    typer.Option(min=1, max=MAX_PROCS, metavar="N", show_default="the usable cores", help="Worker processes."),
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Empty the state folder first. MongoDB is left alone.")]
AcceptChanges = Annotated[
    bool, typer.Option("--accept-changes", help="Go on although the rules, scope or storage have changed.")
]
