"""What is timed. Each case is a title, and a function that does it once on one side."""

import re
from datetime import timedelta
from functools import cache, partial

from sqlmodel import Session

from benchmarks.large_database.filling import EVENTS, PREFIX
from overnight.runs import reaper, retention
from overnight.runs.learning.weights import upkeep
from overnight.store import paging, setups, spending, tables
from overnight.store.rollups import upkeep as rollups
from overnight.store.tables import now

_EVERYONE = ("admin", "member", "quiet")
_BOTH = ("admin", "member")
_ADMIN = ("admin",)
_AGENT = "/agents/{agent}"
_STREAM = f"{_AGENT}/runs/{{run}}/stream"
# `okapi` is in 25 names, `parser` in one of 25, `the` in all, and `zebra` in none.
_LISTS = {
    "/agents": _EVERYONE,
    "/agents?cursor={after_agent}": _BOTH,
    "/agents?includeArchived=false": _ADMIN,
    "/agents?group=needs_you&limit=10": _EVERYONE,
    "/agents?group=working&limit=10": _EVERYONE,
    "/agents?group=ready&limit=10": _BOTH,
    "/agents?group=done&limit=10": _EVERYONE,
    "/agents?group=done&cursor={after_agent}": _BOTH,
    f"/agents?repository={PREFIX}app0": _ADMIN,
    f"/agents?repository={PREFIX}quiet": _ADMIN,
    "/agents?createdBy={person}": _BOTH,
    "/agents?createdBy=nobody": _ADMIN,
    "/agents?prUrl={pull}": _ADMIN,
    "/agents?q=the": _BOTH,
    "/agents?q=parser": _BOTH,
    "/agents?q=okapi": _BOTH,
    "/agents?q=zebra": _BOTH,
    "/agents?q=flaky+parser": _ADMIN,
    "/agents?q=parser&group=ready&limit=10": _ADMIN,
    "/agents?q={agent}": _ADMIN,
    "/runs": _EVERYONE,
    "/runs?cursor={after_run}": _BOTH,
    "/runs?active=true": _BOTH,
    "/runs?idPrefix={run:.12}": _BOTH,
    "/runs?idPrefix={agent:.11}": _ADMIN,
    _AGENT: _BOTH,
    **{f"{_AGENT}/{part}": _BOTH for part in ("runs", "events", "usage", "chart", "checkpoints", "artifacts")},
    f"{_AGENT}/runs/{{run}}/logs": _BOTH,
    "/projects?limit=10": _BOTH,
    "/projects?limit=10&cursor={after_project}": _ADMIN,
    "/projects?needsYou=true&limit=2": _ADMIN,
    **{f"/projects/{{project}}/{part}": _BOTH for part in ("tasks", "batches", "graph", "progress")},
    "/triage": _BOTH,
    "/triage?state=suggested": _ADMIN,
    "/sweeps": _BOTH,
    "/proposals": _BOTH,
    "/proposals?state=proposed": _ADMIN,
    **{f"/learning/{part}": _BOTH for part in ("cycles", "versions", "decisions", "episodes", "rollouts", "rules")},
    "/learning/decisions?held=true": _ADMIN,
    "/environments": _BOTH,
    "/hosts": _ADMIN,
    "/webhooks": _ADMIN,
    "/webhooks/hook/notices": _ADMIN,
    "/sessions": ("member",),
    "/models/jobs": _ADMIN,
    "/reviews": _BOTH,
    "/findings": _BOTH,
    "/findings?state=dismissed": _ADMIN,
    "/audit": _ADMIN,
    "/audit?actor=nobody": _ADMIN,
    "/deliveries": _ADMIN,
    "/deliveries?state=failed": _ADMIN,
    "/budgets": _ADMIN,
    "/installation": _ADMIN,
    "/models": _ADMIN,
    "/overview": _EVERYONE,
    f"/overview?repository={PREFIX}app0": _ADMIN,
    "/overview?createdBy={person}": _ADMIN,
    **{f"/overview?q={word}": _ADMIN for word in ("the", "parser", "okapi")},
}
_INSIGHTS = {"/insights": _EVERYONE, "/insights?days=366": _ADMIN, "/insights/reviews": _EVERYONE}
# These have an item for each repository or person. On the small database an admin's page is about half full.
_ROSTERS = dict.fromkeys(["/schedules", "/sweep-budgets", "/triage/backlogs", "/learning"], _BOTH)
_ROSTERS |= dict.fromkeys(["/triage/backlogs?unfinished=true", "/members", "/keys"], _ADMIN)
_WHOLE = {"/repositories": _BOTH, "/secrets": _ADMIN}


