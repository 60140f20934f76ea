"""`pdtbf crawl`: a crawl that its flags describe."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from pdtbf.base.errors import UsageError
from pdtbf.base.log import say
from pdtbf.cli.flags import Draft, Flags, draft_of, page_options, refuse_files, save_new
from pdtbf.cli.jobs import JobCommand, is_finished, job_folder, run_job, to_yaml
from pdtbf.cli.options import STRICT_HELP, procs_option
from pdtbf.cli.results import RECORDS_HELP, check_articles, refuse_overwriting, write_per_input, write_records
from pdtbf.config.schema import Config
from pdtbf.monitor.exit_status import HAS_GAPS
from pdtbf.monitor.summary import JOB_COMMAND
from pdtbf.state.opening import Intent
from pdtbf.store.article_folder import is_folder
from pdtbf.store.export import check_output


@click.command(cls=JobCommand)
@click.argument("urls", nargs=-1, metavar="URL...")
@click.option("--from", "url_file", metavar="FILE", help="A text, CSV or .xlsx list of URLs. Each row gets a result.")
@click.option("--column", metavar="NAME", help="The list's column of URLs, by header or number.  [default: found]")
@click.option("--output", "-o", default="-", metavar="FILE", help=RECORDS_HELP)
@page_options
@click.option("--depth", type=click.IntRange(0), metavar="N", help="Go at most N links from a start URL.")
@click.option("--max-pages", type=click.IntRange(1), metavar="N", help="Stop after N pages.")
@click.option("--delay", type=click.FloatRange(0, 86_400), metavar="SECONDS", help="Pause between requests.")
@procs_option
@click.option("--fresh", is_flag=True, help="Remove this command's stored crawl first.")
@click.option("--recrawl", is_flag=True, help="Crawl a finished crawl again, keeping and updating its records.")
@click.option("--strict", is_flag=True, help=STRICT_HELP)
@click.option("--save-config", type=click.Path(path_type=Path), metavar="FILE", help="Also write this as a config.")
def crawl(output: str, procs: int | None, fresh: bool, recrawl: bool, save_config: Path | None, **flags: Any) -> int:
    """Crawl a site with no config, and write its records. The same command resumes."""
    intent = Intent(fresh=fresh, recrawl=recrawl, strict=flags.pop("strict"))
    is_listed = flags["url_file"] is not None
    if is_listed == bool(flags["urls"]):
        raise UsageError("Give either the URLs to start from, or a list of them with --from FILE.")
    if flags["column"] is not None and not is_listed:
        raise UsageError("--column chooses a column of the list that --from names. Add that, or leave it out.")
    refuse_files(flags["urls"])
    draft = draft_of(Flags(**flags))
    config = draft.load().config
    if is_folder(output):
        check_articles(config, output)
    elif output != "-":
        check_output(output)
    if is_listed:
        refuse_overwriting(flags["url_file"], output)
    # A resumed crawl finds the file that it wrote itself.
    if save_config is not None and not _holds(save_config, text := to_yaml(draft.data)):
        save_new(save_config, text, "--save-config")
        say(f"Wrote {save_config}, for `pdtbf run {shlex.quote(str(save_config))}`.{draft.note}")
    folder = job_folder(draft.data, config)
    if not flags["follow"] and not folder.exists() and (earlier := _job_of_anchors(draft, config)):
        folder, intent = earlier, replace(intent, accept_changes=True)
    is_per_input = is_listed and not is_folder(output)
    with run_job(draft, folder, intent, procs) as (source, status):
        if status in (0, HAS_GAPS) or (is_per_input and status == 1 and is_finished(source)):
            (write_per_input if is_per_input else write_records)(source, None, output)
    return status


def _job_of_anchors(draft: Draft, config: Config) -> Path | None:
    """The folder in which the first release kept this command, whose default it spelt `--follow 'a[href]'`."""
    task = draft.data["tasks"][0] | {"follow": [{"css": "a[href]"}]}
    folder = job_folder(draft.data | {"tasks": [task]}, config)
    try:
        return None if b"--follow" in (folder / JOB_COMMAND).read_bytes() else folder
    except OSError:
        return None


def _holds(path: Path, text: str) -> bool:
    try:
        return path.is_file() and path.read_bytes() == text.encode()
    except OSError:
        return False
