"""`plan`: a checklist that people watching the run can see."""

import re

from pydantic import BaseModel, Field, field_validator

from overnight.agent.tools.base import Tool, ToolContext, ToolOutput
from overnight.store import inbox
from overnight.store.ledger import Transaction
from overnight.text import headline

MAX_STEPS = 100
MAX_STEP_CHARACTERS = 500
_STEP = re.compile(r"\s*(?:[-*]\s+|\d+[.)]\s+)?(?:\[(?P<mark>[ xX])\])?(?P<text>.*)", re.DOTALL)


class PlanArguments(BaseModel):
    steps: list[str] = Field(max_length=MAX_STEPS, description='The whole plan. Start finished steps with "[x]".')

    @field_validator("steps", mode="before")
    @classmethod
    def _accept_what_models_send(cls, steps: object) -> object:
        if isinstance(steps, str):
            return steps.splitlines()
        return [_flatten(step) for step in steps] if isinstance(steps, list) else steps


def _flatten(step: object) -> object:
    """Models that know other harnesses send `{"content": ..., "status": ...}`."""
    if not isinstance(step, dict):
        return step
    text = next((value for key, value in step.items() if key not in ("status", "id") and isinstance(value, str)), "")
    return f"[x] {text}" if step.get("done") or step.get("status") in ("done", "completed") else text


async def _plan(context: ToolContext, arguments: PlanArguments) -> ToolOutput:
    found = filter(None, map(_STEP.match, arguments.steps))
    steps = [
        {"text": text, "done": step["mark"] in ("x", "X")}
        for step in found
        if (text := headline(step["text"], MAX_STEP_CHARACTERS))
    ]

    def record(tx: Transaction) -> None:
        if sum(step["done"] is True for step in steps) > sum(step["done"] for step in tx.run.plan):
            tx.run.progress_step = tx.run.steps
        tx.run.plan = steps
        tx.emit("plan", steps=steps)
        tx.report()
        if tx.run.planning:
            inbox.await_approval(tx)

    if context.ledger.run.planning:
        return ToolOutput("Plan sent for approval. The person's reply comes next.", record=record)
    return ToolOutput(f"Plan saved: {sum(step['done'] is True for step in steps)} of {len(steps)} done.", record=record)


PLAN = Tool("plan", "Show people your plan, replacing the last one. For long tasks only.", PlanArguments, _plan)
