"""A cycle's first stage: rewards from the records as they are now. Doing it again changes nothing."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial

from sqlmodel import Session, col, delete, select

from overnight.learning import advantages, conduct, rewards
from overnight.learning.policy import Terms
from overnight.learning.scrubbing import Scrubber
from overnight.runs import messages, objections
from overnight.runs.learning import briefing, privacy, showing, speaking, subjects
from overnight.runs.learning.weights import serving
from overnight.runs.platform import Platform
from overnight.states import RESTING, FindingState, Phase, ProposalState, RuleKind, Trade, TriageState
from overnight.store import learning, queries, triage
from overnight.store.tables import (
    Agent,
    Cycle,
    Decision,
    Episode,
    Event,
    Finding,
    Input,
    Lesson,
    Proposal,
    Review,
    Rollout,
    Run,
    Triage,
    now,
)

REVISED_FOR = timedelta(days=90)
KEPT_FOR = timedelta(days=365)
_BATCH = 50
"""In one transaction, since every run waits for SQLite's one writer."""

_Collector = Callable[[Session, str], None]


async def collect(platform: Platform, repository: str) -> None:
    database = platform.database
    if not (learner := await database.read(lambda session: learning.learner(session, repository))):
        return
    since, terms = max(learner.since, now() - REVISED_FOR), speaking.terms_of(platform.settings)
    books = _Books(repository, terms, await privacy.scrubber(platform, repository))

    def write(session: Session, collector: _Collector, ids: Sequence[str]) -> None:
        if (still := learning.locked_learner(session, repository)) and still.since == learner.since:
            for id in ids:
                collector(session, id)

    for collector, ids in await database.read(partial(books.due, since=since)):
        for start in range(0, len(ids), _BATCH):
            await database.write(partial(write, collector=collector, ids=ids[start : start + _BATCH]))
    await database.write(partial(_expire, repository=repository))


class _Books:
    def __init__(self, repository: str, terms: Terms, scrubber: Scrubber) -> None:
        self._repository, self._terms, self._scrubber = repository, terms, scrubber

    def due(self, session: Session, since: datetime) -> list[tuple[_Collector, Sequence[str]]]:
        """A reviewer's reward is its findings', so those come first."""
        own = (Agent.repository == self._repository, ~col(Agent.deleted))
        findings = select(Finding.id).where(Finding.review_id == Agent.id, *own, Finding.created_at >= since)
        triages, proposals = (
            select(table.id).where(table.repository == self._repository, table.created_at >= since)
            for table in (Triage, Proposal)
        )
        agents = select(Agent.id).where(*own, Agent.created_at >= since)
        return [
            (self._finding, session.exec(findings).all()),
            (self._triage, session.exec(triages).all()),
            (self._proposal, session.exec(proposals).all()),
            (self._agent, session.exec(agents.where(col(Agent.trade).in_((Trade.CODER, Trade.REVIEWER)))).all()),
        ]

    def _finding(self, session: Session, id: str) -> None:
        if not (row := session.get(Finding, id)):
            return
        decision, signal = session.get(Decision, id), rewards.of_finding(row)
        # That its line changed says nothing of a finding that nobody saw.
        if signal == "fixed" and not (row.posted or row.fixer):
            signal = None
        self._answer(session, decision, signal, lambda: subjects.of_finding(row, self._repository, self._scrubber), row)
        if known := session.get(Lesson, id):
            # A thumb can be taken back.
            if signal != "dismissed":
                session.delete(known)
        # A fork's author has had a say in the finding's words.
        elif signal == "dismissed" and not session.get_one(Agent, row.review_id).untrusted:
            lesson = Lesson(id=id, repository=self._repository, kind=RuleKind.SPARE, pull=row.series, text="")
            lesson.text, lesson.path = self._scrubber.text(row.title), self._scrubber.text(row.path)
            lesson.url, lesson.created_at = session.get_one(Review, row.review_id).pr_url, row.created_at
            session.add(lesson)

    def _triage(self, session: Session, id: str) -> None:
        row = session.get_one(Triage, id)
        is_decided = row.state in (TriageState.SUGGESTED, TriageState.ACCEPTED, TriageState.DISMISSED)
        if not (is_decided and row.assessment and row.agent_id and session.get(Agent, row.agent_id)):
            return
        decision = session.get(Decision, row.agent_id)
        signal = rewards.of_triage(row, triage.actions(session, id), now() - (decision or row).created_at)
        self._answer(session, decision, signal, lambda: subjects.of_triage(session, row, self._scrubber), row)

    def _proposal(self, session: Session, id: str) -> None:
        row = session.get_one(Proposal, id)
        decision, signal = session.get(Decision, id), rewards.of_proposal(row)
        self._answer(session, decision, signal, lambda: subjects.of_proposal(row, self._scrubber), row)

    def _answer(
        self,
        session: Session,
        decision: Decision | None,
        signal: str | None,
        describe: Callable[[], Decision],
        subject: Finding | Triage | Proposal,
    ) -> None:
        """What was shown without a policy's say, as before the repository opted in, teaches too."""
        if not decision:
            if not signal:
                return
            session.add(decision := describe())
            decision.created_at = subject.created_at
        signal = signal or (decision.signal if decision.signal == showing.ASKED_FOR else None)
        reward = None if decision.spoke else self._terms.silent
        if signal:
            decision.held, reward = False, self._terms.reward(signal in rewards.ACCEPTED)
        if (signal in rewards.ACCEPTED, bool(signal)) != (decision.signal in rewards.ACCEPTED, bool(decision.signal)):
            decision.revisions += bool(decision.signal)
            decision.answered_at = now() if signal else None
        decision.signal, decision.reward = signal, reward

    def _agent(self, session: Session, id: str) -> None:
        if not (agent := session.get(Agent, id)) or agent.deleted:
            return
        runs = queries.all_runs(session, id)
        if runs[-1].phase not in (Phase.DONE, *RESTING) or not any(run.steps for run in runs):
            return
        session.add(episode := session.get(Episode, id) or briefing.episode_of(agent))
        verdicts = [run.verdict for run in runs if run.verdict and not run.verify_only]
        if agent.trade == Trade.REVIEWER:
            signals = _of_reviewer(session, id)
        else:
            signals = dict(rewards.of_coder(verdicts, agent.outcome, _follow_ups(session, runs)))
        # Retention takes the messages and the log, and what was read from them must outlast that.
        if agent.expired_at and "corrections" in episode.signals:
            signals["corrections"] = episode.signals["corrections"]
        if not agent.expired_at and episode.last_event != agent.last_event:
            episode.sqlmodel_update(dict(conduct.measure(calls(session, id), signals_of(runs))))
            episode.last_event = agent.last_event
        episode.adapter = (serving.sole_author(agent, runs) or {}).get("version")
        reward = round(sum(signals.values()), 4) if signals else None
        episode.revisions += episode.reward not in (None, reward)
        episode.signals, episode.reward = signals, reward


