"""How a run looks from outside."""

from enum import StrEnum
from typing import Literal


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
    SUMMARIZING = "summarizing"
    VERIFYING = "verifying"
    PUBLISHING = "publishing"
    WAITING = "waiting"
    PAUSED = "paused"
    DONE = "done"


RESTING = (Phase.WAITING, Phase.PAUSED)
"""Phases in which a run does nothing, and holds no process, until a person acts."""


class InputState(StrEnum):
    UNREAD = "unread"
    OPEN = "open"
    DONE = "done"
    UNFINISHED = "unfinished"
    """Its run ended without a verdict."""
    WITHDRAWN = "withdrawn"
    """Its run was cancelled before the model got it."""


class DeliveryState(StrEnum):
    NEW = "new"
    QUEUED = "queued"
    HANDLED = "handled"
    IGNORED = "ignored"
    FAILED = "failed"


class Outcome(StrEnum):
    """What became of a pull request."""

    MERGED = "merged"
    MERGED_AFTER_EDITS = "merged_after_edits"
    CLOSED = "closed"
    REVERTED = "reverted"


STILL_MERGED = (Outcome.MERGED, Outcome.MERGED_AFTER_EDITS)


class Role(StrEnum):
    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)


class Group(StrEnum):
    """What an agent means for the person who looks after it."""

    NEEDS_YOU = "needs_you"
    WORKING = "working"
    READY = "ready"
    DONE = "done"


class Trade(StrEnum):
    """Which role of the one loop an agent plays."""

    CODER = "coder"
    REVIEWER = "reviewer"
    TRIAGER = "triager"
    REPRODUCER = "reproducer"
    APPRENTICE = "apprentice"
    """A coder that tries an earlier task again, for training or evaluation."""
    SCOUT = "scout"
    EXAMINEE = "examinee"
    """A coder whose work is scored on hidden tests."""
    PLANNER = "planner"
    WORKER = "worker"
    """A coder that publishes to its project's queue."""
    JUDGE = "judge"
    REFEREE = "referee"
    QUEUE = "queue"
    """A project's merge queue. It calls no model, and each batch is a run."""


ReviewMode = Literal["auto", "silent", "request"]


class Severity(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    def reaches(self, other: "Severity") -> bool:
        return list(Severity).index(self) >= list(Severity).index(other)


class FindingState(StrEnum):
    OPEN = "open"
    HELD = "held"
    """The repository has learned that people would not want it."""
    FIXED = "fixed"
    DISMISSED = "dismissed"


class FindingOutcome(StrEnum):
    """What had become of a finding when its pull request ended."""

    FIXED = "fixed"
    DISMISSED = "dismissed"
    REACTED = "reacted"
    IGNORED = "ignored"
    ABANDONED = "abandoned"
    """The pull request was closed without a merge."""


class Share(StrEnum):
    """A part of the budget for sweeps. Each but the reserve is also the name of the scout that finds its work."""

    SECURITY = "security"
    TECH_DEBT = "tech_debt"
    BUGS = "bugs"
    BACKLOG = "backlog"
    RESERVE = "reserve"

    @property
    def spender(self) -> str:
        """The name under which its agents are made, and its money is spent."""
        return f"sweeps:{self}"


SCOUTS = (Share.SECURITY, Share.TECH_DEBT, Share.BUGS, Share.BACKLOG)
SWEEPERS = tuple(share.spender for share in Share)


class SweepState(StrEnum):
    SCOUTING = "scouting"
    WORKING = "working"
    DONE = "done"
    FAILED = "failed"


class ProposalState(StrEnum):
    PROPOSED = "proposed"
    APPROVED = "approved"
    HELD = "held"
    """The repository has learned that people would not want it."""
    NEEDS_PERSON = "needs_person"
    """No agent is ever given it."""
    WORKING = "working"
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"
    DISMISSED = "dismissed"
    FAILED = "failed"
    GONE = "gone"
    """Its scout stopped finding it before it was worked on."""


TriageMode = Literal["auto", "request"]


class TriageState(StrEnum):
    QUEUED = "queued"
    HELD = "held"
    """It came from an outsider after the day's limit or the budget, so it waits for a person to ask."""
    RUNNING = "running"
    FAILED = "failed"
    SUGGESTED = "suggested"
    ACCEPTED = "accepted"
    DISMISSED = "dismissed"


class IssueKind(StrEnum):
    BUG = "bug"
    FEATURE = "feature"
    QUESTION = "question"
    DOCS = "docs"
    CHORE = "chore"
    SPAM = "spam"


class Priority(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    URGENT = "urgent"


class Size(StrEnum):
    SMALL = "small"
    MEDIUM = "medium"
    LARGE = "large"


class Deed(StrEnum):
    """What triage can do to an issue, in the order in which it does."""

    LABEL = "label"
    ASSIGN = "assign"
    COMMENT = "comment"
    CLOSE = "close"


class DeedState(StrEnum):
    WANTED = "wanted"
    BEGUN = "begun"
    """The forge may have it already."""
    DONE = "done"
    NEEDLESS = "needless"
    """It was so before, and so is not ours to undo."""
    REFUSED = "refused"
    UNDOING = "undoing"
    UNDONE = "undone"


class Skill(StrEnum):
    """What a version is a version of. The first three are when to speak of something."""

    FINDINGS = "findings"
    TRIAGE = "triage"
    PROPOSALS = "proposals"
    RULES = "rules"
    WEIGHTS = "weights"


SPEAKING = (Skill.FINDINGS, Skill.TRIAGE, Skill.PROPOSALS)


class AdapterState(StrEnum):
    PRACTISING = "practising"
    TRAINING = "training"
    READY = "ready"
    NEEDLESS = "needless"
    """No run was better than another, so there was nothing to train on."""
    FAILED = "failed"


class VersionState(StrEnum):
    CANDIDATE = "candidate"
    REFUSED = "refused"
    TRIAL = "trial"
    LIVE = "live"
    ROLLED_BACK = "rolled_back"
    SUPERSEDED = "superseded"


class CycleStage(StrEnum):
    """What a learning cycle does next."""

    COLLECT = "collect"
    CONCLUDE = "conclude"
    TRAIN = "train"
    EVALUATE = "evaluate"
    RELEASE = "release"
    DONE = "done"


class RuleKind(StrEnum):
    ASK = "ask"
    """What maintainers keep asking for."""
    SPARE = "spare"
    """What they keep dismissing."""


class ProjectState(StrEnum):
    WORKING = "working"
    WAITING = "waiting"
    """For an answer."""
    PAUSED = "paused"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class TaskState(StrEnum):
    DRAFT = "draft"
    """Its planner is still at work."""
    WAITING = "waiting"
    WORKING = "working"
    COMPARING = "comparing"
    QUEUED = "queued"
    MERGING = "merging"
    RETURNED = "returned"
    """Its worker takes it up again as soon as there is room."""
    LANDED = "landed"
    FAILED = "failed"
    DROPPED = "dropped"


class BatchKind(StrEnum):
    MERGE = "merge"
    PROOF = "proof"
    """The whole branch against its base, for a judge."""
    ACCEPT = "accept"
    """Reading set-up and checks from the branch, at a person's word."""
    REPORT = "report"
    """Only the pull request's text."""
