"""What every route is given."""

import hmac
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pdtbf.catalog.db.columns import MAX_ID
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.keys import Role
from pdtbf.catalog.reading.view import MAX_PAGE, Paging, View, open_view
from pdtbf.catalog.refusals import TooMany
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.web.limits import HourlyLimit, visitor_of
from pdtbf.catalog.web.presence import DetectorPresence
from pdtbf.catalog.web.sessions import Sessions

MAX_PER_PAGE = 500
FORMS_AT_ONCE = 16
WRONG_KEYS_PER_HOUR = 30

RowId = Annotated[int, Path(ge=1, le=MAX_ID)]
PageNumber = Annotated[int, Query(ge=1, le=MAX_PAGE)]


class Service:
    def __init__(self, settings: Settings, database: Database, keys: dict[Role, str]) -> None:
        self.settings = settings
        self.database = database
        self._form_limit = HourlyLimit(settings.site.forms_per_hour)
        self._form_slots = threading.Semaphore(FORMS_AT_ONCE)
        self.sessions = Sessions()
        self.detectors = DetectorPresence()
        self._keys = keys
        self._wrong_keys = HourlyLimit(WRONG_KEYS_PER_HOUR)

    def view(self) -> AbstractContextManager[View]:
        return open_view(self.database, self.settings)

    def check_open(self, role: Role) -> None:
        if role not in self._keys:
            raise HTTPException(403, f"This is closed, because the server was started without {role}.")

    def is_key(self, role: Role, given: str, request: Request) -> bool:
        self.check_open(role)
        is_right = hmac.compare_digest(given.strip().encode(errors="replace"), self._keys[role].encode())
        # Only the key that a person may have chosen. A worker often shares its address with the proxy's visitors.
        if role == Role.ADMIN:
            self._wrong_keys.spend(visitor_of(request), only_check=is_right or not given)
        return is_right

    def check_from_here(self, request: Request) -> None:
        site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
        # Browsers leave out the first over plain HTTP, and other programs leave out both.
        is_ours = origin in (None, self.settings.site.url) or str(origin).partition("://")[2] == request.url.netloc
        if not (site == "same-origin" if site else is_ours):
            raise HTTPException(403, "This form was sent from another site. Open it on this one, and send it again.")

    @contextmanager
    def taking_a_form(self, request: Request) -> Iterator[None]:
        self.check_from_here(request)
        # On SQLite they wait for a publish, and must not use up the threads that pages need.
        if not self._form_slots.acquire(blocking=False):
            raise TooMany("The catalog is busy. Send this again in a minute.", 60)
        try:
            with self._form_limit.spent_unless_refused(visitor_of(request)):
                yield
        finally:
            self._form_slots.release()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _paging(page: PageNumber = 1, per_page: Annotated[int, Query(ge=1, le=MAX_PER_PAGE)] = 100) -> Paging:
    return Paging(page, per_page)


TheService = Annotated[Service, Depends(_service)]
ThePaging = Annotated[Paging, Depends(_paging)]


def needs_key(role: Role) -> Any:
    bearer = HTTPBearer(scheme_name=role.name.lower(), description=f"The value of {role}.", auto_error=False)

    async def check(
        request: Request, service: TheService, given: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]
    ) -> None:
        if not service.is_key(role, given.credentials if given else "", request):
            raise HTTPException(401, f"Send the value of {role} as a bearer token.", {"WWW-Authenticate": "Bearer"})

    return Depends(check)
