"""The records. SQL is the truth: a run that Temporal has lost can be started again from these."""

from overnight.store.tables.base import now
from overnight.store.tables.forges import Delivery, GithubApp, Heard, Repository, Thread
from overnight.store.tables.installation import AllowedHost, ApiKey, DataKey, Errand, Hook, Mark, Notice, Secret, Wakeup
from overnight.store.tables.runs import (
    Agent,
    Artifact,
    Checkpoint,
    Conversation,
    Event,
    Input,
    Message,
    Run,
    Setup,
    Slot,
    Snapshot,
    Toolset,
)

__all__ = [
    "Agent",
    "AllowedHost",
    "ApiKey",
    "Artifact",
    "Checkpoint",
    "Conversation",
    "DataKey",
    "Delivery",
    "Errand",
    "Event",
    "GithubApp",
    "Heard",
    "Hook",
    "Input",
    "Mark",
    "Message",
    "Notice",
    "Repository",
    "Run",
    "Secret",
    "Setup",
    "Slot",
    "Snapshot",
    "Thread",
    "Toolset",
    "Wakeup",
    "now",
]
