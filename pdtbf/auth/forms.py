"""Filling in an HTML form the way a browser submits it."""

import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote_plus, unquote_to_bytes

from frostwork.encoding import resolve_label

from pdtbf.base.request import Options
from pdtbf.base.urls import normalize, origin_of
from pdtbf.config.schema import Captcha, LoginStep
from pdtbf.fetch.login_page import TYPED_INPUTS
from pdtbf.fetch.login_urls import is_logout
from pdtbf.parse.charsets import encode_query
from pdtbf.parse.element import Element
from pdtbf.parse.page import Page
from pdtbf.parse.steps import compile_selector

_CAPTCHA_WORDS = re.compile(r"captcha|verif|v_?code|check_?code|auth_?code|sec_?code|验证码", re.IGNORECASE)
_CONTROLS = ("input", "select", "textarea", "button")
_BUTTONS = ("submit", "image")
_LINE_BREAK = re.compile(r"\r\n?|\n")


def _select(scope: Element, css: str) -> list[Any]:
    return compile_selector("css", css, ("login",)).select(scope)


@dataclass(frozen=True, slots=True)
class Puzzle:
    image: str
    field: str


class _Control(NamedTuple):
    element: Element
    kind: str
    name: str


class Form:
    def __init__(self, page: Page, element: Element, controls: list[_Control]) -> None:
        self._page = page
        self._element = element
        self._controls = controls

    @classmethod
    def find(cls, page: Page, css: str | None) -> "Form | None":
        """By default, the first form that asks for a password. One that asks twice signs up, and comes last."""
        forms = cls._all(page, css)
        if css is None:
            forms = sorted((each for each in forms if each.names("password")), key=lambda each: each._signs_up)
        return forms[0] if forms else None

    @classmethod
    def for_step(cls, page: Page, step: LoginStep) -> "Form | None":
        """The form with most of the step's fields, which may be none only if the step names the form or no field."""
        forms = cls._all(page, step.form)
        if step.form is None:
            forms = [each for each in forms if each._suits(step)]
        return max(forms, key=lambda each: (len(step.fields.keys() & each.names()), not each._signs_up), default=None)

    def _suits(self, step: LoginStep) -> bool:
        if step.fields:
            return not step.fields.keys().isdisjoint(each.name for each in self._controls if each.kind != "hidden")
        # A page to confirm or to pass through, and not a search box or a logout button.
        return not self.names(*TYPED_INPUTS, "search") and not is_logout(self.submission({})[0] or "")

    @classmethod
    def _all(cls, page: Page, css: str | None) -> list["Form"]:
        if page.root is None:
            return []
        owned = _controls_by_form(page.root)
        found = [each for each in _select(page.root, css or "form") if isinstance(each, Element)]
        return [cls(page, each, owned.get(each.identity) or _controls_in(each)) for each in found]

    @classmethod
    def describe_all(cls, page: Page) -> str:
        forms = [f"one with {each.describe()}" for each in cls._all(page, None)[:5]]
        return f"Its forms are: {'; '.join(forms)}." if forms else "It has no form."

    @property
    def _signs_up(self) -> bool:
        return len(self.names("password")) > 1

    def names(self, *kinds: str) -> list[str]:
        """Of the controls of these types, or of all. A control with no name has an empty one."""
        return list(dict.fromkeys(each.name for each in self._controls if not kinds or each.kind in kinds))

    def describe(self) -> str:
        """Its fields for a message: names and types, and never a value."""
        kinds = {each.name: each.kind for each in self._controls if each.name}
        return ", ".join(f"{name[:80]} ({kind[:20]})" for name, kind in list(kinds.items())[:30]) or "none with a name"

    def puzzle(self, spec: Captcha, given: dict[str, str]) -> Puzzle | None:
        assert self._page.root is not None
        if spec.image is not None:
            images = [each for each in _select(self._page.root, spec.image) if isinstance(each, Element)]
        else:
            images = [each for each in _select(self._element, "img") if _hints_at_captcha(each)]
        source = images[0].attributes().get("src", "").strip() if images else ""
        image = source if source.startswith("data:") else source and normalize(source, self._page.base)
        if not image:
            return None
        blanks = [
            each for each in self._controls if each.kind in ("text", "number", "tel") and each.name not in ("", *given)
        ]
        blanks.sort(key=lambda each: not _hints_at_captcha(each.element))
        field = spec.field or (blanks[0].name if blanks else None)
        return Puzzle(image, field) if field else None

    def submission(self, values: dict[str, str]) -> tuple[str | None, Options]:
        """The request that sends the form's own values, hidden ones too, with `values` over them."""
        page, button = self._page, self._button(values)
        overrides = button.element.attributes() if button else {}
        action, method, enctype = (
            overrides.get(f"form{name}", self._element.attributes().get(name, "")).strip()
            for name in ("action", "method", "enctype")
        )
        entries = [
            (self._encode(name), None if value is None else self._encode(value))
            for name, value in self._entries(values, button)
        ]
        query = "&".join(f"{_escape(name)}={_escape(value or b'')}" for name, value in entries)
        url = normalize(encode_query(action, page.encoding), page.base) if action else page.url
        # Some frameworks refuse a form that comes without these.
        headers = {"Referer": page.url, "Origin": origin_of(page.url)}
        if method.lower() == "get":
            return url and f"{url.partition('?')[0]}?{query}", Options(headers=headers)
        # A form that names no method is sent by a script, and a password does not belong in a URL.
        if enctype.lower() == "multipart/form-data":
            content_type, body = _multipart(entries)
        elif enctype.lower() == "text/plain":
            content_type, body = "text/plain", b"".join(b"%s=%s\r\n" % (name, value or b"") for name, value in entries)
        else:
            content_type, body = "application/x-www-form-urlencoded", query.encode()
        return url, Options(method="POST", body=body, headers=headers | {"Content-Type": content_type})

    def _button(self, values: dict[str, str]) -> _Control | None:
        """The one that `values` names, or else the one that Enter presses."""
        buttons = [each for each in self._controls if each.kind in _BUTTONS]
        named = [each for each in buttons if each.name in values]
        exact = [each for each in named if each.element.attributes().get("value", "") == values[each.name]]
        return next(iter(exact or named or buttons), None)

    def _entries(self, values: dict[str, str], button: _Control | None) -> Iterator[tuple[str, str | None]]:
        """In the page's order. None stands for a file that was not chosen."""
        unsent = dict(values)
        for control in self._controls:
            element, kind, name = control
            attributes = element.attributes()
            if name in values:
                if name in unsent:
                    yield name, unsent.pop(name)
            elif kind == "image" and control is button:
                yield from ((f"{name}.{axis}" if name else axis, "0") for axis in "xy")
            elif not name or kind in ("button", "reset") or (kind in _BUTTONS and control is not button):
                continue
            elif kind in ("checkbox", "radio"):
                if "checked" in attributes:
                    yield name, attributes.get("value", "on")
            elif kind == "select":
                yield from ((name, value) for value in _chosen_options(element))
            elif kind == "hidden" and name.lower() == "_charset_":
                yield name, self._encoding
            else:
                yield name, {"file": None, "textarea": element.text()}.get(kind, attributes.get("value", ""))
        yield from unsent.items()

    @property
    def _encoding(self) -> str:
        labels = self._element.attributes().get("accept-charset", "").replace(",", " ").split()
        return next(filter(None, map(resolve_label, labels)), self._page.encoding)

    def _encode(self, text: str) -> bytes:
        escaped = "".join(each if not each.isascii() else quote_plus(each) for each in _LINE_BREAK.sub("\r\n", text))
        return unquote_to_bytes(encode_query(f"?{escaped}", self._encoding)[1:].replace("+", " "))


