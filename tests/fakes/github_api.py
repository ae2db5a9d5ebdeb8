"""What the GitHub fake knows and decides: repositories, pull requests, and GitHub's refusals."""

import re
from dataclasses import dataclass
from pathlib import Path

from tests.fakes import github_git

OWNER = "team"
DOCUMENTATION = "https://docs.github.com/rest"
NO_DRAFTS = "Draft pull requests are not supported in this repository."
NO_PERMISSION = "Resource not accessible by personal access token"
MUTATION = re.compile(
    r"mutation ?\(\$(?P<variable>\w+): ID!\) \{ (?P<name>convertPullRequestToDraft|markPullRequestReadyForReview)"
    r"\(input: \{pullRequestId: \$(?P=variable)\}\) \{ pullRequest \{ isDraft \} \} \}"
)


@dataclass
class Repo:
    id: int
    name: str
    bare: Path
    owner: str = OWNER
    archived: bool = False

    @property
    def full_name(self):
        return f"{self.owner}/{self.name}"

    def tip(self, branch):
        return github_git.run(self.bare, "rev-parse", "--verify", f"refs/heads/{branch}")


@dataclass
class Pull:
    repo: Repo
    number: int
    url: str
    head: str
    base: str
    title: str
    body: str | None
    draft: bool
    state: str = "open"
    merged: bool = False

    @property
    def node_id(self):
        return f"PR_{self.repo.id}_{self.number}"


class Refusal(Exception):
    def __init__(self, status, message, *, errors=None, headers=None):
        self.status = status
        self.headers = headers or {}
        self.body = {"message": message, "documentation_url": DOCUMENTATION} | ({"errors": errors} if errors else {})


def invalid(**error):
    return Refusal(422, "Validation Failed", errors=[{"resource": "PullRequest", "code": "custom"} | error])


class Api:
    """The methods are named after the description's operations. Tests may set the attributes."""

    def __init__(self, url):
        self.url = url
        self.pulls = []
        self.drafts_supported = True
        self.permissions = {"contents": "write", "pull_requests": "write"}
        """The token's. Add `"workflows": "write"` to let it push workflow files."""
        self.reported_permissions = {"admin": False, "push": True, "pull": True}
        """Those of the token's owner, as a repository shows them. None leaves them out."""

    def allows(self, permission, level):
        return self.permissions.get(permission) in (level, "write")

    def repos_get(self, repo, **_):
        reported = {"permissions": self.reported_permissions} if self.reported_permissions else {}
        return 200, self._repo(repo) | reported

    def pulls_list(self, repo, query, **_):
        self._require("read")
        state, head = query.get("state", "open"), query.get("head", "")
        pulls = [pull for pull in reversed(self.pulls) if pull.repo is repo and state in (pull.state, "all")]
        if ":" in head:  # GitHub ignores a head that lacks its owner.
            pulls = [pull for pull in pulls if head == f"{repo.owner}:{pull.head}"]
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        return 200, [self._pull(pull) for pull in pulls[size * (page - 1) : size * page]]

    def pulls_get(self, repo, pull_number, **_):
        self._require("read")
        return 200, self._pull(self.pull(repo, int(pull_number)))

    def pulls_create(self, repo, body, **_):
        self._require("write")
        if repo.archived:
            raise Refusal(403, "Repository was archived so is read-only.")
        head, base = body["head"].removeprefix(f"{repo.owner}:"), body["base"]
        for field, branch in (("base", base), ("head", head)):
            if not repo.tip(branch):
                raise invalid(field=field, code="invalid")
        _check_text({"title": ""} | body)
        own = [pull for pull in self.pulls if pull.repo is repo]
        if any((pull.head, pull.base, pull.state) == (head, base, "open") for pull in own):
            raise invalid(message=f"A pull request already exists for {repo.owner}:{head}.")
        if not github_git.run(repo.bare, "rev-list", "-1", f"{repo.tip(base)}..{repo.tip(head)}"):
            raise invalid(message=f"No commits between {base} and {head}")
        draft = body.get("draft", False)
        if draft and not self.drafts_supported:
            raise invalid(message=NO_DRAFTS)
        number = len(own) + 1
        url = f"{self.url}/{repo.full_name}/pull/{number}"
        self.pulls.append(Pull(repo, number, url, head, base, body["title"], body.get("body") or None, draft))
        return 201, self._pull(self.pulls[-1])

    def pulls_update(self, repo, pull_number, body, **_):
        self._require("write")
        pull = self.pull(repo, int(pull_number))
        _check_text(body or {})
        for field, value in (body or {}).items():
            setattr(pull, field, value)
        return 200, self._pull(pull)

    def graphql(self, name, node_id):
        pull = next((pull for pull in self.pulls if pull.node_id == node_id), None)
        draft = name == "convertPullRequestToDraft"
        if not pull:
            kind, message = "NOT_FOUND", f"Could not resolve to a node with the global id of '{node_id}'"
        elif not (self.allows("pull_requests", "write") and self.allows("contents", "write")):
            kind, message = "FORBIDDEN", NO_PERMISSION
        elif draft and not self.drafts_supported:
            kind, message = "UNPROCESSABLE", NO_DRAFTS
        else:
            pull.draft = draft
            return {"data": {name: {"pullRequest": {"isDraft": draft}}}}
        return {"data": {name: None}, "errors": [{"type": kind, "path": [name], "message": message}]}

    def pull(self, repo, number):
        for pull in self.pulls:
            if pull.repo is repo and pull.number == number:
                return pull
        raise Refusal(404, "Not Found")

    def _require(self, level):
        if not self.allows("pull_requests", level):
            raise Refusal(403, NO_PERMISSION)

    def _repo(self, repo):
        return {
            "id": repo.id,
            "name": repo.name,
            "full_name": repo.full_name,
            "owner": {"login": repo.owner},
            "private": True,
            "archived": repo.archived,
            "html_url": f"{self.url}/{repo.full_name}",
            "clone_url": f"{self.url}/{repo.full_name}.git",
            "default_branch": github_git.run(repo.bare, "symbolic-ref", "--short", "HEAD"),
        }

    def _pull(self, pull):
        repo = self._repo(pull.repo)

        def side(branch):
            return {"label": f"{pull.repo.owner}:{branch}", "ref": branch, "sha": pull.repo.tip(branch), "repo": repo}

        return {
            "number": pull.number,
            "node_id": pull.node_id,
            "html_url": pull.url,
            "state": pull.state,
            "merged_at": "2020-01-02T00:00:00Z" if pull.merged else None,
            "draft": pull.draft,
            "title": pull.title,
            "body": pull.body,
            "head": side(pull.head),
            "base": side(pull.base),
        }


def _check_text(body):
    if "title" in body and not body["title"].strip():
        raise invalid(field="title", code="missing_field")
    for field, limit in (("title", 256), ("body", 65536)):
        if len(body.get(field, "")) > limit:
            raise invalid(resource="Issue", field=field, message=f"{field} is too long (maximum is {limit} characters)")
