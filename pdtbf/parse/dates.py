"""`as: date`: a date in ISO 8601, or None wherever it could be read in two ways."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pdtbf.base.errors import ConfigError, KeyPath, require

_MAX_CHARS = 200
# For a page that names no language. None has a month's name that another gives to a different month.
_USUAL_LANGUAGES = ("en", "de", "fr", "es", "pt", "it", "nl", "ru", "pl", "tr", "sv", "zh", "ja", "ko")
_ISO = re.compile(r"(?:\d{4}-\d\d-\d\d|(?:19|20)\d{6})(?P<time>[T ]\d.*)?")
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\d{3}|\.\d+)?")
_HAS_TIME = re.compile(r"\d[:h]\d\d|\d ?[ap]\.?m\b|\d[時时시]", re.I)
_YEAR_FIRST = re.compile(r"(?<![\d./-])\d{4}[./-]\d\d?[./-]\d")
_IN_FIGURES = re.compile(r"(?<![\d./-])\d{1,4}([./-])\d\d?\1\d{1,4}(?![\d/-]|\.\d)")
# Two elements side by side give "Nov 20 20194:29".
_YEAR_THEN_TIME = re.compile(r"\b((?:19|20)\d\d)(?=\d\d?:\d\d)")
_BEFORE_WORDS = re.compile(r"(.*\b\d{4}(?:,? (?:at )?\d\d?:\d\d)?)[ ,]\D+")
# dateparser gives these the offset of winter all year, or takes India's for Israel's. "" is for no telling.
_ZONES = {
    "ET": "America/New_York",
    "CT": "America/Chicago",
    "MT": "America/Denver",
    "PT": "America/Los_Angeles",
    "IST": "",
}
_ZONE = re.compile(rf" \(?({'|'.join(_ZONES)})\b\)?")
_HAS_YEAR = re.compile(r"\d{4}|\d[./-]\d\d?[./-]\d\d")


class DateReader:
    def __init__(self, languages: tuple[str, ...], order: str | None, key: KeyPath) -> None:
        require("dateparser", "dates", "`as: date`")
        for position, language in enumerate(languages):
            if not _is_known(language):
                raise ConfigError(
                    f"{language!r} is no known language; use a code such as de or en-GB", (*key, "languages", position)
                )
        self._languages = languages
        self._order = order

    def read(self, value: Any, page_language: str) -> str | None:
        text = " ".join(str(value).split()) if type(value) in (str, int, float) else ""
        if unix := _UNIX_TIME.fullmatch(text):
            return datetime.fromtimestamp(int(unix[1]), UTC).isoformat()
        if text.startswith("0001-01-01"):  # How .NET and Go write that there is no date.
            return None
        if iso := _ISO.fullmatch(text):
            with suppress(ValueError):
                return (datetime if iso["time"] else date).fromisoformat(text).isoformat()
        if len(text) > _MAX_CHARS or not _HAS_YEAR.search(text):
            return None
        # Many pages claim a language that is not theirs, so it is trusted for words and never for the order.
        own = page_language.partition("-")[0]
        languages = self._languages or ((own, *_USUAL_LANGUAGES) if _is_known(own) else _USUAL_LANGUAGES)
        orders: tuple[str | None, ...] = (self._order,) if self._order or self._languages else ("dmy", "mdy")
        zone = _ZONE.search(text)
        text = _YEAR_THEN_TIME.sub(r"\1 ", _ZONE.sub("", text))
        found = _read(text, languages, ("ymd",) if _YEAR_FIRST.search(text) else orders)
        if found and "T" in found and zone and (name := _ZONES[zone[1]]):
            with suppress(ZoneInfoNotFoundError):
                moment = datetime.fromisoformat(found)
                return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(name)).isoformat()
        return found


@lru_cache(maxsize=4096)
def _read(text: str, languages: tuple[str, ...], orders: tuple[str | None, ...]) -> str | None:
    for candidate, is_to_the_end in _candidates(text):
        parsed = (_parser(languages, order).get_date_data(candidate).date_obj for order in orders)
        if found := set(filter(None, parsed)):
            moment = found.pop()
            # The words that were left out may have said "in the evening", or named a zone.
            has_time = is_to_the_end and _HAS_TIME.search(candidate)
            return None if found else str((moment if has_time else moment.date()).isoformat())
    return None


def _candidates(text: str) -> list[tuple[str, bool]]:
    """The parts of the text that may be the date, and whether each runs to the text's end."""
    in_figures = list(_IN_FIGURES.finditer(text))
    if len(in_figures) > 1:
        return []
    if in_figures:
        return [(text, True), (text[in_figures[0].start() :], True), (in_figures[0][0], False)]
    shortened = _tails_of(found[1]) if (found := _BEFORE_WORDS.fullmatch(text)) else []
    return [(each, True) for each in _tails_of(text)] + [(each, False) for each in shortened]


def _tails_of(text: str) -> list[str]:
    """The text, and then without each word of a label before it, as in "Last updated on"."""
    words = text.split(" ")
    first_figure = next(position for position, word in enumerate(words) if any(map(str.isdecimal, word)))
    return [" ".join(words[start:]) for start in range(max(0, first_figure - 4), first_figure + 1)]


@lru_cache(maxsize=256)
def _parser(languages: tuple[str, ...], order: str | None) -> Any:
    from dateparser.date import DateDataParser

    settings: dict[str, Any] = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    settings |= {"DATE_ORDER": order.upper()} if order else {}
    locales = list({each.partition("-")[0]: each for each in reversed(languages)}.values())[::-1]
    return DateDataParser(locales=locales, use_given_order=True, try_previous_locales=False, settings=settings)


def _is_known(language: str) -> bool:
    from dateparser.data.languages_info import language_locale_dict

    return language in language_locale_dict or language in language_locale_dict.get(language.partition("-")[0], ())
