"""The hosts that the operator has allowed with `overnight allow`."""

from sqlmodel import Session, select

from overnight.store.database import take_turns
from overnight.store.tables import AllowedHost


def listed(session: Session) -> frozenset[str]:
    return frozenset(session.exec(select(AllowedHost.host)))


def allow(session: Session, host: str, by: str) -> None:
    take_turns(session.connection(), "allowed hosts")
    if not session.get(AllowedHost, host):
        session.add(AllowedHost(host=host, created_by=by))


def disallow(session: Session, host: str) -> None:
    if found := session.get(AllowedHost, host):
        session.delete(found)
