"""Schema.org products whose price is 200, whatever else their offers say. The catalog's tests read them too."""


def _offer(price, **more):
    return {"@type": "Offer", "price": price, "priceCurrency": "USD", **more}


def _beside(price, **terms):
    specifications = [{"@type": "UnitPriceSpecification", "price": each} for each in (200, price)]
    specifications[1] |= terms
    return {"@type": "Product", "offers": {"priceCurrency": "USD", "priceSpecification": specifications}}


AT_200 = {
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
