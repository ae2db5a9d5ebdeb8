"""Making an issue match our records, and our records match what people have taken back on the issue."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, select

from overnight.errors import FORGE_DENIALS, InputError, TransientError
from overnight.forge.base import Forge
from overnight.forge.rest import RefusedError
from overnight.forge.types import Topic
from overnight.runs.platform import Platform
from overnight.runs.triaging import deciding
from overnight.states import Deed, DeedState, TriageState
from overnight.store import errands, triage
from overnight.store.errands import Kind
from overnight.store.tables import Repository, Triage, TriageAction
from overnight.threads import repositories
from overnight.threads.triage import answering, handover, queue, words

_ON_THE_FORGE = "someone on the forge"
_OURS = (DeedState.UNDOING, DeedState.DONE)
_UNSURE = "It was interrupted, and a person may have taken it back since. Accept it to have it done."


async def post(platform: Platform, thread_id: str) -> None:
    def read(session: Session) -> tuple[Triage, Repository, list[TriageAction]]:
        row = session.exec(select(Triage).filter_by(thread_id=thread_id)).one()
        actions = sorted(triage.actions(session, row.id), key=lambda each: list(Deed).index(each.deed))
        return row, session.get_one(Repository, row.repository_key), actions

    row, repository, actions = await platform.database.read(read)
    async with repositories.reach(platform, repository) as forge:
        site = repositories.site_of(platform, repository)
        handles = (await repositories.names(platform, site)).handles if site else ()
        if not (topic := await queue.read_issue(platform, forge, row)):
            return
        issue = _Issue(platform, forge, row, topic, handles, actions)
        if any(each.deed == Deed.COMMENT for each in actions):
            issue.comment_id = await _find_comment(forge, row)
        await platform.database.write(issue.notice)
        # What is taken back goes first, as it may be in the way of what replaces it, and in reverse.
        undoing = [each for each in reversed(actions) if each.state == DeedState.UNDOING]
        for action in undoing + [each for each in actions if each.state != DeedState.UNDOING]:
            await issue.settle(action)
    await platform.database.write(lambda session: answering.answer(session, issue.row))
    await handover.follow(platform, repository, issue.row)
    if issue.refusal:
        raise issue.refusal


async def _find_comment(forge: Forge, row: Triage) -> int | None:
    comments = await forge.comments(row.number)
    if row.comment_id:
        return next((each.id for each in comments if each.id == row.comment_id), None)
    # The reply that had its id may have been lost. Anyone can copy the mark.
    own = (await forge.login()).lower()
    marked = [each for each in comments if each.text.rstrip().endswith(words.MARK)]
    return next((each.id for each in marked if each.author.login.lower() == own), None)


@dataclass
class _Issue:
    platform: Platform
    forge: Forge
    row: Triage
    topic: Topic
    handles: Collection[str]
    actions: list[TriageAction]
    comment_id: int | None = None
    refusal: InputError | None = None
    """Of an undo, which is tried again until the token is mended."""

    def notice(self, session: Session) -> None:
        row = self.row = triage.get(session, self.row.id, lock=True)
        row.is_open = self.topic.is_open
        for action in triage.actions(session, row.id):
            if action.state == DeedState.DONE and not self._shows(action):
                if action.deed == Deed.COMMENT and row.owes_answer:
                    # No delivery tells of a deleted comment, so it went before they asked for another.
                    action.state = DeedState.WANTED
                    errands.add(session, Kind.TRIAGE, row.thread_id)
                    continue
                action.state, action.by = DeedState.UNDONE, _ON_THE_FORGE
                values: dict[Deed, dict[str, Any]] = {
                    Deed.LABEL: {"labels": [name for name in row.value("labels") or () if name != action.value]},
                    Deed.ASSIGN: {"owner": None},
                    Deed.CLOSE: {"duplicate_of": None},
                }
                deciding.overrule(row, values.get(action.deed, {}), _ON_THE_FORGE, "It was taken back on the issue.")

    async def settle(self, action: TriageAction) -> None:
        is_decided = self.row.assessment and not self.row.is_pending
        stands = self.row.state in (TriageState.SUGGESTED, TriageState.ACCEPTED)
        try:
            if action.state == DeedState.UNDOING:
                await self._undo(action)
            elif action.state in (DeedState.WANTED, DeedState.BEGUN) and stands:
                await self._do(action)
            elif action.state == DeedState.DONE and action.deed == Deed.COMMENT and self.comment_id and is_decided:
                await self._write_comment(action)
        except (InputError, RefusedError) as error:
            state = DeedState.DONE if action.state in _OURS else DeedState.REFUSED
            if action.state == DeedState.UNDOING and isinstance(error, InputError) and error.code in FORGE_DENIALS:
                state, self.refusal = DeedState.UNDOING, error
            await self._move(action, state, error.message)

    def _shows(self, action: TriageAction) -> bool:
        return {
            Deed.LABEL: action.value.lower() in self.topic.labels,
            Deed.ASSIGN: action.value.lower() in self.topic.assignees,
            Deed.COMMENT: self.comment_id is not None,
            Deed.CLOSE: not self.topic.is_open,
        }[action.deed]

    async def _do(self, action: TriageAction) -> None:
        if self._shows(action):
            is_ours = action.state == DeedState.BEGUN or action.deed == Deed.COMMENT
            await self._move(action, DeedState.DONE if is_ours else DeedState.NEEDLESS)
        elif action.state == DeedState.BEGUN and await self._may_have_been_there(action):
            await self._move(action, DeedState.REFUSED, _UNSURE)
        elif objection := await self._objection(action):
            await self._move(action, DeedState.REFUSED, objection)
        elif await self._move(action, DeedState.BEGUN):
            try:
                await self._set(action, present=True)
            except TransientError as error:
                await self._recover(action, error)
                raise
            await self._read_back(action)
            if self._shows(action):
                await self._move(action, DeedState.DONE)
            else:
                await self._move(action, DeedState.REFUSED, self._ignored)

    async def _may_have_been_there(self, action: TriageAction) -> bool:
        """We read the history only of labels and assignees. The rest is in doubt, and a person's correction wins."""
        if not (kind := {Deed.LABEL: "label", Deed.ASSIGN: "assignment"}.get(action.deed)):
            return True
        markings = await self.forge.markings(self.row.number)
        return any((each.kind, each.text.lower()) == (kind, action.value.lower()) for each in markings)

    async def _recover(self, action: TriageAction, error: TransientError) -> None:
        """Find out whether it arrived, while nobody has had the time to take it back."""
        # A forge that says when to come back has turned the request away, and would turn these away too.
        if not error.retry_after:
            self.topic = await self.forge.topic(self.row.number)
            if action.deed == Deed.COMMENT:
                self.comment_id = await _find_comment(self.forge, self.row)
        await self._move(action, DeedState.DONE if self._shows(action) else DeedState.WANTED)

    async def _undo(self, action: TriageAction) -> None:
        closing = next((each for each in self.actions if each.deed == Deed.CLOSE and each.state in _OURS), None)
        if action.deed == Deed.COMMENT and closing and self._shows(closing):
            await self._move(action, closing.state, "It stays while the issue is closed, since it says why.")
            return
        if self._shows(action):
            await self._set(action, present=False)
            await self._read_back(action)
        if self._shows(action):
            await self._move(action, DeedState.DONE, self._ignored)
        elif not await self._move(action, DeedState.UNDONE):
            # A person has asked for it again meanwhile, and it was we who took it off.
            action.state = DeedState.BEGUN
            await self._move(action, DeedState.WANTED)

    @property
    def _ignored(self) -> str:
        return f"{self.forge.name} ignored it. Check the token's rights."

    async def _set(self, action: TriageAction, *, present: bool) -> None:
        forge, number = self.forge, self.row.number
        match action.deed:
            case Deed.LABEL:
                await forge.set_label(number, action.value, present)
            case Deed.ASSIGN:
                await forge.set_assignee(number, action.value, present)
            case Deed.CLOSE:
                await forge.set_open(number, not present)
            case Deed.COMMENT if present:
                text = words.comment(self.row)
                self.comment_id, action.digest = await forge.comment(number, text), _digest(text)
            case Deed.COMMENT if self.comment_id:
                await forge.delete_comment(self.comment_id)
                self.comment_id = None

    async def _read_back(self, action: TriageAction) -> None:
        """Forges drop some changes without a word."""
        if action.deed != Deed.COMMENT:
            self.topic = await self.forge.topic(self.row.number)

    async def _write_comment(self, action: TriageAction) -> None:
        if self.comment_id and action.digest != _digest(text := words.comment(self.row)):
            await self.forge.edit_comment(self.comment_id, text)
            action.digest = _digest(text)
            await self._move(action, DeedState.DONE)

    async def _objection(self, action: TriageAction) -> str | None:
        """Asked at the last moment, since settings and issues change while a deed waits."""
        if action.deed not in self.platform.settings.triage_may_apply:
            return "OVERNIGHT_TRIAGE_MAY_APPLY does not allow it."
        if not action.by and not self.topic.is_open:
            return "The issue has been closed."
        match action.deed:
            case Deed.LABEL:
                return await self._objection_to_label(action.value)
            case Deed.ASSIGN if action.value.lower() in self.handles:
                return "Assigning Overnight would start an agent."
            case Deed.ASSIGN if not action.by and self.topic.assignees:
                return "Someone is assigned already."
            case Deed.ASSIGN if await self.forge.access(action.value) != "write":
                return f"{action.value} may not write to the repository."
            case Deed.CLOSE:
                return await self._objection_to_closing(action)
        return None

    async def _objection_to_label(self, name: str) -> str | None:
        # GitHub would make a label that it does not have.
        label = next((each for each in await self.forge.labels() if each.name == name), None)
        if not label or name.lower() == self.platform.settings.label.lower():
            return "The repository has no such label that triage may use."
        scope = name.lower().rpartition("/")[0]
        is_taken = label.exclusive and scope and any(each.rpartition("/")[0] == scope for each in self.topic.labels)
        return "It would replace another label of its scope." if is_taken else None

    async def _objection_to_closing(self, action: TriageAction) -> str | None:
        if not self.comment_id:
            return "There is no comment that says why."
        if not (original := self.row.value("duplicate_of")):
            return "It is no longer taken for a duplicate."
        # It may have been closed in favour of this very issue, or the fault may be back.
        return None if action.by or (await self.forge.topic(original)).is_open else f"#{original} is closed."

    async def _move(self, action: TriageAction, state: DeedState, problem: str | None = None) -> bool:
        """Unless a person has changed their mind since it was read."""

        def record(session: Session) -> bool:
            row = triage.get(session, self.row.id, lock=True)
            row.is_open = self.topic.is_open
            if action.deed == Deed.COMMENT:
                row.comment_id = self.row.comment_id = self.comment_id
            now = session.get_one(TriageAction, (action.triage_id, action.deed, action.value))
            if is_same := now.state == action.state:
                now.state, now.problem, now.digest = state, problem, action.digest
            return is_same

        if is_moved := await self.platform.database.write(record):
            action.state = state
        return is_moved


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
