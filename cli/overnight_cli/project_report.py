"""Following a project, and saying how it stands."""

import time
from collections.abc import Callable
from typing import NoReturn

from overnight.text import headline
from overnight.verify.receipt import Receipt
from overnight.verify.render import as_lines
from overnight_cli.client import Client, Json
from overnight_cli.following import interrupts_held
from overnight_cli.report import DID_NOT_FINISH
from overnight_cli.terminal import note, say, say_json, say_table, waiting

_SHORTEST_REST, _LONGEST_REST = 0.25, 2


def start_and_follow(client: Client, start: Callable[[], Json], *, detach: bool, as_json: bool) -> NoReturn:
    with interrupts_held() as interrupted:
        project = start()
    try:
        if interrupted:
            raise KeyboardInterrupt
        for notice in project["notices"]:
            note(notice, "yellow")
        if not detach:
            note(f"{short_id(project)} on {', '.join(project['models'])}. Ctrl-C pauses it.", "dim")
            project = until_it_rests(client, project)
    except KeyboardInterrupt:
        note("\nPausing…")
        project = until_it_rests(client, client.json("POST", f"/projects/{project['id']}/pause"))
    show(client, project, as_json=as_json)
    raise SystemExit(0 if detach else _exit_status(project))


def until_it_rests(client: Client, project: Json) -> Json:
    client.be_patient()
    began, rounds = time.monotonic(), project["rounds"]
    with waiting() as status:
        while project["state"] == "working" or any(agent["phase"] != "paused" for agent in project["agents"]):
            status(_progress(project))
            time.sleep(min(max(_SHORTEST_REST, (time.monotonic() - began) / 30), _LONGEST_REST))
            project = client.json("GET", f"/projects/{project['id']}")
            for each in (each for each in project["rounds"] if each not in rounds):
                note(f"Round {each['number']}: {each['decision'].replace('_', ' ')}. {headline(each['summary'], 200)}")
            rounds = project["rounds"]
    return project


def show(client: Client, project: Json, *, as_json: bool) -> None:
    if as_json:
        return say_json(project)
    id = short_id(project)
    say(f"{id}  {project['state']}  {project['name']}", "bold")
    say(f"{landed(project)} tasks landed; {spent(project)} spent.")
    if not project["planned"]:
        _show_attempts(next(client.pages(f"/projects/{project['id']}/tasks", 1)))
    if result := project.get("result"):
        say(f"\n{result}\n")
    if receipt := project.get("verification"):
        say(f"{receipt['verdict']}: " + "\n".join(as_lines(Receipt.model_validate(receipt))))
    for label, name in (("Branch", "branch"), ("Pull request", "prUrl")):
        if name in project:
            say(f"{label}: {project[name]}")
    if question := project.get("question"):
        say(f'\n{question}\nAnswer with: overnight project tell {id} "…"', "yellow")
    if pause := project.get("pause"):
        at_limit = pause["code"] in ("project_budget", "project_tokens", "project_unpriced")
        more = " --budget USD, or --max-tokens N" if at_limit else ""
        say(f"\n{pause['message']}\nGo on with: overnight project resume {id}{more}", "yellow")
    return None


def short_id(project: Json) -> str:
    return str(project["id"][:12])


def landed(project: Json) -> str:
    tasks = project["tasks"]
    return f"{tasks['landed']:,} of {sum(tasks.values()) - tasks['dropped']:,}"


def spent(project: Json) -> str:
    cost = project.get("costUsd")
    return f"{project['totalTokens']:,} tokens" if cost is None else f"${cost:.2f} of ${project['maxCostUsd']:.2f}"


def _progress(project: Json) -> str:
    roles = {agent["role"] for agent in project["agents"]}
    states = [f"{project['tasks'][state]:,} {state}" for state in ("working", "failed") if project["tasks"][state]]
    doing = {"planner": "planning", "judge": "judging", "referee": "comparing", "queue": "verifying"}
    return ", ".join([f"{landed(project)} landed", *states, *(word for role, word in doing.items() if role in roles)])


def _show_attempts(task: Json) -> None:
    rows = [(each["agentId"][:11], each["model"], each.get("verdict", "unfinished")) for each in task["ranking"]]
    if rows:
        say_table(("BEST FIRST", "MODEL", "VERDICT"), rows)
        say(task.get("review", ""))


def _exit_status(project: Json) -> int:
    if project["state"] == "done":
        return int(project["verification"]["verdict"] == "flagged")
    return 1 if project["state"] == "failed" else DID_NOT_FINISH
