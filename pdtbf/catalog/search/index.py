"""Keeps the index equal to what the public sees, in the transaction that changes what the public sees.

It holds each product's distinct terms and not each offer's, so a word that is in every title costs a search no more
than the number of products.
"""

from collections import defaultdict
from enum import IntEnum

from sqlalchemy import Column, Connection, Integer, MetaData, Table, Text, select

from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.bulk import insert_rows
from pdtbf.catalog.db.columns import Id
from pdtbf.catalog.db.current import is_public
from pdtbf.catalog.db.tables import offers, products
from pdtbf.catalog.search.terms import inner_terms, terms_in_none, terms_of

# A product has as many rows as it needs: PostgreSQL refuses a megabyte of terms in one, and is slow long before.
TERMS_PER_ROW = 100
_PRODUCTS_PER_STATEMENT = 10_000
# One product's weights and terms.
_Rows = set[tuple[int, str]]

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


def update_index(connection: Connection, snapshot_id: int) -> None:
    titles: dict[int, set[str]] = defaultdict(set)
    for owner, title in connection.execute(select(offers.c.product_id, offers.c.title).where(is_public(snapshot_id))):
        titles[owner].add(title)
    stored: dict[int, _Rows] = defaultdict(set)
    for owner, weight, terms in connection.execute(select(search_terms)):
        stored[owner].add((weight, terms))
    listed = connection.execute(select(products).where(products.c.snapshot_id == snapshot_id))
    due = {row.id: _rows(row, terms_of(titles[row.id], all_pairs=False)) for row in listed}
    if _write(connection, stored, due) and connection.dialect.name == "postgresql":
        connection.exec_driver_sql("ANALYZE search_terms (product_id, weight)")


def update_title(connection: Connection, snapshot_id: int, product_id: int, title: str, *, is_shown: bool) -> None:
    """After one offer has come into sight or left it. The product's other titles are not split into terms again."""
    t, own = search_terms.c, terms_of([title], all_pairs=False)
    stored = {
        (weight, terms)
        for weight, terms in connection.execute(select(t.weight, t.terms).where(t.product_id == product_id))
    }
    titled = {term for weight, terms in stored if weight == Weight.TITLE for term in terms.split()}
    if is_shown:
        titled |= own
    else:
        others = select(offers.c.title).where(is_public(snapshot_id), offers.c.product_id == product_id)
        titled -= terms_in_none(own & titled, connection.scalars(others).all())
    product = connection.execute(select(products).where(products.c.id == product_id)).one()
    _write(connection, {product_id: stored}, {product_id: _rows(product, titled)})


def _write(connection: Connection, stored: dict[int, _Rows], due: dict[int, _Rows]) -> bool:
    """Only the products whose terms have changed. Returns whether there were any."""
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
    return bool(changed)


def _rows(product: AnyRow, titled: set[str]) -> _Rows:
    """A term is kept only where it is worth most."""
    named = terms_of([product.name, product.brand or ""], all_pairs=True)
    matched = terms_of(product.search_text.splitlines(), all_pairs=True)
    rows, taken = set(), set[str]()
    for weight, terms in (
        (Weight.NAME, named),
        (Weight.MATCH_WORDS, matched),
        (Weight.TITLE, titled),
        (Weight.INSIDE_A_NAME, inner_terms(named | matched)),
    ):
        new = sorted(terms - taken)
        rows |= {(weight.value, " ".join(new[at : at + TERMS_PER_ROW])) for at in range(0, len(new), TERMS_PER_ROW)}
        taken |= terms
    return rows
