"""Who is signed in to the admin pages. Kept in memory, so a restart, as for a new key, signs everyone out."""

import secrets
import threading
import time
from typing import NamedTuple

SESSION_S = 12 * 3600
MAX_SESSIONS = 1000


class Session(NamedTuple):
    # In the cookie.
    id: str
    # In each form. Another site can make a browser send the cookie, but cannot read this.
    form_token: str
    ends_at: float


class Sessions:
    def __init__(self) -> None:
        self._by_id: dict[str, Session] = {}
        self._lock = threading.Lock()

    def begin(self) -> Session:
        session = Session(secrets.token_urlsafe(), secrets.token_urlsafe(), time.time() + SESSION_S)
        with self._lock:
            self._by_id[session.id] = session
            if len(self._by_id) > MAX_SESSIONS:
                del self._by_id[next(iter(self._by_id))]
        return session

    def find(self, session_id: str) -> Session | None:
        session = self._by_id.get(session_id)
        return session if session and session.ends_at > time.time() else None

    def end(self, session: Session) -> None:
        with self._lock:
            self._by_id.pop(session.id, None)
