"""Which repositories' indexes are kept fresh: those that runs or searches have used lately."""

from datetime import datetime, timedelta

from sqlmodel import Session, col, delete, select, update

from overnight.store import errands, marks
from overnight.store.errands import Kind
from overnight.store.tables import Mark, now

KEPT_FRESH = timedelta(days=7)
MAX_URL_CHARACTERS = 240
"""An errand's name is a workflow's id, which may have 1,000 bytes."""
_USED, _ASKED = "index used/", "index asked/"
_MOST_AT_ONCE = 20
_PRECISION = timedelta(hours=1)
_BETWEEN_HURRIES = timedelta(minutes=1)


def note_use(session: Session, repository: str, url: str, *, is_behind: bool = False) -> None:
    """`is_behind`: a search went without embeddings, which should not wait for the schedule."""
    if len(url) > MAX_URL_CHARACTERS:
        return
    marks.is_due(session, f"{_USED}{repository}\t{url}", _PRECISION)
    marks.first(session, _ASKED + url)
    if is_behind and marks.is_due(session, f"{_ASKED}{url}\thurry", _BETWEEN_HURRIES):
        errands.add(session, Kind.INDEX, url)


def url_of(session: Session, repository: str) -> str | None:
    return next(iter(_used(session, now() - KEPT_FRESH, f"{repository}\t").values()), None)


def ask_for_due(session: Session, every: timedelta) -> None:
    """Those that have waited longest, and only while few are waiting, so that many repositories never flood."""
    waiting = {key for kind, key in map(errands.parse, errands.names(session, due=True)) if kind == Kind.INDEX}
    asked = {mark.name: mark.at for mark in session.exec(select(Mark).where(col(Mark.name).startswith(_ASKED)))}
    urls = set(_used(session, now() - KEPT_FRESH).values()) - waiting
    longest_first = sorted(urls, key=lambda url: (asked.get(_ASKED + url, now()), url))
    for url in longest_first[: max(0, _MOST_AT_ONCE - len(waiting))]:
        if marks.is_due(session, _ASKED + url, every):
            errands.add(session, Kind.INDEX, url)


def abandoned(session: Session, before: datetime) -> set[str]:
    return _used(session, None).keys() - _used(session, before).keys()


def retire(session: Session, repository: str) -> None:
    """For one that is gone or closed to us. Its index stays for now, and the next use brings it back."""
    own = col(Mark.name).startswith(f"{_USED}{repository}\t", autoescape=True)
    session.exec(update(Mark).where(own).values(at=now() - KEPT_FRESH))


def forget(session: Session, repository: str) -> None:
    for mark in session.exec(select(Mark).where(col(Mark.name).startswith(_USED))).all():
        identity, _, url = mark.name.removeprefix(_USED).partition("\t")
        if identity == repository:
            names = (mark.name, _ASKED + url, f"{_ASKED}{url}\thurry")
            session.exec(delete(Mark).where(col(Mark.name).in_(names)))


def _used(session: Session, since: datetime | None, start: str = "") -> dict[str, str]:
    """For each repository, the address by which it was last used."""
    query = select(Mark.name).where(col(Mark.name).startswith(_USED + start, autoescape=True)).order_by(col(Mark.at))
    names = session.exec(query.where(Mark.at >= since) if since else query)
    return dict(name.removeprefix(_USED).partition("\t")[::2] for name in names)
