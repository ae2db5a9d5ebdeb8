"""Making a pull request match its reviews. Each write looks for its own earlier try, since a reply may be lost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlmodel import Session, SQLModel

from overnight.forge.base import Forge
from overnight.forge.types import Inline
from overnight.runs.platform import Platform
from overnight.runs.reviewing import views
from overnight.states import RESTING, FindingState, Phase
from overnight.store import errands, learning, reviews
from overnight.store.errands import Kind
from overnight.store.reviews import Record
from overnight.store.tables import Finding, Repository, Review, Thread
from overnight.threads import repositories, writing
from overnight.threads.bugbot import words


async def post(platform: Platform, thread_id: str) -> None:
    def read(session: Session) -> tuple[Thread, Repository, list[Record], Sequence[Finding]]:
        thread = session.get_one(Thread, thread_id)
        loud = [each for each in reviews.of_series(session, thread_id) if not each.review.silent]
        found = reviews.findings(session, thread_id)
        # One that was held back is counted, and is no news once it is fixed or dismissed.
        ended = (FindingState.FIXED, FindingState.DISMISSED)
        unseen = learning.withheld(session, [each.id for each in found if not each.posted and each.state in ended])
        found = [each for each in found if each.id not in unseen]
        return thread, session.get_one(Repository, thread.repository_key), loud, found

    thread, repository, series, findings = await platform.database.read(read)
    if not series:
        return
    last = series[-1]
    async with repositories.reach(platform, repository) as forge:
        poster = _Poster(platform, forge, thread, last, findings)
        if last.run.settled:
            await poster.comment()
            await poster.update_comments()
        if last.run.settled or poster.view(last).problem:
            await poster.summarize()
        for each in series:
            # An earlier commit keeps the conclusion that it had.
            if each is last or (each.head != last.head and each.review.check_digest.startswith("pending")):
                await poster.check(each)
    if last.run.phase in (Phase.DONE, *RESTING):
        # Only now, so that people see a finding before its fix.
        await platform.database.write(lambda session: errands.add(session, Kind.LOOK, thread_id))


@dataclass
class _Poster:
    platform: Platform
    forge: Forge
    thread: Thread
    last: Record
    findings: Sequence[Finding]

    def view(self, record: Record) -> views.Review:
        return views.Review.of(record, self.findings)

    async def comment(self) -> None:
        lacking = [
            each for each in self.findings if not each.comment_id and (each.posted or each.state == FindingState.OPEN)
        ]
        # A list may not have shown a comment when it was new.
        ids = await self._comments_of([each for each in lacking if each.anchor])
        new = [each for each in lacking if self._is_due(each) and each.id not in ids]
        body, refused_on = words.review_body(len(new), self.last.head), None
        if new and await writing.unless_refused(
            self.forge.post_review(self.thread.number, self.last.head, body, list(map(self._inline, new)))
        ):
            ids |= await self._comments_of(new)
        elif new:
            refused_on = self.last.head
        for each in lacking:
            if each in new or each.id in ids or not each.posted:
                # Without a comment of its own, it is given in the summary.
                shown = {"comment_id": ids.get(each.id), "shown_as": each.shown_as or _gist(each)}
                await self._keep(each, posted=True, refused_on=refused_on if each in new else None, **shown)

    def _is_due(self, finding: Finding) -> bool:
        is_owed = not finding.posted or finding.refused_on not in (None, self.last.head)
        return is_owed and finding.anchor is not None and finding.state == FindingState.OPEN

    async def update_comments(self) -> None:
        for each in self.findings:
            if not each.comment_id:
                continue
            is_over = each.state != FindingState.OPEN
            # The comment stays on its old lines, where a suggestion could no longer be applied.
            if _gist(each) != each.shown_as:
                text = self._inline(each, may_suggest=False).text
                await writing.unless_refused(self.forge.edit_review_comment(each.comment_id, text))
                await self._keep(each, shown_as=_gist(each))
            if is_over != each.thread_resolved:
                await writing.unless_refused(self.forge.resolve(self.thread.number, each.comment_id, is_over))
                await self._keep(each, thread_resolved=is_over)

    async def summarize(self) -> None:
        inline = {each.id for each in self.findings if each.comment_id}
        text = words.summary(self.view(self.last), inline, self.platform.settings.handle, self._link(self.last))
        if writing.digest(text) != self.thread.summary_digest:
            id = await writing.show(self.forge, self.thread.number, self.thread.summary_id, text, words.SUMMARY_MARK)
            await self._keep(self.thread, summary_id=id, summary_digest=writing.digest(text))

    async def check(self, record: Record) -> None:
        report = words.check(self.view(record), self._link(record))
        if report.conclusion == "pending":
            report = replace(report, details="The review is under way.")
        if (digest := f"{report.conclusion}/{writing.digest(report.details)}") != record.review.check_digest:
            await writing.unless_refused(self.forge.report(record.head, report))
            await self._keep(record.review, check_digest=digest)

    def _inline(self, finding: Finding, *, may_suggest: bool = True) -> Inline:
        first, last, old_side = finding.anchor or (0, 0, False)
        may_suggest &= self.forge.takes_suggestions and (first, last, old_side) == (
            finding.line,
            finding.end_line,
            False,
        )
        shown = views.Finding.of(finding, self.last.review, self.last.agent)
        text = words.comment(shown, self.platform.settings.handle, may_suggest=may_suggest)
        return Inline(finding.path, first, last, bool(old_side), text)

    async def _comments_of(self, findings: Sequence[Finding]) -> dict[str, int]:
        remarks = await self.forge.reviews(self.thread.number) if findings else []
        marked = [
            (each.id, remark)
            for each in findings
            for remark in remarks
            if remark.place and remark.text.rstrip().endswith(words.finding_mark(each.id))
        ]
        # Anyone can copy a mark.
        login = await self.forge.login() if marked else None
        return {id: remark.id for id, remark in marked if remark.author.login == login}

    def _link(self, record: Record) -> str | None:
        url = self.platform.settings.public_url
        return url and f"{url}/reviews/{record.review.id}"

    async def _keep(self, row: Finding | Thread | Review, **values: Any) -> None:
        def record(session: Session) -> None:
            stored: SQLModel = session.get_one(type(row), row.id)
            stored.sqlmodel_update(values)

        await self.platform.database.write(record)
        row.sqlmodel_update(values)


def _gist(finding: Finding) -> str:
    """What is worth an edit."""
    return f"{finding.state}/{finding.reproduced}"
