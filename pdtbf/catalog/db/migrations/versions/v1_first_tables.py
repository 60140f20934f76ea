"""Format 1."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_MONEY = sa.Numeric(18, 6).with_variant(sa.BigInteger(), "sqlite")
_MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "catalog_snapshots",
        sa.Column("id", _ID, nullable=False),
        sa.Column("published_at", _MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_catalog_snapshots"),
    )
    op.create_table(
        "notification_outbox",
        sa.Column("id", _ID, nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=False),
        sa.Column("recipient", sa.Text()),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text()),
        sa.Column("in_doubt_since", _MOMENT),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", _MOMENT, nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("created_at", _MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_notification_outbox"),
        sa.UniqueConstraint("idempotency_key", name="uq_notification_outbox_idempotency_key"),
    )
    op.create_index("ix_notification_outbox_status_due_at", "notification_outbox", ["status", "due_at"])
    op.create_table(
        "source_intakes",
        sa.Column("id", _ID, nullable=False),
        sa.Column("submitted_url", sa.Text(), nullable=False),
        sa.Column("contact", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text()),
        sa.Column("url", sa.Text()),
        sa.Column("source_key", sa.Text()),
        sa.Column("name", sa.Text()),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("lease", sa.Text()),
        sa.Column("due_at", _MOMENT, nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("created_at", _MOMENT, nullable=False),
        sa.Column("updated_at", _MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_source_intakes"),
    )
    op.create_index("ix_source_intakes_source_key", "source_intakes", ["source_key"])
    op.create_index("ix_source_intakes_status", "source_intakes", ["status"])
    op.create_index("ix_source_intakes_submitted_url", "source_intakes", ["submitted_url"])
    op.create_table(
        "products",
        sa.Column("id", _ID, nullable=False),
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("brand", sa.Text()),
        sa.Column("search_text", sa.Text(), nullable=False),
        sa.Column("offer_count", sa.Integer(), nullable=False),
        sa.Column("shop_count", sa.Integer(), nullable=False),
        sa.Column("snapshot_id", _ID, nullable=False),
        sa.ForeignKeyConstraint(["snapshot_id"], ["catalog_snapshots.id"], name="fk_products_snapshot_id"),
        sa.PrimaryKeyConstraint("id", name="pk_products"),
        sa.UniqueConstraint("slug", name="uq_products_slug"),
    )
    op.create_table(
        "scan_runs",
        sa.Column("id", _ID, nullable=False),
        sa.Column("snapshot_id", _ID),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("raw_count", sa.Integer(), nullable=False),
        sa.Column("classified_count", sa.Integer(), nullable=False),
        sa.Column("public_count", sa.Integer(), nullable=False),
        sa.Column("finished_at", _MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["snapshot_id"], ["catalog_snapshots.id"], name="fk_scan_runs_snapshot_id"),
        sa.PrimaryKeyConstraint("id", name="pk_scan_runs"),
    )
    op.create_index("ix_scan_runs_finished_at", "scan_runs", ["finished_at"])
    op.create_table(
        "shops",
        sa.Column("id", _ID, nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("url", sa.Text()),
        sa.Column("snapshot_id", _ID, nullable=False),
        sa.ForeignKeyConstraint(["snapshot_id"], ["catalog_snapshots.id"], name="fk_shops_snapshot_id"),
        sa.PrimaryKeyConstraint("id", name="pk_shops"),
        sa.UniqueConstraint("token", name="uq_shops_token"),
    )
    op.create_table(
        "raw_products",
        sa.Column("id", _ID, nullable=False),
        sa.Column("shop_id", _ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("category", sa.Text(), nullable=False),
        sa.Column("url", sa.Text()),
        sa.Column("price", _MONEY),
        sa.Column("currency", sa.Text()),
        sa.Column("stock", sa.Text(), nullable=False),
        sa.Column("stock_count", sa.Integer()),
        sa.Column("auto_delivery", sa.Boolean()),
        sa.Column("page", sa.Text()),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("observed_at", _MOMENT, nullable=False),
        sa.Column("snapshot_id", _ID, nullable=False),
        sa.ForeignKeyConstraint(["shop_id"], ["shops.id"], name="fk_raw_products_shop_id"),
        sa.PrimaryKeyConstraint("id", name="pk_raw_products"),
        sa.UniqueConstraint("shop_id", "key", name="uq_raw_products_shop_id_key"),
    )
    op.create_table(
        "offers",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("shop_id", _ID, nullable=False),
        sa.Column("product_id", _ID, nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("url", sa.Text()),
        sa.Column("price", _MONEY),
        sa.Column("currency", sa.Text()),
        sa.Column("stock", sa.Text(), nullable=False),
        sa.Column("stock_count", sa.Integer()),
        sa.Column("delivery_form", sa.Text()),
        sa.Column("comparable", sa.Boolean(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("doubt", sa.Text()),
        sa.Column("hidden", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("approved_as", _ID),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("observed_at", _MOMENT, nullable=False),
        sa.Column("snapshot_id", _ID, nullable=False),
        sa.ForeignKeyConstraint(["approved_as"], ["products.id"], name="fk_offers_approved_as"),
        sa.ForeignKeyConstraint(["id"], ["raw_products.id"], name="fk_offers_id"),
        sa.ForeignKeyConstraint(["product_id"], ["products.id"], name="fk_offers_product_id"),
        sa.ForeignKeyConstraint(["shop_id"], ["shops.id"], name="fk_offers_shop_id"),
        sa.PrimaryKeyConstraint("id", name="pk_offers"),
    )
    op.create_index("ix_offers_product_id", "offers", ["product_id"])
    op.create_index("ix_offers_shop_id", "offers", ["shop_id"])
    op.create_table(
        "lowest_prices",
        sa.Column("id", _ID, nullable=False),
        sa.Column("product_id", _ID, nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("price", _MONEY),
        sa.Column("offer_id", _ID),
        sa.Column("snapshot_id", _ID, nullable=False),
        sa.ForeignKeyConstraint(["offer_id"], ["offers.id"], name="fk_lowest_prices_offer_id"),
        sa.ForeignKeyConstraint(["product_id"], ["products.id"], name="fk_lowest_prices_product_id"),
        sa.ForeignKeyConstraint(["snapshot_id"], ["catalog_snapshots.id"], name="fk_lowest_prices_snapshot_id"),
        sa.PrimaryKeyConstraint("id", name="pk_lowest_prices"),
    )
    op.create_index("ix_lowest_prices_product_id", "lowest_prices", ["product_id"])
    op.create_table(
        "offer_history",
        sa.Column("id", _ID, nullable=False),
        sa.Column("offer_id", _ID, nullable=False),
        sa.Column("snapshot_id", _ID, nullable=False),
        sa.Column("product_id", _ID, nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("price", _MONEY),
        sa.Column("currency", sa.Text()),
        sa.Column("stock", sa.Text(), nullable=False),
        sa.Column("stock_count", sa.Integer()),
        sa.Column("listed", sa.Boolean(), nullable=False),
        sa.Column("observed_at", _MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["offer_id"], ["offers.id"], name="fk_offer_history_offer_id"),
        sa.PrimaryKeyConstraint("id", name="pk_offer_history"),
    )
    op.create_index("ix_offer_history_offer_id", "offer_history", ["offer_id"])
    op.create_table(
        "price_steps",
        sa.Column("offer_id", _ID, autoincrement=False, nullable=False),
        sa.Column("product_id", _ID, nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("price", _MONEY, nullable=False),
        sa.Column("observed_at", _MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["offer_id"], ["offers.id"], name="fk_price_steps_offer_id"),
        sa.ForeignKeyConstraint(["product_id"], ["products.id"], name="fk_price_steps_product_id"),
        sa.PrimaryKeyConstraint("offer_id", name="pk_price_steps"),
    )
    op.create_index("ix_price_steps_product_id", "price_steps", ["product_id"])
    op.create_table(
        "reports",
        sa.Column("id", _ID, nullable=False),
        sa.Column("offer_id", _ID),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("contact", sa.Text()),
        sa.Column("created_at", _MOMENT, nullable=False),
        sa.Column("resolved_at", _MOMENT),
        sa.ForeignKeyConstraint(["offer_id"], ["offers.id"], name="fk_reports_offer_id"),
        sa.PrimaryKeyConstraint("id", name="pk_reports"),
    )
