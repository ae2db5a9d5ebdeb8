"""The records. SQL is the truth: a run that Temporal has lost can be started again from these."""

from overnight.store.tables.base import now
from overnight.store.tables.exams import Exam
from overnight.store.tables.forges import Delivery, GithubApp, Heard, Repository, Thread
from overnight.store.tables.installation import AllowedHost, DataKey, Errand, Hook, Mark, Notice, Secret, Wakeup
from overnight.store.tables.learning import Cycle, Decision, Episode, Learner, Lesson, Rule, Version
from overnight.store.tables.projects import Batch, Dependency, Project, ProjectSpend, ProjectTask
from overnight.store.tables.reviews import Finding, Review, ReviewPiece
from overnight.store.tables.runs import (
    Agent,
    Artifact,
    Checkpoint,
    Conversation,
    Event,
    Friction,
    Input,
    Message,
    Run,
    Setup,
    Slot,
    Snapshot,
    Step,
    Toolset,
)
from overnight.store.tables.sweeps import Proposal, Schedule, Sweep, SweepTerms
from overnight.store.tables.team import ApiKey, Audit, Budget, ForgeAccess, Identity, Member, SignIn, Spend, Stored
from overnight.store.tables.triage import Backlog, Issue, Triage, TriageAction
from overnight.store.tables.weights import Adapter, Rollout

__all__ = [
"Batch","Dependency","Project","ProjectSpend","ProjectTask",
    "Adapter",
    "Agent",
    "AllowedHost",
    "ApiKey",
    "Artifact",
    "Audit",
    "Backlog",
    "Budget",
    "Checkpoint",
    "Conversation",
    "Cycle",
    "DataKey",
    "Decision",
    "Delivery",
    "Episode",
    "Errand",
    "Event",
    "Exam",
    "Finding",
    "ForgeAccess",
    "Friction",
    "GithubApp",
    "Heard",
    "Hook",
    "Identity",
    "Input",
    "Issue",
    "Learner",
    "Lesson",
    "Mark",
    "Member",
    "Message",
    "Notice",
    "Proposal",
    "Repository",
    "Review",
    "ReviewPiece",
    "Rollout",
    "Rule",
    "Run",
    "Schedule",
    "Secret",
    "Setup",
    "SignIn",
    "Slot",
    "Snapshot",
    "Spend",
    "Step",
    "Stored",
    "Sweep",
    "SweepTerms",
    "Thread",
    "Toolset",
    "Triage",
    "TriageAction",
    "Version",
    "Wakeup",
    "now",
]
