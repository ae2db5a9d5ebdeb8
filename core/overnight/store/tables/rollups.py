"""Each day's figures. They can be made again from the other records at any time."""

from datetime import date

from sqlalchemy import BigInteger, Index, Integer, String
from sqlmodel import Field, SQLModel

# SQLite numbers rows by itself only under this exact type.
_SERIAL = BigInteger().with_variant(Integer(), "sqlite")
_BY_BYTES = String().with_variant(String(collation="C"), "postgresql")


class Rollup(SQLModel, table=True):
    """A `Sum` of one source's records in one repository on one day, by UTC."""

    __table_args__ = (Index(None, "repository", "source", "day"), Index(None, "source", "day"))

    id: int | None = Field(default=None, primary_key=True, sa_type=_SERIAL)
    source: str
    day: date
    repository: str
    name: str
    number: int
    usd: float
    latest: str = Field(sa_type=_BY_BYTES)
    packed: str


class Stale(SQLModel, table=True):
    """Says that those roll-ups are out of date. Triggers only ever add rows, so no writer waits for another."""

    id: int | None = Field(default=None, primary_key=True, sa_type=_SERIAL)
    source: str
    day: date
    repository: str
