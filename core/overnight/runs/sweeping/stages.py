"""A scout's stages: the analysers, and then the one loop if the schedule has a prompt."""

from overnight.agent import transcript
from overnight.agent.allowance import OverBudget
from overnight.agent.moves import Finish, GiveUp
from overnight.agent.scout.role import Conclusion
from overnight.agent.window import Window
from overnight.context.parts import Prompt
from overnight.contracts import Stage
from overnight.errors import OvernightError
from overnight.review.identity import AROUND
from overnight.runs import control, workplace
from overnight.runs.job import Job
from overnight.runs.stages import summarize as summarizing
from overnight.runs.stages import work as working
from overnight.runs.sweeping import ideas, proposals, scouts
from overnight.runs.sweeping.scouts import Survey
from overnight.states import ProposalState, Share
from overnight.store import inbox, spending, sweeps
from overnight.store.ledger import Transaction
from overnight.store.tables import Proposal, Sweep, now
from overnight.sweeps import committed
from overnight.sweeps.analysers import SECRETS
from overnight.sweeps.laboratory import placed
from overnight.sweeps.types import Spot
from overnight.text import clip, count, headline, storable
from overnight.workspace.config import load_sweep_config


async def prepare(job: Job) -> None:
    sweep = await _sweep(job)
    await job.environment.clear_checks()
    surveys, notes = await _survey(job, sweep)
    wanted, prompt = await ideas.still_wanted(job, sweep), None
    if sweep.prompt:
        await workplace.ensure_image(job)
        prompt = await ideas.compose(job, sweep, await job.open_window())

    def record(tx: Transaction) -> None:
        sweeps.lock(tx.session, sweep.repository)
        row = tx.session.get_one(Sweep, sweep.id)
        row.notes = [*row.notes, *(headline(tx.redactor.text(note), 600) for note in notes)]
        for survey in surveys:
            proposals.record(tx.session, row, survey, tx.redactor)
        for proposal in (tx.session.get_one(Proposal, id) for id in wanted):
            proposal.sweep_id = sweep.id
            if proposal.state in proposals.WAITING and not wanted[proposal.id]:
                proposal.state, proposal.ended_at = ProposalState.GONE, now()
        inbox.mark_read(tx, inbox.unread(tx.session, tx.agent.id))
        if prompt:
            transcript.begin(tx, ideas.role_for(job, sweep), prompt)
            tx.advance(Stage.WORK)
        else:
            _settle(tx, f"Found {count(row.found, 'new proposal')}.")

    await job.ledger.write(record)


async def work(job: Job) -> None:
    role = ideas.role_for(job, await _sweep(job))
    async with await workplace.attach(job) as sandbox:
        ending = await working.shift(job, sandbox, role)
    if isinstance(ending, Finish):
        summary = Conclusion.model_validate(job.ledger.redactor.within(ending.arguments)).summary
        await job.ledger.write(lambda tx: _settle(tx, storable(clip(summary, 2000))))
    elif ending:
        await _cut_short(job, ending)


async def summarize(job: Job) -> None:
    sweep = await _sweep(job)

    async def compose(window: Window, summary: str, _: int) -> Prompt:
        return await ideas.compose(job, sweep, window, summary)

    if over := await summarizing.start_afresh(job, ideas.role_for(job, sweep), compose):
        await _cut_short(job, over)


async def _sweep(job: Job) -> Sweep:
    sweep = await job.platform.database.read(lambda session: sweeps.sweep_of(session, job.agent.id))
    assert sweep, "a scout is stored with its sweep"
    return sweep


async def _survey(job: Job, sweep: Sweep) -> tuple[list[Survey], list[str]]:
    """A source that fails gives a note and no survey, so that its proposals are not taken for gone."""
    commit = job.agent.base_commit
    config, churn = await job.mirror.examine(commit, load_sweep_config), await job.mirror.churn(commit)
    wanted = scouts.chosen(config, sweep.scouts)
    # Whatever the schedule's scouts, since nothing else may show one.
    readings = await scouts.read(job, [SECRETS, *wanted], commit)
    if problem := readings[SECRETS.name].problem:
        raise OvernightError("analyser_failed", f"No sweep goes on without a scan for committed secrets. {problem}")
    secrets = await _real(job, readings[SECRETS.name].spots)
    places = await committed.locate(job.mirror, commit, secrets)
    await job.ledger.write(lambda tx: setattr(tx.session.get_one(Sweep, sweep.id), "secrets", places))
    await job.equip()
    # The environment has handed out the redactor that it was made with.
    job.environment.redactor = job.ledger.redactor

    nameless = [spot.model_copy(update={"key": ""}) for spot in secrets]
    surveys = [await scouts.of_analyser(job, SECRETS, nameless, config, churn)]
    for analyser in wanted:
        if not (reading := readings[analyser.name]).problem:
            surveys.append(await scouts.of_analyser(job, analyser, reading.spots, config, churn))
    if Share.BUGS in sweep.scouts:
        surveys.append(await scouts.of_reviews(job))
    if Share.BACKLOG in sweep.scouts:
        surveys.append(await scouts.of_backlog(job))
    return surveys, [each.problem for each in readings.values() if each.problem]


async def _real(job: Job, secrets: list[Spot]) -> list[Spot]:
    """A person who dismisses a secret's proposal says that its lines hold none."""
    ledger = await job.platform.database.read(lambda session: sweeps.ledger(session, job.agent.repository))
    dismissed = [each for each in ledger if (each.source, each.state) == (SECRETS.name, ProposalState.DISMISSED)]
    harmless = {spot.surroundings[AROUND] for each in dismissed for spot in proposals.spots_of(each)}
    found = await placed(job.mirror, job.agent.base_commit, secrets, str)
    if len(real := [each for each in found if each.surroundings[AROUND] not in harmless]) > committed.MAX_SECRETS:
        fix = "Take them out, or mark the lines that hold none with `pragma: allowlist secret`."
        message = f"{len(real):,} lines seem to hold a secret, and a sweep can hide {committed.MAX_SECRETS}. {fix}"
        raise OvernightError("too_many_secrets", message)
    return real


def _settle(tx: Transaction, result: str) -> None:
    tx.run.result = result
    tx.settle()


async def _cut_short(job: Job, cause: OverBudget | GiveUp) -> None:
    """What it has proposed so far stands."""
    reason = working.why_stopped("scout", cause)

    def record(tx: Transaction) -> None:
        if cause.code == spending.ALL_PAUSED:
            return control.pause(tx, cause.code, spending.PAUSED_MESSAGE)
        tx.run.stopped_early = reason
        return _settle(tx, reason)

    await job.ledger.write(record)
