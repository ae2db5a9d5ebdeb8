"""The index of set-up results that runs share. Each names an image that nothing alters."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from sqlmodel import Session, col, select

from overnight.store import queries
from overnight.store.tables import Run, Setup, now

IMAGE_PREFIX = "setup-"
KEPT_FOR = timedelta(days=7)
KEPT_FOR_EACH_REPOSITORY = 3
# A result is chosen, or recorded, a little before its run says that it uses it.
_GRACE = timedelta(minutes=30)


def of_repository(session: Session, repo_url: str) -> Sequence[Setup]:
    """Newest first."""
    return session.exec(select(Setup).filter_by(repo_url=repo_url).order_by(col(Setup.created_at).desc())).all()


def touch(session: Session, image: str) -> None:
    if found := session.get(Setup, image):
        found.used_at = now()


def evict(session: Session) -> set[str]:
    """Returns the images that stay."""
    active = session.exec(select(Run.setup).where(col(Run.id).in_(queries.active_run_ids(session))))
    in_use = {setup.get("image") for setup in active if setup}
    kept: set[str] = set()
    counts: Counter[str] = Counter()
    for row in session.exec(select(Setup).order_by(col(Setup.used_at).desc())).all():
        counts[row.repo_url] += 1
        allowance = KEPT_FOR if counts[row.repo_url] <= KEPT_FOR_EACH_REPOSITORY else _GRACE
        if row.image in in_use or now() - row.used_at < allowance:
            kept.add(row.image)
        else:
            session.delete(row)
    return kept
