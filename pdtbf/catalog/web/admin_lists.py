"""What each tab of the admin pages lists."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

from pdtbf.catalog import clock
from pdtbf.catalog.reading.models import Page
from pdtbf.catalog.reading.products import MAX_SEARCH_CHARS
from pdtbf.catalog.reading.view import Paging
from pdtbf.catalog.review.configured import list_configured
from pdtbf.catalog.review.corrections import list_reports
from pdtbf.catalog.review.entries import Entry, list_entries
from pdtbf.catalog.review.health import health
from pdtbf.catalog.review.offers import OfferState, find_offers
from pdtbf.catalog.terms import Status
from pdtbf.catalog.text import storable
from pdtbf.catalog.web.queries import page_number
from pdtbf.catalog.web.service import Service

ROWS_PER_PAGE = 50
TABS = ("queue", "corrections", "finished", "offers", "all_offers", "hidden", "sources", "configured", "health")
_Row = TypeVar("_Row")


class Place(NamedTuple):
    """Where the operator is. Each form carries it, so that a decision leads back here, and can lead nowhere else."""

    tab: str
    page: int
    q: str
    state: str

    @classmethod
    def of(cls, query: Mapping[str, str]) -> "Place":
        tab, state = query.get("tab", ""), query.get("state", "")
        search = storable(query.get("q", ""))[:MAX_SEARCH_CHARS].strip()
        return cls(tab if tab in TABS else TABS[0], page_number(query), search, state * (state in list(OfferState)))

    def link(self, **changes: object) -> str:
        values = self._asdict() | changes
        kept = {name: value for name, value in values.items() if value and (name, value) != ("page", 1)}
        return f"/admin?{urlencode(kept)}"


def contents(service: Service, place: Place) -> dict[str, Any]:
    entries = list_entries(service.database, service.settings, list(Status))
    with service.view() as view:
        state, configured = health(view.connection), list_configured(view.connection)
        wanted = OfferState(place.state) if place.state else None
        lists: dict[str, Callable[[Paging], Page[Any]]] = {
            "queue": lambda paging: _page([each for each in entries if each.is_in_the_queue], paging),
            "corrections": lambda paging: list_reports(view, paging),
            "finished": lambda paging: list_reports(view, paging, resolved=True),
            "offers": lambda paging: find_offers(view, OfferState.IN_DOUBT, "", paging),
            "all_offers": lambda paging: find_offers(view, wanted, place.q, paging),
            "hidden": lambda paging: find_offers(view, OfferState.HIDDEN, "", paging),
            "sources": lambda paging: _page(_matching(entries[::-1], place.q), paging),
            "configured": lambda paging: _page(configured, paging),
            "health": lambda paging: _page(state.last_publish, paging),
        }
        found = lists[place.tab](Paging(place.page, ROWS_PER_PAGE))
        if not found.items and place.page > 1:
            # As after deciding on the last row of the last page.
            found = lists[place.tab](Paging(found.last_page, ROWS_PER_PAGE))
        counts = {name: lists[name](Paging(1, 1)).total for name in ("queue", "corrections", "offers", "hidden")}
    return {
        "place": place._replace(page=found.page),
        "found": found,
        # For a link to this very page, which a browser would follow without loading it again.
        "drawn_at": int(clock.now().timestamp() * 1000),
        "counts": counts | {"sources": len(entries), "configured": len(configured)},
        "health": state,
        "faulty": {each.id: each for each in entries if each.fault},
        "undetected": sum(each.status == Status.SUBMITTED for each in entries),
    }


def _matching(entries: list[Entry], search: str) -> list[Entry]:
    def has_every_word(entry: Entry) -> bool:
        text = f"{entry.name or ''} {entry.url} {entry.contact or ''} {entry.status}".casefold()
        return all(word in text for word in search.casefold().split())

    return [each for each in entries if each.id == search] or list(filter(has_every_word, entries))


def _page(rows: Sequence[_Row], paging: Paging) -> Page[Any]:
    items = list(rows[(paging.page - 1) * paging.per_page :][: paging.per_page])
    return Page[Any](snapshot_id=None, total=len(rows), items=items, **paging._asdict())
