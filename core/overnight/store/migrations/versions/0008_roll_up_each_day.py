"""Roll up each day, and index the lists that were left."""

from typing import NamedTuple

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_INDEXES = (
    ("agent", "project_id", "group"),
    ("rollup", "repository", "source", "day"),
    ("rollup", "source", "day"),
    ("run", "repository", "created_at", "id"),
    ("thread", "repository_key", "task_at"),
    *((table, "created_at", "id") for table in ("cycle", "decision", "episode", "rollout", "rule", "sweep", "version")),
)
_WAS_BUILT = sa.text(
    "(error_code = 'setup_failed' OR CAST(setup AS TEXT) LIKE '%\"reused\": false%' "
    'OR CAST(setup AS TEXT) LIKE \'%"problem": "%\')'
)
_MARK = "INSERT INTO stale (source, day, repository) "


class _Watch(NamedTuple):
    """`@` stands for the row, as it was or as it is."""

    name: str
    table: str
    columns: str
    counts: str
    """Whether the row is in any figure. It keeps the triggers from firing in a step."""
    cells: str
    """A query of the sources, days and repositories that it is in."""
    comes_and_goes: str | None = None
    """In the place of `counts`, for inserts and deletes."""


def upgrade() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    if not is_sqlite:
        # The earlier version is still at work. Its steps lock an agent and then a run; the other order would deadlock.
        op.execute("LOCK TABLE agent, thread, run, spend, friction, finding IN ACCESS EXCLUSIVE MODE")
    op.create_table(
        "rollup",
        *_cell(),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("usd", sa.Float(), nullable=False),
        sa.Column("latest", sa.String().with_variant(sa.String(collation="C"), "postgresql"), nullable=False),
        sa.Column("hours", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rollup")),
    )
    op.create_table("stale", *_cell(), sa.PrimaryKeyConstraint("id", name=op.f("pk_stale")))
    op.add_column("run", sa.Column("repository", sa.String(), server_default="", nullable=False))
    op.execute("UPDATE run SET repository = (SELECT repository FROM agent WHERE agent.id = run.agent_id)")
    op.drop_index("ix_agent_project_id", "agent")
    op.drop_index("ix_thread_repository_key", "thread")
    op.drop_index("ix_thread_task_at", "thread")
    for table, *columns in _INDEXES:
        op.create_index("_".join(["ix", table, *columns]), table, columns)
    built = ["repository", "created_at"]
    op.create_index("ix_run_built", "run", built, postgresql_where=_WAS_BUILT, sqlite_where=_WAS_BUILT)

    for watch in _watches(is_sqlite):
        _create_triggers(watch, is_sqlite)
    _mark_all(is_sqlite)
    if not is_sqlite:
        _index_groups()
        _place_new_runs()
        op.execute("ANALYZE run, agent")


def _place_new_runs() -> None:
    """Until the earlier version's processes are replaced, they add runs without a repository."""
    op.execute(
        "CREATE FUNCTION place_run() RETURNS trigger AS $$ BEGIN NEW.repository := "
        "COALESCE((SELECT repository FROM agent WHERE id = NEW.agent_id), ''); RETURN NEW; END $$ LANGUAGE plpgsql"
    )
    op.execute(
        "CREATE TRIGGER place_run BEFORE INSERT ON run FOR EACH ROW WHEN (NEW.repository = '') "
        "EXECUTE FUNCTION place_run()"
    )


def _index_groups() -> None:
    """The overview counts a search's matches in each group, and these two hold a small share of them."""
    if not op.get_bind().scalar(sa.text("SELECT to_regclass('like_agent_ascii')")):
        return
    searched = "((name || ' ' || branch || ' ' || repository || ' ' || id) COLLATE \"C\")"
    for group in ("needs_you", "ready"):
        op.execute(
            f"CREATE INDEX like_agent_{group} ON agent USING gin ({searched} gin_trgm_ops) "
            f"WITH (gin_pending_list_limit = 256) WHERE \"group\" = '{group}' AND trade = 'coder'"
        )


def _cell() -> list[sa.schema.SchemaItem]:
    return [
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("repository", sa.String(), nullable=False),
    ]


def _day(moment: str, is_sqlite: bool) -> str:
    return f"substr({moment}, 1, 10)" if is_sqlite else f"CAST({moment} AT TIME ZONE 'UTC' AS date)"


def _watches(is_sqlite: bool) -> list[_Watch]:
    made, today = _day("@.created_at", is_sqlite), _day("CURRENT_TIMESTAMP", is_sqlite)
    # The lock waits for a rename that is under way, and for nothing else.
    owner = "repository FROM agent WHERE id = @.{}" + ("" if is_sqlite else " FOR KEY SHARE")
    owned = (("runs", "run", "agent_id"), ("friction", "friction", "agent_id"), ("findings", "finding", "review_id"))
    belongings = " UNION ".join(
        f"SELECT '{source}', {_day('created_at', is_sqlite)}, @.repository FROM {table} WHERE {key} = @.id"
        for source, table, key in owned
    )
    return [
        _Watch(
            "runs",
            "run",
            "repository created_at unpriced settled verify_only verdict phase "
            "error_code error_message pause_code pause_message",
            "@.unpriced OR @.settled OR @.error_code IS NOT NULL OR @.phase = 'paused'",
            f"SELECT 'runs', {made}, @.repository",
        ),
        _Watch(
            "friction",
            "friction",
            "agent_id created_at kind text",
            "true",
            f"SELECT 'friction', {made}, {owner.format('agent_id')}",
        ),
        _Watch(
            "pulls",
            "thread",
            "repository_key task_at outcome outcome_at",
            "@.task_at IS NOT NULL",
            f"SELECT 'pulls', {_day('@.task_at', is_sqlite)}, @.repository_key WHERE @.task_at IS NOT NULL",
        ),
        _Watch(
            "spend",
            "spend",
            "day repository purpose usd",
            f"@.day < {today}",
            "SELECT 'spend', @.day, @.repository",
            comes_and_goes="true",
        ),
        _Watch(
            "reviews",
            "agent",
            'repository created_at trade deleted "group" cost_usd unpriced',
            "@.trade = 'reviewer' AND @.\"group\" <> 'working'",
            f"SELECT 'reviews', {made}, @.repository",
        ),
        _Watch(
            "findings",
            "finding",
            "review_id created_at reproduced posted outcome",
            "true",
            f"SELECT 'findings', {made}, {owner.format('review_id')}",
        ),
        _Watch("belongings", "agent", "repository trade deleted project_id", "true", belongings, comes_and_goes=""),
    ]


def _create_triggers(watch: _Watch, is_sqlite: bool) -> None:
    def of(row: str, sql: str) -> str:
        return sql.replace("@", row)

    name, columns = f"stale_{watch.name}", watch.columns.split()
    differs = " OR ".join(f"OLD.{each} IS {'NOT' if is_sqlite else 'DISTINCT FROM'} NEW.{each}" for each in columns)
    changes = f"(({of('OLD', watch.counts)}) OR ({of('NEW', watch.counts)})) AND ({differs})"
    triggers = [("update", f"UPDATE OF {', '.join(columns)}", changes, ["OLD", "NEW"])]
    if counts := watch.counts if watch.comes_and_goes is None else watch.comes_and_goes:
        triggers += [("insert", "INSERT", of("NEW", counts), ["NEW"]), ("delete", "DELETE", of("OLD", counts), ["OLD"])]
    for kind, event, condition, rows in triggers:
        action = f"BEGIN {' '.join(f'{_MARK}{of(row, watch.cells)};' for row in rows)}"
        if is_sqlite:
            action += " END"
        else:
            op.execute(
                f"CREATE FUNCTION {name}_{kind}() RETURNS trigger AS $$ {action} RETURN NULL; END $$ LANGUAGE plpgsql"
            )
            action = f"EXECUTE FUNCTION {name}_{kind}()"
        op.execute(
            f"CREATE TRIGGER {name}_{kind} AFTER {event} ON {watch.table} FOR EACH ROW WHEN ({condition}) {action}"
        )


def _mark_all(is_sqlite: bool) -> None:
    for source, moment, repository, records in (
        ("runs", "created_at", "repository", "run"),
        ("friction", "friction.created_at", "repository", "friction JOIN agent ON agent.id = agent_id"),
        ("pulls", "task_at", "repository_key", "thread WHERE task_at IS NOT NULL"),
        ("reviews", "created_at", "repository", "agent WHERE trade = 'reviewer'"),
        ("findings", "finding.created_at", "repository", "finding JOIN agent ON agent.id = review_id"),
    ):
        op.execute(f"{_MARK}SELECT DISTINCT '{source}', {_day(moment, is_sqlite)}, {repository} FROM {records}")
    op.execute(f"{_MARK}SELECT DISTINCT 'spend', day, repository FROM spend")
