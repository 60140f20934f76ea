"""The URL that a person meant by what they typed into one cell or line."""

import re

from pdtbf.urls import normalize

# Also the marks that come along unseen when text is pasted or files are joined.
BLANKS = " \t\r\n\x0b\x0c\0\x1a\xa0\u2007\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"

_SCHEME = re.compile(r"https?:", re.I)
_BARE_HOST = re.compile(
    r"(?:(?P<local>localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:]+\])|(?:[\w-]+\.)+(?P<top>[^\W\d_]{2,}|xn--[\w-]+)\.?)"
    r"(?::\d+)?(?:[/?#]|$)",
    re.I,
)
# These end file names, and no domain.
_EXTENSION = re.compile(r"csv|tsv|txt|xlsx?|s?html?|php|aspx?|jsp|xml|json|pdf|docx?|jpe?g|png|gif|webp|svg", re.I)
_WRAPPED = re.compile(
    r"""=HYPERLINK\("([^"]*)".*|=?"(.*)",?|'(.*)',?|<(.*)>|\u201c(.*)\u201d|[-*\u2022]\s+(.*)""", re.I
)
_COMMENT = re.compile(r"\s+#.*")
_SECOND_URL = re.compile(r"\s(?:https?://|www\.)", re.I)


def url_in(cell: str) -> str | None:
    """Normalized. None if the cell holds no URL, or several."""
    text = cell.strip(BLANKS)
    if "\ufffd" in text:  # A byte that could not be decoded: this would be some other page's URL.
        return None
    if " " in text or not text.isprintable():
        text = _COMMENT.sub("", text)
        if not text.startswith(("-", "*", "\u2022", "=")) and _SECOND_URL.search(text):
            return None
    if text.startswith(("https://", "http://")):
        return normalize(text)
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[wrapped.lastindex or 0].strip(BLANKS)
    if _SCHEME.match(text):
        return normalize(text)
    text = text.removeprefix("//")
    bare = _BARE_HOST.match(text)
    if bare is None or _EXTENSION.fullmatch(bare["top"] or ""):
        return None
    # Certificates are seldom issued for an address or for localhost.
    return normalize(("http://" if bare["local"] else "https://") + text)
