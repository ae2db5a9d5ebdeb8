"""What the fake remembers."""

import itertools
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tests.fakes.github import git

OWNER = "team"
DOCUMENTATION = "https://docs.github.com/rest"
_IDS = defaultdict(lambda: itertools.count((5_000 + len(_IDS)) * 1_000_000))


def next_id(kind):
    """As on GitHub, ids outgrow 32 bits. Each kind has its own range, so a mix-up finds nothing."""
    return next(_IDS[kind])


def id_field(kind):
    return field(default_factory=lambda: next_id(kind))


def timestamp(seconds=None):
    return datetime.fromtimestamp(seconds or time.time(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Refusal(Exception):
    def __init__(self, status, message, *, errors=None, headers=None):
        super().__init__(status, message, errors)
        self.status = status
        self.headers = headers or {}
        self.body = {"message": message, "documentation_url": DOCUMENTATION} | ({"errors": errors} if errors else {})


def invalid(resource, **error):
    return Refusal(422, "Validation Failed", errors=[{"resource": resource, "code": "custom"} | error])


def find(records, **wanted):
    for record in records:
        if all(getattr(record, name) == value for name, value in wanted.items()):
            return record
    raise Refusal(404, "Not Found")


def updated_since(records, query):
    """Those changed in the second that `since` names, or later."""
    if "since" not in query:
        return list(records)
    try:
        since = datetime.strptime(query["since"], "%Y-%m-%dT%H:%M:%S%z")
    except ValueError:
        raise Refusal(422, "The since parameter needs to be in ISO 8601 format: YYYY-MM-DDTHH:MM:SSZ") from None
    return [record for record in records if record.updated_at >= timestamp(max(since.timestamp(), 1))]


@dataclass(eq=False)
class User:
    login: str
    role: str = "none"
    """In every repository: admin, maintain, write, triage, read or none."""
    association: str = "NONE"
    type: str = "User"
    id: int = id_field("user")


@dataclass(eq=False, kw_only=True)
class Dated:
    created_at: str = field(default_factory=timestamp)
    updated_at: str = ""

    def __post_init__(self):
        self.updated_at = self.created_at

    def touch(self):
        self.updated_at = timestamp()


@dataclass(eq=False)
class Hook:
    url: str | None
    secret: str | None
    events: list
    active: bool = True
    id: int = id_field("hook")


@dataclass(eq=False)
class Repo(Dated):
    site: str
    name: str
    bare: Path | None
    owner: str = OWNER
    archived: bool = False
    default_branch: str = ""
    id: int = id_field("repo")
    tips: dict = field(default_factory=dict)
    """The branches as the fake last saw them."""
    issues: list = field(default_factory=list, repr=False)
    """With the pull requests, by number."""
    statuses: list = field(default_factory=list, repr=False)
    check_runs: list = field(default_factory=list, repr=False)
    labels: list = field(default_factory=list, repr=False)
    hooks: list = field(default_factory=list, repr=False)
    roles: dict = field(default_factory=dict)
    """By login, where they differ from a user's usual one."""

    @property
    def full_name(self):
        return f"{self.owner}/{self.name}"

    @property
    def url(self):
        return f"{self.site}/{self.full_name}"

    @property
    def api_url(self):
        return f"{self.site}/api/v3/repos/{self.full_name}"

    @property
    def pulls(self):
        return [issue for issue in self.issues if isinstance(issue, Pull)]

    @property
    def comments(self):
        return [comment for issue in self.issues for comment in issue.comments]

    def role_of(self, user):
        return self.roles.get(user.login, user.role)

    def issue(self, number):
        return find(self.issues, number=int(number))

    def tip(self, branch):
        return self.commit(f"refs/heads/{branch}")

    def commit(self, ref):
        return git.run(self.bare, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")


@dataclass(eq=False, kw_only=True)
class Issue(Dated):
    repo: Repo = field(repr=False)
    number: int
    title: str
    body: str | None
    user: User
    state: str = "open"
    closed_at: str | None = None
    id: int = id_field("issue")
    labels: list = field(default_factory=list)
    assignees: list = field(default_factory=list)
    comments: list = field(default_factory=list, repr=False)
    events: list = field(default_factory=list, repr=False)

    @property
    def url(self):
        return f"{self.repo.url}/issues/{self.number}"


@dataclass(eq=False, kw_only=True)
class Pull(Issue):
    head: str
    base: str
    head_repo: Repo | None = field(repr=False)
    """None once a fork has been deleted."""
    head_owner: str
    sha: str
    base_sha: str
    """The base's tip when the head last moved. GitHub does not keep it current."""
    draft: bool = False
    merged: bool = False
    merged_by: User | None = None
    merge_commit_sha: str | None = None
    """Until the merge, a trial merge that is on no branch."""
    tried: tuple = ()
    """The base and head of that trial."""
    pull_id: int = id_field("pull")
    reviewers: list = field(default_factory=list)
    reviews: list = field(default_factory=list, repr=False)
    review_comments: list = field(default_factory=list, repr=False)

    @property
    def url(self):
        return f"{self.repo.url}/pull/{self.number}"

    @property
    def node_id(self):
        return f"PR_{self.repo.id}_{self.number}"

    @property
    def sides(self):
        return self.repo.tips.get(self.base), self.sha

    @property
    def mergeable(self):
        return bool(self.merge_commit_sha) if self.state == "open" and self.tried == self.sides else None


@dataclass(eq=False)
class Comment(Dated):
    issue: Issue = field(repr=False)
    user: User
    body: str
    id: int = id_field("comment")


@dataclass(eq=False)
class Review(Dated):
    pull: Pull = field(repr=False)
    user: User
    body: str
    state: str
    sha: str
    id: int = id_field("review")


@dataclass(eq=False)
class ReviewComment(Dated):
    review: Review = field(repr=False)
    body: str
    path: str
    line: int
    hunk: str
    sha: str
    reply_to: int | None = None
    start_line: int | None = None
    side: str = "RIGHT"
    resolved_by: User | None = None
    reactions: list = field(default_factory=list)
    id: int = id_field("review comment")

    @property
    def user(self):
        return self.review.user


@dataclass(eq=False)
class Status(Dated):
    sha: str
    user: User
    state: str
    context: str = "default"
    description: str | None = None
    target_url: str | None = None
    id: int = id_field("status")


@dataclass(eq=False)
class Installation(Dated):
    id: int = id_field("installation")
    removed: list = field(default_factory=list)
    """It has every repository but these."""
    suspended_at: str | None = None


@dataclass(eq=False)
class App(Dated):
    name: str
    slug: str
    permissions: dict
    hook: Hook
    bot: User
    key: object = field(default=None, repr=False)
    manifest: dict | None = None
    owner: str = OWNER
    installation: Installation | None = None
    id: int = field(default_factory=lambda: 100_000 + secrets.randbelow(900_000))
    client_id: str = field(default_factory=lambda: f"Iv23{secrets.token_hex(8)}")
    client_secret: str = field(default_factory=lambda: secrets.token_hex(20))
    callback_urls: list = field(default_factory=list)

    @property
    def hook_url(self):
        return self.hook.url

    @hook_url.setter
    def hook_url(self, url):
        self.hook.url = url

    def reaches(self, repo):
        return bool(self.installation) and repo not in self.installation.removed


@dataclass(eq=False)
class OAuthApp:
    callback_urls: list
    client_id: str = field(default_factory=lambda: f"Ov23{secrets.token_hex(8)}")
    client_secret: str = field(default_factory=lambda: secrets.token_hex(20))


@dataclass(eq=False)
class Consent:
    """A person's, behind a code and then behind the token that it was exchanged for."""

    client: App | OAuthApp
    user: User
    scopes: list
    redirect_uri: str
    challenge: str | None
    expires: float

    def reaches(self, repo):
        is_shared = self.client.reaches(repo) if isinstance(self.client, App) else "repo" in self.scopes
        return is_shared and repo.role_of(self.user) != "none"


@dataclass(eq=False)
class Token:
    """An installation's."""

    token: str
    repositories: list | None
    """The names it was narrowed to. None if it has all of the installation's."""
    repository_ids: list | None
    permissions: dict
    expires: float
    installation: Installation
    revoked: bool = False


@dataclass(eq=False)
class CheckRun(Dated):
    repo: Repo = field(repr=False)
    app: App = field(repr=False)
    head_sha: str
    suite_id: int
    name: str = ""
    status: str = "queued"
    conclusion: str | None = None
    external_id: str = ""
    details_url: str | None = None
    started_at: str = field(default_factory=timestamp)
    completed_at: str | None = None
    output: dict = field(default_factory=dict)
    annotations: list = field(default_factory=list)
    log: str | None = None
    """Only a job of Actions has one, under the check run's id."""
    id: int = id_field("check run")
