"""The tables as today's code sees them. A change here needs a migration; a test compares the two.

A row with a `snapshot_id` is current if that is the latest snapshot's. Older rows stay, for audit.
"""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from pdtbf.catalog.db.columns import Id, Moment, Money

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)


def _id() -> Column[int]:
    return Column("id", Id, primary_key=True)


def _required(name: str, kind: Any = Text, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _refers(name: str, table: str, *, nullable: bool = False, index: bool = False) -> Column[int]:
    return Column(name, Id, ForeignKey(f"{table}.id"), nullable=nullable, index=index)


def _price_and_stock() -> list[Column[Any]]:
    return [Column("price", Money), Column("currency", Text), _required("stock"), Column("stock_count", Integer)]


catalog_snapshots = Table(
    "catalog_snapshots",
    metadata,
    _id(),
    _required("published_at", Moment),
)

shops = Table(
    "shops",
    metadata,
    _id(),
    _required("token", unique=True),
    _required("kind"),
    _required("name"),
    Column("url", Text),
    _refers("snapshot_id", "catalog_snapshots"),
)

products = Table(
    "products",
    metadata,
    _id(),
    _required("slug", unique=True),
    _required("name"),
    Column("brand", Text),
    # The match words, a phrase a line. The index that is made from them is described in search/index.py.
    _required("search_text"),
    _required("offer_count", Integer),
    _required("shop_count", Integer),
    _refers("snapshot_id", "catalog_snapshots"),
)

# Every listing as its shop gave it, classified or not. `digest` tells whether a later reading differs.
raw_products = Table(
    "raw_products",
    metadata,
    _id(),
    _refers("shop_id", "shops"),
    _required("key"),
    _required("name"),
    _required("description"),
    _required("category"),
    Column("url", Text),
    *_price_and_stock(),
    Column("auto_delivery", Boolean),
    Column("page", Text),
    _required("digest"),
    _required("observed_at", Moment),
    _required("snapshot_id", Id),
    UniqueConstraint("shop_id", "key"),
)

# The raw products that were classified, under the same ids. People set `hidden` and `approved_as`, and the
# publisher all else. `snapshot_id` has no index or foreign key, because each publish rewrites it in every row.
offers = Table(
    "offers",
    metadata,
    Column("id", Id, ForeignKey("raw_products.id"), primary_key=True, autoincrement=False),
    _refers("shop_id", "shops", index=True),
    _refers("product_id", "products", index=True),
    _required("title"),
    Column("url", Text),
    *_price_and_stock(),
    Column("delivery_form", Text),
    _required("comparable", Boolean),
    _required("fingerprint"),
    Column("doubt", Text),
    _required("hidden", Boolean, server_default=false()),
    _refers("approved_as", "products", nullable=True),
    _required("digest"),
    _required("observed_at", Moment),
    _required("snapshot_id", Id),
)

# A row for each change to an offer. The one that records its disappearance has `listed` false.
offer_history = Table(
    "offer_history",
    metadata,
    _id(),
    _refers("offer_id", "offers", index=True),
    _required("snapshot_id", Id),
    _required("product_id", Id),
    _required("title"),
    *_price_and_stock(),
    _required("listed", Boolean),
    # It was listed, in stock, comparable and in no doubt, unless by an approval that has since been undone.
    # None in rows from before format 2.
    Column("sets_a_price", Boolean),
    _required("observed_at", Moment),
)

# For each product and currency: the cheapest offer that counts, then the cheapest that was seen later than
# that one, and so on. The first that is still fresh is the lowest price, whenever the question is asked.
# `rank` is 0 for the currency with the most such offers in the catalog.
price_steps = Table(
    "price_steps",
    metadata,
    Column("offer_id", Id, ForeignKey("offers.id"), primary_key=True, autoincrement=False),
    _refers("product_id", "products", index=True),
    _required("currency"),
    _required("rank", Integer),
    _required("price", Money),
    _required("observed_at", Moment),
)

# A row for each product that has public offers. See ranking.py.
offer_rankings = Table(
    "offer_rankings",
    metadata,
    Column("product_id", Id, ForeignKey("products.id"), primary_key=True, autoincrement=False),
    _required("packed", LargeBinary),
)

# A row whenever a publish changes a product's lowest price. With no price: from then on it had none.
lowest_prices = Table(
    "lowest_prices",
    metadata,
    _id(),
    _refers("product_id", "products", index=True),
    _required("currency"),
    Column("price", Money),
    # None beside a price: its offer's approval was undone.
    _refers("offer_id", "offers", nullable=True),
    _refers("snapshot_id", "catalog_snapshots"),
)

# A row for each source of each publish. Those of a publish that rolled back have no snapshot.
scan_runs = Table(
    "scan_runs",
    metadata,
    _id(),
    _refers("snapshot_id", "catalog_snapshots", nullable=True),
    _required("source"),
    _required("outcome"),
    _required("detail"),
    _required("raw_count", Integer),
    _required("classified_count", Integer),
    _required("public_count", Integer),
    _required("finished_at", Moment, index=True),
)

# The sources that made the last publish roll back. Empty after one that did not. See publish/faults.py.
source_faults = Table(
    "source_faults",
    metadata,
    _id(),
    _required("source"),
    Column("review_id", Text),
    _required("shop_name"),
    Column("shop_token", Text),
    _required("outcome"),
    _required("detail"),
    _required("since", Moment),
)

reports = Table(
    "reports",
    metadata,
    _id(),
    _refers("offer_id", "offers", nullable=True),
    _required("message"),
    Column("contact", Text),
    _required("created_at", Moment),
    Column("resolved_at", Moment),
    # The offer as the visitor saw it. None without an offer, and in rows from before format 2.
    Column("seen_title", Text),
    Column("seen_price", Money),
    Column("seen_currency", Text),
)

source_intakes = Table(
    "source_intakes",
    metadata,
    _id(),
    _required("submitted_url", index=True),
    _required("contact"),
    _required("note"),
    _required("status", index=True),
    # What the detector found. `source_key` is the same for every spelling of one source.
    Column("kind", Text),
    Column("url", Text),
    Column("source_key", Text, index=True),
    Column("name", Text),
    _required("detail"),
    # The shop's owner has agreed that this source, and no other on the site, is read whatever robots.txt forbids.
    _required("ignores_robots", Boolean, server_default=false()),
    # Nobody may claim it before `due_at`: its lease runs until then, or it rests after a failure.
    Column("lease", Text),
    _required("due_at", Moment),
    _required("attempts", Integer),
    _required("created_at", Moment),
    _required("updated_at", Moment),
)

# What was decided on each source, and the status that it led to. A `review_id` is `12` for an application, and `c12`
# for a candidate in the staging file.
decisions = Table(
    "decisions",
    metadata,
    _id(),
    _required("review_id", index=True),
    _required("decision"),
    _required("status"),
    _required("reason"),
    _required("crawl", Boolean),
    _required("ignore_robots", Boolean),
    _required("decided_at", Moment),
)

# The config's `sources` as of the last publish, for the server, which does not read them. See review/configured.py.
configured_sources = Table(
    "configured_sources",
    metadata,
    _id(),
    _required("source"),
    Column("shop_name", Text),
    _required("shop_token"),
    Column("place", Text),
)

# The latest trial of each source: how it is to be read, and then a `Preview` as JSON.
trials = Table(
    "trials",
    metadata,
    _id(),
    _required("review_id", unique=True),
    _required("state"),
    _required("kind"),
    _required("url"),
    _required("ignore_robots", Boolean),
    Column("result", Text),
    Column("lease", Text),
    _required("due_at", Moment),
    _required("attempts", Integer),
    _required("updated_at", Moment),
)

notification_outbox = Table(
    "notification_outbox",
    metadata,
    _id(),
    _required("idempotency_key", unique=True),
    # None for the operator, whose address is the notifier's to know.
    Column("recipient", Text),
    _required("subject"),
    _required("body"),
    _required("status"),
    Column("channel", Text),
    # Since when Resend may have had it. From then on only Resend can say whether it was sent.
    Column("in_doubt_since", Moment),
    _required("attempts", Integer),
    _required("due_at", Moment),
    _required("detail"),
    _required("created_at", Moment),
    Index(None, "status", "due_at"),
)
