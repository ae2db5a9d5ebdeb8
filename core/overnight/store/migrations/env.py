"""Alembic's entry point. `Database.migrate` supplies the connection."""

from typing import Literal

from alembic import context
from sqlalchemy import TypeDecorator

from overnight.store.tables import Run


def _render(kind: str, item: object, _: object) -> str | Literal[False]:
    """Write plain SQLAlchemy types, so that old migrations do not depend on sqlmodel's insides."""
    return f"sa.{item.impl!r}" if kind == "type" and isinstance(item, TypeDecorator) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Run.metadata,
    render_as_batch=True,
    render_item=_render,
)
with context.begin_transaction():
    context.run_migrations()
