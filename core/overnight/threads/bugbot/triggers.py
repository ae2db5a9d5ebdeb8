"""Starting a pull request's review: because it has a new head, or because someone asked."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from overnight.errors import InputError
from overnight.forge.rest import RefusedError
from overnight.forge.types import PullState, Remark
from overnight.models.jobs import Purpose, model_for
from overnight.runs.reviewing import submission
from overnight.runs.reviewing.submission import Subject, Wish
from overnight.runs.starting import AdoptedPull
from overnight.runs.submission import Caller
from overnight.states import Phase
from overnight.store.ledger import Transaction
from overnight.store.tables import Run
from overnight.threads import people
from overnight.threads.bugbot import words
from overnight.threads.visit import Visit
from overnight.workspace.location import locate


def cut_off_key(review_id: str) -> str:
    """Of a review that ended because its pull request was closed."""
    return f"bugbot/closed/{review_id}"


async def on_request(visit: Visit, pull: PullState, asks: Sequence[Remark], focus: str) -> None:
    """Raises `InputError` if it cannot be started."""
    caller, keys = Caller(await people.name_of(visit, asks[0].author)), [each.key for each in asks]
    series = await visit.reviews()
    last = series[-1] if series else None
    is_under_way = last and last.run.phase not in (Phase.DONE, Phase.PAUSED) and not last.run.settled
    will_do = last and last.head == pull.head and not (last.review.silent or last.review.incremental or focus)
    if last and is_under_way and will_do:
        await visit.write(lambda session: visit.hear(session, keys, f"{last.run.id} is reviewing that commit."))
        return

    def record(tx: Transaction) -> None:
        visit.audit(tx.session, caller.name, "review_on_forge", tx.agent.id)

    await _start(visit, await _subject(visit, pull), Wish(post=True, focus=focus), caller, keys, record)


async def on_change(visit: Visit, pull: PullState) -> None:
    series = await visit.reviews()
    last = series[-1] if series else None
    is_void = last and cut_off_key(last.review.id) in visit.heard
    if last and (last.head, last.agent.base_branch) == (pull.head, pull.base_branch) and not is_void:
        return
    # A head can come back, so the key also names the review that this one follows.
    key = f"bugbot/{last.review.id if last else ''}/{pull.head}/{pull.base_branch[:200]}/{pull.is_draft}"
    if key in visit.heard:
        return
    settings = visit.platform.settings
    mode = settings.review
    try:
        subject = await _subject(visit, pull)
        is_loud = any(not each.review.silent for each in series)
        mode = subject.terms.mode or mode
        if not (reason := await _objection(visit, pull, subject, is_wanted=mode != "request")):
            wish = Wish(post=True, silent=mode == "silent" and not is_loud, automatic=True)
            await _start(visit, subject, wish, Caller(await _payer(visit)), [key])
            return
    except InputError as error:
        reason = f"It was not reviewed. {error.message}"
        # Or a check that is required would be waited for without end.
        with suppress(InputError, RefusedError):
            if mode == "auto":
                await visit.forge.report(pull.head, words.not_started(error.message, settings.handle, pull.url))
    await visit.pass_over(key, reason)


async def _subject(visit: Visit, pull: PullState) -> Subject:
    adopted = AdoptedPull(visit.forge.site, await visit.forge.repository(), pull)
    return await submission.of_open_pull(visit.origin, locate(visit.repository.url), adopted)


async def _objection(visit: Visit, pull: PullState, subject: Subject, *, is_wanted: bool) -> str | None:
    ask = f"`@{visit.platform.settings.handle} review`"
    if not is_wanted:
        return f"This repository is reviewed only on {ask}."
    if pull.is_draft and not subject.terms.drafts:
        return f"A draft is reviewed once it is ready, or on {ask}."
    if not model_for(visit.platform.settings, Purpose.REVIEW):
        return "It was not reviewed, since the server has no model. Set OVERNIGHT_MODEL."
    # Or anyone could spend the team's money.
    if visit.is_own_pull or subject.terms.outsiders or not await people.objection(visit, visit.topic.opening.author):
        return None
    return f"Its author may not start work here, so it is reviewed only on {ask}."


async def _payer(visit: Visit) -> str:
    if visit.agent and visit.is_own_pull:
        run_id = visit.agent.latest_run_id
        return await visit.platform.database.read(lambda session: session.get_one(Run, run_id).started_by)
    return await people.name_of(visit, visit.topic.opening.author)


async def _start(
    visit: Visit,
    subject: Subject,
    wish: Wish,
    caller: Caller,
    keys: Sequence[str],
    along_with: Callable[[Transaction], None] = lambda _: None,
) -> None:
    def record(tx: Transaction) -> None:
        visit.hear(tx.session, keys, f"Started {tx.run.id}, a review of {subject.head[:12]}.")
        along_with(tx)

    await submission.submit(visit.platform, subject, wish, caller, along_with=record)
    visit.thread.reviewed = True
