"""The commands that find shops, and decide on them."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pdtbf.base.errors import ConfigError, PdtbfError, UsageError
from pdtbf.base.log import printable, say
from pdtbf.base.secrets import redact_uri
from pdtbf.base.wording import counted
from pdtbf.catalog.cli.options import config_option, settings_from
from pdtbf.catalog.terms import Kind

if TYPE_CHECKING:
    from pdtbf.catalog.db.engines import Database
    from pdtbf.catalog.review.previews import Preview
    from pdtbf.catalog.review.sources import Terms
    from pdtbf.catalog.settings import Settings

_OFFER_ID = re.compile(r"o([0-9]{1,18})")
_REPORT_ID = re.compile(r"r([0-9]{1,18})")
_ON_OFFERS = {"approve": "approve", "undo": "undo", "reject": "hide", "disable": "hide", "re-review": "hide"}
_ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...")
_robots_option = click.option(
    "--ignore-robots/--obey-robots",
    default=None,
    help="Whether the shop's owner lets robots.txt be ignored.",
)


@click.command()
@config_option
def discover(config: Path) -> None:
    """Look for Dujiao-Next shops in seed lists and search results."""
    settings = settings_from(config, ("database", "sources", "discovery"))
    if not settings.discovery.seed_lists and not settings.discovery.searches:
        raise ConfigError(f"{config}: nowhere to look; add discovery.seed_lists or discovery.searches")
    from pdtbf.catalog.db.opening import open_database
    from pdtbf.catalog.intake import discovery

    with open_database(settings.database) as database:
        found = discovery.discover(settings, database)
    click.echo(f"{counted(found.added, 'new candidate')}, {found.known:,} known, {found.passed_over:,} passed over.")
    if found.unread_lists:
        raise PdtbfError("\n".join(found.unread_lists))


@click.command()
@config_option
@click.option("--all", "everything", is_flag=True, help="Also list what was decided or finished, and `sources`.")
@click.option("--offers", "search", metavar="WORDS", help="Instead, search all offers. '' lists them.")
@click.option("--try", "tried", multiple=True, metavar="ID", help="Instead, read this source and show a preview.")
@_robots_option
@click.option("--undo", multiple=True, metavar="ID", help="Instead, undo this approval, or reopen this correction.")
@click.option("--done", multiple=True, metavar="ID", help="Instead, close this correction (r12).")
@click.option("--redetect", multiple=True, metavar="ID", help="Instead, send this application to the detector again.")
def review(
    config: Path,
    everything: bool,
    search: str | None,
    tried: tuple[str, ...],
    ignore_robots: bool | None,
    undo: tuple[str, ...],
    done: tuple[str, ...],
    redetect: tuple[str, ...],
) -> None:
    """List what waits for a decision."""
    asked = {name: ids for name, ids in {"try": tried, "undo": undo, "done": done, "redetect": redetect}.items() if ids}
    if len(asked) + (search is not None) > 1:
        raise UsageError("Give only one of --offers, --try, --undo, --done and --redetect.")
    if ignore_robots is not None and not tried:
        raise UsageError("--ignore-robots and --obey-robots go with --try, or with `pdtbf catalog approve`.")
    for decision, ids in asked.items():
        return _decide(config, ids, decision, ignore_robots=ignore_robots)
    settings = _settings(config)
    from pdtbf.catalog.cli import review_lines
    from pdtbf.catalog.db.opening import open_database

    with open_database(settings.database) as database:
        if search is None:
            return _show(review_lines.queue(database, settings, everything))
        return _show(review_lines.search(database, settings, search))


@click.command()
@_ids_argument
@config_option
@click.option("--crawl/--by-hand", default=None, help="Crawl a shop of kind `other`, or leave it for you to set up.")
@_robots_option
@click.option("--reason", default="", help="Kept with it.")
def approve(ids: tuple[str, ...], config: Path, crawl: bool | None, ignore_robots: bool | None, reason: str) -> None:
    """Try and then approve applications (12) or candidates (c12), or approve offers (o12)."""
    _decide(config, ids, "approve", reason, crawl=crawl, ignore_robots=ignore_robots)


@click.command()
@_ids_argument
@config_option
@click.option("--reason", default="", help="Kept with it, and mailed to an applicant whose shop was detected.")
def reject(ids: tuple[str, ...], config: Path, reason: str) -> None:
    """Turn down applications or candidates, or hide offers."""
    _decide(config, ids, "reject", reason)


@click.command()
@_ids_argument
@config_option
@click.option("--reason", default="", help="Kept with it.")
@click.option("--re-review", is_flag=True, help="Put it back in the review queue.")
def disable(ids: tuple[str, ...], config: Path, reason: str, re_review: bool) -> None:
    """Stop reading approved sources, or hide offers."""
    _decide(config, ids, "re-review" if re_review else "disable", reason)


def _settings(config: Path) -> "Settings":
    try:
        return settings_from(config, ("database", "sources"))
    except ConfigError:
        # `sources` may need a secret that a reviewer does not have. Then the last publish's word for it will do.
        return settings_from(config, ("database",))


def _decide(config: Path, ids: tuple[str, ...], decision: str, reason: str = "", **terms: bool | None) -> None:
    settings = _settings(config)
    from pdtbf.catalog.db.opening import open_database
    from pdtbf.catalog.review.sources import Terms

    failures: list[PdtbfError] = []
    with open_database(settings.database) as database:
        for name in ids:
            try:
                _show(_decide_on(database, settings, name, decision, reason, Terms(**terms)))
            except (UsageError, _FailedTrial) as error:
                failures.append(error)
    if failures:
        kind = UsageError if all(isinstance(each, UsageError) for each in failures) else PdtbfError
        raise kind(printable("\n".join(map(str, failures))))


class _FailedTrial(PdtbfError):
    """Like a refusal, it does not stop the decisions on the other ids."""


def _decide_on(
    database: "Database", settings: "Settings", name: str, decision: str, reason: str, terms: "Terms"
) -> list[str]:
    """Returns the lines that confirm the decision."""
    from pdtbf.catalog.cli import review_lines
    from pdtbf.catalog.review import corrections, offers, sources, wording
    from pdtbf.catalog.review.entries import Decision

    if (offer_id := _OFFER_ID.fullmatch(name)) and decision in _ON_OFFERS:
        choice = offers.OfferDecision(_ON_OFFERS[decision])
        offer, is_repeat = offers.decide_on_offer(database, settings, int(offer_id[1]), choice)
        return [f"{name}: {wording.offer_confirmation(offer, choice, is_repeat).text}"]
    if (report_id := _REPORT_ID.fullmatch(name)) and decision in ("done", "undo"):
        number, resolved = int(report_id[1]), decision == "done"
        is_repeat = corrections.set_resolved(database, number, resolved)
        return [f"{name}: {wording.report_confirmation(number, resolved, is_repeat).text}"]
    if decision == "done":
        raise UsageError(f"--done takes a correction's id, such as r12, and {name[:40]!r} is none.")
    result = sources.decide(database, settings, name, Decision(decision), reason, terms, read=partial(_try, settings))
    said = f"{name}: {wording.confirmation(result.entry.url, result).text}"
    if result.has_failed_its_trial:
        raise _FailedTrial(said)
    return [said, *(review_lines.preview(result.entry) if result.needed_trial and not result.is_repeat else ())]


def _try(settings: "Settings", kind: Kind, url: str, ignore_robots: bool) -> "Preview":
    from pdtbf.catalog.review.trying import run_trial

    say(f"Trying {redact_uri(url)}, as a publish would read it.")
    return run_trial(settings, kind, url, ignore_robots)


def _show(lines: list[str]) -> None:
    click.echo(printable("\n".join(lines)))
