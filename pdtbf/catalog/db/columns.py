"""Column types that behave the same on both databases."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import BigInteger, DateTime, Dialect, Integer, Numeric, TypeDecorator
from sqlalchemy.types import TypeEngine

from pdtbf.catalog.money import DECIMAL_PLACES, DIGITS

MAX_ID = 2**63 - 1
# On SQLite only INTEGER makes a key the row's own id. It has 64 bits there.
Id = BigInteger().with_variant(Integer(), "sqlite")


class Money(TypeDecorator[Decimal]):
    """SQLite's NUMERIC is a binary float, so there an amount is a whole number of millionths."""

    impl = Numeric
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return dialect.type_descriptor(BigInteger() if dialect.name == "sqlite" else Numeric(DIGITS, DECIMAL_PLACES))

    def process_bind_param(self, value: Decimal | None, dialect: Dialect) -> Decimal | int | None:
        return int(value.scaleb(DECIMAL_PLACES)) if value is not None and dialect.name == "sqlite" else value

    def process_result_value(self, value: Any, dialect: Dialect) -> Decimal | None:
        return Decimal(value).scaleb(-DECIMAL_PLACES) if isinstance(value, int) else value


class Moment(TypeDecorator[datetime]):
    """SQLite drops the zone, and PostgreSQL answers in the session's. Here it is always UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))
