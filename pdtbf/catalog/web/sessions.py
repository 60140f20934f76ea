"""Who is signed in to the admin pages. Kept in memory, so a restart, as for a new key, signs everyone out."""

import secrets
import threading
import time
from typing import NamedTuple

SESSION_S = 12 * 3600
MAX_SESSIONS = 1000
MAX_MESSAGES = 50


class Message(NamedTuple):
    """What came of a decision, for the page that follows it."""

    text: str
    is_warning: bool
    # The place in the list of the card that was decided on, from 1. 0: above the list.
    row: int
    # Where to see what was decided on, and where to post to take the decision back.
    link: str = ""
    undo: str = ""
    seen: str = ""


class Session(NamedTuple):
    # In the cookie.
    id: str
    # In each form. Another site can make a browser send the cookie, but cannot read this.
    form_token: str
    ends_at: float
    # A page's address holds only the key, so no link from elsewhere can put words on it.
    messages: dict[str, Message]


class Sessions:
    def __init__(self) -> None:
        self._by_id: dict[str, Session] = {}
        self._lock = threading.Lock()

    def begin(self) -> Session:
        session = Session(secrets.token_urlsafe(), secrets.token_urlsafe(), time.time() + SESSION_S, {})
        with self._lock:
            self._by_id[session.id] = session
            if len(self._by_id) > MAX_SESSIONS:
                del self._by_id[next(iter(self._by_id))]
        return session

    def find(self, session_id: str) -> Session | None:
        session = self._by_id.get(session_id)
        return session if session and session.ends_at > time.time() else None

    def keep(self, session: Session, message: Message) -> str:
        key = secrets.token_hex(4)
        with self._lock:
            session.messages[key] = message
            if len(session.messages) > MAX_MESSAGES:
                del session.messages[next(iter(session.messages))]
        return key

    def end(self, session: Session) -> None:
        with self._lock:
            self._by_id.pop(session.id, None)
