"""Learning rules. A version is a set of them; each keeps its own text and record, whichever versions have it."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Session, col, select

from overnight.learning import conduct, gates, rewards, rules
from overnight.learning.gates import Gate
from overnight.runs.learning import speaking
from overnight.runs.learning.course import Trained
from overnight.runs.platform import Platform
from overnight.states import STILL_MERGED, RuleKind, Skill, Trade, VersionState
from overnight.store import learning
from overnight.store.tables import Agent, Decision, Episode, Finding, Lesson, Rule, Version, now
from overnight.text import count

_MOST_SOURCES = 50


@dataclass(frozen=True)
class Rulebook:
    platform: Platform
    repository: str

    async def train(self) -> Trained | str:
        lessons = await self.platform.database.read(lambda session: _lessons(session, self.repository))
        drafts = await asyncio.to_thread(rules.draft, lessons)
        return await self.platform.database.write(lambda session: self._adopt(session, drafts, len(lessons)))

    async def evaluate(self, candidate: Version) -> list[Gate]:
        def read(session: Session) -> tuple[Sequence[Rule], Sequence[Decision]]:
            new = set(candidate.content["rules"]) - self._live(session)
            return learning.rows(session, Rule, self.repository, col(Rule.id).in_(new)), self._findings(session)

        new, answered = await self.platform.database.read(read)
        terms = speaking.terms_of(self.platform.settings)
        spared = [each for each in answered if gates.is_held_out(each.id) and any(_spares(rule, each) for rule in new)]
        # What Bugbot earned with the findings that the new rules would have it keep to itself.
        lost = [terms.reward(each.signal in rewards.ACCEPTED) - terms.silent for each in spared]
        # With nothing to judge by there is no gate, rather than one that is shown as passed.
        return [gates.loses_nothing("held_out_reward", lost)] if lost else []

    def judge(self, session: Session, trial: Version) -> list[Gate] | str:
        since = col(Episode.created_at) >= trial.released_at
        ended = [each for each in learning.rows(session, Episode, self.repository, since) if each.conduct]
        arms = [[each for each in ended if (each.version == trial.number) == is_trial] for is_trial in (True, False)]
        wanted = self.platform.settings.learn_minimum // 2
        if min(map(len, arms)) < wanted:
            return f"It has {len(arms[0])} of {wanted} agents with it, and {len(arms[1])} of {wanted} without."
        found: list[Gate] = []
        # Reviewers never ask or change files, so the two trades' figures must not be mixed.
        for trade in (Trade.CODER, Trade.REVIEWER):
            new, old = ([each for each in arm if each.trade == trade] for arm in arms)
            if min(len(new), len(old)) >= max(wanted // 4, 1):
                earned = ([each.reward or 0 for each in arm] for arm in (new, old))
                found.append(gates.does_not_fall(f"{trade}_reward", *earned))
                found += conduct.judge(trade, [each.conduct for each in new], [each.conduct for each in old])
        return found or "Its two groups have too few agents of one trade to compare."

    def _adopt(self, session: Session, drafts: Sequence[rules.Draft], lessons: int) -> Trained | str:
        if not learning.locked_learner(session, self.repository):
            return "Learning was turned off."
        known, answered = list(learning.rows(session, Rule, self.repository)), self._findings(session)
        live, earlier = self._live(session), learning.versions(session, self.repository, Skill.RULES)
        for draft in drafts:
            sources = [each.id for each in draft.lessons][-_MOST_SOURCES:]
            # A retired rule is known too, so that it is never learned again.
            if same := next((each for each in known if _is_same(each, draft)), None):
                same.sources = list(dict.fromkeys([*same.sources, *sources]))[-_MOST_SOURCES:]
                continue
            id = f"rule-{uuid.uuid4().hex[:12]}"
            rule = Rule(id=id, repository=self.repository, text=draft.text, stems=draft.stems, sources=sources)
            rule.kind, rule.folder = draft.kind, draft.folder
            if not self._is_contradicted(rule, answered):
                session.add(rule)
                known.append(rule)
        standing = [each for each in known if not each.retired]
        kept = [each.id for each in standing if each.id in live]
        # One that was in a version that failed gets another try only from a person.
        new = [each.id for each in standing if each.id not in live and not _has_failed(each, earlier)]
        if not new:
            recurs = f"no new one recurs in {rules.RECURS} pull requests"
            return f"Too little data: of {count(lessons, 'remark')} by maintainers, {recurs}."
        if (room := rules.MAX_RULES - len(kept)) <= 0:
            return f"{rules.MAX_RULES} are live, which is the most. Retire one to make room for the {len(new)} waiting."
        return Trained({"rules": [*kept, *new[:room]]}, lessons)

    def _is_contradicted(self, rule: Rule, answered: Sequence[Decision]) -> bool:
        """So that one doubtful rule does not sink the others of its version."""
        fates = [
            each.signal in rewards.ACCEPTED
            for each in answered
            if _spares(rule, each) and not gates.is_held_out(each.id)
        ]
        return bool(fates) and sum(fates) / len(fates) >= speaking.terms_of(self.platform.settings).break_even

    def _live(self, session: Session) -> set[str]:
        live = learning.version_in(session, self.repository, Skill.RULES, VersionState.LIVE)
        return set(live.content["rules"]) if live else set()

    def _findings(self, session: Session) -> Sequence[Decision]:
        return speaking.answered(session, self.repository, Skill.FINDINGS)


def score(session: Session, repository: str) -> list[str]:
    """Counts each rule's uses, and retires those that have stopped helping. Returns a note on each of those."""
    standing = learning.rows(session, Rule, repository, col(Rule.retired).is_(None))
    if not standing:
        return []
    episodes, notes, feedback = learning.rows(session, Episode, repository), [], _Feedback(session, repository)
    for rule in standing:
        given = [each for each in episodes if rule.id in each.rules and each.created_at >= rule.counted_from]
        uses = [use for each in given if (use := feedback.use(rule, each)) is not None]
        rule.uses, rule.accepted = len(uses), sum(uses)
        if rules.has_stopped_helping(uses):
            rule.retired = f"{rules.STRIKES} of its last {min(len(uses), rules.WINDOW)} uses went against it."
        elif not rule.edited and not any(session.get(Lesson, id) for id in rule.sources) and not any(uses):
            rule.retired = "Its sources are gone."
        notes += [f"Retired {rule.id}. {rule.retired}"] * bool(rule.retired)
    return notes


