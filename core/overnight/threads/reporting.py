"""Making a thread's status comment, and the replies in its review threads, match the records."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sqlmodel import Session, col, select, update

from overnight.forge.base import Forge
from overnight.forge.markdown import fit, mark, prose
from overnight.runs.platform import Platform
from overnight.states import InputState, Phase
from overnight.store import inbox, queries
from overnight.store.tables import Agent, Heard, Repository, Run, Thread
from overnight.text import clip
from overnight.threads import repositories, status, writing

_REPLY_BYTES = 20_000
_SUMMARY_CHARACTERS = 1500


@dataclass(frozen=True)
class _Reply:
    thread: int
    keys: list[str]
    text: str

    @property
    def mark(self) -> str:
        return mark(f"reply={self.keys[-1]}")


async def report(platform: Platform, thread_id: str) -> None:
    def read(session: Session) -> tuple[Thread, Repository, str, list[_Reply]]:
        thread = session.get_one(Thread, thread_id)
        agent = session.get(Agent, thread.agent_id) if thread.agent_id else None
        run = session.get_one(Run, agent.latest_run_id) if agent else None
        text = status.compose(agent, run, thread.note, platform.settings) if agent or thread.note else ""
        owed = _owed(session, thread, agent) if agent and not agent.deleted else []
        return thread, session.get_one(Repository, thread.repository_key), text, owed

    thread, repository, text, owed = await platform.database.read(read)
    digest = writing.digest(text)
    if not text or (digest == thread.status_digest and not owed):
        return
    async with repositories.reach(platform, repository) as forge:
        await _reply(platform, forge, thread, owed)
        if digest != thread.status_digest:
            values = {
                "status_id": await writing.show(forge, thread.number, thread.status_id, text, status.MARK),
                "status_digest": digest,
            }
            await platform.database.write(lambda s: s.exec(update(Thread).filter_by(id=thread_id).values(values)))


async def _reply(platform: Platform, forge: Forge, thread: Thread, owed: Sequence[_Reply]) -> None:
    said = {each.key: each for each in await forge.reviews(thread.number)} if owed else {}
    for reply in owed:
        # The comment may have been deleted meanwhile.
        place = next((said[key].place for key in reply.keys if key in said), None)
        if place and not any(each.text.rstrip().endswith(reply.mark) for each in said.values()):
            text = f"{fit(reply.text, _REPLY_BYTES)}\n\n{reply.mark}"
            await writing.unless_refused(forge.reply(thread.number, place, text))
        await platform.database.write(partial(_mark_replied, thread_id=thread.id, keys=reply.keys))


def _owed(session: Session, thread: Thread, agent: Agent) -> list[_Reply]:
    """One for each review thread, once the work on its comments is on the branch."""
    query = select(Heard).where(Heard.thread_id == thread.id, col(Heard.reply_to).is_not(None))
    if (
        not (heard := session.exec(query.order_by(col(Heard.created_at), col(Heard.key))).all())
        or agent.unpublished_commit
    ):
        return []
    runs = queries.all_runs(session, agent.id)
    by_thread: dict[int, dict[str, Sequence[Run]]] = {}
    for each in heard:
        given = inbox.find(session, agent.id, each.input_key or "")
        if given and given.state in (InputState.DONE, InputState.UNFINISHED) and each.reply_to:
            worked = _until_published(runs[[run.id for run in runs].index(given.run_id) :])
            # After a run that broke off, only the agent can say whether a later one got to the comment.
            is_answered = any(each.key.partition("/")[2] in run.replies for run in worked)
            if worked and (given.state == InputState.DONE or is_answered):
                by_thread.setdefault(each.reply_to, {})[each.key] = worked
    return [_Reply(number, list(comments), _answer(comments)) for number, comments in by_thread.items()]


def _until_published(runs: Sequence[Run]) -> Sequence[Run]:
    runs = [run for run in runs if not run.verify_only]
    ends = (index for index, run in enumerate(runs) if run.phase == Phase.DONE and run.settled and not run.error_code)
    return runs[: next(ends, -1) + 1]


def _answer(comments: dict[str, Sequence[Run]]) -> str:
    replies = [
        next((run.replies[number] for run in reversed(runs) if number in run.replies), "")
        for number, runs in ((key.partition("/")[2], runs) for key, runs in comments.items())
    ]
    runs = list(comments.values())[-1]
    words = "\n\n".join(dict.fromkeys(filter(None, replies))) or clip(runs[0].result or "", _SUMMARY_CHARACTERS)
    receipt = runs[-1].verification or {}
    proof = f"Commit {receipt['commit']}: `{receipt['verdict']}`." if receipt.get("commit") else "Nothing was changed."
    return f"{prose(words)}\n\n{proof}".strip()


def _mark_replied(session: Session, thread_id: str, keys: list[str]) -> None:
    session.exec(update(Heard).where(col(Heard.thread_id) == thread_id, col(Heard.key).in_(keys)).values(reply_to=None))
