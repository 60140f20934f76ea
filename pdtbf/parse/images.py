"""The URL of the picture that an image stands for, which on many pages is not its `src`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pdtbf.parse.element import Element

IMAGE_TAGS = frozenset({"img", "picture", "amp-img"})

_LAZY_SRC = ("data-lazy-src", "data-src", "data-original", "data-lazy", "data-lazyload", "data-echo")
_LAZY_SRCSET = ("data-lazy-srcset", "data-srcset", "data-src-set", "data-original-set")
# As HTML splits a srcset: a URL may hold commas, unless they end it.
_CANDIDATE = re.compile(r"[\s,]*+(\S*[^\s,])(?:,|([^,]*))")
_DESCRIPTOR = re.compile(r"(?<![\w.])(\d{1,6}(?:\.\d{1,6})?)([wx])\b")
_MIN_WIDTH = re.compile(r"min-width\s*:\s*(\d{1,6})[\d.]*(r?em)?")
_STANDS_IN = "placeholder|lazy|lazyload|loading|(?:pre|ajax)?loader|spinner|spacer"
_FILLER = r"default|image|img|product|big|small|large|horizontal|vertical|white|gr[ae]y|\d{1,4}(?:x\d{1,4})?"
# The whole name must say so, since `loading-dock.jpg` and `pixel.jpg` are photos.
_PLACEHOLDER = re.compile(
    rf"(?:(?:{_FILLER})[-_.]?){{0,2}}(?:{_STANDS_IN})(?:[-_.]?(?:{_FILLER}|{_STANDS_IN})){{0,2}}\.\w+"
    r"|(?:(?:blank|empty|pixel|trans|transparent|1x1|1px)[-_.]?){1,2}\.(?:gif|png|svg)|(?:clear|gr[ae]y)\.gif",
    re.I,
)
_NO_FILE = re.compile(r"data:|about:|blob:|javascript:|#|//:0", re.I)
_IMAGE_URL = re.compile(r"[^\s{\[]+\.(?:jpe?g|png|webp|avif|gif|svg)(?:\?\S*)?", re.I)
_FOR_FAILURE = re.compile("fallback|error|placeholder|default")


class _Candidate(NamedTuple):
    """Ordered from the worst to the best."""

    suits_large_screens: bool
    width: float
    screen_width: int
    density: float
    is_lazy: bool
    # A <source> of the same size only has a newer format, which fewer programs open.
    is_the_img: bool
    url: str


def real_image(element: Element) -> str | None:
    """The largest that an image offers, as written. None if it has only a placeholder."""
    holder = element if element.tag == "picture" else element.parent()
    parts = [element]
    if holder is not None and holder.tag == "picture":
        parts = [each for each in _inside(holder) if each.tag in ("source", "img")] or parts
    best = max((each for part in parts for each in _candidates(part)), key=lambda each: each[:-1], default=None)
    return best.url if best else next((url for part in parts for url in _in_other_attributes(part)), None)


def first_image(element: Element) -> str | None:
    """Of those inside. One that only a script can load often has a plain copy in a <noscript> after it."""
    return next(filter(None, (real_image(each) for each in _inside(element) if each.tag in IMAGE_TAGS)), None)


def largest_in(srcset: str) -> str:
    return max(_read_srcset(srcset), key=lambda each: each[1:], default=("",))[0]


def _inside(element: Element) -> Iterator[Element]:
    return (item for item, opening in element.walk() if opening and isinstance(item, Element))


def _candidates(element: Element) -> Iterator[_Candidate]:
    attributes = element.attributes()
    lazy_src = next(filter(_is_lazy_url, (_sized(attributes, name) for name in _LAZY_SRC)), None)
    lazy_set = next(filter(None, (_read_srcset(attributes.get(name, "")) for name in _LAZY_SRCSET)), [])
    offers = lazy_set or _read_srcset(attributes.get("srcset", ""))
    if lazy_src and not lazy_set and len(offers) == 1 and offers[0][2] <= 1:
        offers = []  # It is what shows until the script has run.
    media = attributes.get("media", "").lower()
    least = _MIN_WIDTH.search(media)
    screen_width = int(least[1]) * (16 if least[2] else 1) if least else 0
    is_large, is_the_img = "max-width" not in media, element.tag != "source"
    for url, width, density in offers:
        yield _Candidate(is_large, width, screen_width, density, bool(lazy_set), is_the_img, url)
    if _is_real(src := lazy_src or attributes.get("src", "").strip()):
        yield _Candidate(is_large, 0, screen_width, 1, bool(lazy_src), is_the_img, src)


def _read_srcset(srcset: str) -> list[tuple[str, float, float]]:
    """Each real URL, with its width or 0, and its density."""
    offers = []
    for url, descriptors in _CANDIDATE.findall(srcset.rstrip(", \t\r\n\f")):
        sizes = {unit: float(number) for number, unit in _DESCRIPTOR.findall(descriptors)}
        if _is_real(url):
            offers.append((url, sizes.get("w", 0), sizes.get("x", 1)))
    return offers


def _sized(attributes: dict[str, str], name: str) -> str:
    """The lazysizes script, which Shopify's themes use, fills in `{width}` from a list."""
    url = attributes.get(name, "").strip()
    if "{width}" in url and (widths := re.findall(r"\d{1,6}", attributes.get("data-widths", ""))):
        return url.replace("{width}", max(widths, key=int))
    return url


def _in_other_attributes(element: Element) -> Iterator[str]:
    """Every lazy-loading script has its own name for it."""
    for name, value in element.attributes().items():
        url = value.strip()
        if name.startswith("data-") and not _FOR_FAILURE.search(name) and _IMAGE_URL.fullmatch(url) and _is_real(url):
            yield url


def _is_lazy_url(text: str) -> bool:
    """Some of those attributes also serve as flags, as in `data-lazy="true"`."""
    return ("/" in text or "." in text) and _is_real(text)


def _is_real(url: str) -> bool:
    if not url or _NO_FILE.match(url) or "{" in url:
        return False
    return not _PLACEHOLDER.fullmatch(url.partition("?")[0].rpartition("/")[2])
