"""How a run looks from outside."""

from enum import StrEnum


class Status(StrEnum):
    CREATING = "CREATING"
    RUNNING = "RUNNING"
    FINISHED = "FINISHED"
    ERROR = "ERROR"
    CANCELLED = "CANCELLED"


class Phase(StrEnum):
    QUEUED = "queued"
    PREPARING = "preparing"
    WORKING = "working"
    VERIFYING = "verifying"
    PUBLISHING = "publishing"
    PAUSED = "paused"
    DONE = "done"
