"""All that workflows and activities know of each other. Temporal sees identifiers and codes, nothing else."""

from dataclasses import dataclass
from enum import StrEnum

TASK_QUEUE = "overnight"
TRAINING_QUEUE = "overnight-training"
RUN_WORKFLOW = "run"
ERRAND_WORKFLOW = "errand"
SCHEDULE_WORKFLOW = "schedule"
WAKE_SIGNAL = "wake"

READ_ORDERS = "read_orders"
HOLD = "hold"
DO_ERRAND = "do_errand"
FIRE = "fire"


class Stage(StrEnum):
    """What a run does next. Each but the last is also the name of the activity that does it."""

    PREPARE = "prepare"
    WORK = "work"
    SUMMARIZE = "summarize"
    VERIFY = "verify"
    PUBLISH = "publish"
    CLOSE = "close"
    DONE = "done"


class Intent(StrEnum):
    GO = "go"
    PAUSE = "pause"
    CANCEL = "cancel"


@dataclass(frozen=True)
class RunRef:
    run_id: str


@dataclass(frozen=True)
class Orders:
    stage: Stage
    intent: Intent
    delay: float = 0
    """Seconds to wait before trying the stage again."""


@dataclass(frozen=True)
class ErrandRef:
    name: str
    hours: float = 2
    """That one turn may take."""


@dataclass(frozen=True)
class ScheduleRef:
    schedule_id: str


@dataclass(frozen=True)
class Firing:
    schedule_id: str
    due: float
    """In seconds since the epoch."""
