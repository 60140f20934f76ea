"""The envelope that LDXP and 16688 share: a POST, and a `code` of 1 for success. Errors come with status 200."""

from typing import Any

from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.connectors.fields import Fields, brief
from pdtbf.catalog.listings import ScanError
from pdtbf.catalog.terms import Outcome

# The platforms' numeric codes are unknown, so only their words tell one refusal from another.
_MEANINGS = (
    # These come first, because they are about us even where they speak of a ban.
    ("频繁", Outcome.RATE_LIMITED, "it was asked too often"),
    ("IP", Outcome.BLOCKED, "it refuses our address"),
    ("封禁", Outcome.CLOSED, "the shop is banned"),
    ("打烊", Outcome.CLOSED, "the shop is closed"),
    ("不存在", Outcome.NOT_FOUND, "there is no such shop"),
)


def call(client: Client, origin: str, path: str, **body: Any) -> Fields:
    url = f"{origin}/shopApi/{path}"
    envelope = Fields(client.json(url, body), f"the reply of {url}")
    if (code := envelope.integer("code")) is None:
        raise envelope.wrong("code", "the platform's API may have changed", Outcome.API_CHANGED)
    if code == 1:
        return envelope
    message = brief(envelope.values.get("msg"))
    for word, outcome, meaning in _MEANINGS:
        if word in message.upper().replace("VIP", ""):
            raise ScanError(outcome, f"{meaning}: {message}")
    raise ScanError(Outcome.FAILED, f"{url} gave error {code}: {message}")
