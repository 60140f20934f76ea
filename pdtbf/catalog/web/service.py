"""What every route is given."""

import hmac
from contextlib import AbstractContextManager
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pdtbf.catalog.db.columns import MAX_ID
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.keys import Role
from pdtbf.catalog.reading.view import Paging, View, open_view
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.web.limits import HourlyLimit, visitor_of
from pdtbf.catalog.web.sessions import Sessions

MAX_PER_PAGE = 500
WRONG_KEYS_PER_HOUR = 30

RowId = Annotated[int, Path(ge=1, le=MAX_ID)]
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


class Service:
    def __init__(self, settings: Settings, database: Database, keys: dict[Role, str]) -> None:
        self.settings = settings
        self.database = database
        self.form_limit = HourlyLimit(settings.site.forms_per_hour)
        self.sessions = Sessions()
        self._keys = keys
        self._wrong_keys = HourlyLimit(WRONG_KEYS_PER_HOUR)

    def view(self) -> AbstractContextManager[View]:
        return open_view(self.database, self.settings)

    def check_open(self, role: Role) -> None:
        if role not in self._keys:
            raise HTTPException(403, f"This is closed, because the server was started without {role}.")

    def is_key(self, role: Role, given: str, request: Request) -> bool:
        self.check_open(role)
        # By role, so that a worker with an old key does not lock the admin out.
        guesser = f"{role} {visitor_of(request)}"
        self._wrong_keys.spend(guesser, only_check=True)
        is_right = hmac.compare_digest(given.strip().encode(errors="replace"), self._keys[role].encode())
        if given and not is_right:
            self._wrong_keys.spend(guesser)
        return is_right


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
