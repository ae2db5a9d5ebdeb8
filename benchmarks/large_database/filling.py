"""A month of a team's records, made by PostgreSQL itself. All of it is recent, so retention has removed nothing."""

import json
from dataclasses import dataclass
from functools import partial

from sqlalchemy import insert, literal_column, select, text

from benchmarks.large_database import features
from overnight.store import tables
from overnight.verify.receipt import CheckResult, Receipt
from overnight.workspace.recipe import Recipe, ReviewTerms

EVENTS, STEPS = 50, 16
"""For each agent."""
QUIET_AGENTS = 40
"""The oldest, which are all that one repository has."""
PREFIX = "code.example.com/team/"
_VERBS = "Fix Add Remove Rename Test Document Simplify Upgrade Cache Validate"
_ADJECTIVES = "slow flaky legacy nightly public internal shared weekly broken unused mobile admin batch"
_NOUNS = (
    "parser importer login billing search export scheduler webhook cache router mailer upload report invoice queue "
    "session profile checkout catalog ledger gateway sitemap toolbar calendar backup"
)
_CHECK = CheckResult(passed=True, exit_code=0, seconds=12, command="pytest", source="task", status="passed")
_RECEIPT = Receipt(verdict="verified", reason="Every check passes.", commit="1" * 40, checks=(_CHECK,))
_MODEL = "openai-compatible:local"
_LINES = [{"purpose": "code", "model": _MODEL, "requests": STEPS, "total_tokens": 90_000, "cost_usd": 0.16}]
_COMMIT = "md5(n::text) || '00000000'"


@dataclass(frozen=True)
class Size:
    agents: int
    working: int
    repositories: int
    people: int


