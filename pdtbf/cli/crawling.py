"""The commands that crawl. Each imports what it needs when it runs, because start-up is part of speed."""

from pdtbf.cli.options import DEFAULT_CONFIG, AcceptChanges, ConfigPath, Fresh, Overrides, Procs


def run(
    config: ConfigPath = DEFAULT_CONFIG,
    procs: Procs = None,
    overrides: Overrides = None,
    fresh: Fresh = False,
    accept_changes: AcceptChanges = False,
) -> int:
    """Crawl on every core. Resumes an unfinished crawl by itself."""
    from pdtbf.children import usable_cores
    from pdtbf.cli.launch import launch_crawl
    from pdtbf.config import load_config
    from pdtbf.frontier.opening import Intent

    source = load_config(config, overrides or ())
    return launch_crawl(source, Intent(fresh=fresh, accept_changes=accept_changes), procs or len(usable_cores()))
