"""What all tables share."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Enum, MetaData
from sqlmodel import Field, SQLModel

# SQLite can alter only constraints that have names.
SQLModel.metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)
# Rows are seldom validated, and building validators for all tables would slow every start.
SQLModel.model_config["defer_build"] = True


def now() -> datetime:
    return datetime.now(UTC)


def choice(default: StrEnum, *, primary_key: bool = False) -> Any:
    """Stored as plain text, so that a new member needs no migration."""
    kind = Enum(type(default), native_enum=False, length=32, values_callable=lambda kind: list(map(str, kind)))
    return Field(default=default, sa_type=kind, primary_key=primary_key)
