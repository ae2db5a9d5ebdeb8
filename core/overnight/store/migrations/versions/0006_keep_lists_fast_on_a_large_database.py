"""Keep lists fast on a large database."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_INDEXES = (
    ("agent", "trade", "group", "deleted", "created_at", "id"),
    ("agent", "repository", "trade", "group", "deleted"),
    ("agent", "created_by", "created_at"),
    ("agent", "repo_url", "expired_at"),
    ("agent", "emptied", "created_at"),
    ("audit", "actor", "at"),
    ("finding", "state", "created_at"),
    ("spend", "person", "day"),
    ("spend", "repository", "day"),
)


def upgrade() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    op.create_table(
        "outlay",
        sa.Column("period", sa.String(), nullable=False),
        sa.Column("repository", sa.String(), nullable=False),
        sa.Column("usd", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("period", "repository", name=op.f("pk_outlay")),
    )
    _add_up(is_sqlite)
    op.drop_index("ix_step_at", "step")
    op.drop_index("ix_agent_group_deleted_created_at_id", "agent")
    for table, *columns in _INDEXES:
        op.create_index("_".join(["ix", table, *columns]), table, columns)
    deleted = sa.column("deleted") == sa.true()
    op.create_index("ix_agent_deleted", "agent", ["created_at"], postgresql_where=deleted, sqlite_where=deleted)
    if not is_sqlite:
        _index_patterns()


def _add_up(is_sqlite: bool) -> None:
    month = "substr(day, 1, 7)" if is_sqlite else "to_char(day, 'YYYY-MM')"
    op.execute(f"INSERT INTO outlay SELECT {month}, repository, sum(usd) FROM spend GROUP BY 1, 2")
    hour = "substr(at, 1, 13)" if is_sqlite else "to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24')"
    hours = sa.text(
        f"INSERT INTO outlay SELECT {hour}, repository, sum(step.cost_usd) FROM step JOIN agent ON agent.id = agent_id "
        "WHERE at > :since AND step.cost_usd > 0 GROUP BY 1, 2"
    )
    op.execute(hours.bindparams(sa.bindparam("since", datetime.now(UTC) - timedelta(days=1), sa.DateTime(True))))


def _index_patterns() -> None:
    """For LIKE. SQLite has nothing of the kind, so the tables' definitions do not name them."""
    for column in ("id", "agent_id"):
        op.execute(f"CREATE INDEX like_run_{column} ON run ({column} text_pattern_ops)")
    # Where the extension is missing or forbidden, a search finds the same agents by reading them all.
    refusals = (sa.exc.NotSupportedError, sa.exc.ProgrammingError, sa.exc.OperationalError)
    with suppress(*refusals), op.get_bind().begin_nested():
        op.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
        searched = "(name || ' ' || branch || ' ' || repository || ' ' || id)"
        # Every search reads the entries that are still to be merged in, so few may wait.
        options = "WITH (gin_pending_list_limit = 256)"
        for name, collation in (("like_agent", ""), ("like_agent_ascii", 'COLLATE "C"')):
            op.execute(f"CREATE INDEX {name} ON agent USING gin (({searched} {collation}) gin_trgm_ops) {options}")
    # Until then the planner cannot tell a rare word from a common one.
    op.execute("ANALYZE agent")
