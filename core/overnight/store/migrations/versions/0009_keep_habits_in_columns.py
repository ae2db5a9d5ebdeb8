"""Keep an episode's habits in columns, and roll them up."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_HABITS = ("asked", "empty", "broken", "flagged", "unproven")
_WATCHED = ("repository", "created_at", "trade", "model", "version", "adapter", "reward", *_HABITS)


def upgrade() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    for name in _HABITS:
        op.add_column("episode", sa.Column(name, sa.Float(), nullable=True))
    episode = sa.table("episode", sa.column("conduct", sa.JSON()), *map(sa.column, _HABITS))
    op.execute(episode.update().values({name: episode.c.conduct[name].as_float() for name in _HABITS}))
    op.drop_column("episode", "conduct")
    op.alter_column("rollup", "hours", new_column_name="packed")
    _create_triggers(is_sqlite)
    op.execute(f"{_mark('episode', is_sqlite)} FROM episode")


def _mark(row: str, is_sqlite: bool) -> str:
    day = f"substr({row}.created_at, 1, 10)" if is_sqlite else f"CAST({row}.created_at AT TIME ZONE 'UTC' AS date)"
    return f"INSERT INTO stale (source, day, repository) SELECT DISTINCT 'conduct', {day}, {row}.repository"


def _create_triggers(is_sqlite: bool) -> None:
    for kind, event, rows in (
        ("insert", "INSERT", ["NEW"]),
        ("update", f"UPDATE OF {', '.join(_WATCHED)}", ["OLD", "NEW"]),
        ("delete", "DELETE", ["OLD"]),
    ):
        name, counts = f"stale_conduct_{kind}", " OR ".join(f"{row}.asked IS NOT NULL" for row in rows)
        action = f"BEGIN {' '.join(f'{_mark(row, is_sqlite)};' for row in rows)}"
        if is_sqlite:
            action += " END"
        else:
            op.execute(f"CREATE FUNCTION {name}() RETURNS trigger AS $$ {action} RETURN NULL; END $$ LANGUAGE plpgsql")
            action = f"EXECUTE FUNCTION {name}()"
        op.execute(f"CREATE TRIGGER {name} AFTER {event} ON episode FOR EACH ROW WHEN ({counts}) {action}")