def fill(connection, size):
    # Checking foreign keys row by row would take most of the time. The roll-ups' triggers must fire all the same.
    connection.execute(text("SET LOCAL session_replication_role = replica; SET LOCAL work_mem = '256MB'"))
    triggers = "SELECT tgrelid::regclass, tgname FROM pg_trigger WHERE tgname LIKE 'stale%insert'"
    for table, name in connection.execute(text(triggers)).all():
        connection.execute(text(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}"))
    _seed(connection, size)
    for part in (_agents, _logs, _forge, _team, *features.PARTS):
        part(partial(_add, connection))


def _add(connection, table, source="seed", /, **columns):
    """The other columns get their defaults."""
    rows = select(*(literal_column(str(each)).label(name) for name, each in columns.items()))
    connection.execute(insert(table).from_select(list(columns), rows.select_from(text(source))))


def stir(connection):
    """Leave the roll-ups as far behind as they are just before the reaper's turn, and alter no figure.

    The large team starts two or three agents a minute. Here three runs have ended, three pull requests of earlier
    days have been merged, and there has been a review with a finding, a verdict on an older finding, and some friction.
    """
    ended = "SELECT id FROM run WHERE settled ORDER BY created_at DESC LIMIT 3"
    merged = " UNION ".join(
        f"(SELECT id FROM thread WHERE outcome = 'merged' AND task_at < now() - interval '{days} days' "
        "ORDER BY task_at DESC LIMIT 1)"
        for days in (0, 1, 5)
    )
    newest = "SELECT id FROM {} WHERE created_at < now() - interval '{} days' ORDER BY created_at DESC LIMIT 1"
    found = f"({newest.format('finding', 0)}) UNION ({newest.format('finding', 2)})"
    for table, column, chosen in (
        ("run", "created_at", f"id IN ({ended})"),
        ("thread", "task_at", f"id IN ({merged})"),
        ("agent", "created_at", f"id IN ({newest.format('review', 0)})"),
        ("finding", "created_at", f"id IN ({found})"),
        ("friction", "created_at", "created_at = (SELECT max(created_at) FROM friction)"),
    ):
        connection.execute(text(f"UPDATE {table} SET {column} = {column} + interval '1 microsecond' WHERE {chosen}"))


def _seed(connection, size):
    """Low numbers are the busy repositories, and each person works in a few. One agent in five is a reviewer."""
    connection.execute(text("SELECT setseed(0)"))
    name = " || ' ' || ".join((_one_of(_VERBS), "'the'", _one_of(_ADJECTIVES), _one_of(_NOUNS)))
    seed = f"""
        CREATE TEMPORARY TABLE seed ON COMMIT DROP AS
        SELECT n, at, 'bc-' || uuid AS agent, 'run-' || uuid AS run, phase,
            name || CASE WHEN mod(n, {size.agents // 25}) = 1 THEN ' for okapi' ELSE '' END AS name,
            '{PREFIX}' || CASE WHEN n <= {QUIET_AGENTS} THEN 'quiet' ELSE 'app' || place END AS repository,
            'person' || mod(place * 3 + floor(random() * 8)::int, {size.people}) || '@example.com' AS person,
            CASE WHEN mod(n, 5) = 0 AND phase = 'done' THEN 'reviewer' ELSE 'coder' END AS trade,
            CASE WHEN phase = 'working' THEN 'working' WHEN luck < 0.08 THEN 'needs_you'
                WHEN luck < 0.25 THEN 'ready' ELSE 'done' END AS shelf
        FROM (
            SELECT *, CASE WHEN n > {size.agents - size.working} THEN 'working'
                WHEN luck < 0.01 THEN 'waiting' ELSE 'done' END AS phase
            FROM (
                SELECT n, md5(n::text)::uuid AS uuid, random() AS luck, {name} AS name,
                    floor({size.repositories} * random() ^ 2)::int AS place,
                    now() - interval '29 days' * (1 - n::float / {size.agents}) AS at
                FROM generate_series(1, {size.agents}) n
            ) drawn
        ) placed
    """
    connection.execute(text(seed))
    connection.execute(text("ANALYZE seed"))


def _agents(add):
    add(
        tables.Agent,
        id="agent",
        name="name",
        trade="trade",
        created_by="person",
        model=f"'{_MODEL}'",
        project_id=f"CASE WHEN phase = 'working' THEN {features.PROJECT} END",
        group="shelf",
        cost_usd=0.16,
        repo_url="'https://' || repository || '.git'",
        repository="repository",
        base_commit=_COMMIT,
        recipe=_json(Recipe(setup=("pip install -e .",)).model_dump(mode="json")),
        branch="'overnight/' || replace(lower(name), ' ', '-') || '-' || substr(agent, 4, 6)",
        auto_create_pr="true",
        pr_url="CASE WHEN shelf IN ('ready', 'done') THEN 'https://' || repository || '/pulls/' || n END",
        latest_run_id="run",
        last_event=EVENTS,
        archived="shelf = 'done' AND mod(n, 3) = 0",
        created_at="at",
    )
    run = {
        "agent_id": "agent",
        "repository": "repository",
        "prompt": "name || repeat('. Keep the public names, and add a test', 6)",
        "started_by": "person",
        "checks": _json(["pytest"]),
        "start_commit": _COMMIT,
        "max_steps": 10_000,
        "max_cost_usd": 100,
        "max_tokens": 10**9,
        "max_hours": 168,
    }
    failed = {"status": "'ERROR'", "phase": "'done'", "error_code": "'setup_failed'", "error_message": "'It failed.'"}
    first = {"id": "'run-' || md5(run)::uuid", **dict.fromkeys(["created_at", "updated_at", "finished_at"], "at")}
    add(tables.Run, "seed WHERE mod(n, 10) = 1", **run, **failed, **first)
    add(
        tables.Run,
        **run,
        id="run",
        status="CASE phase WHEN 'done' THEN 'FINISHED' ELSE 'RUNNING' END",
        phase="phase",
        steps=STEPS,
        cost_usd=0.16,
        cost_lines=_json(_LINES),
        setup=_json({"reused": True}),
        result="CASE phase WHEN 'done' THEN repeat('Mended it, and added a test. ', 8) END",
        verification=_json(_RECEIPT.model_dump(mode="json")),
        verdict="CASE WHEN shelf = 'needs_you' THEN 'failed' ELSE 'verified' END",
        settled="phase = 'done'",
        created_at="at + interval '1 ms'",
        updated_at="at + interval '1 ms'",
    )
    add(tables.Input, agent_id="agent", number=1, run_id="run", text="name", author="person", created_at="at")


def _logs(add):
    ids = {"agent_id": "agent", "run_id": "run", "number": "i"}
    # In the order of their indexes, which is several times faster.
    each = "(SELECT * FROM seed ORDER BY agent) agents, LATERAL generate_series(1, {} + 0 * n) i"
    said = _json({"text": "The parser drops the last line when it has no line break. I will read its tests first."})
    call = {"callId": "call-1", "name": "bash", "args": {"command": "pytest -q tests/test_parser.py"}}
    ran = _json(call | {"status": "completed", "result": "." * 60 + "\n60 passed in 1.20s", "isError": False})
    add(
        tables.Event,
        each.format(EVENTS),
        **ids,
        type="CASE mod(i, 3) WHEN 1 THEN 'assistant' ELSE 'tool_call' END",
        data=f"CASE mod(i, 3) WHEN 1 THEN {said} WHEN 2 THEN {_json(call | {'status': 'running'})} ELSE {ran} END",
        created_at="at",
    )
    add(tables.Step, each.format(STEPS), **ids, context_tokens="3000 + 400 * i", cost_usd=0.01, at="at")
    hindrance = {"kind": "'flaky_test'", "text": "'test_' || mod(n, 7)", "created_at": "at"}
    add(tables.Friction, "seed WHERE mod(n, 20) = 2", **ids | {"number": 1}, **hindrance)


def _forge(add):
    site = "'https://' || split_part(repository, '/', 1)"
    names = "(SELECT DISTINCT repository FROM seed) names"
    add(tables.Repository, names, key="repository", site=site, name="substring(repository FROM '/(.*)')")
    add(
        tables.Thread,
        "seed WHERE trade = 'coder' AND shelf IN ('ready', 'done')",
        id="repository || '#' || n",
        repository_key="repository",
        number="n",
        agent_id="agent",
        is_open="shelf = 'ready'",
        base_branch="'main'",
        task_at="at",
        outcome="CASE WHEN shelf = 'ready' THEN NULL WHEN mod(n, 4) = 0 THEN 'closed' ELSE 'merged' END",
        outcome_at="CASE WHEN shelf = 'done' THEN at + interval '1 hour' * random() END",
    )
    reviewers = "seed WHERE trade = 'reviewer'"
    terms = _json(ReviewTerms().model_dump(mode="json"))
    add(tables.Review, reviewers, id="agent", series="agent", terms=terms, rules=_json({}), created_at="at")
    add(
        tables.Finding,
        reviewers,
        id="'finding-' || md5(agent)",
        series="agent",
        review_id="agent",
        title="'The last line is dropped'",
        body="repeat('It reads up to the last line break. ', 6)",
        path="'parser.py'",
        line=10,
        end_line=12,
        surroundings=_json([]),
        posted="true",
        state="CASE WHEN shelf = 'done' THEN 'fixed' ELSE 'open' END",
        outcome="CASE WHEN shelf = 'done' THEN 'fixed' END",
        created_at="at",
    )
    delivery = {"forge": "'gitea'", "event": "'push'", "payload": "'{}'::bytea", "state": "'handled'"}
    add(tables.Delivery, id="md5(agent)", **delivery, repository="repository", received_at="at", queued_at="at")


def _team(add):
    people = "(SELECT DISTINCT person FROM seed) people"
    add(tables.Member, people, id="person", name="person", display_name="person", admitted_by="'admin'")
    add(tables.Audit, id="md5(agent)", at="at", actor="person", via="'browser'", action="'create_agent'")
    days = "(SELECT at::date AS day, repository, person, trade, count(*) FROM seed GROUP BY 1, 2, 3, 4) days"
    purpose = "CASE trade WHEN 'coder' THEN 'code' ELSE 'review' END"
    add(tables.Spend, days, day="day", repository="repository", person="person", purpose=purpose, usd="count * 0.16")
    for period in ("YYYY-MM", "YYYY-MM-DD HH24"):
        sums = f"SELECT to_char(at AT TIME ZONE 'UTC', '{period}') AS period, repository, count(*) FROM seed"
        add(tables.Outlay, f"({sums} GROUP BY 1, 2) sums", period="period", repository="repository", usd="count * 0.16")
    add(tables.Budget, "(SELECT 1) one", scope="'installation'", key="''", monthly_usd=10**6)


def _one_of(words):
    return f"(string_to_array('{words}', ' '))[1 + floor(random() * {len(words.split())})::int]"


def _json(value):
    return f"'{json.dumps(value)}'::json"
