"""The commands that crawl. Each imports what it needs when it runs, because start-up is part of speed."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pdtbf.cli.log_format import LoggingCommand
from pdtbf.cli.options import config_argument, intent_options, procs_option, set_option
from pdtbf.errors import UsageError

if TYPE_CHECKING:
    from socket import socket

    from pdtbf.protocol.client import MasterAddress

_dashboard_option = click.option("--dashboard", is_flag=True, help="Serve a live page and /metrics on loopback.")
_dashboard_port_option = click.option(
    "--dashboard-port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Serve the dashboard on this port; 0 is any free one.  [default: 20080, or else any free one]",
)


@click.command(cls=LoggingCommand)
@config_argument
@procs_option
@set_option
@intent_options
@click.option("--ray", "cluster", metavar="ADDRESS", help="Run the workers as actors on this Ray cluster.")
@_dashboard_option
@_dashboard_port_option
def run(
    config: Path,
    procs: int | None,
    overrides: tuple[str, ...],
    cluster: str | None,
    dashboard: bool,
    dashboard_port: int | None,
    **intent: bool,
) -> int:
    """Crawl on every core. Resumes an unfinished crawl by itself."""
    from pdtbf.children import usable_cores
    from pdtbf.cli.launch import launch_crawl
    from pdtbf.config import load_config
    from pdtbf.extras import require
    from pdtbf.frontier.opening import Intent

    source = load_config(config, overrides)
    opener = _dashboard_opener(dashboard, dashboard_port)
    if cluster is None:
        return launch_crawl(source, Intent(**intent), procs or len(usable_cores()), open_dashboard=opener)
    require("ray", "ray", "--ray")
    from pdtbf.ray_launcher import run_actors

    fleet = partial(run_actors, cluster, procs, source.folder)
    return launch_crawl(source, Intent(**intent), 0, fleet, open_dashboard=opener)


@click.command(cls=LoggingCommand)
@config_argument
@set_option
@intent_options
@_dashboard_option
@_dashboard_port_option
def master(
    config: Path, overrides: tuple[str, ...], dashboard: bool, dashboard_port: int | None, **intent: bool
) -> int:
    """Run the master alone, for remote workers and plain clients."""
    from pdtbf.cli.launch import launch_crawl
    from pdtbf.config import load_config
    from pdtbf.frontier.opening import Intent

    opener = _dashboard_opener(dashboard, dashboard_port)
    return launch_crawl(load_config(config, overrides), Intent(**intent), 0, open_dashboard=opener)


@click.command(cls=LoggingCommand)
@click.option("--master", "address", required=True, metavar="HOST:PORT", help="Where the master listens.")
@procs_option
@click.option("--no-pin", is_flag=True, help="Do not pin the processes to cores.")
@click.option(
    "--rules-dir",
    type=click.Path(path_type=Path),
    default=".",
    metavar="DIR",
    help="The folder with this machine's copies of module rules.",
)
@click.option("--mongo-uri", envvar="PDTBF_MONGO_URI", metavar="URI", help="Write handler: crawler records here.")
@click.option("--tls", is_flag=True, help="Connect with TLS.")
@click.option("--ca-file", metavar="FILE", help="Connect with TLS, trusting this PEM file.")
@click.option(
    "--wait-s",
    type=click.FloatRange(min=0),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="How long to keep trying a master that does not answer.",
)
def worker(
    address: str,
    procs: int | None,
    no_pin: bool,
    rules_dir: Path,
    mongo_uri: str | None,
    tls: bool,
    ca_file: str | None,
    wait_s: float,
) -> int:
    """Join a master and work until its crawl ends. The token is read from PDTBF_TOKEN."""
    from pdtbf.children import usable_cores
    from pdtbf.cli.launch import launch_workers
    from pdtbf.worker import WorkerPlan

    master = _master_address(address, tls, ca_file)
    plan = WorkerPlan(master=master, folder=rules_dir, mongo_uri=mongo_uri, patience_s=wait_s)
    return launch_workers(plan, procs or len(usable_cores()), pin=not no_pin)


def _dashboard_opener(is_asked_for: bool, port: int | None) -> "Callable[[], socket] | None":
    if not is_asked_for and port is None:
        return None
    from pdtbf.monitor.dashboard.listener import open_listener

    return partial(open_listener, port)


def _master_address(text: str, tls: bool, ca_file: str | None) -> "MasterAddress":
    import ssl

    from pdtbf.config.schema import DEFAULT_PORT
    from pdtbf.protocol.client import MasterAddress

    match = re.fullmatch(r"(?:\[([\da-fA-F:.]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*\.?))(?::(\d{1,5}))?", text)
    if match is None or not 0 < int(match[3] or DEFAULT_PORT) < 65536:
        raise UsageError(f"--master is {text!r}; write it as HOST:PORT, such as crawler1:20050 or [::1]:20050.")
    try:
        context = ssl.create_default_context(cafile=ca_file) if tls or ca_file else None
    except OSError as error:
        raise UsageError(f"Cannot read --ca-file {ca_file}: {error.strerror}. It must be a PEM file.") from error
    token = os.environ.get("PDTBF_TOKEN", "").strip() or None
    return MasterAddress(match[1] or match[2], int(match[3] or DEFAULT_PORT), token, context)
