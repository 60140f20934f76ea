"""What counts as an e-mail address. Strict, because one goes into a mail header."""

import re

MAX_ADDRESS_CHARS = 254
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_ADDRESS = re.compile(rf"{_ATOM}(?:\.{_ATOM})*@(?:[a-z0-9](?:[a-z0-9-]*[a-z0-9])?\.)+[a-z][a-z0-9-]*[a-z0-9]")


def mail_address(text: str) -> str | None:
    """With its domain in lower-case ASCII, or None if it is no address."""
    local, _, domain = text.strip().rpartition("@")
    if len(text) > MAX_ADDRESS_CHARS or "=?" in local:
        return None
    try:
        address = f"{local}@{domain.lower().encode('idna').decode()}"
    except UnicodeError:
        return None
    return address if _ADDRESS.fullmatch(address) else None
