"""Decides which of the operator's products a listing is, in which delivery form, and whether to trust that."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import xxhash

from pdtbf.catalog.listings import SECOND_HAND, Listing
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.settings.schema import DeliveryForm
from pdtbf.catalog.terms import Doubt
from pdtbf.catalog.text import words

Words = tuple[str, ...]
# Before a product's name, these say that the listing is something else.
_FITS = ("fits", "to fit", "compatible with", "for use with", "suitable for", "replacement for", "适用于", "兼容")
# These do only directly before it, or before its brand: "Lid for the Acme Jar", but not "Gift for cooks: Jar".
_FOR = frozenset({"for", "für"})
_ARTICLES = frozenset({"the", "a", "an", "your", "all", "der", "die", "das", "den"})
# What is sold as a licence for a product is that product.
_RIGHTS = frozenset({"licence", "license", "subscription", "lizenz"})
# It comes before the operator's own forms, unless one of those has its name.
_USED = DeliveryForm(name="used", match=(SECOND_HAND,), comparable=False)


class Verdict(NamedTuple):
    slug: str
    doubt: Doubt | None
    delivery_form: str | None
    comparable: bool
    # Equal for the same item in any shop, at any price.
    fingerprint: str


class _Hit(NamedTuple):
    start: int
    end: int
    owner: int


class _Phrases:
    """A tree of words, so that the cost of a search does not grow with the number of phrases."""

    def __init__(self, phrases_by_owner: Iterable[Iterable[str]] = ()) -> None:
        self._next: dict[str, _Phrases] = {}
        self._owners: list[int] = []
        for owner, phrases in enumerate(phrases_by_owner):
            for phrase in phrases:
                node = self
                for word in words(phrase):
                    node = node._next.setdefault(word, _Phrases())
                node._owners.append(owner)

    def hits(self, text: Words) -> Iterator[_Hit]:
        for start, word in enumerate(text):
            node, end = self._next.get(word), start + 1
            while node is not None:
                for owner in node._owners:
                    yield _Hit(start, end, owner)
                node = node._next.get(text[end]) if end < len(text) else None
                end += 1


class Classifier:
    def __init__(self, settings: Settings) -> None:
        self._slugs = [product.slug for product in settings.products]
        self._matches = _Phrases(product.match or (product.name,) for product in settings.products)
        self._excludes = [_Phrases([product.exclude]) for product in settings.products]
        self._lead_ins = [_ARTICLES.union(words(product.brand or "")) for product in settings.products]
        self._fits = _Phrases([_FITS])
        own = settings.delivery_forms
        self._forms = own if any(form.name == _USED.name for form in own) else (_USED, *own)
        self._form_matches = _Phrases(form.match for form in self._forms)

    def classify(self, listing: Listing) -> Verdict | None:
        title, category, description = words(listing.name), words(listing.category), words(listing.description)
        # The empty word keeps a phrase from beginning in one field and ending in the next.
        label = (*title, "", *category)
        doubt = None
        named_in, hits = title, list(self._matches.hits(title))
        if not hits:
            named_in, hits = category, list(self._matches.hits(category))
        if not hits:
            # A description often names products that the listing is not, as in "better than ...".
            doubt, hits = Doubt.DESCRIPTION_ONLY, list(self._matches.hits(description))
        owners = self._owners(hits, (*label, "", *description) if doubt else label)
        if not owners:
            return None
        if len(owners) > 1:
            doubt = Doubt.SEVERAL_PRODUCTS
        elif not doubt and self._says_it_fits(named_in[: hits[0].start], owners[0]):
            doubt = Doubt.ACCESSORY
        first_form = min((hit.owner for hit in self._form_matches.hits(label)), default=None)
        form = None if first_form is None else self._forms[first_form]
        slug, form_name = self._slugs[owners[0]], form.name if form else None
        identity = "\n".join((slug, " ".join(title), " ".join(description), form_name or ""))
        # Shops show 0 for "ask us".
        comparable = bool(listing.price) and (form is None or form.comparable)
        return Verdict(slug, doubt, form_name, comparable, xxhash.xxh3_128_hexdigest(identity.encode()))

    def _says_it_fits(self, before_name: Words, owner: int) -> bool:
        rest = ["", "", *(word for word in before_name if word not in self._lead_ins[owner])]
        return any(self._fits.hits(before_name)) or (rest[-1] in _FOR and rest[-2] not in _RIGHTS)

    def _owners(self, hits: list[_Hit], text: Words) -> list[int]:
        """A phrase inside a longer one does not count: "Pro Max" is not also "Pro", even where it is excluded."""
        owners: dict[int, None] = {}
        widest = _Hit(0, 0, 0)
        for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end, hit.owner)):
            if hit.end > widest.end or hit[:2] == widest[:2]:
                widest, owners[hit.owner] = hit, None
        return [owner for owner in owners if not any(self._excludes[owner].hits(text))]
