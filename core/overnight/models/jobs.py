"""Which model does which job, which ones stand in for it, and what is known about each."""

from enum import StrEnum
from typing import NamedTuple

from overnight.settings import Settings


class Purpose(StrEnum):
    CODE = "code"
    PLAN = "plan"
    REVIEW = "review"
    TRIAGE = "triage"
    APPLY = "apply"
    RERANK = "rerank"
    EMBED = "embed"


CONVERSATIONS = (Purpose.CODE, Purpose.PLAN, Purpose.REVIEW, Purpose.TRIAGE)
"""The jobs that the default model takes. For the others it is too dear, or the wrong kind of model."""


class Line(NamedTuple):
    """What a request's cost is put down to."""

    purpose: Purpose
    model: str


def model_for(settings: Settings, purpose: Purpose) -> str | None:
    """The name as it was written. None when no model has this job."""
    return next(iter(_listed(settings, purpose)), None)


def fallbacks_for(settings: Settings, purpose: Purpose) -> tuple[str, ...]:
    """In the order in which they are tried."""
    shared = settings.fallback_model if purpose in CONVERSATIONS else ()
    return tuple(dict.fromkeys((*_listed(settings, purpose)[1:], *shared)))


def models_for(settings: Settings, purpose: Purpose) -> tuple[str, ...]:
    """The job's model, then its fallbacks."""
    first = model_for(settings, purpose)
    return tuple(dict.fromkeys((first, *fallbacks_for(settings, purpose)))) if first else ()


def setting_of(purpose: Purpose) -> str:
    return f"{purpose}_model"


def _listed(settings: Settings, purpose: Purpose) -> tuple[str, ...]:
    own: tuple[str, ...] = getattr(settings, setting_of(purpose))
    if own or purpose not in CONVERSATIONS:
        return own
    if purpose == Purpose.PLAN:
        return _listed(settings, Purpose.CODE)
    return (settings.model,) if settings.model else settings.code_model
