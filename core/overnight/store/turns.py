"""One attempt's right to do an errand, which ends when a later attempt claims it."""

from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, delete, select

from overnight.errors import FencedError
from overnight.store.database import upsert
from overnight.store.tables import Errand, Mark, now


@dataclass(frozen=True)
class Turn:
    """Known by when it began. A count on the errand's row would start over each time that the errand is done."""

    errand: Errand
    began: datetime

    @classmethod
    def claim(cls, session: Session, name: str) -> "Turn | None":
        """None if there is nothing to do."""
        # First, since that waits for a transaction in which the turn before may be finishing the errand.
        upsert(session, mark := Mark(name=_mark(name), at=now()))
        if errand := session.get(Errand, name):
            return cls(errand, mark.at)
        _release(session, name)
        return None

    def check(self, session: Session) -> None:
        """No later turn can begin until this transaction has ended."""
        own = select(Mark.name).filter_by(name=_mark(self.errand.name), at=self.began)
        if not session.exec(own.with_for_update()).first():
            raise FencedError("fenced", "A later attempt has taken this errand over.")

    def end(self, session: Session) -> None:
        _release(session, self.errand.name)


def _release(session: Session, name: str) -> None:
    session.exec(delete(Mark).filter_by(name=_mark(name)))


def _mark(name: str) -> str:
    return f"turn/{name}"
