"""Who wrote an article, when, and in what language."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from email.utils import parsedate_to_datetime
from itertools import chain, islice

from turbohtml import Element

from pdtbf.parse.article.declared import Declared, tidy
from pdtbf.parse.article.outline import INLINE, Box
from pdtbf.parse.article.roles import BoxRole
from pdtbf.parse.article.titles import Titles
from pdtbf.parse.automatic import Finding
from pdtbf.parse.page import Page
from pdtbf.parse.structured import listed

_BOXES_BEFORE, _BOXES_AFTER = 5, 40
_PARAGRAPH_SIZE = 100
_MAX_NEAR = 150
_ABOUT_OTHERS = (BoxRole.COMMENTS, BoxRole.TEASER, BoxRole.CAPTION)

_AUTHOR_METAS = ("author", "article:author", "citation_author", "dc.creator", "dcterms.creator", "byl")
_DECLARED_AUTHOR = "[rel~=author], [itemprop~=author]"
_AUTHOR_MARKS = f"{_DECLARED_AUTHOR}, [class*=author i], [class*=byline i]"
_BY = re.compile(r"\A(?:(?:written|posted|story) )?(?:by|von|par|por|door|author|作者|著者)(?: ?[:：] ?| )", re.I)
_NO_NAME = re.compile(r"[/@|<{]|\d{2}|\.(?:com|org|net)\b|\A(?:by|author|admin|unknown|none|null|\W*)\Z", re.I)
_LEADS_TO_A_DATE = re.compile(
    r"[|·•]| [-–—] | (?:on|published|posted|(?:last )?updated|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b",
    re.I,
)
_HAS_PATH = re.compile(r"(?<!/)/[^/]")
_MAX_NAME_CHARS = 100
_MAX_NAME_WORDS = 8
_MAX_AUTHORS = 20

_DATE_METAS = (
    *("article:published_time", "article:published", "og:article:published_time", "datepublished", "pubdate"),
    *(
        "publishdate",
        "publish-date",
        "citation_publication_date",
        "dcterms.issued",
        "dc.date.issued",
        "dc.date",
        "date",
    ),
)
_DATE_MARKS = "time, [class*=date i], [class*=time i], [class*=publish i], [class*=byline i], [class*=meta i]"
_CHANGED = re.compile(r"updat|modif|edited|revised|更新", re.I)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
# Only forms with one reading: 03/04/2020 is not among them.
_DAYS = (
    re.compile(rf"(?<!\d){_YEAR} ?[-/.年년] ?(?P<month>\d\d?) ?[-/.月월] ?(?P<day>\d\d?)(?!\d)"),
    re.compile(rf"\b{_MONTH} {_DAY},? {_YEAR}", re.I),
    re.compile(rf"(?<![\d:]){_DAY} {_MONTH},? {_YEAR}", re.I),
    re.compile(rf"(?<![\d.])(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}(?!\d)"),
)
_ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:")
_MAIL_MOMENT = re.compile(r"\w{3}, \d\d? \w{3} \d{4} \d\d:\d\d:\d\d (?:GMT|[-+]\d{4})")
_DAY_IN_URL = re.compile(r"/((?:19|20)\d\d/\d\d/\d\d)/")
_MAX_DATELINE_CHARS = 150

_LANGUAGE = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{2}|[a-z]{4}|\d{3})(?:[-_].*)?)?", re.I)
_LETTER = re.compile(r"[^\W\d_]")
_NOT_LATIN = re.compile(r"[^\W\0-\u036f\u1e00-\u1eff]")
_OWN_SCRIPTS = {"ja": re.compile(r"[\u3040-\u30ff]"), "ko": re.compile(r"[\uac00-\ud7af]")}
_SAMPLE_CHARS = 600


def near_the_top(headline: Box | None, core: Box, boxes: list[Box]) -> list[Element]:
    """The elements where a byline would be: from the headline to the first paragraph, then just before the headline."""
    start = (headline or core).index
    position, stop = start + 1, min(len(boxes), start + _BOXES_AFTER)
    around = []
    while position < stop:
        box = boxes[position]
        if core.holds(box) and box.own > _PARAGRAPH_SIZE and not box.role:
            break
        if box.role in _ABOUT_OTHERS or box.tag in ("nav", "figure", "aside", "table", "pre"):
            position = box.end
        else:
            around.append(box)
            position += 1
    if start and (frame := boxes[start].parent.index):
        around += boxes[max(frame + 1, start - _BOXES_BEFORE) : start]
    small = (box for box in around if box.size < 2 * _PARAGRAPH_SIZE and box.end - box.index < _BOXES_BEFORE)
    # These have no box of their own.
    beside = islice(headline.node.next_siblings, 2 * _BOXES_BEFORE) if headline else ()
    tops = [
        *(each for each in beside if isinstance(each, Element) and each.tag in INLINE),
        *(box.node for box in small),
    ]
    elements = chain.from_iterable(top.iter_elements(include_self=True) for top in tops)
    return list(dict.fromkeys(islice(elements, _MAX_NEAR)))


def author_of(declared: Declared, titles: Titles, near: list[Element]) -> Finding | None:
    in_data = (
        Finding([declared.name_of(each) for each in listed(value)[:_MAX_AUTHORS]], source)
        for value, source in declared.properties("author")
    )
    in_metas = (Finding([value], source) for value, source in declared.metas(*_AUTHOR_METAS))
    for written, source in chain(in_data, in_metas, _bylines(near)):
        names = (_BY.sub("", name).strip(" ,") for name in written)
        if kept := [name for name in dict.fromkeys(names) if _is_name(name) and not titles.is_site(name)]:
            return Finding(", ".join(kept), source)
    return None


def _bylines(near: list[Element]) -> Iterator[Finding]:
    """Names that are marked alike, or whose links lead into one folder, are those of joint authors."""
    groups: dict[object, dict[object, str]] = {}
    for element in near:
        if element.matches(_AUTHOR_MARKS) and not any(each.text.strip() for each in element.select(_AUTHOR_MARKS)):
            links = [link for link in element.select("a[href]") if not _first_day(tidy(link.text))]
            named = [
                (each, text) for each in links or [element] if _may_be_name(text := _without_date(tidy(each.text)))
            ]
            for each, text in named:
                href = each.attr("href") or ""
                folder = href.rstrip("/").rpartition("/")[0]
                kind = "declared" if element.matches(_DECLARED_AUTHOR) else folder if _HAS_PATH.search(folder) else each
                if each is named[0][0] or kind in groups:
                    groups.setdefault(kind, {}).setdefault(href or text, text)
    for names in groups.values():
        yield Finding(list(names.values())[:_MAX_AUTHORS], "the byline")


def _without_date(byline: str) -> str:
    """Beside a date, only "by" tells a name from a place or a section."""
    if (day := _first_day(byline)) is None:
        return byline
    parts = (_LEADS_TO_A_DATE.split(byline[: day.start()])[0], byline[day.end() :])
    return next((name for part in parts if _BY.match(name := part.strip(" ,|·•-–—"))), "")


def _may_be_name(text: str) -> bool:
    return 0 < len(text.split()) <= _MAX_NAME_WORDS and not text.islower()


def _is_name(text: str) -> bool:
    return len(text) <= _MAX_NAME_CHARS and not _NO_NAME.search(text)


def published_of(declared: Declared, url: str, near: list[Element]) -> Finding | None:
    in_url = (Finding(day, "the URL") for day in _DAY_IN_URL.findall(url))
    for value, source in chain(
        declared.properties("datePublished"), declared.metas(*_DATE_METAS), _datelines(near), in_url
    ):
        if moment := _in_iso(tidy(listed(value)[0])):
            return Finding(moment, source)
    return None


def _datelines(near: list[Element]) -> Iterator[Finding]:
    for element in near:
        if element.matches(_DATE_MARKS) and len(text := tidy(element.text)) < _MAX_DATELINE_CHARS:
            if element.tag != "time" and element.select_one("time[datetime]") is not None:
                continue
            # Some themes call the one date both published and updated.
            names = f"{element.attr('class')} {element.attr('itemprop')}"
            if _CHANGED.search(names) and "publish" not in names.lower():
                continue
            before = element.previous_sibling
            if _CHANGED.search(re.split(r"\d", text)[0] + ("" if before is None else before.text.rstrip()[-15:])):
                continue
            yield Finding(element.attr("datetime") or text, f"a <{element.tag}> by the headline")


def _first_day(text: str) -> re.Match[str] | None:
    return min(filter(None, (form.search(text) for form in _DAYS)), key=re.Match.start, default=None)


def _in_iso(text: str) -> str | None:
    """`as: date` reads far more forms, but needs an extra, and takes longer than the whole of this rule."""
    with suppress(ValueError):
        if _ISO_MOMENT.match(text) and not text.startswith(("0001", "1970-01-01")):
            return datetime.fromisoformat(text).isoformat()
        if _MAIL_MOMENT.fullmatch(text):
            return parsedate_to_datetime(text).isoformat()
    if found := _first_day(text):
        month = found["month"].lower()
        with suppress(ValueError):
            day = date(
                int(found["year"]), _MONTHS.index(month) + 1 if month in _MONTHS else int(month), int(found["day"])
            )
            return None if day == date(1970, 1, 1) else day.isoformat()
    return None


def language_of(page: Page, declared: Declared, text: str) -> Finding | None:
    told = chain(
        [Finding(page.language(), "<html lang>")],
        declared.metas("content-language", "og:locale"),
        declared.properties("inLanguage"),
        [Finding(page.header("content-language"), "the Content-Language header")],
    )
    sample = text[:_SAMPLE_CHARS]
    foreign = 0 if sample.isascii() else len(_NOT_LATIN.findall(sample))
    is_foreign = foreign > 0 and 2 * foreign > len(_LETTER.findall(sample))
    for value, source in told:
        # Templates come with "en", and many sites leave it.
        if (tag := _LANGUAGE.fullmatch(tidy(value))) and not (is_foreign and tag[1].lower() == "en"):
            variant = tag[2] and (tag[2].title() if len(tag[2]) == 4 else tag[2].upper())
            return Finding("-".join(filter(None, (tag[1].lower(), variant))), source)
    for language, script in _OWN_SCRIPTS.items():
        if is_foreign and 5 * len(script.findall(sample)) > foreign:
            return Finding(language, "the text's script")
    return None
