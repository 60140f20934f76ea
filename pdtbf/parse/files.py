"""From a page's `as: file` values to the requests that download them."""

from collections.abc import Iterator
from typing import Any

import msgspec

from pdtbf.base.files import FileRef, digests_in
from pdtbf.base.request import Options
from pdtbf.parse.links import LinkCollector

# A file is part of its page, and so no deeper.
_FILE = Options(file=True, same_depth=True)


class PageFiles:
    def __init__(self) -> None:
        self._urls: dict[str, str] = {}

    def note(self, value: Any) -> Any:
        """The same value, with each file's path as a plain string."""
        if isinstance(value, FileRef):
            self._urls[str(value)] = value.url
            return str(value)
        if isinstance(value, dict):
            return {name: self.note(item) for name, item in value.items()}
        return list(map(self.note, value)) if isinstance(value, list) else value

    def request(self, collector: LinkCollector) -> None:
        """Those whose paths are stored or carried on. A record that was dropped downloads nothing."""
        found = collector.result
        carries = [
            msgspec.json.decode(each.options.carry) for each in found.links if each.options and each.options.carry
        ]
        # A pipeline may have joined them, or put a folder in front.
        kept = set(digests_in("\0".join(_strings([found.records, carries]))))
        urls = [url for path, url in self._urls.items() if digests_in(path)[-1] in kept]
        collector.add(collector.task_id, urls, _FILE)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
