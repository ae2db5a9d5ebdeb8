"""A triager's stages. None of them makes a sandbox."""

import asyncio
import importlib
from typing import Any

from pydantic import ValidationError
from sqlmodel import Session, col, select

from overnight.agent.moves import Finish, GiveUp
from overnight.agent.role import AgentRole
from overnight.agent.triager.role import EARLIER, triager
from overnight.closing import closing
from overnight.context.foreign import inert, visible
from overnight.context.parts import Part
from overnight.contracts import Intent
from overnight.runs.job import Job
from overnight.runs.learning import speaking
from overnight.runs.stages import work as working
from overnight.runs.triaging import conversations, deciding, endings
from overnight.store.ledger import Transaction
from overnight.store.tables import Issue, Triage
from overnight.text import clip, headline
from overnight.triage import owners, policy
from overnight.triage.types import CANDIDATE_CHARACTERS, Assessment, Similar


async def prepare(job: Job) -> None:
    # NumPy takes a while to load, and many workers never triage.
    await asyncio.to_thread(importlib.import_module, "overnight.runs.triaging.candidates")
    from overnight.runs.triaging import candidates

    row = await job.platform.database.read(lambda session: _row(session, job))
    similar = await candidates.find(job, row)
    if row.trusted and similar:
        await _withhold_outsiders(job, row, similar)

    def record(tx: Transaction) -> None:
        _row(tx.session, job, lock=True).similar = [each.model_dump() for each in similar]

    await job.ledger.write(record)
    await conversations.begin(job, _role(job), _background)


async def work(job: Job) -> None:
    if not isinstance(ending := await working.shift(job, None, _role(job)), Finish):
        return await endings.cut_short(job, ending) if ending else None
    try:
        said = Assessment.model_validate(job.ledger.redactor.within(ending.arguments))
    except ValidationError:
        return await endings.cut_short(job, GiveUp("model_unusable", "the model gave no judgements. Try another model"))
    row, commit = await job.platform.database.read(lambda session: _row(session, job)), job.agent.base_commit
    judged = policy.vet(said, row.labels, deciding.offered(row), set(await job.mirror.paths(commit)))
    judged |= await _owner(job, judged.get("files"))

    def record(tx: Transaction) -> None:
        if tx.run.intent == Intent.CANCEL:
            return
        row = _row(tx.session, job, lock=True)
        deciding.reassess(tx.session, row, judged)
        acts = deciding.unasked(row, job.platform.settings.triage_may_apply)
        is_held = acts and not row.owes_answer and speaking.holds_triage(tx, job.platform.settings, row)
        deciding.want(tx.session, row, [] if is_held else acts)
        tx.run.result = f"{said.kind.value.title()}, {said.priority.value} priority. {judged['kind']['reason']}"
        tx.settle()

    return await job.ledger.write(record)


async def summarize(job: Job) -> None:
    await conversations.summarize(job, _role(job), _background)


def _role(job: Job) -> AgentRole:
    return triager(job.mirror, job.agent.base_commit)


def _row(session: Session, job: Job, *, lock: bool = False) -> Triage:
    query = select(Triage).filter_by(agent_id=job.agent.id)
    return session.exec(query.with_for_update() if lock else query).one()


async def _withhold_outsiders(job: Job, row: Triage, similar: list[Similar]) -> None:
    """A writer's issue may be assigned, and taken by a sweep, unasked. So no stranger's words may have a say in it."""
    query = select(Issue.number, Issue.author).filter_by(repository_key=row.repository_key)
    query = query.where(col(Issue.number).in_([each.number for each in similar]))
    authors, writers = await job.platform.database.read(lambda session: dict(session.exec(query).all())), {row.author}
    if (others := set(authors.values()) - writers) and (forge := await job.platform.forges.open(job.agent.repo_url)):
        async with closing(forge):
            writers |= {login for login in others if await forge.access(login) == "write"}
    for each in similar:
        each.withheld = authors[each.number] not in writers


async def _owner(job: Job, files: dict[str, Any] | None) -> dict[str, Any]:
    gitea = job.platform.forges.site("gitea")
    is_gitea = gitea is not None and job.agent.repo_url.startswith(f"{gitea.address}/")
    paths, address = files["value"] if files else [], job.settings.commit_email
    if not (owner := await owners.find(job.mirror, job.agent.base_commit, paths, address, is_gitea=is_gitea)):
        return {}
    # It is no surer than the files that it rests on.
    owner.confidence = min(owner.confidence, files["confidence"] if files else 0)
    return {"owner": owner.model_dump()}


async def _background(job: Job) -> list[Part]:
    def read(session: Session) -> tuple[Triage, list[Issue]]:
        row = _row(session, job)
        return row, [session.get_one(Issue, (row.repository_key, each.number)) for each in deciding.offered(row)]

    row, earlier = await job.platform.database.read(read)
    labels = [f"{name}: {headline(about, 100)}".removesuffix(": ") for name, about in row.labels.items()]
    top = dict.fromkeys("".join(path.partition("/")[:2]) for path in await job.mirror.paths(job.agent.base_commit))
    corrected = [f"{name}: {each['value']}" for name, each in row.corrections.items()]
    return [
        Part("top_folder", inert(clip(" ".join(top), 2000)), priority=10),
        Part("labels", inert("\n".join(labels)), priority=90),
        *(Part("other_peoples_text", _shown(each), priority=50 - n, note=EARLIER) for n, each in enumerate(earlier)),
        Part("settled_by_maintainers", inert("\n".join(corrected)), priority=60),
    ]


def _shown(issue: Issue) -> str:
    state = f"{'open' if issue.is_open else 'closed'}, of {issue.opened_at:%Y-%m-%d}"
    return clip(visible(f"#{issue.number} ({state}): {issue.title}\n{issue.body}"), CANDIDATE_CHARACTERS)
