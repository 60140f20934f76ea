"""Schema.org products whose price is 200, whatever else their offers say. The catalog's tests read them too."""


def _offer(price, **more):
    return {"@type": "Offer", "price": price, "priceCurrency": "USD", **more}


def _beside(price, **terms):
    specifications = [{"@type": "UnitPriceSpecification", "price": each} for each in (200, price)]
    specifications[1] |= terms
    return {"@type": "Product", "offers": {"priceCurrency": "USD", "priceSpecification": specifications}}


def _sold(*offers):
    return {"@type": "Product", "offers": list(offers)}


def _specified(price, *specifications):
    return _offer(price, priceSpecification=list(specifications))


_PAST = {"validThrough": "2020-01-31"}
_NET, _GROSS = _offer(168, valueAddedTaxIncluded=False), _offer(200, valueAddedTaxIncluded=True)

AT_200 = {
    **{
        f"in stock beside {word}": _sold(_offer(200, availability="InStock"), _offer(140, availability=word))
        for word in ("BackOrder", "PreOrder", "InStoreOnly", None)
    },
    "a month's code": _beside(18, unitCode="MON"),
    "a month": _beside(18, unitText="per month"),
    "a kilogram": _beside(20, unitCode="KGM"),
    "some millilitres": _beside(20, unitText="100ml"),
    "a box": _sold(_specified(None, _offer(200, unitText="box"))),
    "a lease": _sold(_offer(200), _offer(18) | {"@type": ["Offer", "OfferForLease"]}),
    "a large order": _beside(150, eligibleTransactionVolume={"minPrice": 5000}),
    "a large order's offer": _sold(_offer(200), _offer(150, eligibleTransactionVolume={"minPrice": 5000})),
    "a small order": _sold(_offer(250), _offer(200, eligibleTransactionVolume={"minPrice": 20})),
    "for resellers": _sold(_offer(200), _offer(120, eligibleCustomerType="http://purl.org/goodrelations/v1#Reseller")),
    "for all": _sold(_offer(250), _offer(200, eligibleCustomerType=["Business", "Enduser"])),
    "before tax": _sold(_specified(None, _GROSS, _NET)),
    "an offer before tax": _sold(_GROSS, _specified(168, _offer(168, valueAddedTaxIncluded="false"))),
    "its own price before tax": _sold(_specified(168, _GROSS, _NET)),
    "only before tax": _sold(_offer(200, valueAddedTaxIncluded=False), _offer(250)),
    "a lapsed offer": _sold(_offer(200), _offer(99, priceValidUntil="2020-01-01")),
    "a lapsed price": _beside(99, priceValidUntil="2020-01-01"),
    "only a lapsed offer": _sold(_offer(200, priceValidUntil="2020-01-01"), _offer(None)),
    "its own past sale": _sold(_specified(99, _offer(200), _offer(99, **_PAST))),
    "its own past sale beside an offer": _sold(_offer(200), _specified(99, _offer(99, **_PAST))),
    "back at the list price": _sold(_specified(99, _offer(200, priceType="ListPrice"), _offer(99, **_PAST))),
    "its own stale date": _sold(_specified(200, _offer(200, **_PAST))),
    "its own instalment": _sold(_offer(200), _specified(18, _offer(18, unitCode="MON"))),
    "as much as its list price": _sold(_offer(250), _specified(200, _offer(200, priceType="ListPrice"))),
    "one kilogram": _sold(_offer(250), _specified(200, _offer(200, referenceQuantity={"unitCode": "KGM"}))),
    "instalments": _beside(18, billingDuration=12),
    "named instalments": _beside(18, priceComponentType="https://schema.org/Installment"),
    "by volume": _beside(20, referenceQuantity={"value": 100, "unitCode": "MLT"}),
    "by weight": _beside(20, referenceQuantity={"value": 1, "unitCode": "KGM"}),
    "in bulk": _beside(150, eligibleQuantity={"minValue": 100}),
    "a past sale": _beside(99, validThrough="2020-01-31"),
    "a coming sale": _beside(99, validFrom="2999-01-01T00:00:00Z"),
    "for members": _beside(99, validForMemberTier={"name": "Gold"}),
    "sold out": {
        "@type": "Product",
        "offers": [_offer(200, availability="InStock"), _offer(50, availability="SoldOut")],
    },
    "used": {"@type": "Product", "offers": [_offer(200), _offer(50, itemCondition="https://schema.org/UsedCondition")]},
    "a bulk offer": {"@type": "Product", "offers": [_offer(200), _offer(150, eligibleQuantity={"minValue": "100"})]},
    "a pack": _beside(150, eligibleQuantity={"value": 100, "unitCode": "C62"}),
    "a past offer": {"@type": "Product", "offers": [_offer(200), _offer(99, validThrough="2020-01-31")]},
    "a coming offer": {"@type": "Product", "offers": [_offer(200), _offer(99, availabilityStarts="2999-01-01")]},
    "a stale offer": {"@type": "Product", "offers": _offer(200, validThrough="2020-01-31")},
    "for hire": {
        "@type": "Product",
        "offers": [_offer(200), _offer(15, businessFunction="http://purl.org/goodrelations/v1#LeaseOut")],
    },
    "ask us": {"@type": "Product", "offers": [_offer(200), _offer(0)]},
    "a stale date": {
        "@type": "Product",
        "offers": {"priceSpecification": _offer(200, validThrough="2020-12-31", referenceQuantity={"value": 1})},
    },
    "one of a kind": {"@type": "IndividualProduct", "offers": _offer(200)},
    "a group": {"@type": "ProductGroup", "offers": _offer(200)},
    "variants": {"@type": "ProductGroup", "hasVariant": [{"@type": "Product", "name": "Red", "offers": _offer(200)}]},
}
