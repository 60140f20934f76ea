"""One mail, and what can come of trying to send it."""

from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple


class Letter(NamedTuple):
    key: str
    sender: str
    recipient: str
    subject: str
    body: str
    written_at: datetime


class Fate(Enum):
    SENT = auto()
    # Not sent, and another try would meet the same answer.
    REFUSED = auto()
    # Not sent, for now.
    LATER = auto()
    # Perhaps sent. Asking again with the same key is safe.
    IN_DOUBT = auto()
    # Perhaps sent, and there is no way to find out.
    UNKNOWABLE = auto()


class Attempt(NamedTuple):
    fate: Fate
    detail: str = ""
    wait_s: float = 0
