"""An offer as a visitor saw it, which may be some publishes ago. A correction is about that."""

from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import Connection, select

from pdtbf.catalog.db.tables import offer_history, offers, shops


class SeenOffer(NamedTuple):
    title: str
    price: Decimal | None
    currency: str | None
    shop_name: str
    # It is hidden or in doubt by now, so no page may quote it.
    is_withheld: bool


def seen_offer(connection: Connection, offer_id: int, snapshot_id: int | None) -> SeenOffer | None:
    """As it last stood in that snapshot, or in any. None if no visitor can have seen it.

    The price comes from the history and not from the form, so that the operator can believe it.
    """
    h, o = offer_history.c, offers.c
    states = (
        select(h.title, h.price, h.currency, h.snapshot_id, shops.c.name, o.hidden, o.doubt)
        .select_from(offer_history.join(offers).join(shops))
        .where(h.offer_id == offer_id, h.listed)
        .order_by(h.id.desc())
        .limit(1)
    )
    seen = last = connection.execute(states).first()
    if last is not None and snapshot_id is not None and snapshot_id < last.snapshot_id:
        seen = connection.execute(states.where(h.snapshot_id <= snapshot_id)).first()
    if seen is None or (seen.doubt is not None and seen is last):
        return None
    return SeenOffer(seen.title, seen.price, seen.currency, seen.name, seen.hidden or seen.doubt is not None)
