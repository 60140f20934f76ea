"""Format 2. It only adds to format 1."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    _faults_and_consent()
    _add_decisions_and_trials()
    _add_search_index()
    _add_offer_rankings()
    _add_what_a_correction_saw()


def _add_decisions_and_trials() -> None:
    op.create_table(
        "decisions",
        sa.Column("id", _ID, nullable=False),
        sa.Column("review_id", sa.Text(), nullable=False),
        sa.Column("decision", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("crawl", sa.Boolean(), nullable=False),
        sa.Column("ignore_robots", sa.Boolean(), nullable=False),
        sa.Column("decided_at", _MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_decisions"),
    )
    op.create_index("ix_decisions_review_id", "decisions", ["review_id"])
    op.create_table(
        "configured_sources",
        sa.Column("id", _ID, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("shop_name", sa.Text()),
        sa.Column("shop_token", sa.Text(), nullable=False),
        sa.Column("place", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_configured_sources"),
    )
    op.create_table(
        "trials",
        sa.Column("id", _ID, nullable=False),
        sa.Column("review_id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("ignore_robots", sa.Boolean(), nullable=False),
        sa.Column("result", sa.Text()),
        sa.Column("lease", sa.Text()),
        sa.Column("due_at", _MOMENT, nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("updated_at", _MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_trials"),
        sa.UniqueConstraint("review_id", name="uq_trials_review_id"),
    )


def _faults_and_consent() -> None:
    op.add_column(
        "source_intakes", sa.Column("ignores_robots", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("offer_history", sa.Column("sets_a_price", sa.Boolean()))
    op.create_table(
        "source_faults",
        sa.Column("id", _ID, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("review_id", sa.Text()),
        sa.Column("shop_name", sa.Text(), nullable=False),
        sa.Column("shop_token", sa.Text()),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("since", _MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_source_faults"),
    )


def _add_search_index() -> None:
    """It is filled when the last migration has run. Both databases are told to split at spaces and do no more."""
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE VIRTUAL TABLE search_terms USING fts5(product_id UNINDEXED, weight UNINDEXED, terms, "
            """detail = none, columnsize = 0, tokenize = "ascii tokenchars '_.+'")"""
        )
    else:
        op.execute(
            "CREATE TABLE search_terms (product_id bigint NOT NULL, weight integer NOT NULL, terms text NOT NULL, "
            "lexemes tsvector GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED, "
            "id bigint GENERATED ALWAYS AS IDENTITY CONSTRAINT pk_search_terms PRIMARY KEY)"
        )
        # By default new terms wait in a list, which every search reads whole until a vacuum.
        op.execute("CREATE INDEX ix_search_terms_lexemes ON search_terms USING gin (lexemes) WITH (fastupdate = off)")


def _add_offer_rankings() -> None:
    op.create_table(
        "offer_rankings",
        sa.Column("product_id", _ID, autoincrement=False, nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["product_id"], ["products.id"], name="fk_offer_rankings_product_id"),
        sa.PrimaryKeyConstraint("product_id", name="pk_offer_rankings"),
    )


def _add_what_a_correction_saw() -> None:
    op.add_column("reports", sa.Column("seen_title", sa.Text()))
    op.add_column("reports", sa.Column("seen_price", sa.Numeric(18, 6).with_variant(sa.BigInteger(), "sqlite")))
    op.add_column("reports", sa.Column("seen_currency", sa.Text()))
