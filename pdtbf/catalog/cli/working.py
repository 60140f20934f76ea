"""The commands that run beside the server."""

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pdtbf.base.errors import UsageError
from pdtbf.base.log import say
from pdtbf.catalog.cli.options import DEFAULT_CONFIG, DEFAULT_PORT, config_option, require_extra, settings_from

if TYPE_CHECKING:
    from pdtbf.catalog.intake.workers import Errand
    from pdtbf.catalog.keys import Role

_once_option = click.option("--once", is_flag=True, help="End when nothing more is due.")
_api_option = click.option(
    "--api", default=f"http://127.0.0.1:{DEFAULT_PORT}", show_default=True, metavar="URL", help="The catalog's server."
)


@click.command()
@config_option
@_api_option
@_once_option
def detector(config: Path, api: str, once: bool) -> None:
    """Find out what kind of shop each application is, and try approved ones. Needs no config and no database."""
    require_extra()
    from pdtbf.catalog.intake.isolation import detect_in_child, try_in_child
    from pdtbf.catalog.intake.workers import run_detector
    from pdtbf.catalog.keys import Role
    from pdtbf.catalog.settings import Settings

    settings = settings_from(config, ()) if config != DEFAULT_CONFIG or os.access(config, os.R_OK) else Settings()
    run_detector(settings, _errand(Role.DETECTOR, api, once), detect_in_child, try_in_child)


@click.command("intake-worker")
@config_option
@_api_option
@_once_option
def intake_worker(config: Path, api: str, once: bool) -> None:
    """Validate approved LDXP shops, and scan them into staging."""
    settings = settings_from(config, ())
    from pdtbf.catalog.intake.workers import run_intake_worker
    from pdtbf.catalog.keys import Role

    run_intake_worker(settings, _errand(Role.INTAKE_WORKER, api, once))


@click.command()
@config_option
@_once_option
@click.option("--retry-failed", is_flag=True, help="First queue again the mail that was refused.")
def notifier(config: Path, once: bool, retry_failed: bool) -> int:
    """Send the mail in the outbox."""
    settings = settings_from(config, ("database", "mail"))
    from pdtbf.catalog.db.opening import open_database
    from pdtbf.catalog.mail.notifier import Notifier
    from pdtbf.catalog.mail.outbox import MailStatus

    with open_database(settings.database) as database, Notifier(settings.mail, database) as worker:
        if retry_failed:
            say(f"Queued again: {worker.retry_failed():,}.")
        if not once:
            say("Watching the outbox.")
            worker.run()
        endings = worker.send_due()
    click.echo(", ".join(f"{count:,} {status}" for status, count in endings.items()) or "No mail is due.")
    return int(bool(endings.keys() - {MailStatus.SENT, MailStatus.SKIPPED}))


def _errand(role: "Role", api: str, once: bool) -> "Errand":
    from pdtbf.catalog.addresses import BadAddress, is_on_this_machine, shop_address
    from pdtbf.catalog.intake.workers import Errand
    from pdtbf.catalog.keys import read_key

    try:
        api = shop_address(api, allow_private=True).rstrip("/").removesuffix("/api/v1")
    except BadAddress as error:
        raise UsageError(f"--api {error}.") from None
    if (key := read_key(role)) is None:
        raise UsageError(f"{role} is not set. Give it the value that it has for `pdtbf catalog serve`.")
    if api.startswith("http:") and not is_on_this_machine(api):
        say("--api is not https://, so the key travels in the clear.", level="warning")
    say(f"Asking {api} for work.")
    return Errand(api, key, once, threading.Event())
