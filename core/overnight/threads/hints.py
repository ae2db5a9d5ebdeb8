"""What a delivery points at. It reads only a few fields, so events that it has never heard of do no harm."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from overnight.forge import wire
from overnight.forge.markdown import is_marked
from overnight.forge.types import OWN_CHECKS
from overnight.threads import mentions

_Number = Annotated[int, Field(ge=0, lt=2**63)]
_TOPIC_EVENTS = ("issues", "pull_request")
_COMMENT_EVENTS = {"issue_comment": "comment", "pull_request_review_comment": "inline", "pull_request_review": "review"}
# These carry neither the review's id nor its comments.
_GITEA_REVIEWS = ("pull_request_approved", "pull_request_rejected", "pull_request_comment")
_CHECK_EVENTS = ("status", "check_run", "check_suite", "workflow_run")
# On Gitea, a draft becomes ready when its title is edited.
_NEW_WORK = ("opened", "reopened", "synchronize", "synchronized", "edited", "ready_for_review")
_TAKEN_OFF = ("unlabeled", "label_updated", "label_cleared", "unassigned")
_CHANGES = ("closed", "reopened", "edited")


class _Repository(BaseModel):
    id: _Number
    # Counted repeats of `\w` take a tenth of a second to compile.
    full_name: str = Field(max_length=201, pattern=r"^\w[\w.-]*/[\w.-]+$")
    default_branch: str | None = None


class _Words(BaseModel):
    id: _Number = 0
    number: _Number = 0
    body: str | None = None
    user: wire.User | None = None
    labels: list[wire.Label] | None = None
    assignees: list[wire.User | None] | None = None


class _Run(BaseModel):
    name: str | None = None
    head_sha: str | None = None


class Payload(BaseModel):
    action: str | None = None
    sender: wire.User | None = None
    repository: _Repository | None = None
    issue: _Words | None = None
    pull_request: _Words | None = None
    comment: _Words | None = None
    review: _Words | None = None
    label: wire.Label | None = None
    assignee: wire.User | None = None
    check_run: _Run | None = None
    check_suite: _Run | None = None
    workflow_run: _Run | None = None
    sha: str | None = None
    state: Any = None
    context: Any = None
    ref: str | None = None
    is_pull: bool = False


@dataclass(frozen=True)
class Names:
    """Those by which people call on us, in lower case."""

    handles: Collection[str]
    label: str


@dataclass(frozen=True)
class Hint:
    about: Literal["nothing", "installation", "repository", "branch", "commit", "thread"]
    otherwise: str
    """Why it is ignored, should it lead nowhere."""
    number: int | None = None
    where: str = ""
    """The branch or the commit."""
    remark: str | None = None
    may_call: bool = False
    """It is worth a look even at a thread that no agent follows."""


def read(event: str, payload: Payload, names: Names) -> Hint:
    topic = payload.issue or payload.pull_request
    if event in ("installation", "installation_repositories", "installation_target"):
        return Hint("installation", "There is no GitHub App.")
    if not payload.repository or event == "ping":
        return Hint("nothing", "The webhook works." if event == "ping" else _unused(event))
    if event == "repository":
        return Hint("repository", "The repository is not one that Overnight knows.")
    if event == "push":
        branch = (payload.ref or "").removeprefix("refs/heads/")
        return Hint("branch", "No pull request that Overnight follows targets this branch.", where=branch)
    if event in _CHECK_EVENTS:
        return _check(event, payload)
    if topic and event in _GITEA_REVIEWS:
        return Hint("thread", "", topic.number, may_call=True)
    if topic and event == "pull_request_review_thread":
        return Hint("thread", "Overnight has not reviewed this pull request.", topic.number)
    if topic and event in _COMMENT_EVENTS:
        return _comment(_COMMENT_EVENTS[event], topic.number, payload, names)
    if topic and event in _TOPIC_EVENTS:
        return _topic(topic, payload, names)
    return Hint("nothing", _unused(event))


def _check(event: str, payload: Payload) -> Hint:
    run = payload.check_run or payload.check_suite or payload.workflow_run or _Run(head_sha=payload.sha)
    if run.name in OWN_CHECKS or payload.context in OWN_CHECKS:
        return Hint("nothing", "It is Overnight's own check.")
    if payload.state == "pending" if event == "status" else payload.action != "completed":
        return Hint("nothing", "The check has not finished.")
    return Hint("commit", "The commit heads no pull request that Overnight follows.", where=(run.head_sha or "")[:64])


def _comment(kind: str, number: int, payload: Payload, names: Names) -> Hint:
    words = payload.comment or payload.review or _Words()
    if payload.action not in ("created", "edited", "submitted"):
        return Hint("nothing", f"A comment that is {payload.action} starts nothing.", number)
    if reason := _unheard(words):
        return Hint("nothing", reason, number)
    calls = mentions.read(words.body or "", names.handles).calls_us
    # On Gitea, a reply in a review thread looks like any other comment on the pull request.
    if kind == "comment" and not calls and not payload.is_pull:
        return Hint("nothing", _no_mention(names), number)
    remark = f"{kind}/{words.id}" if calls or kind == "inline" else None
    # A review's comments are not in its delivery.
    return Hint("thread", _no_mention(names), number, remark=remark, may_call=calls or kind == "review")


def _topic(topic: _Words, payload: Payload, names: Names) -> Hint:
    action = payload.action
    if (
        action in ("opened", "edited")
        and not _unheard(topic)
        and mentions.read(topic.body or "", names.handles).calls_us
    ):
        return Hint("thread", "", topic.number, remark="opening/0", may_call=True)
    labels = [payload.label] if payload.label else topic.labels or []
    assignees = [payload.assignee] if payload.assignee else topic.assignees or []
    labelled = action in ("opened", "labeled", "label_updated") and names.label in {
        each.name.lower() for each in labels
    }
    assigned = action in ("opened", "assigned") and any(
        each and each.login.lower() in names.handles for each in assignees
    )
    # Whether a pull request is reviewed, or an issue triaged, is for the repository's own file to say.
    if labelled or assigned or action == "opened" or (payload.pull_request and action in _NEW_WORK):
        return Hint("thread", "", topic.number, may_call=True)
    if action in _CHANGES or (action in _TAKEN_OFF and not payload.pull_request):
        return Hint("thread", "No agent follows this thread.", topic.number)
    return Hint("nothing", "It neither mentions, labels nor assigns Overnight.", topic.number)


def _unheard(words: _Words) -> str | None:
    if is_marked(words.body or ""):
        return "Overnight wrote it."
    return "A bot wrote it." if words.user and words.user.is_bot else None


def _no_mention(names: Names) -> str:
    return f"It does not mention @{next(iter(names.handles))}, outside quotes and code."


def _unused(event: str) -> str:
    return f"Overnight has no use for `{event}` events."
