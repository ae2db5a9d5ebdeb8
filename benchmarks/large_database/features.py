"""The records of projects, triage, sweeps and learning, which every repository uses."""

import json

from overnight.store import tables

PROJECT = "'project-' || md5((n - mod(n, 10))::text)"
_NONE, _EMPTY = "'[]'::json", "'{}'::json"
_CONDUCT = {
    "asked": "(random() < 0.1)::int",
    "empty": "(random() < 0.1)::int",
    "flagged": "(random() < 0.02)::int",
    "unproven": "(random() < 0.2)::int",
    "broken": "round((random() < 0.2)::int / (10 + floor(50 * random()))::numeric, 4)",
}
_REPOSITORIES = "(SELECT DISTINCT repository FROM seed) names"
_OWN = {"id": "md5(agent)", "repository": "repository", "created_at": "at"}


def every(count):
    return f"seed WHERE mod(n, {count}) = 0"


def projects(add):
    """One for every ten agents, with a task and a batch for each."""
    texts = dict.fromkeys(["name", "goal", "branch"], "name") | dict.fromkeys(["created_by", "payer"], "person")
    commits = dict.fromkeys(["base_commit", "accepted", "head", "footing"], "md5(agent)")
    add(
        tables.Project,
        every(10),
        **_OWN | {"id": PROJECT} | texts | commits,
        **dict.fromkeys(["width", "attempts", "max_cost_usd", "max_tokens"], 8),
        **dict.fromkeys(["planned", "auto_create_pr"], "true"),
        checks=_NONE,
        models=_NONE,
        repo_url="'https://' || repository || '.git'",
        recipe=_EMPTY,
        outcome="CASE WHEN phase = 'done' THEN 'done' END",
        question="CASE WHEN phase = 'waiting' THEN 'Which one?' END",
        finished_at="CASE WHEN phase = 'done' THEN at + interval '1 hour' END",
    )
    parts, own = "seed WHERE n >= 10", {"project_id": PROJECT}
    landed = {"state": "'landed'", "commit": "md5(agent)", "landed_at": "at"}
    add(tables.ProjectTask, parts, **own, **landed, key="'task-' || n", number="n", title="name", body="name")
    add(tables.Dependency, f"{parts} AND mod(n, 10) > 0", **own, key="'task-' || n", after="'task-' || n - 1")
    add(tables.Batch, parts, **own, id="run", created_at="at")
    add(tables.ProjectSpend, parts, **own, at="at", usd=0.16, tokens=90_000)


def triage(add):
    issue = {"repository_key": "repository", "number": "n"}
    thread = "repository || '#issue-' || n"
    add(tables.Backlog, _REPOSITORIES, repository_key="repository")
    add(tables.Thread, every(5), id=thread, **issue)
    state = "CASE shelf WHEN 'done' THEN 'accepted' ELSE 'suggested' END"
    add(tables.Triage, every(5), **_OWN, **issue, thread_id=thread, title="name", state=state, asked_by="person")


def sweeps(add):
    plan = {"scouts": """'["bugs"]'::json""", "prompt": "''"}
    add(
        tables.Schedule,
        _REPOSITORIES,
        **plan,
        id="md5(repository)",
        repository="repository",
        repo_url="'https://' || repository || '.git'",
        name="'nightly'",
        cron="'0 2 * * *'",
        timezone="'UTC'",
        created_by="'admin'",
    )
    add(tables.Sweep, every(10), **_OWN, **plan, schedule_id="md5(repository)", cause="'schedule'", state="'done'")
    add(
        tables.Proposal,
        every(5),
        **_OWN,
        **dict.fromkeys(["title", "detail"], "name"),
        **dict.fromkeys(["spots", "paths"], _NONE),
        source="'ruff'",
        value=0.5,
        risk=0.1,
        state="CASE shelf WHEN 'done' THEN 'merged' ELSE 'proposed' END",
        sweep_id="md5(agent)",
        **dict.fromkeys(["opened_at", "ended_at"], "CASE shelf WHEN 'done' THEN at END"),
    )


def learning(add):
    add(tables.Learner, _REPOSITORIES, repository="repository", enabled="true", since="now() - interval '1 year'")
    add(tables.Episode, **_OWN | {"id": "agent"}, trade="trade", model="'local'", reward=1, **_CONDUCT)
    add(
        tables.Decision, every(5), **_OWN, title="name", features=_EMPTY, spoke="shelf = 'done'", held="shelf <> 'done'"
    )
    add(tables.Cycle, every(10), **_OWN, cause="'schedule'", stage="'done'", finished_at="at")
    rules = {"skill": "'rules'", "content": f"'{json.dumps({'rules': []})}'::json", "state": "'superseded'"}
    add(tables.Version, every(10), **_OWN, **rules, number="n", examples=50)
    add(tables.Rule, every(10), **_OWN, text="name", stems=_NONE, sources=_NONE)
    tried = dict.fromkeys(["batch", "cycle_id"], "md5(agent)") | {"source": "agent", "signal": "'passed'"}
    add(tables.Rollout, every(10), **_OWN | {"id": "agent"}, **tried, held_out="false", reward=1)


def settings(add):
    sealed = {"sealed": "''::bytea"}
    secret = {"repository": "repository", "name": "'TOKEN'", "setup_only": "false", "updated_by": "'admin'"}
    add(tables.Secret, _REPOSITORIES, **secret, **sealed)
    add(
        tables.Hook,
        "(SELECT 1) one",
        id="'hook'",
        host="'example.com'",
        format="'json'",
        created_by="'admin'",
        **sealed,
    )
    notice = {"hook_id": "'hook'", "event": "'statusChange'", "body": "'{}'", "state": "'delivered'"}
    add(tables.Notice, id="md5(agent)", agent_id="agent", **notice, created_at="at")
    people = "(SELECT DISTINCT person FROM seed) people"
    add(tables.ApiKey, people, **dict.fromkeys(["id", "digest"], "md5(person)"), name="'laptop'", member_id="person")
    add(
        tables.Setup,
        f"{_REPOSITORIES}, generate_series(1, 3) i",
        **dict.fromkeys(["inputs", "setting", "commit"], "md5(i::text)"),
        image="'setup-' || md5(repository || i)",
        repo_url="'https://' || repository || '.git'",
        hosts=_NONE,
        ran_at="now()",
    )


def leavings(add):
    ids = {"agent_id": "agent", "run_id": "run"}
    counts = dict.fromkeys(["number", "step", "event", "conversation", "position", "inputs", "summaries"], 1)
    rest = {"planning": "false", "base_commit": "md5(agent)", "notes": _NONE, "plan": _NONE}
    add(tables.Checkpoint, **ids, **counts, **rest, summary="name", source="'end'")
    add(tables.Artifact, **ids, path="'after.png'", sha256="md5(agent)", size=1000)


PARTS = (projects, triage, sweeps, learning, settings, leavings)