def change(rule: Rule, text: str | None, folder: str | None, retired: bool | None) -> None:
    if text not in (None, rule.text) or (retired is False and rule.retired):
        rule.counted_from, rule.uses, rule.accepted, rule.edited = now(), 0, 0, True
    rule.text, rule.folder = text or rule.text, rule.folder if folder is None else folder
    if retired is not None:
        rule.retired = (rule.retired or "A person retired it.") if retired else None


class _Feedback:
    """What people said of each agent's work."""

    def __init__(self, session: Session, repository: str) -> None:
        self._said, self._found = defaultdict[str, list[str]](list), defaultdict[str, list[Decision]](list)
        comments = select(Agent.id, Lesson.text).where(Agent.pull == Lesson.pull, Lesson.created_at > Agent.created_at)
        for id, text in session.exec(comments.where(Lesson.repository == repository, Lesson.kind == RuleKind.ASK)):
            self._said[id].append(text)
        findings = select(Finding.review_id, Decision).where(
            Finding.id == Decision.id, Decision.repository == repository
        )
        for id, decision in session.exec(findings.where(col(Decision.signal).is_not(None))):
            self._found[id].append(decision)

    def use(self, rule: Rule, episode: Episode) -> bool | None:
        """Whether the rule held. None while nobody has said."""
        if episode.trade == Trade.CODER:
            if any(rules.concerns(rule.stems, text) for text in self._said[episode.id]):
                return False
            return True if any(each in episode.signals for each in STILL_MERGED) else None
        answered = self._found[episode.id]
        about = [each for each in answered if rules.concerns(rule.stems, each.title)]
        if rule.kind == RuleKind.SPARE:
            # Dismissed again, the rule did not help. Accepted, it is wrong.
            return not about if answered else None
        return any(each.signal in rewards.ACCEPTED for each in about) if about else None


def _lessons(session: Session, repository: str) -> list[rules.Lesson]:
    """An answer to a finding is stored apart from the finding's dismissal, and either may come first."""
    found = learning.lessons(session, repository)
    reasons = {each.answers: each.text for each in found if each.answers}
    return [
        rules.Lesson(each.id, each.kind, each.pull, each.path, each.text, reasons.get(each.id, ""))
        for each in found
        if not each.answers
    ]


def _spares(rule: Rule, finding: Decision) -> bool:
    return rule.kind == RuleKind.SPARE and rules.concerns(rule.stems, finding.title)


def _is_same(rule: Rule, draft: rules.Draft) -> bool:
    shared = sum(each.id in rule.sources or rules.concerns(rule.stems, each.text) for each in draft.lessons)
    return rule.kind == draft.kind and shared > len(draft.lessons) / 2


def _has_failed(rule: Rule, earlier: Sequence[Version]) -> bool:
    failed = (VersionState.REFUSED, VersionState.ROLLED_BACK)
    return any(
        each.state in failed and rule.id in each.content["rules"] and each.created_at > rule.counted_from
        for each in earlier
    )
