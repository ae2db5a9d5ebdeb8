"""Agents and runs as the API shows them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import Field

from overnight.context.parts import PartReport
from overnight.models.jobs import Purpose
from overnight.schema import Schema
from overnight.states import RESTING, Group, Outcome, Phase, Status, Trade
from overnight.store import spending, tables
from overnight.text import clip, headline
from overnight.verify.receipt import Receipt, Verdict
from overnight.workspace.location import locate

_PROMPT_CHARACTERS = 10_000

Priority = Literal["interactive", "background"]


class Problem(Schema):
    code: str
    message: str


class CostLine(Schema):
    purpose: Purpose
    model: str
    requests: int
    total_tokens: int
    cost_usd: float | None = Field(description="Absent when the model's price is unknown.")


class Usage(Schema):
    input_tokens: int
    output_tokens: int
    cache_write_tokens: int
    cache_read_tokens: int
    total_tokens: int
    steps: int
    cost_usd: float | None = Field(description="Absent when the model's price is unknown.")
    lines: list[CostLine] = Field(description="The same, for each job and model.")

    @classmethod
    def of(cls, runs: Sequence[tables.Run]) -> "Usage":
        counts = {name: sum(getattr(run, name) for run in runs) for name in cls.model_fields.keys() - {"lines"}}
        lines = spending.add_up(line for run in runs for line in run.cost_lines)
        counts["lines"] = [line | {"cost_usd": line["cost_usd"] and round(line["cost_usd"], 6)} for line in lines]
        known = any(run.steps for run in runs) and not any(run.unpriced for run in runs)
        return cls.model_validate(counts | {"cost_usd": round(counts["cost_usd"], 6) if known else None})


class Limits(Schema):
    max_steps: int
    max_cost_usd: float
    max_tokens: int
    max_hours: float


class Branch(Schema):
    repo_url: str
    branch: str | None
    pr_url: str | None


class Git(Schema):
    branches: list[Branch]


class ModelChoice(Schema):
    id: str


class PlanStep(Schema):
    text: str
    done: bool


class Wait(Schema):
    reason: Literal["answer", "approval"]
    question: str | None


class Weights(Schema):
    version: int | None = Field(description="0 is the base model. Absent between two rounds of training.")
    adapter: str | None = Field(description="Its name on the model server.")
    probability: float = Field(description="Of getting that version.")


class Run(Schema):
    id: str
    agent_id: str
    name: str
    prompt: str = Field(description="Clipped to 10,000 characters.")
    started_by: str
    model: ModelChoice
    weights: Weights | None = Field(description="That serve it, where its repository trains the model's.")
    status: Status
    phase: Phase
    priority: Priority
    created_at: datetime
    updated_at: datetime
    duration_ms: int | None
    result: str | None
    friction: str | None
    plan: list[PlanStep]
    git: Git | None = Field(description="The agent's branch and pull request, once they are published.")
    has_patch: bool
    last_event_id: str = Field(description="As `Last-Event-ID`, it makes the stream start from now.")
    pause: Problem | None = Field(description="Why the run is paused.")
    waiting: Wait | None = Field(description="What the run needs from a person.")
    error: Problem | None = Field(description="With status `FINISHED`, it says why publishing failed.")
    limits: Limits
    usage: Usage
    verification: Receipt | None

    @classmethod
    def of(cls, agent: tables.Agent, run: tables.Run) -> "Run":
        branch = Branch(repo_url=locate(agent.repo_url).display, branch=agent.branch, pr_url=agent.pr_url)
        return cls(
            id=run.id,
            agent_id=agent.id,
            name=agent.name,
            model=ModelChoice(id=agent.model),
            weights=Weights(**run.weights) if run.weights else None,
            prompt=clip(run.prompt, _PROMPT_CHARACTERS),
            started_by=run.started_by,
            status=run.status,
            phase=run.phase,
            priority="background" if run.background else "interactive",
            created_at=run.created_at,
            updated_at=run.updated_at,
            duration_ms=round((run.finished_at - run.created_at).total_seconds() * 1000) if run.finished_at else None,
            result=run.result,
            friction=run.friction,
            plan=[PlanStep(**step) for step in run.plan],
            git=Git(branches=[branch]) if agent.pushed_commit else None,
            has_patch=run.head_commit is not None,
            last_event_id=str(agent.last_event),
            pause=_problem(run.pause_code, run.pause_message) if run.phase == Phase.PAUSED else None,
            waiting=_wait(run),
            error=_problem(run.error_code, run.error_message),
            limits=Limits.model_validate(run, from_attributes=True),
            usage=Usage.of([run]),
            verification=Receipt.model_validate(run.verification) if run.settled and run.verification else None,
        )


class Repo(Schema):
    url: str
    starting_ref: str | None
    starting_commit: str


class Env(Schema):
    type: Literal["cloud"] = "cloud"


class PullRequest(Schema):
    url: str
    outcome: Outcome | None = Field(description="Absent while it is open, as far as we have heard.")
    rounds: int = Field(description="Runs that it has caused since a person last called on the agent by name.")
    stopped: bool

    @classmethod
    def of(cls, agent: tables.Agent) -> "PullRequest | None":
        facts = {"url": agent.pr_url, "outcome": agent.outcome, "rounds": agent.rounds, "stopped": agent.stopped}
        return cls.model_validate(facts) if agent.pr_url else None


class LatestRun(Schema):
    id: str
    status: Status
    phase: Phase
    verdict: Verdict | None
    headline: str | None = Field(description="Its question, problem, next step or result, in one line.")

    @classmethod
    def of(cls, run: tables.Run) -> "LatestRun":
        if run.phase == Phase.DONE:
            said = run.error_message or run.result
        elif run.phase in RESTING:
            said = run.question or run.pause_message
        else:
            said = next((step["text"] for step in run.plan if not step["done"]), None)
        facts = {
            "verdict": run.verdict if run.settled else None,
            "headline": headline((said or "")[:2000], 200) or None,
        }
        return cls.model_validate({"id": run.id, "status": run.status, "phase": run.phase} | facts)


class Agent(Schema):
    id: str
    name: str
    role: Trade
    project_id: str | None = Field(description="Of the project that it works for.")
    status: Literal["ACTIVE", "IDLE", "ARCHIVED"]
    env: Env = Env()
    model: ModelChoice
    repos: list[Repo]
    work_on_current_branch: bool
    auto_create_pr: bool = Field(alias="autoCreatePR")
    url: str
    created_by: str
    created_at: datetime
    updated_at: datetime
    latest_run_id: str
    latest_run: LatestRun
    group: Group
    repository: str = Field(description="As filters, grants and budgets name it.")
    cost_usd: float | None = Field(description="Of all its runs. Absent when a price is unknown.")
    summaries: int
    notes: list[str] = Field(description="What the agent keeps for its later self.")
    forked_from: str | None = Field(description="An agent's id and a checkpoint's number, with a slash between.")
    expired_at: datetime | None
    pull_request: PullRequest | None

    @classmethod
    def of(cls, agent: tables.Agent, latest: tables.Run, base_url: str) -> "Agent":
        return cls(
            id=agent.id,
            name=agent.name,
            role=agent.trade,
            project_id=agent.project_id,
            status="ARCHIVED" if agent.archived else "IDLE" if latest.phase == Phase.DONE else "ACTIVE",
            model=ModelChoice(id=agent.model),
            repos=[Repo(url=agent.repo_url, starting_ref=agent.starting_ref, starting_commit=agent.base_commit)],
            autoCreatePR=agent.auto_create_pr,
            url=address(base_url, agent),
            work_on_current_branch=agent.adopted,
            pull_request=PullRequest.of(agent),
            created_by=agent.created_by,
            created_at=agent.created_at,
            updated_at=latest.updated_at,
            latest_run_id=latest.id,
            latest_run=LatestRun.of(latest),
            group=agent.group,
            repository=agent.repository,
            cost_usd=None if agent.unpriced else round(agent.cost_usd, 6),
            summaries=agent.summaries,
            notes=agent.notes,
            forked_from=agent.forked_from,
            expired_at=agent.expired_at,
        )


class Checkpoint(Schema):
    number: int
    run_id: str
    step: int
    source: Literal["model", "log", "end"] = Field(description="Who wrote the summary; `end` marks a run's end.")
    summary: str
    original: str | None = Field(description="The summary before a person corrected it.")
    corrected_by: str | None
    plan: list[PlanStep]
    notes: list[str]
    event: int = Field(description="Its place in the agent's log.")
    created_at: datetime


class Context(Schema):
    """How a conversation's first message was fitted to its budget."""

    number: int
    budget: int = Field(description="In tokens. Parts of the highest priority are kept even beyond it.")
    parts: list[PartReport]
    system: str
    text: str
    created_at: datetime


def address(base_url: str, agent: tables.Agent) -> str:
    return f"{base_url.rstrip('/')}/agents/{agent.id}"


def _wait(run: tables.Run) -> Wait | None:
    waits = run.phase == Phase.WAITING and run.waiting_for
    return Wait.model_validate({"reason": run.waiting_for, "question": run.question}) if waits else None


def _problem(code: str | None, message: str | None) -> Problem | None:
    return Problem(code=code, message=message or "") if code else None
