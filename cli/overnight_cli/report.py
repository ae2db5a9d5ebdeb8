"""A run, as lines for a person, and as an exit status."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from overnight.text import count
from overnight_cli.terminal import note, say, say_json

# `overnight ls` may need neither a client nor receipts, and they take as long to import as all the rest.
if TYPE_CHECKING:
    from overnight_cli.client import Json

DID_NOT_FINISH = 3

_NO_RECEIPT = {"verdict": "finished"}
_RAISE = {
    "step_limit": " --max-steps N",
    "cost_limit": " --max-cost USD",
    "token_limit": " --max-tokens N",
    "time_limit": " --max-hours H",
    "context_overflow": " --model MODEL",
}


def short_id(run: Json) -> str:
    return str(run["id"][: len("run-") + 8])


def state(run: Json) -> str:
    if run["phase"] != "done":
        return str(run["phase"])
    if run["status"] != "FINISHED":
        return str(run["status"].lower())
    return str(run.get("verification", _NO_RECEIPT)["verdict"]) + (", not published" if "error" in run else "")


def cost(run: Json) -> str:
    usage = run["usage"]
    if "costUsd" not in usage:
        return "unknown" if usage["steps"] else "-"
    return money(usage["costUsd"])


def money(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:.2f}"


def exit_status(run: Json) -> int:
    if run["status"] != "FINISHED" or "error" in run:
        return DID_NOT_FINISH
    return 1 if run.get("verification", _NO_RECEIPT)["verdict"] in ("failed", "flagged") else 0


def show(run: Json, *, as_json: bool) -> None:
    if as_json:
        say_json(run)
    write = note if as_json else say
    write(f"\n{short_id(run)}  {state(run)}", ("bold green", "bold red", "", "bold yellow")[exit_status(run)])
    write(run["name"], "dim")
    if "result" in run:
        write(f"\n{run['result']}")
    if "verification" in run:
        from overnight.verify.receipt import Receipt
        from overnight.verify.render import as_lines

        write("\n" + "\n".join(as_lines(Receipt.model_validate(run["verification"]))))
    for problem in filter(None, (run.get("error"), run.get("pause"))):
        write(f"\n{problem['message']}", "yellow")
    if waiting := run.get("waiting"):
        plan = "\n".join(f"  {number}. {step['text']}" for number, step in enumerate(run["plan"], 1))
        asked = f"The agent asks:\n{waiting['question']}" if "question" in waiting else f"Approve this plan?\n{plan}"
        write(f"\n{asked.strip()}", "yellow")
    write()
    for label, value in _facts(run) + _next_steps(run):
        write(f"{label + ':':<14}{value}")


def _facts(run: Json) -> list[tuple[str, str]]:
    usage = run["usage"]
    facts = [("Used", f"{count(usage['steps'], 'step')}, {count(usage['totalTokens'], 'token')}, cost {cost(run)}")]
    for line in usage["lines"] if len(usage["lines"]) > 1 else ():
        figures = f"{count(line['totalTokens'], 'token')}, cost {money(line.get('costUsd'))}"
        facts.append((f"  {line['purpose']}", f"{line['model']}, {figures}"))
    if "adapter" in (weights := run.get("weights", {})):
        facts.append(("Weights", f"version {weights['version']}" if "version" in weights else weights["adapter"]))
    for branch in run.get("git", {}).get("branches", []):
        facts.append(("Branch", branch["branch"]))
        if "prUrl" in branch:
            facts.append(("Pull request", branch["prUrl"]))
        elif branch["repoUrl"].startswith("/"):
            facts.append(("Look at it", shlex.join(["git", "-C", branch["repoUrl"], "show", branch["branch"]])))
    return facts


def _next_steps(run: Json) -> list[tuple[str, str]]:
    name = short_id(run)
    steps = []
    if run["hasPatch"] and ("git" not in run or exit_status(run) == DID_NOT_FINISH):
        steps.append(("Get the work", f"overnight patch {name} | git am --keep-cr"))
    if state(run) == "reviewed":
        steps.append(("Findings", f"overnight reviews {name}"))
    if run["status"] == "FINISHED" and "error" in run:
        steps.append(("Try again", f"overnight publish {name}"))
    if run["phase"] == "paused":
        steps.append(("Resume", f"overnight resume {name}{_RAISE.get(run['pause']['code'], '')}"))
    elif waiting := run.get("waiting"):
        if waiting["reason"] == "approval":
            steps.append(("Approve", f"overnight approve {name}"))
        steps.append(("Reply", f'overnight tell {name} "…"'))
    elif run["phase"] != "done":
        steps.append(("Follow", f"overnight logs -f {name}"))
    if run["phase"] != "done":
        steps.append(("Cancel", f"overnight cancel {name}"))
    return steps
