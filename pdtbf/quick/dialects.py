"""Telling CSS from XPath, and putting the one into the other when a rule's fields mix them."""

import re

from pdtbf.errors import UsageError

_LITERAL = re.compile(r""""[^"]*"|'[^']*'|\\.""")
# Whether it compiles is no test: `h1.` is a slip in CSS, but a valid name in XPath.
_XPATH_SIGN = re.compile(r"[/@]|^\.\.?$|^\.\[|^[\w-]*\(|^[\w-]+::(?!text$|text\s*,|attr\()|\[(\d|[\w-]+\()")
_ENDING = re.compile(r"""(\s*)::(?:(text)|attr\(\s*["']?([^\s"'()]+)["']?\s*\))$""")


def dialect_of(selector: str) -> str:
    return "xpath" if _XPATH_SIGN.search(_LITERAL.sub("_", selector.strip())) else "css"


def as_xpath(selector: str) -> str:
    if dialect_of(selector) == "xpath":
        return selector
    from cssselect import HTMLTranslator, SelectorError

    css, axis, tail = selector.strip(), "descendant::", ""
    if ending := _ENDING.search(css):
        css, axis = css[: ending.start()], "descendant-or-self::"
        tail = ("//" if ending[1] else "/") + ("text()" if ending[2] else f"@{ending[3]}")
    if css in ("", ":scope"):
        return f".{tail}"
    if css.startswith((">", "+", "~", ":scope")):
        css, axis = f"* {css.removeprefix(':scope')}", "self::"
    try:
        path: str = HTMLTranslator().css_to_xpath(css, prefix=axis)
    except SelectorError as error:
        raise UsageError(
            f"--field: {selector!r} is not CSS that can stand beside XPath ({error}); "
            "mend it, or write all the fields in one of the two."
        ) from error
    return f"({path}){tail}" if tail and "|" in path else path + tail
