"""A project's one pull request: how it stands, the graph of its tasks, and the receipt of the whole."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from sqlmodel import Session

from overnight.closing import closing
from overnight.errors import InputError
from overnight.forge.markdown import BODY_LIMIT, code_block, fit, for_commit, inline_code, mark, plain, prose
from overnight.forge.types import Proposal
from overnight.projects import outline
from overnight.runs import pull_request
from overnight.runs.job import Job
from overnight.states import BatchKind, ProjectState, TaskState
from overnight.store import projects
from overnight.store.ledger import Transaction
from overnight.store.tables import Batch, Project, ProjectTask
from overnight.text import clip, count
from overnight.verify.receipt import Receipt
from overnight.verify.render import as_markdown

MOST_DRAWN = 60
_MOST_EDGES = 200
_GOAL_CHARACTERS = 2500
_SUMMARY_BYTES = 8000


async def report(job: Job, project: Project, batch: Batch) -> None:
    if not (forge := await job.platform.forges.open(job.agent.repo_url, job.settings)):
        raise await job.platform.forges.not_connected(job.agent.repo_url, job.settings)
    verification = job.run.verification if batch.kind == BatchKind.PROOF else project.receipt
    receipt = Receipt.model_validate(verification) if verification else None
    # Before any escaping, after which a secret would no longer match.
    words = job.ledger.redactor.within(project.model_dump(include={"name", "goal", "result"}))
    told = Project.model_validate(project, update=words)
    wanted = await job.platform.database.read(lambda session: _proposal(session, told, receipt))
    async with closing(forge):
        pull = await forge.propose(replace(wanted, body=job.ledger.redactor.text(wanted.body)))
        # Until the end, the goal's checks are meant to fail.
        if receipt and receipt.commit and project.outcome == ProjectState.DONE:
            with suppress(InputError):  # The pull request has the receipt too.
                await forge.report(receipt.commit, pull_request.report(receipt, pull.url))

    def record(tx: Transaction) -> None:
        row = tx.session.get_one(Batch, batch.id)
        row.pr_url, row.pr_state, row.draft = pull.url, pull.state, wanted.draft

    await job.ledger.write(record)


def _proposal(session: Session, project: Project, receipt: Receipt | None) -> Proposal:
    why_draft, spent = _why_draft(project, receipt), projects.spent(session, project.id)
    cost = "cost unknown" if spent.unpriced else f"cost {inline_code(f'${spent.usd:.2f}')}"
    facts = [*map(inline_code, project.models), count(spent.tokens, "token"), cost, inline_code(project.id)]
    goal = code_block(clip("\n\n".join([project.goal, *project.messages]), _GOAL_CHARACTERS), "text")
    parts = [
        f"**Draft:** {plain(why_draft)}" if why_draft else "",
        fit(prose(project.result or ""), _SUMMARY_BYTES) if project.outcome == ProjectState.DONE else "",
        as_markdown(receipt) if receipt else "",
        _tasks(session, project) if project.planned else _attempts(projects.tasks(session, project.id)[0]),
        f"<details><summary>The goal</summary>\n\n{goal}\n\n</details>",
    ]
    footer = f"\n\n---\nOvernight · {' · '.join(facts)}\n\n{mark(f'project={project.id}')}"
    body = fit("\n\n".join(filter(None, parts)), BODY_LIMIT - len(footer.encode())) + footer
    return Proposal(
        project.branch,
        project.base_branch or "",
        for_commit(project.name),
        body,
        bool(why_draft),
        project.draft,
        owner="project",
    )


def _why_draft(project: Project, receipt: Receipt | None) -> str | None:
    if not project.outcome:
        return "The project is still at work. Until it is done, its goal's checks may fail."
    if project.outcome != ProjectState.DONE or not receipt:
        return f"The project was not finished ({project.outcome}). This is what had landed."
    return None if receipt.verdict in pull_request.READY else receipt.reason


def _tasks(session: Session, project: Project) -> str:
    kept = [task for task in projects.tasks(session, project.id) if task.state != TaskState.DROPPED]
    shown = kept if len(kept) <= MOST_DRAWN else [task for task in kept if not task.parent][:MOST_DRAWN]
    rows = [
        f"| {inline_code(task.key, in_table=True)} | {inline_code(task.title, in_table=True)} "
        f"| {task.state}{', may change tests' * task.changes_tests} | {task.commit or ''} |"
        for task in shown
    ]
    more = f"And {len(kept) - len(shown):,} more, which the dashboard lists." if len(kept) > len(shown) else ""
    parts = (
        f"### Tasks\n\n{outline.tally(projects.counts(session, project.id))}.",
        _drawing(shown, projects.dependencies(session, project.id, [task.key for task in shown])),
        "\n".join(["| Task | Title | State | Commit |", "|---|---|---|---|", *rows]),
        more,
    )
    return "\n\n".join(filter(None, parts))


def _drawing(tasks: Sequence[ProjectTask], after: Mapping[str, Sequence[str]]) -> str:
    """Only keys are drawn, since they hold nothing that Mermaid reads as syntax."""
    names = {task.key: f"t{task.number}" for task in tasks}
    nodes = [f'{names[task.key]}["{task.key}{" ✓" * (task.state == TaskState.LANDED)}"]' for task in tasks]
    edges = [f"{names[each]} --> {names[key]}" for key in names for each in after.get(key, ()) if each in names]
    edges += [f"{names[task.key]} -.-> {names[task.parent]}" for task in tasks if task.parent in names]
    return "\n".join(["```mermaid", "flowchart LR", *nodes, *edges[:_MOST_EDGES], "```"])


def _attempts(task: ProjectTask) -> str:
    rows = [
        f"| {place} | {inline_code(each['model'], in_table=True)} | {each['verdict'] or 'unfinished'} |"
        for place, each in enumerate(task.ranking, 1)
    ]
    table = "\n".join(["| Place | Model | Verdict |", "|---|---|---|", *rows])
    return f"### Best of {len(rows)}\n\n{table}\n\n{prose(task.review or '')}".strip() if rows else ""
