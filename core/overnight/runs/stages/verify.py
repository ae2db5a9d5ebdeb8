"""Judge the agent's work, and hand failures back while repair rounds remain."""

from overnight.agent.transcript import Entry, Transcript
from overnight.contracts import Stage
from overnight.models.types import UserMessage
from overnight.runs import artifacts, workplace
from overnight.runs.job import Job, keep_work
from overnight.settings import Settings
from overnight.store.ledger import Transaction
from overnight.verify import verifier
from overnight.verify.receipt import Receipt
from overnight.verify.render import repair_request

_FINISH_AGAIN = "Your next `finish` replaces the last one, so describe the whole change in it."
_REMOVE_SECRETS = f"Take them out, and read them from the environment instead. {_FINISH_AGAIN}"


async def verify(job: Job) -> None:
    if job.agent.unread:
        await job.ledger.write(_back_to_work)
        return
    async with await workplace.attach(job) as sandbox:
        head = await job.take_work(sandbox)
        await artifacts.collect(job, sandbox)
    if head and job.run.repair_rounds < job.settings.repair_rounds and (leaks := await job.leaks(head)):
        demand = f"Your change holds secrets, so it cannot be published: {', '.join(leaks[:20])}. {_REMOVE_SECRETS}"
        transcript = await Transcript.load(job.ledger)
        reason = "The change holds a secret."
        await transcript.append(Entry(UserMessage(demand)), lambda tx: _hand_back(tx, reason, job.settings))
        return
    earlier = Receipt.model_validate(job.run.verification) if job.run.verification else None
    if head is None:
        receipt = Receipt(verdict="no_changes", reason="The run changed nothing.")
    elif earlier and earlier.commit and not await job.mirror.changes(earlier.commit, head):
        # The agent saw these failures and changed nothing; another round would only cost more.
        receipt = earlier
    else:
        receipt = await _judge(job, head)

    may_repair = receipt is not earlier and not job.run.stopped_early
    if may_repair and job.run.repair_rounds < job.settings.repair_rounds and (request := repair_request(receipt)):
        transcript = await Transcript.load(job.ledger)
        entry = Entry(UserMessage(f"{request}\n\n{_FINISH_AGAIN}"))

        def record(tx: Transaction) -> None:
            _keep(tx, receipt)
            _hand_back(tx, receipt.reason, job.settings)

        await transcript.append(entry, record)
    else:
        await job.ledger.write(lambda tx: _settle(tx, receipt))


async def _judge(job: Job, head: str) -> Receipt:
    await workplace.ensure_image(job)
    await job.environment.clear_checks()
    receipt = await verifier.verify(
        job.environment,
        head,
        job.run.checks,
        timeout=job.settings.check_timeout,
        save_log=job.save_log,
        on_progress=job.ledger.progress,
    )
    # Tests' names and messages come from report files, which no command printed.
    return Receipt.model_validate(job.ledger.redactor.within(receipt.model_dump(mode="json")))


def _keep(tx: Transaction, receipt: Receipt) -> None:
    keep_work(tx, receipt.commit)
    tx.run.verification = receipt.model_dump(mode="json")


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
        tx.advance(Stage.PUBLISH if receipt.commit else Stage.CLOSE)


def _back_to_work(tx: Transaction) -> None:
    """A person's message came after the agent had finished."""
    tx.run.stopped_early = None
    tx.tell_model(_FINISH_AGAIN)
    tx.advance(Stage.WORK)
