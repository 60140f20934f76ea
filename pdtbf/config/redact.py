"""Keeps credentials out of messages."""

import re
from urllib.parse import quote_plus

_CREDENTIAL = re.compile(r"auth|cookie|key|token|secret|pass|pwd|session|signature|credential", re.IGNORECASE)
_SECRET_WORDS = frozenset({"KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASS", "SIGNATURE"})
# Anything shorter is no secret, and would turn up by chance.
MIN_SECRET_CHARS = 6
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
# Options that choose how to log in, without saying as whom.
_PUBLIC_OPTIONS = frozenset({"authsource", "authmechanism"})


def is_credential(name: str) -> bool:
    """Whether a header, option or setting of this name is likely to hold a secret."""
    return _CREDENTIAL.search(name) is not None


def redact_uri(uri: str) -> str:
    """The URI without its user, password and secret options. Safe on a malformed URI too."""
    scheme = _SCHEME.match(uri)
    prefix = scheme[0] if scheme else ""
    before, at, rest = uri[len(prefix) :].rpartition("@")
    # The last "@" ends the credentials even when a password holds an unescaped "/", "?" or "@". After an
    # option's "=" it could as well be inside a secret option, and then neither side is safe to show.
    if at and re.search(r"\?.*=", before):
        return prefix + "..."
    place, _, query = rest.partition("?")
    options = [option for option in re.split("[&;]", query) if option and _is_public(option)]
    return prefix + place + ("?" + "&".join(options) if options else "")


def _is_public(option: str) -> bool:
    name = option.partition("=")[0].lower()
    return name in _PUBLIC_OPTIONS or not (is_credential(name) or name.startswith("proxyuser"))


def named_as_secrets(values: dict[str, str]) -> dict[str, str]:
    """Those to hide even inside URLs. Others, such as `${BASE_URL}` or `${KEYWORD}`, are part of a page's address."""
    return {
        name: value
        for name, value in values.items()
        if len(value) >= MIN_SECRET_CHARS and not _SECRET_WORDS.isdisjoint(name.upper().split("_"))
    }


def hide(text: str, secrets: dict[str, str]) -> str:
    for name, value in secrets.items():
        text = text.replace(value, f"${{{name}}}").replace(quote_plus(value), f"${{{name}}}")
    return text
