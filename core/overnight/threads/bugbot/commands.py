"""`review`, `fix` and `dismiss`, said to us on a pull request."""

from collections.abc import Sequence

from sqlmodel import Session

from overnight.errors import InputError
from overnight.forge.types import PullState, Remark
from overnight.runs.reviewing import fixing
from overnight.runs.reviewing.fixing import Brief
from overnight.states import FindingState
from overnight.store.tables import Finding
from overnight.threads import people
from overnight.threads.bugbot import triggers
from overnight.threads.visit import Visit


async def take_up(visit: Visit, pull: PullState, asks: Sequence[Remark]) -> list[Remark]:
    """Returns those that are for a coding agent."""
    found = await _open_findings(visit) if asks else []
    for ask in [each for each in asks if visit.address(each).dismisses]:
        await _dismiss(visit, ask, _about(visit, found, [ask]))
    if wanted := [each for each in asks if visit.address(each).reviews is not None]:
        focus = " ".join(filter(None, (visit.address(each).reviews for each in wanted)))
        try:
            await triggers.on_request(visit, pull, wanted, focus)
        except InputError as error:
            await visit.refuse(wanted, error.message, aloud=True)
    return [each for each in asks if each.key not in visit.heard]


async def brief_for(visit: Visit, asks: Sequence[Remark]) -> Brief | None:
    """`fix` means the findings that it names or replies to. Said bare in the conversation, it means all."""
    fixes = [each for each in asks if visit.address(each).fixes]
    found = await _open_findings(visit) if fixes else []
    addresses = [visit.address(each) for each in fixes if not each.place]
    is_all = any(each.fixes == "findings" and not each.findings for each in addresses)
    chosen = found if is_all else _about(visit, found, fixes)
    return fixing.brief(chosen) if chosen else None


async def _open_findings(visit: Visit) -> list[Finding]:
    return [each for each in await visit.findings() if each.state == FindingState.OPEN and each.posted]


def _about(visit: Visit, found: Sequence[Finding], asks: Sequence[Remark]) -> list[Finding]:
    named = tuple(id for each in asks for id in visit.address(each).findings)
    threads = {each.place.thread for each in asks if each.place and not visit.address(each).findings}
    return [each for each in found if each.comment_id in threads or each.id.startswith(named)]


async def _dismiss(visit: Visit, ask: Remark, findings: Sequence[Finding]) -> None:
    name = await people.name_of(visit, ask.author)

    def record(session: Session) -> None:
        for each in findings:
            fixing.dismiss(session, each.review_id, each.id, name)
        visit.hear(session, [ask.key], f"Dismissed {', '.join(each.id for each in findings)}.")

    if findings:
        await visit.write(record)
    else:
        await visit.refuse([ask], "To dismiss an open finding, reply to it or give its id.", aloud=not ask.place)
