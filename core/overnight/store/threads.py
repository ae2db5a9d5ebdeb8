"""The records of repositories on forges, and of their issues and pull requests."""

from sqlmodel import Session

from overnight.store.database import insert_into
from overnight.store.tables import Repository, Thread


def repository_key(site: str, number: int) -> str:
    return f"{site.partition('://')[2].lower()}/{number}"


def thread_id(repository: Repository, number: int) -> str:
    return f"{repository.key}#{number}"


def repository(session: Session, site: str, number: int, name: str) -> Repository:
    """Its record, made if need be. A known one keeps its name until the forge confirms another."""
    key = repository_key(site, number)
    if not session.get(Repository, key):
        _add(session, Repository(key=key, site=site, name=name))
    return session.get_one(Repository, key)


def thread(session: Session, repository: Repository, number: int) -> Thread:
    id = thread_id(repository, number)
    if not session.get(Thread, id):
        _add(session, Thread(id=id, repository_key=repository.key, number=number))
    return session.get_one(Thread, id)


def _add(session: Session, row: Repository | Thread) -> None:
    session.exec(insert_into(session, type(row)).values(row.model_dump()).on_conflict_do_nothing())
