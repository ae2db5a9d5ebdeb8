"""A run's pull request: what and why, the receipt, and the cost."""

from collections.abc import Sequence

from overnight.forge.markdown import BODY_LIMIT, code_block, fit, for_commit, inline_code, mark, plain, prose
from overnight.forge.types import Conclusion, Proposal, Report
from overnight.redaction import Redactor
from overnight.runs.branch import began
from overnight.runs.views import Usage
from overnight.store.tables import Agent, Run
from overnight.text import clip, count
from overnight.verify.receipt import Receipt
from overnight.verify.render import as_markdown

READY = ("verified", "no_worse")
_WORDS = {"prompt", "title", "result", "friction", "verification"}
_TASK_CHARACTERS = 2500
_FRICTION_CHARACTERS = 500


def compose(agent: Agent, runs: Sequence[Run], evidence: str, redactor: Redactor, *, has_template: bool) -> Proposal:
    """`runs`: all of the agent's, in order. The last one's receipt covers the whole branch."""
    # Before any escaping, after which a secret would no longer match.
    runs = [Run.model_validate(each, update=redactor.within(each.model_dump(include=_WORDS))) for each in runs]
    run = runs[-1]
    # A branch is named after the run that began it; earlier runs belong to an earlier pull request.
    runs = runs[next((index for index, each in enumerate(runs) if began(agent.branch, each.id)), 0) :]
    runs = [each for each in runs if not each.verify_only]
    told = [each for each in runs if each.settled and each.head_commit]
    assert agent.base_branch, "a remote repository always has a branch to target"
    receipt = Receipt.model_validate(run.verification)
    why_draft = receipt.reason if receipt.verdict not in READY else run.stopped_early
    opening = f"**Draft ({inline_code(receipt.verdict)}):** {plain(why_draft)}\n\n" if why_draft else ""
    fixes = f"Fixes #{agent.issue}" if agent.issue else ""
    parts = (fixes, as_markdown(receipt), evidence, _background(runs), _footer(agent, runs))
    closing = "".join(f"\n\n{part}" for part in parts if part)
    summary = fit(
        "\n\n**Follow-up**\n\n".join(prose(each.result or "", headings=has_template) for each in told),
        BODY_LIMIT - len((opening + closing).encode()),
    )
    body = opening + summary + closing
    # A squashed merge makes the title a commit's subject.
    title = for_commit(next((each.title for each in told[:1]), None) or redactor.text(agent.name))
    return Proposal(
        agent.branch, agent.base_branch, title, body, why_draft is not None, agent.draft, is_guest=agent.adopted
    )


def report(receipt: Receipt, url: str | None) -> Report:
    conclusion: Conclusion = "success" if receipt.verdict in READY else "failure"
    title = f"{receipt.verdict}: {receipt.reason}"
    return Report("neutral" if receipt.verdict == "unchecked" else conclusion, title, as_markdown(receipt), url)


def _background(runs: Sequence[Run]) -> str:
    run = runs[-1]
    parts = [code_block(clip("\n\n".join(each.prompt for each in runs), _TASK_CHARACTERS), "text")]
    if run.friction:
        parts.append(f"What slowed the agent down: {plain(clip(run.friction, _FRICTION_CHARACTERS))}")
    return "\n\n".join(["<details><summary>The task</summary>", *parts, "</details>"])


def _footer(agent: Agent, runs: Sequence[Run]) -> str:
    run, usage = runs[-1], Usage.of(runs)
    cost = usage.cost_usd
    facts = [
        inline_code(agent.model),
        count(usage.steps, "step"),
        count(usage.total_tokens, "token"),
        "cost unknown" if cost is None else f"cost {inline_code(f'${cost:.2f}')}",
    ]
    if run.repair_rounds:
        facts.insert(2, count(run.repair_rounds, "repair round"))
    return f"---\nOvernight · {' · '.join(facts)} · {inline_code(run.id)}\n\n{mark(f'agent={agent.id}')}"
