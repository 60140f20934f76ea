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
