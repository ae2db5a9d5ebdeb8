"""A finding, a triage or a proposal as a decision that is still to be made."""

from sqlmodel import Session

from overnight.learning import features
from overnight.learning.scrubbing import Scrubber
from overnight.states import Skill
from overnight.store.tables import Decision, Finding, Issue, Proposal, Triage
from overnight.text import headline

_TITLE_CHARACTERS = 200


def of_finding(finding: Finding, repository: str, scrubber: Scrubber) -> Decision:
    title, path = _title(finding.title, scrubber), scrubber.text(finding.path)
    facts = features.of_finding(
        title, path, finding.severity, reproduced=finding.reproduced, has_suggestion=bool(finding.suggestion)
    )
    return Decision(id=finding.id, repository=repository, skill=Skill.FINDINGS, title=title, features=facts)


def of_triage(session: Session, triage: Triage, scrubber: Scrubber) -> Decision:
    facts = features.of_triage(triage.title, triage.assessment or {}, _twin(session, triage))
    title = _title(f"#{triage.number} {triage.title}", scrubber)
    assert triage.agent_id, "an assessment has a triager"
    return Decision(id=triage.agent_id, repository=triage.repository, skill=Skill.TRIAGE, title=title, features=facts)


def of_proposal(proposal: Proposal, scrubber: Scrubber) -> Decision:
    rules, paths = [spot["rule"] for spot in proposal.spots], list(map(scrubber.text, proposal.paths))
    facts = features.of_proposal(proposal.source, rules, paths, proposal.value / proposal.risk)
    title = _title(proposal.title, scrubber)
    return Decision(id=proposal.id, repository=proposal.repository, skill=Skill.PROPOSALS, title=title, features=facts)


def _title(text: str, scrubber: Scrubber) -> str:
    return headline(scrubber.text(text), _TITLE_CHARACTERS)


def _twin(session: Session, triage: Triage) -> features.Twin | None:
    number = (triage.assessment or {}).get("duplicate_of", {}).get("value")
    if not (named := next((each for each in triage.similar if each["number"] == number), None)):
        return None
    own, original = (session.get(Issue, (triage.repository_key, each)) for each in (triage.number, number))
    days = (own.opened_at - original.opened_at).total_seconds() / 86_400 if own and original else 0
    runner_up = max((each["likeness"] for each in triage.similar if each is not named), default=0)
    return features.Twin(named["title"], named["likeness"], runner_up, days)
