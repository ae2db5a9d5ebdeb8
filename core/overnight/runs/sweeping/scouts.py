"""The scouts that need no model. Each gives a survey: all that one source finds on the sweep's commit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from sqlmodel import Session, col, select

from overnight.review import identity
from overnight.review.change import Change
from overnight.review.proof import Prover
from overnight.review.types import Proof
from overnight.runs import workplace
from overnight.runs.job import Job
from overnight.runs.reviewing.fixing import brief
from overnight.runs.sweeping import suite
from overnight.states import FindingState, Priority, Severity, Share, Size
from overnight.store import triage
from overnight.store.tables import Agent, Finding, Thread
from overnight.sweeps import analysers, ranking
from overnight.sweeps.analysers import Analyser
from overnight.sweeps.laboratory import Laboratory, Reading, lines_of, placed, worth_mending
from overnight.sweeps.types import Lead, Spot
from overnight.text import clip
from overnight.verify.verifier import REPRODUCTION
from overnight.workspace.sweep_config import SweepConfig

BUGBOT, BACKLOG, PROMPT = "Bugbot", "triage", "prompt"
_MOST_FINDINGS = 30
_ISSUE_CHARACTERS = 20_000


@dataclass(frozen=True)
class Survey:
    source: str
    spots: list[Spot]
    leads_of: Callable[[list[Spot]], list[Lead]]

    @classmethod
    def of_leads(cls, source: str, leads: Sequence[Lead]) -> "Survey":
        """Of those at one place, as when two reviews report one bug, the last stands."""

        def place(spot: Spot) -> tuple[str, str, int]:
            return spot.key, spot.path, spot.line

        at = {place(lead.spots[0]): lead for lead in leads}
        return cls(source, [lead.spots[0] for lead in at.values()], lambda spots: [at[place(each)] for each in spots])


def chosen(config: SweepConfig, scouts: Sequence[str]) -> list[Analyser]:
    return [each for each in (*analysers.available(config), suite.TESTS) if each.scout in scouts]


async def read(job: Job, wanted: Sequence[Analyser], commit: str) -> dict[str, Reading]:
    if any(each.kit is None for each in wanted):
        await workplace.ensure_image(job)
    laboratory = Laboratory(job.environment, job.settings.check_timeout, job.ledger.progress, job.platform.exclusive)
    readings = await laboratory.read(commit, [each for each in wanted if each is not suite.TESTS])
    if suite.TESTS in wanted:
        readings[suite.TESTS.name] = await suite.read(job, commit, suite.TO_FIND)
    return readings


async def of_analyser(
    job: Job, analyser: Analyser, spots: list[Spot], config: SweepConfig, churn: dict[str, int]
) -> Survey:
    wanted = worth_mending(spots, config.ignore)
    found = await placed(job.mirror, job.agent.base_commit, wanted, job.ledger.redactor.text)
    return Survey(analyser.name, found, partial(ranking.leads, analyser, churn=churn))


async def of_reviews(job: Job) -> Survey:
    """Bugbot's open findings whose code has reached the commit. One that was reproduced must still reproduce."""

    def open_findings(session: Session) -> Sequence[tuple[Finding, str]]:
        query = select(Finding, Agent.base_commit).join(Agent, col(Agent.id) == Finding.review_id)
        query = query.where(Agent.repository == job.agent.repository, Finding.state == FindingState.OPEN)
        under_review = select(Thread.id).filter_by(is_open=True, reviewed=True)
        query = query.where(col(Finding.fixer).is_(None), col(Finding.series).not_in(under_review))
        return session.exec(query.order_by(col(Finding.created_at).desc()).limit(_MOST_FINDINGS)).all()

    commit, leads = job.agent.base_commit, []
    change = await Change.read(job.mirror, commit, commit)
    for finding, then in await job.platform.database.read(open_findings):
        place = await identity.follow(change, finding.path, finding.line, finding.surroundings)
        if not (place and place.is_intact) and await job.mirror.has(then):
            since = await Change.read(job.mirror, then, commit)
            place = await identity.follow(since, finding.path, finding.line, finding.surroundings)
        if not (place and place.is_intact):
            continue
        if finding.reproduced and finding.script and (failure := Proof.model_validate(finding.proof).failure):
            await workplace.ensure_image(job)
            prover = Prover(job.environment, change, job.settings.reproduction_timeout, job.ledger.progress)
            if await prover.recheck(finding.script, failure) != "stands":
                continue
        around = identity.surroundings(await lines_of(job.mirror, commit, place.path), place.line)
        spot = Spot(rule="bug", message=finding.title, path=place.path, line=place.line, surroundings=around)
        leads.append(
            Lead(
                *(BUGBOT, Share.BUGS, f"Fix: {finding.title}", [spot]),
                value=2 * (1 + list(Severity).index(finding.severity)) * (1 if finding.reproduced else 0.5),
                risk=2,
                detail=brief([finding]).context,
                check=f"{REPRODUCTION}{finding.id}\n{finding.script}" if finding.reproduced else None,
                paths=[place.path],
            )
        )
    return Survey.of_leads(BUGBOT, leads)


async def of_backlog(job: Job) -> Survey:
    issues = await job.platform.database.read(lambda session: triage.ready_issues(session, job.agent.repository))
    leads = [
        Lead(
            *(BACKLOG, Share.BACKLOG, each.title),
            [Spot(rule="issue", message=f"Issue #{each.number}", key=str(each.number))],
            value=2 * (1 + list(Priority).index(each.priority)),
            risk=1 + list(Size).index(each.size),
            detail=clip(each.body, _ISSUE_CHARACTERS),
            issue=each.number,
            paths=list(each.files),
        )
        for each in issues
    ]
    return Survey.of_leads(BACKLOG, leads)
