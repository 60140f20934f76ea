"""A config's start URLs as links, in batches, so that millions of them never sit in memory together."""

from collections.abc import Iterator

from pdtbf.config.schema import Config
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.parse import Rules
from pdtbf.protocol.work import Link


def start_batches(config: Config, rules: Rules) -> Iterator[list[Link]]:
    fingerprints = Fingerprinter(config.dedup)
    for task in config.tasks:
        yield [
            Link(fingerprints.of(links.task, url, links.options), links.task, url, links.options)
            for links in rules.start_links(task.task_id)
            for url in links.urls
        ]
