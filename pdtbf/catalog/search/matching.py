"""Asks the index which products have every word of a search, and how well they match."""

from sqlalchemy import ColumnElement, Connection, Subquery, cast, false, func, literal_column, select, union_all
from sqlalchemy.dialects.postgresql import TSQUERY

from pdtbf.catalog.db import AnySelect
from pdtbf.catalog.search.index import Weight, search_terms
from pdtbf.catalog.search.terms import sought_words

# Each is multiplied by the weight of the place where the term was found.
_WHOLE_WORD, _START_OF_A_WORD, _NEIGHBOURS = 3, 2, 1
_MIN_START_IN_A_TITLE = 3


def matches(connection: Connection, search: str) -> Subquery:
    """`product_id` and `score`. The databases' own rankings differ, and know nothing of where a word was found."""
    t, sought = search_terms.c, sought_words(search)
    if not sought:
        return select(t.product_id, t.weight.label("score")).where(false()).subquery()
    dialect = connection.dialect.name
    if dialect == "postgresql":
        # It takes matching a row for as cheap as comparing two numbers, and would pass the index by. Workers and
        # compiling both take longer to start than the search takes. All this ends with the transaction.
        options = {"enable_seqscan": "off", "max_parallel_workers_per_gather": "0", "jit": "off"}
        connection.execute(select(*(func.set_config(name, value, True) for name, value in options.items())))

    def hits(part: int, worth: int, terms: list[str], *, as_start: bool = False) -> AnySelect:
        score = (t.weight * literal_column(str(worth))).label("score")
        found: AnySelect = select(t.product_id, literal_column(str(part)).label("part"), score)
        return found.where(_has_any(dialect, terms, as_start))

    # Each word is a part from 1 up, which a product must have. Its pair is the negative, which only adds.
    asked = []
    for part, word in enumerate(sought, 1):
        asked.append(hits(part, _WHOLE_WORD, word.whole))
        if word.start:
            starts = hits(part, _START_OF_A_WORD, [word.start], as_start=True)
            # Among thousands of titles, some word begins with any letter or number.
            is_vague = word.start[0].isdigit() or (word.start.isascii() and len(word.start) < _MIN_START_IN_A_TITLE)
            asked.append(starts.where(t.weight != Weight.TITLE.value) if is_vague else starts)
        if word.pairs:
            asked.append(hits(-part, _NEIGHBOURS, word.pairs))
    hit = union_all(*asked).subquery().c
    best = select(hit.product_id, hit.part, func.max(hit.score).label("score")).group_by(hit.product_id, hit.part)
    each = best.subquery().c
    scores = select(each.product_id, func.sum(each.score).label("score")).group_by(each.product_id)
    return scores.having(func.count().filter(each.part > 0) == len(sought)).subquery()


def _has_any(dialect: str, terms: list[str], as_start: bool) -> ColumnElement[bool]:
    """A term has no quote or backslash in it, so nothing that a visitor types is read as an operator."""
    if dialect == "sqlite":
        query = " OR ".join(f'"{term}"{"*" if as_start else ""}' for term in terms)
        return literal_column(search_terms.name).bool_op("MATCH")(query)
    query = " | ".join(f"'{term}'{':*' if as_start else ''}" for term in terms)
    return literal_column("lexemes").bool_op("@@")(cast(query, TSQUERY))
