"""Judge the agent's work, and hand failures back while repair rounds remain."""

from collections.abc import Awaitable, Callable

from overnight.agent.transcript import Entry, Transcript
from overnight.contracts import Stage
from overnight.models.types import UserMessage
from overnight.runs import artifacts, objections, receipts, workplace
from overnight.runs.job import Job, keep_work
from overnight.settings import Settings
from overnight.states import Trade
from overnight.store import inbox
from overnight.store.ledger import Transaction
from overnight.verify.receipt import Receipt
from overnight.verify.render import repair_request

_FINISH_AGAIN = "Your next `finish` replaces the last one, so describe the whole change in it."
_UNPUBLISHABLE = "The change holds a secret or touches a protected file, so it could not be published."
_NO_CHANGES = Receipt(verdict="no_changes", reason="The run changed nothing.")

Judge = Callable[[Job, str], Awaitable[Receipt]]


async def verify(job: Job, judge: Judge = receipts.judge) -> None:
    if job.agent.unread:
        await job.ledger.write(_back_to_work)
        return
    if job.run.verify_only:
        await _verify_as_it_is(job, judge)
        return
    async with await workplace.attach(job) as sandbox:
        head = await job.take_work(sandbox)
        await artifacts.collect(job, sandbox)
    if head and await _object(job, head):
        return
    earlier = Receipt.model_validate(job.run.verification) if job.run.verification else None
    if head is None:
        receipt = _NO_CHANGES
    elif earlier and earlier.commit and not await job.mirror.changes(earlier.commit, head):
        # The agent saw these failures and changed nothing; another round would only cost more.
        receipt = earlier
    else:
        receipt = await judge(job, head)

    may_repair = receipt is not earlier and not job.run.stopped_early
    if may_repair and job.run.repair_rounds < job.settings.repair_rounds and (request := repair_request(receipt)):
        transcript = await Transcript.load(job.ledger)
        entry = Entry(UserMessage(f"{request}\n\n{_FINISH_AGAIN}"))

        def record(tx: Transaction) -> None:
            _keep(tx, receipt)
            _hand_back(tx, receipt.reason, job.settings)

        await transcript.append(entry, record)
    else:
        # A rollout never gets to publishing, which would have refused it.
        if head and job.agent.trade == Trade.APPRENTICE and await objections.find(job, head):
            receipt = receipt.model_copy(update={"verdict": "flagged", "reason": _UNPUBLISHABLE})
        await job.ledger.write(lambda tx: _settle(tx, receipt))


async def _verify_as_it_is(job: Job, judge: Judge) -> None:
    head = job.run.start_commit
    differs = job.agent.pushed_commit and await job.mirror.changes(job.agent.base_commit, head)
    receipt = await judge(job, head) if differs else _NO_CHANGES
    await job.ledger.write(lambda tx: _settle(tx, receipt))


async def _object(job: Job, head: str) -> bool:
    """Whether the work was handed back. Publishing refuses whatever remains."""
    if job.run.repair_rounds >= job.settings.repair_rounds or not (objection := await objections.find(job, head)):
        return False
    transcript = await Transcript.load(job.ledger)
    demand = f"Your change {objection.fault}. It cannot be published like that. {objection.demand} {_FINISH_AGAIN}"
    if objection.code == "protected_path" and any(entry.message.text == demand for entry in transcript.entries):
        return False
    reason = f"The change {objection.fault}."
    await transcript.append(Entry(UserMessage(demand)), lambda tx: _hand_back(tx, reason, job.settings))
    return True


def _keep(tx: Transaction, receipt: Receipt) -> None:
    if not tx.run.verify_only:
        keep_work(tx, receipt.commit)
    tx.run.verification, tx.run.verdict = receipt.model_dump(mode="json"), receipt.verdict


def _hand_back(tx: Transaction, reason: str, settings: Settings) -> None:
    tx.run.repair_rounds += 1
    message = f"{reason} Repair round {tx.run.repair_rounds} of {settings.repair_rounds}."
    tx.emit("notice", code="repair", message=message)
    tx.advance(Stage.WORK)


def _settle(tx: Transaction, receipt: Receipt) -> None:
    _keep(tx, receipt)
    if tx.agent.unread:
        _back_to_work(tx)
    else:
        tx.run.settled = True
        tx.advance(Stage.PUBLISH if receipt.commit and tx.agent.trade != Trade.APPRENTICE else Stage.CLOSE)


def _back_to_work(tx: Transaction) -> None:
    """A person's message came after the agent had finished, or while it had nothing to do."""
    if tx.run.verify_only:
        tx.run.verify_only, tx.run.verification = False, None
        tx.run.prompt = inbox.unread(tx.session, tx.agent.id)[0].text
        tx.advance(Stage.PREPARE)
        return
    tx.run.stopped_early = None
    tx.tell_model(_FINISH_AGAIN)
    tx.advance(Stage.WORK)
