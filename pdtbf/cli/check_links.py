"""`pdtbf check-links`: an ordinary crawl, with a config drafted for the purpose."""

import shlex
from typing import Any

import click

from pdtbf.base.errors import UsageError
from pdtbf.base.log import say
from pdtbf.base.reasons import Reason
from pdtbf.base.wording import counted
from pdtbf.cli.flags import Flags, draft_of, refuse_files
from pdtbf.cli.jobs import JobCommand, is_finished, job_folder, run_job
from pdtbf.cli.options import procs_option
from pdtbf.cli.results import OUTPUT_HELP
from pdtbf.monitor.dead_links import COLUMNS, HASH_ROUTE, DeadLinks, link_tasks, site_pattern
from pdtbf.state.history import open_history
from pdtbf.state.opening import Intent
from pdtbf.store.export import check_output, export

HAS_DEAD_LINKS = 3
_FLAG_THAT_TRIES = {
    Reason.OUT_OF_SCOPE.value: "--external",
    Reason.PRIVATE_ADDRESS.value: "--allow-private",
    HASH_ROUTE: "--render",
}


@click.command("check-links", cls=JobCommand)
@click.argument("urls", nargs=-1, required=True, metavar="URL...")
@click.option("--output", "-o", default="-", metavar="FILE", help=OUTPUT_HELP)
@click.option("--external", is_flag=True, help="Also try the URLs of other sites, without following their links.")
@click.option("--allow-private", is_flag=True, help="With --external, also try hosts that have private addresses.")
@click.option("--deny", multiple=True, metavar="REGEX", help="Leave URLs that match unchecked.")
@click.option("--header", "-H", "headers", multiple=True, metavar="'NAME: VALUE'", help="A request header.")
@click.option("--render", is_flag=True, help="Let Chromium run each page's JavaScript first.")
@click.option("--max-pages", type=click.IntRange(1), metavar="N", help="Stop after N pages.")
@click.option("--delay", type=click.FloatRange(0, 86_400), metavar="SECONDS", help="Pause between requests.")
@procs_option
def check_links(output: str, external: bool, allow_private: bool, procs: int | None, **flags: Any) -> int:
    """List each page's dead links, images, scripts and styles. Exits 3 if there are any."""
    refuse_files(flags["urls"])
    draft = draft_of(Flags(**flags))
    site = site_pattern([start.url for start in draft.load().config.tasks[0].starts])
    draft.data["tasks"] = link_tasks(draft.data["tasks"][0], site, external=external)
    if external:
        draft.data.setdefault("scope", {})["hosts"] = ["*"]
    if allow_private:
        draft.data.setdefault("fetch", {})["allow_private"] = True
    folder = job_folder(draft.data, draft.load().config)
    earlier = f" {output} is from an earlier run." if output != "-" and check_output(output).exists() else ""
    incomplete = f"The check is incomplete, so no rows were written.{earlier}"
    # Whatever an earlier run found may have been mended since, or have broken.
    with run_job(draft, folder, Intent(fresh=True), procs) as (source, status):
        if status and not (status == 1 and is_finished(source)):
            say(f"{incomplete} The next run starts afresh.")
            return status
        with open_history(source) as history:
            links = DeadLinks(source, history, site)
            if moved := links.moved_start():
                raise UsageError(
                    f"{history.shown(moved[0])} redirects to another site. "
                    f"To check that one, use `pdtbf check-links {shlex.quote(moved[1])}`.{earlier}"
                )
            # With no page read and no start known to be dead, an empty table would pass for a clean bill.
            if status and next(iter(links), None) is None:
                say(incomplete)
                return status
            count = export(links, output, COLUMNS)
    place = "" if output == "-" else f" Wrote {output}."
    say(f"Checked {counted(links.checked, 'link')}, and found {count:,} dead.{place}")
    for reason, number in links.unchecked.most_common():
        flag = _FLAG_THAT_TRIES.get(reason)
        say(f"Not checked: {counted(number, 'link')} ({reason})." + (f" {flag} tries them." if flag else ""))
    return HAS_DEAD_LINKS if count else 0
