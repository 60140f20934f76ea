"""The few patterns that walk a whole page, compiled to machine code by PCRE2: about four times as fast as `re`."""

from collections.abc import Iterator
from typing import Any

import pcre2

from pdtbf.parse.fast.tokens import Unsure


class Walker:
    """Matches only at the place where it is asked to. A page that takes it past one of PCRE2's limits is Unsure."""

    def __init__(self, pattern: str) -> None:
        # PCRE2 would answer `match` with its interpreter, but `search` with the machine code.
        source, flags = rf"\G(?:{pattern})".encode(), pcre2.DOTALL | pcre2.ASCII
        try:
            self._pattern = pcre2.compile(source, flags)
        except pcre2.LibraryError:
            # Some systems allow no code to be made at run time.
            self._pattern = pcre2.compile(source, flags, jit=False)

    def end(self, source: bytes, start: int, limit: int) -> int:
        """For a pattern that always matches."""
        try:
            end: int = self._pattern.search(source, start, limit).span()[1]
        except pcre2.LibraryError as error:
            raise Unsure from error
        return end

    def rewrite(self, source: bytes, template: bytes) -> bytes:
        """Replaces match after match, with no Python object made for any."""
        try:
            rewritten: bytes = self._pattern.sub(template, source)
        except pcre2.LibraryError as error:
            raise Unsure from error
        return rewritten

    def matches(self, source: bytes) -> Iterator[Any]:
        try:
            yield from self._pattern.finditer(source)
        except pcre2.LibraryError as error:
            raise Unsure from error
