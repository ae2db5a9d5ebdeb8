"""What people ask of us in a thread: who may ask, and the one message or agent that a batch of requests becomes."""

import asyncio
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from sqlmodel import Session, select

from overnight.contracts import Stage
from overnight.errors import InputError
from overnight.forge.markdown import is_marked
from overnight.forge.types import Remark
from overnight.runs import control, messages
from overnight.runs.starting import Source
from overnight.runs.submission import Caller, Task, submit
from overnight.runs.triaging import endings as triaging
from overnight.store import reviews
from overnight.store.inbox import Enclosure
from overnight.store.ledger import Transaction
from overnight.store.tables import Triage
from overnight.threads import people, wording
from overnight.threads.bugbot import commands
from overnight.threads.triage import triggers
from overnight.threads.visit import Visit

_ASKS_FOR_MERGE = re.compile(r"\b(conflicts?|rebase|merge)\b", re.IGNORECASE)


async def take_up(visit: Visit, remarks: Sequence[Remark], since: datetime, named: Collection[str]) -> None:
    """`named`: remarks that count however old they are."""
    fresh = [each for each in remarks if each.key not in visit.heard and (each.at >= since or each.key in named)]
    # Anyone can write a long text that is slow to parse.
    asks = await asyncio.to_thread(lambda: [each for each in fresh if _is_for_us(visit, each, remarks)])
    asks = await _allowed(visit, asks)
    if (closed := visit.topic.closed_at) and not visit.pull and (void := [each for each in asks if each.at <= closed]):
        await visit.refuse(void, "The issue was closed after that.", aloud=False)
        asks = [each for each in asks if each not in void]
    if stops := [index for index, each in enumerate(asks) if visit.address(each).stops]:
        await _stop(visit, asks[: stops[-1]], asks[stops[-1]])
        asks = asks[stops[-1] + 1 :]
    if visit.agent and asks and all(visit.address(each).publishes for each in asks):
        await _publish(visit, visit.agent.id, asks)
        asks = []
    if visit.pull and visit.pull.state == "open":
        asks = await commands.take_up(visit, visit.pull, asks)
    elif not visit.pull:
        asks = await triggers.take_up(visit, asks)
    by_name = any(_calls_us(visit, each) for each in asks)
    if asks and visit.pull and visit.pull.state != "open":
        await visit.refuse(asks, f"This pull request is {visit.pull.state}. Ask in an issue instead.", aloud=by_name)
    elif asks and (by_name or await _may_go_unasked(visit)):
        await _hand_over(visit, asks, remarks, by_name=by_name)


async def remarks_of(visit: Visit) -> list[Remark]:
    topic, forge, names = visit.topic, visit.forge, visit.names
    remarks = [topic.opening, *await forge.comments(topic.number)]
    remarks += await forge.reviews(topic.number) if topic.is_pull else []
    # Only those that still stand, so that taking a label off again withdraws the request.
    standing = {("label", names.label)} if names.label in topic.labels else set()
    standing |= {("assignment", login) for login in topic.assignees if login in names.handles}
    if standing:
        latest = {(each.kind, each.text.lower()): each for each in await forge.markings(topic.number)}
        remarks += [each for key, each in latest.items() if key in standing]
    return sorted(remarks, key=lambda each: (each.at, each.id))


def _calls_us(visit: Visit, remark: Remark) -> bool:
    return remark.kind in ("label", "assignment") or visit.address(remark).calls_us


def _is_for_us(visit: Visit, remark: Remark, remarks: Sequence[Remark]) -> bool:
    """On a pull request of our own, a review needs no mention. Talk between people there is left alone."""
    if remark.author.is_bot or is_marked(remark.text):
        return False
    if _calls_us(visit, remark):
        return True
    if not visit.is_own_pull or not remark.text.strip() or remark.text.lstrip().startswith("@"):
        return False
    if not (place := remark.place):
        return remark.kind == "review"
    before = [each for each in remarks if each.place and each.place.thread == place.thread and each.id < remark.id]
    last = max(before, key=lambda each: each.id, default=None)
    return last is None or is_marked(last.text) or last.author == remark.author


async def _allowed(visit: Visit, asks: list[Remark]) -> list[Remark]:
    """Others get no answer, or anyone could make us comment."""
    for login, person in {each.author.login: each.author for each in asks}.items():
        if reason := await people.objection(visit, person):
            await visit.refuse([each for each in asks if each.author.login == login], reason, aloud=False)
    return [each for each in asks if each.key not in visit.heard]


