"""Small jobs besides runs. Each has a name, is done by one workflow at a time, and is safe to repeat."""

from collections.abc import Sequence
from enum import StrEnum

from sqlmodel import Session, col, delete, select, update

from overnight.store import outbox
from overnight.store.database import insert_into
from overnight.store.tables import Errand


class Kind(StrEnum):
    LOOK = "look"
    """Read a thread, and act on what is new in it."""
    REPORT = "report"
    """Write a thread's status comment, and the replies that are owed in it."""
    REVIEW = "review"
    """Make a pull request's check, comments and summary match its reviews."""
    BACKLOG = "backlog"
    """Copy a repository's issues, and start triaging the next ones in its queue."""
    TRIAGE = "triage"
    """Make an issue match its triage."""
    POLL = "poll"
    """Ask a repository which of its threads have changed."""
    TEND = "tend"
    """Check a repository's name, the pull requests that we follow in it, and whether merged ones were reverted."""
    SYNC = "sync"
    """Ask GitHub which repositories the App has."""
    RECOVER = "recover"
    """Ask GitHub for the deliveries that never arrived."""
    NOTIFY = "notify"
    SWEEP = "sweep"
    """Take a repository's sweep one move further."""
    SCHEDULES = "schedules"
    """Read the schedules in a repository's own file."""
    INDEX = "index"
    """Bring a repository's search index up to date."""
    LEARN = "learn"
    """Take a repository's learning cycle to its end."""
    PROJECT = "project"
    """Take a project one move further."""
    TRAIN = "train"
    """Train one adapter. Only trainers do it."""


def add(session: Session, kind: Kind, key: str) -> str:
    name = f"{kind}:{key}"
    again = {"asked": Errand.asked + 1, "waiting": False}
    row = insert_into(session, Errand).values(name=name, asked=1, failures=0, waiting=False)
    session.exec(row.on_conflict_do_update(index_elements=["name"], set_=again))
    outbox.add(session, name)
    return name


def drop(session: Session, kind: Kind, key: str) -> None:
    session.exec(delete(Errand).filter_by(name=f"{kind}:{key}"))


def failures(session: Session, kind: Kind, key: str) -> int:
    """In a row, before this try."""
    return errand.failures if (errand := session.get(Errand, f"{kind}:{key}")) else 0


def parse(name: str) -> tuple[Kind, str]:
    kind, _, key = name.partition(":")
    return Kind(kind), key


def is_errand(workflow: str) -> bool:
    return ":" in workflow


def finish(session: Session, errand: Errand) -> None:
    """Unless it has been asked for since `errand` was read."""
    session.exec(delete(Errand).filter_by(name=errand.name, asked=errand.asked))
    session.exec(update(Errand).filter_by(name=errand.name).values(failures=0))


def put_off(session: Session, errand: Errand, failures: int) -> None:
    unchanged = col(Errand.asked) == errand.asked
    session.exec(update(Errand).filter_by(name=errand.name).values(failures=failures, waiting=unchanged))


def names(session: Session, *, due: bool = False) -> Sequence[str]:
    return session.exec(select(Errand.name).filter_by(waiting=False) if due else select(Errand.name)).all()


def any_due(session: Session) -> bool:
    """An index can wait until the stack is next up."""
    return any(parse(name)[0] != Kind.INDEX for name in names(session, due=True))
