"""A review's stages. Each part of the diff is read in a conversation of its own, or by the pipeline."""

import asyncio
from functools import partial

from overnight.agent import transcript
from overnight.agent.allowance import OverBudget
from overnight.agent.moves import Finish, GiveUp
from overnight.agent.reviewer.role import Conclusion
from overnight.agent.window import Window
from overnight.context.parts import Prompt
from overnight.contracts import Stage
from overnight.review import identity, scope
from overnight.review.scope import Block
from overnight.review.types import Proof
from overnight.runs import control, workplace
from overnight.runs.job import Job
from overnight.runs.reviewing import opening, passes, reporting
from overnight.runs.reviewing.desk import BLOCKS, Desk, Standing, judge, part_key
from overnight.runs.stages import summarize as summarizing
from overnight.runs.stages import work as working
from overnight.states import FindingState
from overnight.store import inbox, reviews, spending
from overnight.store.ledger import Transaction
from overnight.store.tables import Finding, Review, ReviewPiece
from overnight.text import clip, storable

_SUMMARY_CHARACTERS = 2000
_TAKEN_BACK = (
    "=== {path}\nThe change to this file has been taken back. Check that the rest of the change does without it."
)


async def prepare(job: Job) -> None:
    desk = await Desk.open(job)
    review, window = desk.review, await job.open_window()
    series, known = await job.platform.database.read(
        lambda session: (reviews.of_series(session, review.series), reviews.findings(session, review.series))
    )
    seen = next((each.review.seen for each in reversed(series) if each.run.settled and review.incremental), {})
    plan = await asyncio.to_thread(
        scope.plan, desk.change.files, desk.terms, review.attributes, seen, opening.part_characters(window)
    )
    parts = plan.parts
    # Only a reviewer that can read the other files has any use for this.
    if plan.withdrawn and desk.terms.strategy == "agent":
        notes = [Block(path=path, digest="", text=_TAKEN_BACK.format(path=path)) for path in plan.withdrawn[:20]]
        parts = [[*notes, *(parts[0] if parts else ())], *parts[1:]]
    standings = {each.id: await _standing(desk, each) for each in known if each.state != FindingState.FIXED}

    def record(tx: Transaction, review: Review) -> None:
        for number, blocks in enumerate(parts):
            shown = [block.model_copy(update={"text": tx.redactor.text(block.text)}) for block in blocks]
            tx.session.merge(
                ReviewPiece(agent_id=review.id, key=part_key(number), text=BLOCKS.dump_json(shown).decode())
            )
        review.parts, review.seen = len(parts), seen
        review.omissions = [each.model_dump() for each in plan.omissions]
        review.earlier = {id: each.model_dump() for id, each in standings.items()}
        inbox.mark_read(tx, inbox.unread(tx.session, review.id))

    await desk.write(record)
    prompt = await _opening(desk, window, 0)
    await job.ledger.write(partial(_turn_to, desk=desk, part=0, prompt=prompt))


async def work(job: Job) -> None:
    desk, window, summary = await Desk.open(job), await job.open_window(), ""
    if desk.terms.strategy == "pipeline":
        if not isinstance(holds := await passes.read_part(desk, window), dict):
            return await _cut_short(job, holds)
    else:
        async with await workplace.attach(job) as sandbox:
            ending = await working.shift(job, sandbox, reporting.role_for(desk))
        if not isinstance(ending, Finish):
            return await _cut_short(job, ending) if ending else None
        conclusion = Conclusion.model_validate(job.ledger.redactor.within(ending.arguments))
        holds = dict.fromkeys(conclusion.resolved or (), False)
        summary = storable(clip(conclusion.summary, _SUMMARY_CHARACTERS))
    following = desk.review.part + 1
    prompt = await _opening(desk, window, following)

    def record(tx: Transaction, review: Review) -> None:
        judge(review, holds)
        review.reports = [each for each in review.reports if holds.get(each["id"], True)]
        tx.run.result = "\n\n".join(filter(None, (tx.run.result, summary.strip()))) or None
        _turn_to(tx, desk, following, prompt)

    return await desk.write(record)


async def summarize(job: Job) -> None:
    desk = await Desk.open(job)

    async def compose(window: Window, summary: str, _: int) -> Prompt:
        return await opening.compose(desk, window, desk.review.part, summary)

    if over := await summarizing.start_afresh(job, reporting.role_for(desk), compose):
        await _cut_short(job, over)


async def _opening(desk: Desk, window: Window, part: int) -> Prompt | None:
    if part >= desk.review.parts or desk.terms.strategy == "pipeline":
        return None
    await workplace.ensure_image(desk.job)
    return await opening.compose(desk, window, part)


def _turn_to(tx: Transaction, desk: Desk, part: int, prompt: Prompt | None) -> None:
    review = desk.row(tx)
    review.part, tx.run.progress_step = part, tx.run.steps
    if prompt:
        transcript.begin(tx, reporting.role_for(desk), prompt)
    tx.advance(Stage.WORK if part < review.parts else Stage.VERIFY)


async def _cut_short(job: Job, cause: OverBudget | GiveUp) -> None:
    """Nobody may be there to resume a review, so it ends with what it has."""
    reason = working.why_stopped("reviewer", cause)

    def record(tx: Transaction) -> None:
        if cause.code == spending.ALL_PAUSED:
            return control.pause(tx, cause.code, spending.PAUSED_MESSAGE)
        tx.run.stopped_early = reason
        tx.emit("notice", code=cause.code, message=reason)
        return tx.advance(Stage.VERIFY)

    await job.ledger.write(record)


async def _standing(desk: Desk, finding: Finding) -> Standing:
    place = await identity.follow(desk.change, finding.path, finding.line, finding.surroundings)
    standing = Standing(**place._asdict()) if place else Standing(path=finding.path, line=finding.line, is_intact=False)
    if finding.script and finding.proof and (failure := Proof.model_validate(finding.proof).failure):
        standing.verdict = await (await desk.prover()).recheck(finding.script, failure)
    return standing