def _of_reviewer(session: Session, review_id: str) -> dict[str, float]:
    signals: dict[str, float] = {}
    for each in session.exec(select(Decision).where(Decision.id == Finding.id, Finding.review_id == review_id)):
        if each.signal and each.reward is not None:
            signals[each.signal] = round(signals.get(each.signal, 0) + each.reward, 4)
    return signals


def _follow_ups(session: Session, runs: Sequence[Run]) -> Sequence[str]:
    """An answer to the agent's question corrects nothing."""
    query = select(Input.text).filter_by(agent_id=runs[0].agent_id, question=None)
    return session.exec(query.where(Input.number > 1, Input.author != messages.PLATFORM.name)).all()


def signals_of(runs: Sequence[Run]) -> list[str]:
    """Their verdicts, less the credit for a change that proves nothing or could not be published."""
    return [
        "flagged"
        if run.error_code in objections.CODES
        else advantages.signal_of(run.verification)
        if run.verification
        else run.verdict
        for run in runs
        if run.verdict and not run.verify_only
    ]


def calls(session: Session, agent_id: str) -> list[conduct.Call]:
    """Not filtered in SQL, since PostgreSQL refuses to look into JSON in which a model has put a NUL."""
    query = select(Event.data).filter_by(agent_id=agent_id, type="tool_call").order_by(col(Event.number))
    events = session.exec(query.execution_options(yield_per=100))
    return [conduct.Call(each["name"], "broken" in each) for each in events if each["status"] == "completed"]


def _expire(session: Session, repository: str) -> None:
    """What still waits keeps its decision, without which nothing would let it out."""
    findings = select(Finding.id).filter_by(state=FindingState.HELD, outcome=None)
    proposals = select(Proposal.id).filter_by(state=ProposalState.HELD)
    for table in (Decision, Episode, Lesson, Rollout, Cycle):
        old = delete(table).filter_by(repository=repository).where(col(table.created_at) < now() - KEPT_FOR)
        session.exec(old.where(col(table.id).not_in(findings), col(table.id).not_in(proposals)))
