"""Comparing records: what differs between two, and which records without a key are one item at two times."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import msgspec

from pdtbf.store.records import META_FIELDS
from pdtbf.store.repair import free_name

Fields = dict[str, Any]

# A field can tell items apart if at least this share of its values differ.
DISTINCT_SHARE = 0.75
_ID_NAME = re.compile(r"(?:product_?|item_?)?(?:id|sku|uuid|guid|isbn|gtin|asin|slug)", re.I)
# Such as "£10.50" or "10 EUR", which two items share by chance.
_AMOUNT = re.compile(r"[^\d]{0,4}\d[\d.,'’\s]*+[^\d]{0,4}")
_ROW_FIELDS = ("_change", "_before")
_decode = msgspec.json.Decoder(Fields).decode
# As JSON, because to Python `true` is 1.
spelling = msgspec.json.Encoder(order="sorted").encode


def own_text(data: bytes) -> bytes:
    """A stored record up to our own fields, which come last. Equal texts spare the decoding."""
    return data[: data.rfind(b'"_id":"')]


def own_fields(data: bytes) -> Fields:
    """A null counts as absent."""
    return {name: value for name, value in _decode(data).items() if value is not None and name not in META_FIELDS}


def old_values(old: bytes, new: bytes) -> Fields:
    """Those of the fields that differ."""
    if own_text(old) == own_text(new):
        return {}
    was, now = own_fields(old), own_fields(new)
    return {name: was.get(name) for name in was | now if spelling(was.get(name)) != spelling(now.get(name))}


def change_row(change: str, record: Fields, before: Fields | None = None) -> Fields:
    if not record.keys().isdisjoint(_ROW_FIELDS):
        record = {free_name(name, record) if name in _ROW_FIELDS else name: value for name, value in record.items()}
    return {"_change": change, **record, **({"_before": before} if before else {})}


def labels(records: Sequence[Fields]) -> list[list[bytes]]:
    """For each of a page's records, the values by which it can be known again, the best first.

    They are its id; or else its first link and its first words; or else the first value that tells it apart.
    """
    counts: dict[str, Counter[bytes]] = defaultdict(Counter)
    for record in records:
        for name, value in record.items():
            counts[name][spelling(value)] += 1
    telling = {name for name, values in counts.items() if len(values) >= DISTINCT_SHARE * values.total()}
    found = []
    for record in records:
        names = [name for name in record if name in telling and not isinstance(record[name], bool)]
        texts = [name for name in names if isinstance(value := record[name], str) and not _AMOUNT.fullmatch(value)]
        links = [name for name in texts if record[name].startswith(("http://", "https://", "/"))]
        words = [name for name in texts if name not in links]
        best = [name for name in names if _ID_NAME.fullmatch(name)][:1] or links[:1] + words[:1] or names[:1]
        found.append([spelling([name, record[name]]) for name in best if counts[name][spelling(record[name])] == 1])
    return found


def pair_up(old_marks: Sequence[Sequence[Hashable]], new_marks: Sequence[Sequence[Hashable]]) -> dict[int, int]:
    """From old positions to new, for records that share a mark. Every old record's first mark is tried first."""
    holders: dict[Hashable, deque[int]] = defaultdict(deque)
    for position, marks in enumerate(new_marks):
        for mark in marks:
            holders[mark].append(position)
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for rank in range(max(map(len, old_marks), default=0)):
        for position, marks in enumerate(old_marks):
            waiting = holders.get(marks[rank]) if rank < len(marks) and position not in pairs else None
            while waiting and position not in pairs:
                if (other := waiting.popleft()) not in taken:
                    pairs[position] = other
                    taken.add(other)
    return pairs


def at_the_ends(items: Sequence[Any], stayed: Collection[Any]) -> set[Any]:
    """The items before the first that stayed and after the last. These are what paging pushes to another page."""
    places = [place for place, item in enumerate(items) if item in stayed]
    return {*items[: places[0]], *items[places[-1] + 1 :]} if places else set(items)
