"""Runs the project, kills things, and audits the branch from git's own record of it."""

import asyncio
import random
import re
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime

from temporalio.client import Client

from benchmarks.drill.killing import Stack
from benchmarks.project.script import CHECK, Script
from tests.fakes.model import ModelServer
from tests.fixtures.repos import commit, git

VICTIMS = ("sandbox and its files", "worker and API", "sandbox", "sandbox and its files", "sandbox", "whole stack")
WARNING_EVENTS, WARNING_BYTES = 10_240, 10 * 1024**2
_PATIENCE_SECONDS = 300


def measure(folder, *, tasks, width, delay=0, kills=0, seed=1, environ=None, density=48):
    """Returns figures, and a sentence for each fault."""
    script, repo = Script(tasks, delay, density), folder / "repo"
    git(folder, "init", "-q", "repo")
    base = commit(repo, script.files)
    with ModelServer() as model, Stack(folder / "home", model.environ() | (environ or {})) as stack:
        model.respond_with(script.respond)
        body = {"goal": f"Add {tasks} lines.", "repo": str(repo), "checks": [script.goal_check], "width": width}
        path = f"/v1/projects/{stack.call('POST', '/v1/projects', json=body).json()['id']}"
        project, killed = _see_through(stack, model, path, tasks, kills, random.Random(seed))
        rows, batches = _all(stack, f"{path}/tasks"), _all(stack, f"{path}/batches")
        events, size, workflows = asyncio.run(_largest_history(stack.cli.state()["temporal"]))
    if project["state"] != "done":
        return {}, [f"the project ended as {project}", *model.refusals]
    heads = git(repo, "reflog", "--format=%H", project["branch"]).split()
    landed = git(
        repo, "log", "--format=%(trailers:key=Overnight-Task,valueonly)", f"{base}..{project['branch']}"
    ).split()
    work = [row for row in rows if not row["area"]]
    faults = [*model.refusals, *_broken(repo, heads), *_miscounted(repo, project["branch"], landed, tasks)]
    faults += [f"a history has {events} events and {size} bytes"] * (events >= WARNING_EVENTS or size >= WARNING_BYTES)
    began = script.first_work[0]
    return {
        "commits": len(landed),
        "heads, all checked": len(heads),
        "seconds": round(_time(project["finishedAt"]) - _time(project["createdAt"]), 1),
        "seconds of work": round(max(_time(row["landedAt"]) for row in work) - began, 1),
        "verifications in the queue": sum(batch["verifications"] for batch in batches),
        "largest batch": max(len(batch["tasks"]) for batch in batches),
        "batches bisected": sum(batch["verifications"] > 1 for batch in batches),
        "conflicts handed back": sum(len(batch["conflicts"]) for batch in batches),
        "failures handed back": sum(len(batch["failures"]) for batch in batches),
        "tasks that a planner rewrote": sum("other way" in row["body"] for row in work),
        "rounds": project["rounds"][-1]["number"],
        "kills": killed,
        "workflows": workflows,
        "longest history over the warning size, in events": round(events / WARNING_EVENTS, 3),
        "largest history over the warning size, in bytes": round(size / WARNING_BYTES, 3),
        "tracebacks in the log": stack.log.read_text().count("Traceback"),
    }, faults


def _see_through(stack, model, path, tasks, kills, chance):
    due, killed, landed, moved = [tasks * (n + 1) // (kills + 2) for n in range(kills)], Counter(), 0, time.monotonic()
    while (project := stack.call("GET", path).json())["state"] == "working":
        if project["tasks"]["landed"] > landed:
            if project["tasks"]["landed"] // 100 > landed // 100:
                print(f"{time.strftime('%X')} {project['tasks']['landed']:,} landed", file=sys.stderr, flush=True)
            landed, moved = project["tasks"]["landed"], time.monotonic()
        assert time.monotonic() - moved < _PATIENCE_SECONDS, f"nothing lands: {project}"
        if due and landed >= due[0] and stack.kill(victim := VICTIMS[killed.total() % len(VICTIMS)], chance):
            killed[victim], due = killed[victim] + 1, due[1:]
        model.requests.clear()
        time.sleep(min(2, tasks / 50))
    return project, killed


def _all(stack, path):
    page, items = {"nextCursor": ""}, []
    while "nextCursor" in page:
        page = stack.call("GET", path, params={"limit": 100, "cursor": page["nextCursor"]}).json()
        items += page["items"]
    return items


async def _largest_history(address):
    client = await Client.connect(address)
    sizes = []
    async for each in client.list_workflows():
        info = each.raw_info
        if not each.close_time:
            info = (await client.get_workflow_handle(each.id, run_id=each.run_id).describe()).raw_info
        sizes.append((info.history_length, info.history_size_bytes))
    return *map(max, zip(*sizes, strict=True)), len(sizes)


def _broken(repo, heads):
    for head in reversed(heads):
        git(repo, "checkout", "-q", "--detach", head)
        if (checked := subprocess.run(CHECK, shell=True, cwd=repo, capture_output=True, text=True)).returncode:
            yield f"the head {head} fails its check: {checked.stdout}"


def _miscounted(repo, branch, landed, tasks):
    lines = Counter(map(int, git(repo, "grep", "-hE", "^[0-9]+$", branch, "--", "modules").split()))
    commits = Counter(int(re.sub(r".*/t", "", key)) for key in landed)
    for number in range(tasks):
        if (lines[number], commits[number]) != (1, 1):
            yield f"task {number} has {lines[number]} lines and {commits[number]} commits"


def _time(text):
    return datetime.fromisoformat(text).timestamp()
