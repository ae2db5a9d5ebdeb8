"""A run, in as few words as an editor's model needs."""

from collections.abc import Iterable

from pydantic import BaseModel, Field

from overnight.text import clip
from overnight.verify.receipt import Receipt
from overnight.verify.render import as_lines
from overnight_cli import report
from overnight_cli.client import Json

_LONGEST_TEXT = 8000
_WAITS = {
    "answer": "An answer, through `message_agent`, to: {question}",
    "approval": "A person's approval of this plan, through `control_agent`:\n{plan}",
}


class Brief(BaseModel):
    id: str
    agent_id: str
    name: str
    state: str = Field(description="The phase, or once it is done the verdict, `error` or `cancelled`.")
    cost: str


class RunView(Brief):
    phase: str
    needs: str | None = Field(description="Why it is waiting or paused.")
    error: str | None
    summary: str | None = Field(description="In the agent's own words.")
    receipt: str | None = Field(description="What the platform checked.")
    branch: str | None
    pull_request: str | None

    @classmethod
    def of(cls, run: Json) -> "RunView":
        branch = run.get("git", {}).get("branches", [{}])[0]
        receipt = as_lines(Receipt.model_validate(run["verification"])) if "verification" in run else []
        return cls(
            **_brief(run).model_dump(),
            phase=run["phase"],
            needs=_short(_needs(run)),
            error=run.get("error", {}).get("message"),
            summary=_short(run.get("result")),
            receipt=_short("\n".join(receipt)),
            branch=branch.get("branch"),
            pull_request=branch.get("prUrl"),
        )


class Progress(BaseModel):
    run: RunView
    log: str
    cursor: str = Field(description="As `after`, it makes `follow_agent` go on from here.")


class Listing(BaseModel):
    runs: list[Brief]

    @classmethod
    def of(cls, runs: Iterable[Json]) -> "Listing":
        return cls(runs=list(map(_brief, runs)))


def _brief(run: Json) -> Brief:
    return Brief(
        id=run["id"], agent_id=run["agentId"], name=run["name"], state=report.state(run), cost=report.cost(run)
    )


def _needs(run: Json) -> str | None:
    if not (waiting := run.get("waiting")):
        return str(run["pause"]["message"]) if "pause" in run else None
    plan = "\n".join(f"{number}. {step['text']}" for number, step in enumerate(run["plan"], 1))
    return _WAITS[waiting["reason"]].format(question=waiting.get("question", ""), plan=plan)


def _short(text: str | None) -> str | None:
    return clip(text, _LONGEST_TEXT) if text else None
