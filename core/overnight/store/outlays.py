"""Running totals of spending. The dashboard polls them, and a budget for the installation reads one at every step."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import text
from sqlmodel import Session, col, delete, func, select

from overnight.store.tables import Outlay, now

MONTH, HOUR = "%Y-%m", "%Y-%m-%d %H"
# Both databases take it as it is, which spares every step the building of a statement.
_ADD = (
    "INSERT INTO outlay (period, repository, usd) {} "
    "ON CONFLICT (period, repository) DO UPDATE SET usd = outlay.usd + excluded.usd"
)
_CHARGE = text(_ADD.format("VALUES (:month, :repository, :usd), (:hour, :repository, :usd)"))
_COPY = text(_ADD.format("SELECT period, :new, usd FROM outlay WHERE repository = :old"))


def add(session: Session, repository: str, usd: float) -> None:
    periods = {"month": (moment := now()).strftime(MONTH), "hour": moment.strftime(HOUR)}
    session.connection().execute(_CHARGE, {"repository": repository, "usd": usd, **periods})


def of_month(session: Session, repositories: Collection[str] | None = None) -> float:
    return _total(session, [now().strftime(MONTH)], repositories)


def of_day(session: Session, repositories: Collection[str] | None) -> float:
    """This hour and the 23 before it."""
    moment = now()
    return _total(session, [(moment - timedelta(hours=back)).strftime(HOUR) for back in range(24)], repositories)


def move(session: Session, old: str, new: str) -> None:
    session.connection().execute(_COPY, {"old": old, "new": new})
    session.exec(delete(Outlay).filter_by(repository=old))


def forget_earlier_months(session: Session) -> None:
    session.exec(delete(Outlay).where(col(Outlay.period) < (now() - timedelta(days=1)).strftime(MONTH)))


def _total(session: Session, periods: list[str], repositories: Collection[str] | None) -> float:
    query = select(func.sum(Outlay.usd)).where(col(Outlay.period).in_(periods))
    query = query if repositories is None else query.where(col(Outlay.repository).in_(repositories))
    return session.exec(query).one() or 0.0
