"""Guesses at why a selector matched nothing."""

import difflib
import re
from typing import Any

from pdtbf.config.schema import AUTOMATIC_FIELDS, Rule
from pdtbf.parse.charsets import Kind
from pdtbf.parse.element import Element
from pdtbf.parse.page import Page, json_of
from pdtbf.parse.steps import compile_selector, compile_step

_QUOTED = re.compile(r"""\[[^\]]*\]|"[^"]*"|'[^']*'""")
_CSS_NAME = re.compile(r"([.#])(-?[^\W\d][\w-]*)")
_XPATH_NAME = re.compile(r"""(?:@(class|id)\s*[=,]|has-class\()\s*["']([^"']+)["']""")
_BARE_ROW = re.compile(r"\btable(?:[.#][\w-]+|\[[^\]]*\])*\s*[>/]\s*tr\b")
_DATA = re.compile(r"""(?:([\w$.]{1,80})\s*=\s*|^\s*)[\[{][\s\[{]*["']?[\w@$-]+["']?\s*:""")
NEEDS_BROWSER = "The page has little text, so JavaScript may draw it. Set `render: true` on the task, or give --render."
_LAST_RESORT = "Shorten the selector until it matches. A browser's inspector may show more than the site sent."
_SHOWN = 12
# A page with less visible text than this, and a script, is likely a shell that the script fills.
_SHELL_CHARS = 500


def hints_for(kind: str, selector: str, inputs: list[Any], page: Page) -> list[str]:
    """`kind` is the rule's type, and `inputs` are what the selector looked in."""
    if kind == "json":
        return _for_json(inputs)
    if kind == "structured":
        return _for_items(inputs)
    if kind == "regular":
        return ["A regular expression sees the source, with its tags and line breaks; (?s) lets . cross lines."]
    if kind in AUTOMATIC_FIELDS and page.root is not None:
        return [hint for hint in _about_scripts(page.root) if hint == NEEDS_BROWSER]
    if kind not in ("css", "xpath"):
        return []
    if page.root is None:
        remedy = {Kind.JSON: "json", Kind.TEXT: "regular"}.get(page.kind, "module")
        return [f"The reply is not HTML or XML. Read it with a rule of `type: {remedy}`."]
    if compile_selector(kind, selector, ()).select(page.root):
        return ["It matches elsewhere on the page. Here it looks only inside each match, and not at the match itself."]
    if page.kind is Kind.HTML and _BARE_ROW.search(selector):
        return ["As in a browser, a table's rows are inside a <tbody>. Write `table tr` or `table//tr`."]
    misspelt, unknown = _about_names(kind, selector, page.root)
    return misspelt or [*unknown, *_about_scripts(page.root)] or [_LAST_RESORT]


def _strings(root: Element, xpath: str) -> list[str]:
    found = compile_selector("xpath", xpath, ()).select(root)
    return [item if isinstance(item, str) else item.text() for item in found]


def _about_names(kind: str, selector: str, root: Element) -> tuple[list[str], list[str]]:
    """Hints about the classes and ids that look misspelt, and about those that are like none on the page."""
    classes = _strings(root, "//@class")
    known = dict.fromkeys(f".{name}" for value in classes for name in value.split())
    known |= dict.fromkeys(f"#{name}" for name in _strings(root, "//@id"))
    if kind == "css":
        wanted = [sign + name for sign, name in _CSS_NAME.findall(_QUOTED.sub("", selector))]
    else:
        pairs = _XPATH_NAME.findall(selector)
        wanted = [("#" if attribute == "id" else ".") + name for attribute, names in pairs for name in names.split()]
    misspelt, unknown = [], []
    for name in wanted:
        if name in known:
            if re.search(rf"""@class\s*=\s*["']{re.escape(name[1:])}["']""", selector) and name[1:] not in classes:
                misspelt.append(f"@class= compares the whole attribute. Write has-class('{name[1:]}').")
        elif close := difflib.get_close_matches(name, known, n=1, cutoff=0.7):
            misspelt.append(f"The page has no {name}. Did you mean {close[0]}?")
        else:
            unknown.append(f"The page has no {name}." + (f" It has {_some(list(known))}." if known else ""))
    return misspelt, unknown


def _about_scripts(root: Element) -> list[str]:
    hints = []
    for script in sorted(_strings(root, "//script[not(@src)]/text()"), key=len, reverse=True):
        if data := _DATA.search(script):
            start = " ".join(script[data.start() : data.start() + 200].split())[:60]
            how = "a `regular` rule" if data[1] else "a `css` rule for the script"
            hints.append(f"The data may be in a script: {start}... Narrow to it with {how}, then add a `json` rule.")
            break
    visible = _strings(root, "//body//text()[not(parent::script or parent::style or ancestor::noscript)]")
    runs_code = _strings(root, "//script[not(contains(@type, 'json'))]")
    if runs_code and sum(len(text.strip()) for text in visible) < _SHELL_CHARS:
        hints.append(NEEDS_BROWSER)
    return hints


def _for_json(inputs: list[Any]) -> list[str]:
    data = json_of(inputs[0]) if inputs else None
    if isinstance(data, dict):
        return [f"The input's keys are {_some(list(data))}." if data else "The input is an empty object."]
    if isinstance(data, list):
        return ["The input is an array. The pattern '@' matches each of its elements."]
    return ["The input is not JSON. For JSON inside a page, first narrow to it with a `css` or `regular` rule."]


def _for_items(inputs: list[Any]) -> list[str]:
    step = compile_step(Rule(type="structured"), ())
    types = dict.fromkeys(str(item.get("@type")) for value in inputs for item in step.matches(value))
    return [f"Its items are of type {_some(list(types))}." if types else "It has no JSON-LD, microdata or Open Graph."]


def _some(names: list[str]) -> str:
    return ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else "")
