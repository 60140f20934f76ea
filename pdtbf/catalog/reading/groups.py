"""A product's offers, with the same item in several shops put together."""

from collections import defaultdict
from typing import Any

from pdtbf.catalog.ranking import Ranked, Ranking, best_first
from pdtbf.catalog.reading.models import Group, Offer, Page, Price
from pdtbf.catalog.reading.offers import OfferFilter, describe_offers
from pdtbf.catalog.reading.products import headline
from pdtbf.catalog.reading.view import Paging, View

OFFERS_PER_GROUP = 10


def product_groups(
    view: View, ranking: Ranking, currency: str | None, wanted: OfferFilter, paging: Paging
) -> Page[Group]:
    """Each stands where its best offer does, so the cheapest in `currency` come first."""
    groups: dict[int, list[Ranked]] = defaultdict(list)
    for each in best_first(wanted.choose(ranking), view.fresh_since, currency):
        groups[each.group].append(each)
    shown, page = view.slice_of(list(groups.values()), paging)

    fresh_s = view.fresh_since.timestamp()
    best = [[each.id for each in group[:OFFERS_PER_GROUP]] for group in shown]
    cheapest = [
        {each.currency: each.id for each in group[::-1] if each.sets_a_price_while_fresh and each.observed_s >= fresh_s}
        for group in shown
    ]
    ids = {each for some in best for each in some} | {each for some in cheapest for each in some.values()}
    described = {offer.id: offer for offer in describe_offers(view, sorted(ids), Offer)}

    items = []
    for group, best_ids, by_currency in zip(shown, best, cheapest, strict=True):
        members = [described[each] for each in best_ids]
        lowest = (described[each] for each in by_currency.values())
        prices = [
            Price(currency=each.currency, lowest_price=each.price) for each in lowest if each.currency and each.price
        ]
        prices.sort(key=lambda price: price.currency)
        counts: dict[str, Any] = {"offer_count": len(group), "shop_count": len({each.shop_id for each in group})}
        item = members[0].model_dump(include={"fingerprint", "title", "delivery_form"})
        items.append(Group(**item | counts | headline(prices, currency), offers=members))
    return Page[Group](items=items, **page)
