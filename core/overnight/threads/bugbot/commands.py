"""`review`, `fix` and `dismiss`, said to us on a pull request."""

from collections.abc import Sequence

from sqlmodel import Session

from overnight.errors import InputError
from overnight.forge.types import PullState, Remark
from overnight.runs.reviewing import fixing
from overnight.runs.reviewing.fixing import Brief
from overnight.states import FindingState
from overnight.store import reviews
from overnight.store.tables import Finding
from overnight.threads import people
from overnight.threads.bugbot import triggers
from overnight.threads.visit import Visit
from overnight.workspace.origin import UnreachableError


async def take_up(visit: Visit, pull: PullState, asks: Sequence[Remark]) -> list[Remark]:
    """Returns those that are for a coding agent."""
    found = await _open_findings(visit) if asks else []
    for ask in [each for each in asks if visit.address(each).dismisses]:
        await _dismiss(visit, ask, _about(found, [ask]))
    if wanted := [each for each in asks if visit.address(each).reviews is not None]:
        focus = " ".join(filter(None, (visit.address(each).reviews for each in wanted)))
        try:
            await triggers.on_request(visit, pull, wanted, focus)
        except UnreachableError:
            raise
        except InputError as error:
            await visit.refuse(wanted, error.message, aloud=True)
    return [each for each in asks if each.key not in visit.heard]


async def brief_for(visit: Visit, asks: Sequence[Remark]) -> Brief | None:
    """A bare `fix` means the finding in whose thread it is said, and elsewhere all that are open."""
    fixes = [each for each in asks if visit.address(each).fixes]
    found = await _open_findings(visit) if fixes else []
    chosen = found if any(not each.place for each in fixes) else _about(found, fixes)
    return fixing.brief(chosen) if chosen else None


async def _open_findings(visit: Visit) -> list[Finding]:
    found = await visit.platform.database.read(lambda session: reviews.findings(session, visit.thread.id))
    return [each for each in found if each.state == FindingState.OPEN and each.posted]


def _about(found: Sequence[Finding], asks: Sequence[Remark]) -> list[Finding]:
    threads = {each.place.thread for each in asks if each.place}
    return [each for each in found if each.comment_id in threads]


async def _dismiss(visit: Visit, ask: Remark, findings: Sequence[Finding]) -> None:
    name = await people.name_of(visit, ask.author)

    def record(session: Session) -> None:
        for each in findings:
            fixing.dismiss(session, each.review_id, each.id, name)
        visit.hear(session, [ask.key], f"Dismissed {', '.join(each.id for each in findings)}.")

    if findings:
        await visit.write(record)
    else:
        await visit.refuse([ask], "`dismiss` works as a reply to an open finding.", aloud=not ask.place)
