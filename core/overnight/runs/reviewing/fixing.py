"""Acting on findings: giving them to a coding agent, whose checks are their reproductions, or dismissing one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlmodel import Session, col, select, update

from overnight.context.foreign import inert
from overnight.errors import ConflictError, NotFoundError
from overnight.runs import messages, submission
from overnight.runs.platform import Platform
from overnight.runs.starting import Source
from overnight.runs.submission import Caller, Task
from overnight.states import FindingState
from overnight.store import errands, reviews
from overnight.store.errands import Kind
from overnight.store.inbox import Enclosure
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Finding, Review, Run, Thread
from overnight.text import count
from overnight.verify.verifier import REPRODUCTION

MAX_AT_ONCE = 20


@dataclass(frozen=True)
class Brief:
    ids: Sequence[str]
    title: str
    task: str
    context: str
    """A model wrote it after reading a change that anyone may have made."""
    checks: tuple[str, ...]

    def assign(self, tx: Transaction) -> None:
        """To a run that is under way, too."""
        tx.run.checks = list(dict.fromkeys([*tx.run.checks, *self.checks]))
        tx.session.exec(update(Finding).where(col(Finding.id).in_(self.ids)).values(fixer=tx.agent.id))

    def send(self, platform: Platform, session: Session, agent_id: str, caller: Caller) -> Transaction:
        """Returns the run that takes it."""
        tx, wish = messages.latest(session, agent_id), messages.FollowUp(self.task, enclosure=Enclosure(self.context))
        self.assign(taker := replace(tx, run=messages.deliver(platform, tx, wish, caller, None)[1]))
        return taker

    def for_new_agent(self, repo: str, source: Source, *, background: bool = False) -> Task:
        return Task(self.task, repo, source, name=self.title, enclosure=Enclosure(self.context), background=background)


def brief(findings: Sequence[Finding]) -> Brief:
    findings = findings[:MAX_AT_ONCE]
    checks = tuple(f"{REPRODUCTION}{each.id}\n{each.script}" for each in findings if each.reproduced)
    task = (
        f"A review found {count(len(findings), 'bug')} in this change, described in the background. Fix each at its "
        "cause, keep what the change was meant to do, and add a test for each."
    )
    task += " Their reproductions are among the checks, and must pass." * bool(checks)
    accounts = [
        f"{each.id} at {each.path}:{each.line}: {each.title}\n{each.body}"
        + f"\nReproduction:\n{each.script}\nIt printed:\n{(each.proof or {}).get('output')}" * each.reproduced
        for each in findings
    ]
    title = f"Fix: {findings[0].title}" if len(findings) == 1 else f"Fix {len(findings)} findings"
    return Brief([each.id for each in findings], title, task, inert("\n\n".join(accounts)), checks)


async def fix(platform: Platform, review_id: str, ids: Sequence[str], caller: Caller) -> tuple[Agent, Run]:
    """On a pull request, the commit goes to its branch. Otherwise it goes to a new branch from the head."""

    def read(session: Session) -> tuple[reviews.Record, list[Finding], Agent | None]:
        record = reviews.get(session, review_id)
        chosen = [_finding(session, record.review, id) for id in ids] or reviews.findings(session, record.review.series)
        thread = session.get(Thread, record.review.thread_id) if record.review.thread_id else None
        own = select(Agent).filter_by(pull=thread.id, id=thread.agent_id, archived=False) if thread else None
        owner = session.exec(own.filter_by(expired_at=None, outcome=None)).first() if own is not None else None
        return record, [each for each in chosen if each.state == FindingState.OPEN], owner

    record, findings, owner = await platform.database.read(read)
    if not findings:
        raise ConflictError("nothing_to_fix", "There is no open finding to fix. `overnight findings` lists them.")
    wanted = brief(findings)
    if owner:
        tx = await platform.database.write(lambda session: wanted.send(platform, session, owner.id, caller))
        return tx.agent, tx.run
    if url := record.review.pr_url:
        source = Source(pr_url=url, on_current_branch=True, auto_create_pr=True)
    else:
        source = Source(ref=record.agent.starting_ref or record.head)
    task = wanted.for_new_agent(record.agent.repo_url, source)
    return await submission.submit(platform, task, caller, along_with=wanted.assign)


def dismiss(session: Session, review_id: str, finding_id: str, by: str) -> Finding:
    review = reviews.get(session, review_id).review
    finding = _finding(session, review, finding_id)
    if finding.state in (FindingState.OPEN, FindingState.HELD):
        finding.state, finding.dismissed_by = FindingState.DISMISSED, by
        if review.thread_id:
            errands.add(session, Kind.REVIEW, review.thread_id)
    return finding


def _finding(session: Session, review: Review, id: str) -> Finding:
    if (found := session.get(Finding, id)) and found.series == review.series:
        return found
    raise NotFoundError("finding_not_found", f"The review has no finding {id!r}. `overnight findings` lists them.")