def _roll_up(session):
    for source, day in rollups.due(session):
        rollups.refresh(session, source, day)


_CHORES = {
    "runs to revive": reaper.unfinished,
    "set-ups to evict": setups.evict,
    "roll-ups to store": _roll_up,
    "agents to expire": lambda session: retention._due(session, now() - timedelta(days=30)),
    "traffic to forget": lambda session: retention._forget_traffic(session, now() - timedelta(days=30)),
    "mirrors to keep": retention._living_repositories,
    "rollouts to delete": upkeep._forgotten,
    "rollouts to halt": upkeep._abandoned,
    "spent by the installation": partial(spending.spent, scope="installation", key=""),
    "spent in a repository": partial(spending.spent, scope="repository", key=f"{PREFIX}app0"),
    "spent by a person": partial(spending.spent, scope="person", key="person1@example.com"),
    "held for requests": partial(spending.held, scope="installation", key=""),
}


def sections():
    resumed = {"Last-Event-ID": str(EVENTS - 5)}
    return {
        "lists": _requests(_LISTS),
        "streams": {
            f"{who} {title}": partial(_get, who, _STREAM, headers)
            for title, headers in (("reads a stream", {}), ("resumes a stream", resumed))
            for who in _BOTH
        },
        "insights": _requests(_INSIGHTS),
        "rosters": _requests(_ROSTERS),
        "whole lists": _requests(_WHOLE),
        "chores": {title: partial(_do, chore) for title, chore in _CHORES.items()},
    }


def left_out(side):
    """The routes that answer with a list and have no case."""
    covered = [path.partition("?")[0] for path in (*_LISTS, *_ROSTERS, *_WHOLE)]
    routes = side.clients["admin"].get(side.clients["admin"].base_url.join("/openapi.json")).json()["paths"]
    lists = [path.removeprefix("/v1") for path, route in routes.items() if "schemas/Items" in str(route.get("get"))]
    assert lists
    return [path for path in lists if not any(re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), each) for each in covered)]


def _requests(paths):
    return {f"{who} {path}": partial(_get, who, path, {}) for path, readers in paths.items() for who in readers}


def _get(who, path, headers, side):
    """Returns the size of the answer."""
    return len(side.clients[who].get(path.format(**_names(side)), headers=headers).raise_for_status().content)


def _do(chore, side):
    """What it changes is rolled back, so that each try has the same to do."""
    with Session(side.database.engine) as session:
        chore(session)


@cache
def _names(side):
    """Of an agent of the member's, nine tenths of the way down the list."""
    repository = f"{PREFIX}app{side.size.repositories * 2 // 10}"
    own = f"FROM agent WHERE repository = '{repository}' AND trade = 'coder' AND agent.group = 'done'"
    rows = side.ask(f"SELECT id, latest_run_id, created_by, pr_url {own} ORDER BY created_at")
    (project,), *_ = side.ask(f"SELECT id FROM project WHERE repository = '{repository}' ORDER BY created_at")
    names = dict(zip(("agent", "run", "person", "pull"), rows[len(rows) // 10], strict=True)) | {"project": project}
    with Session(side.database.engine) as session:
        for name, table in (("agent", tables.Agent), ("run", tables.Run), ("project", tables.Project)):
            row = session.get_one(table, names[name])
            names[f"after_{name}"] = paging.cursor_at(table, row.created_at, row.id)
    return names
