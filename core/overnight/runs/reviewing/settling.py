"""The end of a review: its reports join the findings that the pull request already has."""

from collections.abc import Collection, Sequence
from typing import Any

from overnight.contracts import Intent
from overnight.review import anchors, identity, scope
from overnight.review.change import Change
from overnight.review.types import Omission, Report
from overnight.runs.job import Job
from overnight.runs.learning import speaking
from overnight.runs.reviewing.desk import Desk, Standing
from overnight.states import FindingState
from overnight.store.ledger import Transaction
from overnight.store.tables import Finding, Review

_WORDS = {"title", "body", "severity", "script", "suggestion"}


async def settle(job: Job) -> None:
    desk = await Desk.open(job)
    review, change, standings = desk.review, desk.change, desk.earlier
    unread = scope.not_reached([await desk.blocks(part) for part in range(review.part, review.parts)])
    omissions = [*map(Omission.model_validate, review.omissions), *unread]
    unreached = {each.path for each in omissions if each.reason == "not_reached"}
    known = await desk.findings()
    for each in known:
        if now := standings.get(each.id):
            await _carry_over(change, each, now, is_unread=now.path in unreached)
        elif place := await identity.follow(change, each.path, each.line, each.surroundings):
            each.path, each.line, each.end_line = place.path, place.line, place.line
    found, taken = list(known), set[str]()
    for report in desk.reports:
        if not (same := _match(report, known, taken)):
            facts = report.model_dump(exclude={"proof"}, by_alias=False)
            found.append(same := Finding(**facts, series=review.series, review_id=review.id, surroundings=[]))
        taken.add(same.id)
        await _take_in(change, same, report, standings.get(same.id))

    def record(tx: Transaction, review: Review) -> None:
        # The review that supersedes it may already have read the findings.
        if tx.run.intent == Intent.CANCEL:
            return
        for each in found:
            _store(tx, each)
        speaking.screen_findings(tx.session, job.platform.settings, tx.agent.repository, review)
        review.omissions = list({each.path: each.model_dump() for each in omissions}.values())
        review.seen, review.reports = scope.marks(change.files, without=unreached), []
        tx.settle()

    await desk.write(record)


async def _carry_over(change: Change, finding: Finding, now: Standing, *, is_unread: bool) -> None:
    """A reasoned finding whose line has changed is fixed, unless it is reported again. A proven one needs more."""
    is_withdrawn = not any(file.path == now.path and not file.is_deleted for file in change.files)
    is_gone = not now.is_intact and not is_unread and (is_withdrawn or not finding.reproduced)
    if now.verdict == "fixed" or (now.verdict == "unknown" and is_gone):
        finding.state, finding.fixed_in = FindingState.FIXED, change.head
    is_single = finding.line == finding.end_line
    # Only its first line is known to be as it was.
    finding.suggestion = finding.suggestion if now.is_intact and is_single else None
    finding.path, finding.line, finding.end_line = now.path, now.line, now.line
    await _locate(change, finding, remember=now.is_intact or now.verdict == "stands")


def _match(report: Report, known: Sequence[Finding], taken: Collection[str]) -> Finding | None:
    def fits(finding: Finding) -> bool:
        # A place alone is not enough where a new bug would vanish: behind a closed finding, or one just reported.
        is_hiding = finding.state == FindingState.DISMISSED and report.is_reproduced and not finding.reproduced
        needs_words = is_hiding or finding.state == FindingState.FIXED or finding.id in taken
        return identity.are_alike(report, finding) and (not needs_words or words(finding) >= 0.5)

    def words(finding: Finding) -> float:
        return identity.likeness(report.title, finding.title)

    return max(filter(fits, known), key=lambda each: (each.state != FindingState.FIXED, words(each)), default=None)


async def _take_in(change: Change, finding: Finding, report: Report, standing: Standing | None) -> None:
    if finding.state == FindingState.FIXED:
        # Reasoning does not bring back what a reproduction has shown to be gone.
        if finding.reproduced and not report.is_reproduced and (not standing or standing.verdict == "fixed"):
            return
        finding.state = FindingState.DISMISSED if finding.dismissed_by else FindingState.OPEN
        finding.fixed_in = None
    is_proven = finding.reproduced and standing is not None and standing.verdict == "stands"
    if not is_proven:
        words: dict[str, Any] = report.model_dump(include=_WORDS, by_alias=False)
        # People know it by the words that they were shown.
        is_shown = finding.posted and not report.is_reproduced
        finding.sqlmodel_update({"suggestion": report.suggestion, "script": report.script} if is_shown else words)
        finding.proof = report.proof.model_dump(mode="json") if report.proof else None
        finding.reproduced = report.is_reproduced
        finding.path, finding.line, finding.end_line = report.path, report.line, report.end_line
        await _locate(change, finding, remember=True)


async def _locate(change: Change, finding: Finding, *, remember: bool) -> None:
    anchor = anchors.find(change.files, finding.path, finding.line, finding.end_line)
    finding.anchor = list(anchor) if anchor else None
    if remember and (lines := await change.lines(finding.path)) is not None:
        finding.surroundings = identity.surroundings(lines, finding.line)


def _store(tx: Transaction, finding: Finding) -> None:
    """People may have dismissed it, or it may have been posted, since it was read."""
    facts: Sequence[str] = (*_WORDS, "proof", "reproduced", "path", "line", "end_line", "anchor", "fixed_in")
    if not (row := tx.session.get(Finding, finding.id)):
        tx.session.add(finding)
        return
    row.sqlmodel_update({name: getattr(finding, name) for name in (*facts, "surroundings")})
    unfixed = FindingState.DISMISSED if row.dismissed_by else FindingState.OPEN
    row.state = FindingState.FIXED if finding.fixed_in else unfixed
