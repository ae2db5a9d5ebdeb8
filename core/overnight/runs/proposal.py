"""A run's pull request: what and why, the receipt, and the cost."""

from overnight.forge.markdown import BODY_LIMIT, code_block, fit, inline_code, plain, prose
from overnight.forge.types import Proposal
from overnight.runs.views import Usage
from overnight.store.tables import Agent, Run
from overnight.text import clip, count
from overnight.verify.receipt import Receipt
from overnight.verify.render import as_markdown

READY = ("verified", "no_worse")
_TASK_CHARACTERS = 2500
_FRICTION_CHARACTERS = 500


def proposal(agent: Agent, run: Run) -> Proposal:
    assert agent.base_branch, "a remote repository always has a branch to target"
    receipt = Receipt.model_validate(run.verification)
    why_draft = receipt.reason if receipt.verdict not in READY else run.stopped_early
    opening = f"**Draft ({inline_code(receipt.verdict)}):** {plain(why_draft)}\n\n" if why_draft else ""
    closing = "".join(f"\n\n{part}" for part in (as_markdown(receipt), _background(run), _footer(agent, run)))
    summary = fit(prose(run.result or ""), BODY_LIMIT - len((opening + closing).encode()))
    body = opening + summary + closing
    return Proposal(agent.branch, agent.base_branch, run.title or agent.name, body, draft=why_draft is not None)


def _background(run: Run) -> str:
    parts = [code_block(clip(run.prompt, _TASK_CHARACTERS), "text")]
    if run.friction:
        parts.append(f"What slowed the agent down: {plain(clip(run.friction, _FRICTION_CHARACTERS))}")
    return "\n\n".join(["<details><summary>The task</summary>", *parts, "</details>"])


def _footer(agent: Agent, run: Run) -> str:
    cost = Usage.of([run]).cost_usd
    facts = [
        inline_code(agent.model),
        count(run.steps, "step"),
        count(run.total_tokens, "token"),
        "cost unknown" if cost is None else f"cost {inline_code(f'${cost:.2f}')}",
    ]
    if run.repair_rounds:
        facts.insert(2, count(run.repair_rounds, "repair round"))
    return f"---\nOvernight · {' · '.join(facts)} · {inline_code(run.id)}\n\n<!-- overnight:agent={agent.id} -->"
