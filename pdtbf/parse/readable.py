"""An element's text laid out for reading: a line for each block and cell, and `<pre>` as written."""

import re

from pdtbf.parse.element import CODE_TAGS, Element

_BLOCK = re.compile(
    "address|article|aside|blockquote|body|caption|center|dd|details|dialog|div|dl|dt|fieldset|figcaption"
    "|figure|footer|form|h[1-6]|header|hgroup|hr|legend|li|main|menu|nav|ol|option|p|pre|section|summary"
    "|table|td|th|tr|ul|br"
)
_UNSEEN = CODE_TAGS | {"head", "template", "noscript", "iframe"}


def readable_text(element: Element) -> str:
    lines: list[str] = []
    pending: list[str] = []
    open_pres = 0

    def end_line() -> None:
        text = "".join(pending)
        pending.clear()
        if text.strip():
            lines.append(text.strip("\n") if open_pres else " ".join(text.split()))

    for item, opening in element.walk(_UNSEEN):
        if isinstance(item, str):
            pending.append(item)
        elif item.tag == "pre":
            end_line()
            open_pres += 1 if opening else -1
        elif open_pres:
            if opening and item.tag == "br":
                pending.append("\n")
        elif _BLOCK.fullmatch(item.tag):
            end_line()
    end_line()
    return "\n".join(lines)