def _escape(raw: bytes) -> str:
    return quote_plus(raw, safe="*").replace("~", "%7E")


def _multipart(entries: list[tuple[bytes, bytes | None]]) -> tuple[str, bytes]:
    boundary = f"----FormBoundary{secrets.token_hex(12)}"
    parts = [
        b'--%s\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
        % (
            boundary.encode(),
            name.replace(b'"', b"%22").replace(b"\r\n", b"%0D%0A"),
            b'; filename=""\r\nContent-Type: application/octet-stream' if value is None else b"",
            value or b"",
        )
        for name, value in entries
    ]
    return f"multipart/form-data; boundary={boundary}", b"".join(parts) + f"--{boundary}--\r\n".encode()


def _chosen_options(select: Element) -> list[str]:
    usable = "option:not([disabled], optgroup[disabled] > *)"
    options = _select(select, "option[selected]")
    if "multiple" not in select.attributes():
        options = options[-1:] or _select(select, usable)[:1]
    enabled = {each.identity for each in _select(select, usable)}
    return [
        each.attributes().get("value", " ".join(each.text().split())) for each in options if each.identity in enabled
    ]


def _control(element: Element) -> _Control:
    attributes = element.attributes()
    default = {"input": "text", "button": "submit"}.get(element.tag)
    kind = (attributes.get("type", "").lower() or default) if default else element.tag
    return _Control(element, kind, attributes.get("name", ""))


def _controls_in(element: Element) -> list[_Control]:
    """For a `login.form` that selects something other than a form."""
    found = _select(element, ", ".join(f"{tag}:not([disabled], [form])" for tag in _CONTROLS))
    return list(map(_control, found))


def _controls_by_form(root: Element) -> dict[object, list[_Control]]:
    """The enabled controls of each form, by its identity, wherever in the page they stand."""
    by_id = {form.attributes()["id"]: form.identity for form in reversed(_select(root, "form[id]"))}
    disabled = {each.identity for each in _select(root, "[disabled], fieldset[disabled] > :not(legend) *")}
    disabled.update(each.identity for each in _select(root, "fieldset[disabled] > *, datalist *"))
    # The parser empties a form that opens between a table's rows, and yet gives it the controls that follow.
    emptied = {each.identity for each in _select(root, "table > form, tbody > form, tr > form")}
    owned: dict[object, list[_Control]] = {}
    current: object = None
    for item, opening in root.walk():
        if isinstance(item, str):
            continue
        if item.tag == "form":
            current = item.identity if opening or item.identity in emptied else None
        elif opening and item.tag in _CONTROLS and item.identity not in disabled:
            tie = item.attributes().get("form")
            owned.setdefault(current if tie is None else by_id.get(tie), []).append(_control(item))
    return owned


def _hints_at_captcha(element: Element) -> bool:
    # The start of each value only: an inline image holds every short word by chance.
    return any(_CAPTCHA_WORDS.search(value[:200]) for value in element.attributes().values())
