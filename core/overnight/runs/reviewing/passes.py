"""Running the pipeline on one part. Each reply is stored with its cost, so none is paid for twice."""

import asyncio
from collections.abc import Mapping
from functools import partial

from sqlmodel import col, select

from overnight.agent import budget
from overnight.agent.allowance import OverBudget
from overnight.agent.moves import GiveUp
from overnight.agent.window import Window
from overnight.closing import closing
from overnight.models.types import Request, UserMessage
from overnight.review.pipeline import PASSES, Pipeline, UnusableError
from overnight.review.types import Report
from overnight.runs.job import Job
from overnight.runs.reviewing import opening, reporting
from overnight.runs.reviewing.desk import Desk, part_key
from overnight.store.ledger import Transaction
from overnight.store.tables import ReviewPiece
from overnight.text import storable


class _SpentError(Exception):
    def __init__(self, over: OverBudget) -> None:
        self.over = over


async def read_part(desk: Desk, window: Window) -> dict[str, bool] | OverBudget | GiveUp:
    """Returns whether earlier findings still hold."""
    job, key = desk.job, part_key(desk.review.part)
    blocks = await desk.blocks(desk.review.part)
    known = await desk.findings()
    background = "".join(part.render() for part in await opening.guidance(desk, window, blocks) if part.text)
    pipeline, paths = Pipeline(partial(_ask, job), desk.change, background), {block.path for block in blocks}
    doubtful = {
        f"{key}/again/{each.id}": Report.model_validate(each.model_dump() | {"path": now.path, "line": now.line})
        for each in known
        if (now := desk.earlier.get(each.id)) and now.verdict == "unknown" and now.path in paths
    }
    try:
        for report in await pipeline.find(key, blocks):
            if record := (await reporting.take(desk, report))[1]:
                await job.ledger.write(record)
        answers = await pipeline.check(doubtful, blocks)
    except _SpentError as error:
        return error.over
    except UnusableError as error:
        return GiveUp("model_unusable", str(error))
    return {each.id: answer["valid"] for each, answer in zip(doubtful.values(), answers, strict=True) if answer}


async def _ask(job: Job, system: str, messages: Mapping[str, str]) -> list[str]:
    query = select(ReviewPiece).where(ReviewPiece.agent_id == job.agent.id, col(ReviewPiece.key).in_(messages))
    replies = {row.key: row.text for row in await job.platform.database.read(lambda s: s.exec(query).all())}
    missing = [(key, Request(system, (), [UserMessage(text)], job.agent.id)) for key, text in messages.items()]
    missing = [each for each in missing if each[0] not in replies]
    for start in range(0, len(missing), PASSES):
        replies |= await _ask_together(job, dict(missing[start : start + PASSES]))
    return [replies[key] for key in messages]


async def _ask_together(job: Job, requests: Mapping[str, Request]) -> dict[str, str]:
    async with closing(await job.open_model()) as model:
        longest = max(requests.values(), key=budget.estimate_tokens)
        over = await budget.check(job.ledger, model, longest, times=len(requests))
    if over and len(requests) == 1:
        raise _SpentError(over)
    replies: dict[str, str] = {}
    if over:
        # The most that all can cost is far above what they will, so one at a time may still fit.
        for key, request in requests.items():
            replies |= await _ask_together(job, {key: request})
        return replies

    async def ask(key: str, request: Request) -> None:
        async with closing(await job.open_model()) as model, budget.charging_waste(model, job.ledger):
            reply = await model.reply(request, lambda *_: None)

        def record(tx: Transaction) -> None:
            held, waiting = tx.run.held_usd, len(requests) - len(replies)
            budget.charge(tx, model.line, reply.usage, is_step=True)
            replies[key] = storable(reply.text)
            tx.run.held_usd, tx.run.failures = held * max(waiting - 1, 0) / max(waiting, 1), 0
            tx.session.add(ReviewPiece(agent_id=tx.agent.id, key=key, text=replies[key]))

        await job.ledger.write(record)

    await job.ledger.progress(f"Asking the model, {len(requests)} at once")
    # One failure must not cut off replies that are being paid for.
    for result in await asyncio.gather(*(ask(*each) for each in requests.items()), return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
    return replies
