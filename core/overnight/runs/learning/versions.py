"""A version's moves: to a trial, to all decisions, and back. Call each under the repository's lock."""

from sqlmodel import Session

from overnight.errors import ConflictError
from overnight.states import VersionState as State
from overnight.store import learning
from overnight.store.tables import Version, now


def promote(session: Session, version: Version, reason: str) -> None:
    if version.state == State.LIVE:
        return
    if version.state == State.CANDIDATE:
        raise ConflictError("version_busy", "It is still being evaluated. Try again when its cycle has ended.")
    if live := learning.version_in(session, version.repository, version.skill, State.LIVE):
        live.state = State.SUPERSEDED
    if version.state != State.TRIAL:
        _end_trial(session, version)
    version.state, version.reason, version.promoted_at = State.LIVE, reason, now()


def roll_back(session: Session, version: Version, reason: str) -> None:
    """The version that was live before it takes over, or else the prior."""
    if version.state == State.ROLLED_BACK:
        return
    if version.state not in (State.TRIAL, State.LIVE):
        raise ConflictError("version_unused", f"It is `{version.state}`. Only one on trial or live can be rolled back.")
    was_live, version.state, version.reason = version.state == State.LIVE, State.ROLLED_BACK, reason
    if was_live:
        _end_trial(session, version)
        earlier = [
            each
            for each in learning.versions(session, version.repository, version.skill)
            if each.state == State.SUPERSEDED
        ]
        if last := max(earlier, key=lambda each: each.promoted_at or each.created_at, default=None):
            last.state = State.LIVE


def _end_trial(session: Session, version: Version) -> None:
    if trial := learning.version_in(session, version.repository, version.skill, State.TRIAL):
        trial.state, trial.reason = State.ROLLED_BACK, "The version that it was being compared with was replaced."
