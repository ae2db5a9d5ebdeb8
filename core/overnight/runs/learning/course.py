"""What the cycle needs to know of a skill. It never looks inside a version."""

from dataclasses import dataclass
from typing import Any, Protocol

from sqlmodel import Session

from overnight.learning.gates import Gate
from overnight.store.tables import Version


@dataclass(frozen=True)
class Trained:
    content: dict[str, Any]
    examples: int


class Failed(str):
    """Why there is no result, if that is a fault. The cycle reports it, and goes on with the other skills."""


class Unfinished(Exception):
    """Its words say what a course waits for. It is asked again when its errand is woken, and keeps its own place."""


class Course(Protocol):
    """Each method returns its result, or a sentence on why there is none yet."""

    async def train(self) -> Trained | str:
        """It may take long, and holds no transaction meanwhile."""

    async def evaluate(self, candidate: Version) -> list[Gate] | str:
        """On what it was not trained on."""

    def judge(self, session: Session, trial: Version) -> list[Gate] | str:
        """On what has happened since its release."""
