"""Keeps the index equal to what the public sees, in the transaction that changes what the public sees.

It holds each product's distinct terms and not each offer's, so a word that is in every title costs a search no more
than the number of products.
"""

from collections import defaultdict
from enum import IntEnum

from sqlalchemy import Column, Connection, Integer, MetaData, Table, Text, select

from pdtbf.catalog.db.bulk import insert_rows
from pdtbf.catalog.db.columns import Id
from pdtbf.catalog.db.current import is_public
from pdtbf.catalog.db.tables import offers, products
from pdtbf.catalog.search.terms import inner_terms, terms_of

# A product has as many rows as it needs: PostgreSQL refuses a megabyte of terms in one, and is slow long before.
TERMS_PER_ROW = 100
_PRODUCTS_PER_STATEMENT = 10_000

# An FTS5 table on SQLite. On PostgreSQL it also has `lexemes`, a generated tsvector with a GIN index.
search_terms = Table(
    "search_terms", MetaData(), Column("product_id", Id), Column("weight", Integer), Column("terms", Text)
)


class Weight(IntEnum):
    """Where a term was found, and what it is worth there. These are stored."""

    INSIDE_A_NAME = 1
    TITLE = 2
    MATCH_WORDS = 4
    NAME = 8


def update_index(connection: Connection, snapshot_id: int, product_id: int | None = None) -> None:
    """For one product, or for all. Only those whose terms have changed are written."""
    listed = select(products).where(products.c.snapshot_id == snapshot_id)
    titled = select(offers.c.product_id, offers.c.title).where(is_public(snapshot_id))
    indexed = select(search_terms)
    if product_id is not None:
        listed = listed.where(products.c.id == product_id)
        titled = titled.where(offers.c.product_id == product_id)
        indexed = indexed.where(search_terms.c.product_id == product_id)

    titles: dict[int, set[str]] = defaultdict(set)
    for owner, title in connection.execute(titled):
        titles[owner].add(title)
    stored: dict[int, set[tuple[int, str]]] = defaultdict(set)
    for owner, weight, terms in connection.execute(indexed):
        stored[owner].add((weight, terms))
    due = {
        row.id: _rows([row.name, row.brand or ""], row.search_text.splitlines(), titles[row.id])
        for row in connection.execute(listed)
    }

    changed = sorted(owner for owner in due.keys() | stored.keys() if due.get(owner) != stored.get(owner))
    for start in range(0, len(changed), _PRODUCTS_PER_STATEMENT):
        some = changed[start : start + _PRODUCTS_PER_STATEMENT]
        connection.execute(search_terms.delete().where(search_terms.c.product_id.in_(some)))
    rows = [
        {"product_id": owner, "weight": weight, "terms": terms}
        for owner in changed
        for weight, terms in due.get(owner, ())
    ]
    insert_rows(connection, search_terms, rows)
    if changed and product_id is None and connection.dialect.name == "postgresql":
        connection.exec_driver_sql("ANALYZE search_terms (product_id, weight)")


def _rows(names: list[str], match_words: list[str], titles: set[str]) -> set[tuple[int, str]]:
    """A term is kept only where it is worth most."""
    named, matched = terms_of(names, all_pairs=True), terms_of(match_words, all_pairs=True)
    rows, taken = set(), set[str]()
    for weight, terms in (
        (Weight.NAME, named),
        (Weight.MATCH_WORDS, matched),
        (Weight.TITLE, terms_of(titles, all_pairs=False)),
        (Weight.INSIDE_A_NAME, inner_terms(named | matched)),
    ):
        new = sorted(terms - taken)
        rows |= {(weight.value, " ".join(new[at : at + TERMS_PER_ROW])) for at in range(0, len(new), TERMS_PER_ROW)}
        taken |= terms
    return rows
