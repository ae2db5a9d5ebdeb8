"""Keeping what maintainers say in review, for rules to be learned from. Nobody else's words are kept."""

import asyncio
from collections.abc import Sequence

from sqlmodel import Session, col, select

from overnight.forge.markdown import is_marked
from overnight.forge.types import PullState, Remark
from overnight.learning import rules
from overnight.learning.words import keywords
from overnight.runs.learning import privacy
from overnight.states import RuleKind
from overnight.store import learning, reviews
from overnight.store.tables import Lesson
from overnight.text import headline
from overnight.threads import people
from overnight.threads.visit import Visit
from overnight.workspace.location import locate

MAX_REMARKS = 200
"""Of one pull request."""
_CHARACTERS = 600


async def notice(visit: Visit, pull: PullState, remarks: Sequence[Remark]) -> None:
    """Makes the pull request's lessons match it, so an edited or deleted comment teaches no longer."""
    repository, read = locate(visit.repository.url).identity, visit.platform.database.read
    if not (learner := await read(lambda session: learning.learner(session, repository))):
        return
    own = select(Lesson).filter_by(pull=visit.thread.id, kind=RuleKind.ASK).where(col(Lesson.repository) == repository)
    known, found = await read(lambda s: (s.exec(own).all(), reviews.findings(s, visit.thread.id)))
    findings = {each.comment_id: each.id for each in found if each.comment_id}
    said = [each for each in remarks if each.at >= learner.since and _may_teach(visit, each, findings)]
    if not (said or known):
        return
    # Whoever has a lesson here has been asked about before, which spares the forge's rate limit.
    ids = {each.id for each in known}
    trusted = {each.author.login for each in said if _id(visit, each) in ids}
    for login, person in {each.author.login: each.author for each in said if each.author.login not in trusted}.items():
        trusted |= set() if await people.objection(visit, person) else {login}
    names = {name for each in remarks for name in (each.author.login, each.author.name) if not each.author.is_bot}
    scrubber = await privacy.scrubber(visit.platform, repository, *names - set(visit.names.handles))

    def lesson(remark: Remark) -> Lesson:
        text = headline(scrubber.text(rules.own_words(remark.text)), _CHARACTERS)
        row = Lesson(id=_id(visit, remark), repository=repository, pull=visit.thread.id, url=pull.url, text=text)
        if place := remark.place:
            row.path, row.answers = scrubber.text(place.path), findings.get(place.thread)
        row.created_at = remark.at
        return row

    taught = [each for each in said if each.author.login in trusted][:MAX_REMARKS]
    wanted = await asyncio.to_thread(lambda: {row.id: row for row in map(lesson, taught) if keywords(row.text)})

    def record(session: Session) -> None:
        if learning.locked_learner(session, repository):
            for row in session.exec(own.where(col(Lesson.id).not_in(wanted))).all():
                session.delete(row)
            for row in wanted.values():
                session.merge(row)

    if {each.id: each.text for each in known} != {id: each.text for id, each in wanted.items()}:
        await visit.write(record)


def _may_teach(visit: Visit, remark: Remark, findings: dict[int, str]) -> bool:
    """A review's text, a thread's first comment, or an answer to a finding. The rest is talk."""
    if remark.author.is_bot or is_marked(remark.text) or not remark.text.strip():
        return False
    if remark.place and remark.place.thread in findings:
        return not visit.address(remark).fixes
    # An author's notes on their own change ask for nothing. With a personal token, ours are in a person's name.
    if remark.author.login == visit.topic.opening.author.login and not visit.is_own_pull:
        return False
    return remark.place.thread == remark.id if remark.place else remark.kind == "review"


def _id(visit: Visit, remark: Remark) -> str:
    return f"{visit.thread.id}/{remark.key}"
