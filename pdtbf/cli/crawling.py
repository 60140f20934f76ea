"""The commands that crawl. Each imports what it needs when it runs, because start-up is part of speed."""

from pathlib import Path

import click

from pdtbf.cli.options import accept_changes_option, config_argument, fresh_option, procs_option, set_option


@click.command()
@config_argument
@procs_option
@set_option
@fresh_option
@accept_changes_option
def run(config: Path, procs: int | None, overrides: tuple[str, ...], **intent: bool) -> int:
    """Crawl on every core. Resumes an unfinished crawl by itself."""
    from pdtbf.children import usable_cores
    from pdtbf.cli.launch import launch_crawl
    from pdtbf.config import load_config
    from pdtbf.frontier.opening import Intent

    return launch_crawl(load_config(config, overrides), Intent(**intent), procs or len(usable_cores()))
