"""The index of set-up results that runs share. Each names an image that nothing alters."""

from collections.abc import Sequence
from datetime import timedelta

from sqlmodel import Session, col, delete, func, select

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
    moment, used_at = now(), col(Setup.used_at)
    place = func.row_number().over(partition_by=col(Setup.repo_url), order_by=used_at.desc())
    is_wanted = (used_at > moment - _GRACE) | ((used_at > moment - KEPT_FOR) & (place <= KEPT_FOR_EACH_REPOSITORY))
    images = session.exec(select(Setup.image, is_wanted)).all()
    if overdue := {image for image, wanted in images if not wanted}:
        active = session.exec(select(Run.setup).where(col(Run.phase).in_(queries.ACTIVE)))
        overdue -= {setup.get("image") for setup in active if setup}
        session.exec(delete(Setup).where(col(Setup.image).in_(overdue)))
    return {image for image, _ in images} - overdue