async def _stop(visit: Visit, withdrawn: Sequence[Remark], stop: Remark) -> None:
    name = await people.name_of(visit, stop.author)

    def record(session: Session) -> None:
        if withdrawn:
            visit.hear(session, [each.key for each in withdrawn], f"{stop.author.login} withdrew it with `stop`.")
        for each in reviews.of_series(session, visit.thread.id)[-1:]:
            control.halt(Transaction.on_latest_run(session, each.agent.id))
        triage_id = session.exec(select(Triage.id).filter_by(thread_id=visit.thread.id)).first()
        stopped = triaging.halt(session, triage_id) if triage_id else []
        if visit.agent:
            tx = Transaction.on_latest_run(session, visit.agent.id)
            control.halt(tx)
            tx.agent.stopped = True
            tx.report()
            stopped.append(tx.agent.id)
            visit.agent = tx.agent
        for agent_id in stopped:
            visit.audit(session, name, "stop_on_forge", agent_id)
        visit.hear(session, [stop.key], f"Stopped {' and '.join(stopped)}." if stopped else "No agent was at work.")
        visit.show(session, None if visit.agent else "It was told to stop, and nothing is running.")

    await visit.write(record)


async def _publish(visit: Visit, agent_id: str, asks: Sequence[Remark]) -> None:
    name = await people.name_of(visit, asks[0].author)

    def record(session: Session) -> None:
        tx = messages.latest(session, agent_id)
        control.publish_again(tx)
        visit.audit(session, name, "publish_on_forge", agent_id)
        visit.hear(session, [each.key for each in asks], f"Published {tx.run.id} again.")
        visit.show(session, None)

    try:
        await visit.write(record)
    except InputError as error:
        await visit.refuse(asks, error.message, aloud=True)


async def _may_go_unasked(visit: Visit) -> bool:
    """What is held back goes with the next mention."""
    if visit.agent and visit.agent.stopped:
        visit.reason = "The agent was told to stop. A mention starts it again."
        return False
    return not await visit.is_capped()


async def _hand_over(visit: Visit, asks: list[Remark], remarks: Sequence[Remark], *, by_name: bool) -> None:
    thread, agent = visit.thread, visit.agent
    who = next((each.author for each in asks if _calls_us(visit, each)), asks[0].author)
    caller, key = Caller(await people.name_of(visit, who)), f"{thread.id}/{asks[0].key}"
    text = wording.request(visit.topic, asks)
    # What came later is not what they asked about.
    known = [each for each in remarks if each.at <= asks[-1].at]
    context = wording.background(visit.topic, known, asks, thread.heard_until if agent else None)
    if brief := await commands.brief_for(visit, asks) if visit.pull else None:
        text, context = f"{text}\n\n{brief.task}", f"{context}\n\n{brief.context}"
    enclosure = Enclosure(context)

    def record(tx: Transaction, *, is_new_run: bool) -> None:
        effect = f"{'Started' if is_new_run else 'Steered'} {tx.run.id} of {tx.agent.id}."
        for row, ask in zip(visit.hear(tx.session, [each.key for each in asks], effect), asks, strict=True):
            row.input_key, row.reply_to = key, ask.place.thread if ask.place else None
        if brief:
            brief.assign(tx)
        shown = visit.show(tx.session, None)
        shown.agent_id, shown.heard_until = tx.agent.id, asks[-1].at
        tx.agent.rounds = 0 if by_name else tx.agent.rounds + is_new_run
        if is_new_run and visit.pull and visit.pull.mergeable is not True:
            tx.run.merging = any(_ASKS_FOR_MERGE.search(each.text) for each in asks)
        visit.audit(tx.session, caller.name, "ask_on_forge", tx.agent.id)
        visit.agent = tx.agent

    def steer(session: Session, agent_id: str) -> None:
        tx = messages.latest(session, agent_id)
        was_idle = tx.run.stage == Stage.DONE
        _, run = messages.deliver(visit.platform, tx, messages.FollowUp(text, enclosure=enclosure), caller, key)
        record(replace(tx, run=run), is_new_run=was_idle)

    def begin(tx: Transaction) -> None:
        tx.agent.issue = None if visit.pull else thread.number
        record(tx, is_new_run=True)

    source = Source(
        pr_url=visit.pull.url if visit.pull else None, on_current_branch=bool(visit.pull), auto_create_pr=True
    )
    task = Task(text, visit.repository.url, source, name=visit.topic.title, enclosure=enclosure, requester=who, key=key)
    try:
        if agent:
            await visit.write(lambda session: steer(session, agent.id))
        else:
            await submit(visit.platform, task, caller, along_with=begin)
    except InputError as error:
        if error.code == "agent_busy":
            visit.reason = "The agent is being stopped. It gets this once it has."
        else:
            await visit.refuse(asks, error.message, aloud=True)
