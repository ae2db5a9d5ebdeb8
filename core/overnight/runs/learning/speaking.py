"""Deciding whether to speak. A decision is stored with what it causes. Only one to hold back is ever made again."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

from sqlmodel import Session, col

from overnight.learning import features, policy
from overnight.learning.policy import Terms, Weights
from overnight.learning.scrubbing import Scrubber
from overnight.redaction import Redactor
from overnight.runs.learning import privacy, subjects
from overnight.settings import Settings
from overnight.states import FindingState, ProposalState, Share, Skill, VersionState
from overnight.store import learning, reviews, sweeps
from overnight.store.ledger import Transaction
from overnight.store.tables import Decision, Review, Triage, Version


def terms_of(settings: Settings, skill: Skill | None = None) -> Terms:
    rewards = (settings.learn_accepted, settings.learn_rejected, settings.learn_silent)
    return Terms(*rewards, settings.learn_exploration, features.PRIORS[skill] if skill else {})


def weights_of(version: Version | None, skill: Skill) -> Weights:
    return version.content if version else features.PRIORS[skill]


def answered(session: Session, repository: str, skill: Skill) -> Sequence[Decision]:
    return learning.rows(session, Decision, repository, Decision.skill == skill, col(Decision.signal).is_not(None))


def screen_findings(session: Session, settings: Settings, repository: str, review: Review) -> None:
    """Holds back some of those that are about to be posted. A silent review only keeps to earlier decisions."""
    if not review.thread_id or not learning.locked_learner(session, repository):
        return
    screen = _Screen(session, settings, repository, Skill.FINDINGS)
    for each in reviews.findings(session, review.series):
        is_new = each.state == FindingState.OPEN and not each.posted
        if is_new and (not review.silent or session.get(Decision, each.id) is not None):
            must = features.is_severe(each.severity, reproduced=each.reproduced)
            if screen.holds(each.id, partial(subjects.of_finding, each, repository), must_speak=must):
                each.state = FindingState.HELD


def screen_proposals(session: Session, settings: Settings, repository: str) -> None:
    if not learning.locked_learner(session, repository):
        return
    screen = _Screen(session, settings, repository, Skill.PROPOSALS)
    for each in sweeps.ledger(session, repository):
        if each.state in (ProposalState.PROPOSED, ProposalState.HELD):
            # A failing test or a reproduction stands behind each bug.
            must = each.share in (Share.SECURITY, Share.BUGS)
            is_held = screen.holds(each.id, partial(subjects.of_proposal, each), must_speak=must)
            each.state = ProposalState.HELD if is_held else ProposalState.PROPOSED


def holds_triage(tx: Transaction, settings: Settings, triage: Triage) -> bool:
    """Whether to leave undone what triage would do unasked. Its judgements are in the inbox either way."""
    session = tx.session
    if not (triage.agent_id and learning.locked_learner(session, triage.repository)):
        return False
    screen = _Screen(session, settings, triage.repository, Skill.TRIAGE, tx.redactor)
    return screen.holds(triage.agent_id, partial(subjects.of_triage, session, triage))


class _Screen:
    def __init__(
        self, session: Session, settings: Settings, repository: str, skill: Skill, redactor: Redactor | None = None
    ) -> None:
        """`redactor`: for a title that no run has hidden the secrets in."""
        self._redactor = redactor
        self._session, self._settings, self._repository, self._skill = session, settings, repository, skill
        self._live = learning.version_in(session, repository, skill, VersionState.LIVE)
        self._trial = learning.version_in(session, repository, skill, VersionState.TRIAL)

    @cached_property
    def _scrubber(self) -> Scrubber:
        return Scrubber(self._redactor, privacy.people(self._session, self._repository))

    def holds(self, id: str, describe: Callable[[Scrubber], Decision], *, must_speak: bool = False) -> bool:
        if not (decision := self._session.get(Decision, id)):
            self._session.add(decision := describe(self._scrubber))
            if not must_speak:
                self._decide(decision)
        elif decision.held:
            self._reconsider(decision, describe(self._scrubber), must_speak=must_speak)
        return decision.held

    def _reconsider(self, decision: Decision, latest: Decision, *, must_speak: bool) -> None:
        """It may since have been proven, or what held it back may have been rolled back or have changed its mind."""
        if not must_speak:
            is_on_trial = self._trial is not None and decision.version == self._trial.number
            chance = policy.chance(weights_of(self._live, self._skill), latest.features)
            if is_on_trial or chance < terms_of(self._settings).break_even:
                return
        latest.version = None if must_speak else self._live.number if self._live else 0
        decision.sqlmodel_update(latest.model_dump())

    def _decide(self, decision: Decision) -> None:
        live, trial = weights_of(self._live, self._skill), self._trial.content if self._trial else None
        share, terms = self._settings.learn_share, terms_of(self._settings, self._skill)
        choice = policy.choose(decision.id, decision.features, live, trial, share, terms)
        version = self._trial if choice.by_trial else self._live
        decision.version, decision.spoke, decision.held = (
            version.number if version else 0,
            choice.speaks,
            not choice.speaks,
        )
        decision.probability, decision.exposure = choice.probability, choice.exposure
