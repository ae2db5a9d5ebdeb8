"""One repository on a forge: what GitHub and Gitea do alike, and what each must do in its own way."""

import base64
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel

from overnight.errors import InputError, OvernightError
from overnight.forge import wire
from overnight.forge.markdown import BODY_LIMIT, TITLE_LIMIT, after_mark, fit
from overnight.forge.rest import Api, Client, MissingError, Query, RefusedError
from overnight.forge.types import (
    OWN_CHECKS,
    Check,
    Commit,
    Inline,
    Person,
    Place,
    Proposal,
    PullRequest,
    PullState,
    Reception,
    Remark,
    Report,
    Topic,
    Update,
)
from overnight.forge.wire import Pull, Repository
from overnight.text import headline, storable

LOG_BYTES = 256 * 1024
"""Of the end of a job's log."""
_STATUS_CHARACTERS = 140
# A status knows no `neutral`, which GitHub counts as a success anyway.
_STATES = {"neutral": "success", "action_required": "error", "cancelled": "error"}
_ADDED_BYTES = 7000
_APPEARANCE = {"updated_at", "comments", "state", "labels"}


class _Permission(BaseModel):
    permission: str
    user: wire.User | None = None


class Forge(ABC):
    takes_suggestions = False
    """A comment can carry a change that is applied with a click."""
    _only_issues: dict[str, str] = {}
    _as_duplicate: dict[str, str] = {}

    def __init__(self, api: Api, site: str, repository: str, *, git_over_http: bool) -> None:
        self.name, self.site = api.name, site
        self._api = api
        self._name = repository
        self._git_over_http = git_over_http
        self._client = Client(api, repository)

    @property
    def _path(self) -> str:
        return f"/repos/{self._name}"

    async def repository(self) -> Repository:
        found = await self._client.call(Repository, "GET", self._path)
        self._name = found.full_name
        return found

    async def git_authorization(self) -> str | None:
        """The `Authorization` header for one fetch or push. Ask each time: tokens expire."""
        if not self._git_over_http:
            return None
        return "Basic " + base64.b64encode(f"x-access-token:{await self._api.token.get()}".encode()).decode()

    async def check_access(self) -> None:
        """Raise `InputError` unless pull requests can be opened, so that a run fails before it costs anything."""
        repository = await self.repository()
        where = f"{repository.full_name} on {self._api.name}"
        if repository.archived:
            raise InputError("forge_forbidden", f"{where} is archived. Unarchive it, or work on a fork.")
        if not repository.has_pull_requests:
            raise InputError("forge_forbidden", f"{where} has pull requests turned off. Turn them on, or use --no-pr.")
        # An App's token reports no rights, or all of them as false. Over ssh, the token does not push.
        rights = repository.permissions
        if self._git_over_http and rights and rights.pull and not rights.push:
            raise self._client.forbidden("its owner may read the repository but not push to it")

    async def propose(self, proposal: Proposal) -> PullRequest:
        """Open the branch's one pull request, or bring it up to date. One that a person closed stays closed."""
        proposal = replace(
            proposal,
            title=headline(proposal.title, TITLE_LIMIT) or headline(proposal.head, TITLE_LIMIT),
            body=fit(storable(proposal.body), BODY_LIMIT),
        )
        # A repository that has moved is found under its old name, but its branches are not.
        repository = await self.repository()
        pull = await self._find(repository, proposal.head)
        # A branch that lives long has had pull requests before.
        if not pull or (pull.state != "open" and proposal.is_guest and proposal.was_draft is None):
            pull = await self._create_once(repository, proposal)
        added = after_mark(pull.body or "", proposal.owner)
        if pull.state != "open" or (proposal.is_guest and added is None):
            return PullRequest(pull.number, pull.html_url, pull.standing, pull.draft)
        if proposal.was_draft is not None:
            draft = pull.draft if proposal.draft == proposal.was_draft else proposal.draft
            body = fit(proposal.body + (added or ""), BODY_LIMIT + _ADDED_BYTES)
            proposal = replace(proposal, title=pull.title, body=body, draft=draft)
        return PullRequest(pull.number, pull.html_url, "open", await self._update(repository, pull, proposal))

    async def pull(self, number: int) -> PullState:
        pull = await self._client.call(Pull, "GET", f"{self._path}/pulls/{number}")
        head, base = pull.head, pull.base
        # Gitea also takes pull requests that have no branch at all.
        is_own = head.repo and base.repo and head.repo.id == base.repo.id and not head.ref.startswith("refs/")
        return PullState(
            number=pull.number,
            url=pull.html_url,
            state=pull.standing,
            head=head.sha or "",
            branch=head.ref if is_own else None,
            base_branch=base.ref,
            mergeable=pull.mergeable,
            merge_commit=pull.merge_commit_sha if pull.merged_at else None,
            title=storable(pull.title),
            body=storable(pull.body or ""),
            is_draft=pull.draft,
        )

    async def open_pulls(self) -> dict[int, str]:
        """Each one's head, by its number."""
        listed = await self._client.list(Pull, f"{self._path}/pulls", {"state": "open"})
        return {each.number: each.head.sha for each in listed if each.head.sha}

    async def commits(self, number: int) -> list[Commit]:
        """Oldest first."""
        listed = await self._client.list(wire.Commit, f"{self._path}/pulls/{number}/commits")
        return [Commit(each.sha, len(each.parents or ()) > 1) for each in listed]

    async def request_review(self, number: int, login: str) -> None:
        path = f"{self._path}/pulls/{number}/requested_reviewers"
        await self._client.send("POST", path, body={"reviewers": [login]})

    async def topic(self, number: int) -> Topic:
        return self._topic(await self._client.call(wire.Issue, "GET", f"{self._path}/issues/{number}"))

    async def issues(self, since: datetime | None, limit: int) -> AsyncIterator[Topic]:
        """Open and closed, the latest first, without pull requests. `since`: only those changed after it."""
        query = {"state": "all", **self._only_issues}
        query |= {"since": f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"} if since else {}
        # GitHub lists pull requests here too, and Gitea's pages are short.
        async for each in self._client.each(wire.Issue, f"{self._path}/issues", query, pages=1000):
            if each.pull_request is None:
                yield self._topic(each)
                if not (limit := limit - 1):
                    return

    async def labels(self) -> list[wire.Label]:
        return await self._client.list(wire.Label, f"{self._path}/labels")

    async def set_open(self, number: int, is_open: bool) -> None:
        body = {"state": "open"} if is_open else {"state": "closed", **self._as_duplicate}
        await self._client.send("PATCH", f"{self._path}/issues/{number}", body=body)

    async def delete_comment(self, id: int) -> None:
        await self._client.send("DELETE", f"{self._path}/issues/comments/{id}")

    def _topic(self, issue: wire.Issue) -> Topic:
        return Topic(
            number=issue.number,
            title=storable(issue.title),
            is_open=issue.state == "open",
            closed_at=issue.closed_at if issue.state != "open" else None,
            updated_at=issue.updated_at,
            is_pull=issue.pull_request is not None,
            opening=Remark("opening", 0, self._person(issue.user), storable(issue.body or ""), issue.created_at),
            labels=frozenset(label.name.lower() for label in issue.labels or ()),
            assignees=frozenset(user.login.lower() for user in issue.assignees or ()),
        )

    async def updates(self, since: datetime) -> list[Update]:
        query = {"state": "all", "since": f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        return [
            Update(each.number, each.updated_at, each.model_dump_json(include=_APPEARANCE))
            for each in await self._client.list(wire.Issue, f"{self._path}/issues", query)
        ]

    async def comments(self, number: int) -> list[Remark]:
        return [
            Remark("comment", each.id, self._person(each.user), storable(each.body or ""), each.updated_at)
            for each in await self._comments(f"{self._path}/issues/{number}/comments")
        ]

    async def comment(self, number: int, text: str) -> int:
        path = f"{self._path}/issues/{number}/comments"
        return (await self._client.call(wire.Identified, "POST", path, body={"body": text})).id

    async def edit_comment(self, id: int, text: str) -> bool:
        """False if it has been deleted."""
        try:
            await self._client.send("PATCH", f"{self._path}/issues/comments/{id}", body={"body": text})
        except MissingError:
            return False
        return True

    async def access(self, login: str, user_id: int | None = None) -> str:
        """`write`, `read` or `none`. `user_id`: whose the login must still be."""
        path = f"{self._path}/collaborators/{quote(login, safe='')}/permission"
        try:
            found = await self._client.call(_Permission, "GET", path)
        except MissingError:
            return "none"
        level = found.permission if user_id is None or (found.user and found.user.id == user_id) else "none"
        return "write" if level in ("owner", "admin", "write") else "read" if level == "read" else "none"

    async def login(self) -> str:
        """Our own."""
        return (await self._client.call(wire.User, "GET", "/user")).login

    async def checks(self, commit: str) -> list[Check]:
        """Other than our own."""
        listed = await self._client.list(wire.Status, f"{self._path}/commits/{commit}/status", field="statuses")
        return [
            Check(each.context, _state(each.state or each.status), each.description or "", each.updated_at)
            for each in listed
            if each.context not in OWN_CHECKS
        ]

    async def report(self, commit: str, report: Report) -> None:
        body = {
            "context": report.name,
            "state": _STATES.get(report.conclusion, report.conclusion),
            "description": headline(report.title, _STATUS_CHARACTERS),
        }
        link = {"target_url": report.url} if report.url else {}
        await self._client.send("POST", f"{self._path}/statuses/{commit}", body=body | link)

    async def close(self) -> None:
        await self._client.close()

    @abstractmethod
    async def reviews(self, number: int) -> list[Remark]:
        """Submitted reviews, and their comments."""

    @abstractmethod
    async def reply(self, number: int, place: Place, text: str) -> None: ...

    @abstractmethod
    async def post_review(self, number: int, commit: str, body: str, comments: Sequence[Inline]) -> None: ...

    @abstractmethod
    async def edit_review_comment(self, id: int, text: str) -> None: ...

    @abstractmethod
    async def resolve(self, number: int, comment_id: int, resolved: bool) -> None:
        """The thread that the comment began."""

    @abstractmethod
    async def receptions(self, number: int, comment_ids: Sequence[int]) -> dict[int, Reception]:
        """Without the comments that have been deleted."""

    @abstractmethod
    async def set_label(self, number: int, name: str, present: bool) -> None: ...

    @abstractmethod
    async def set_assignee(self, number: int, login: str, present: bool) -> None: ...

    @abstractmethod
    async def markings(self, number: int) -> list[Remark]:
        """Who added which label or assignee."""

    @abstractmethod
    async def failure(self, commit: str, check: Check, listed: frozenset[str]) -> str:
        """All that can be read of why a check failed. `listed`: private hosts from which its log may come."""

    @abstractmethod
    def _person(self, user: wire.User | None) -> Person: ...

    @abstractmethod
    async def _comments(self, path: str) -> Sequence[wire.Comment]: ...

    @abstractmethod
    async def _find(self, repository: Repository, head: str) -> Pull | None: ...

    @abstractmethod
    async def _create(self, repository: Repository, proposal: Proposal) -> Pull: ...

    @abstractmethod
    async def _update(self, repository: Repository, pull: Pull, proposal: Proposal) -> bool:
        """Change what differs, and say whether it is now a draft."""

    def _review(self, review: wire.Review, at: datetime) -> Remark:
        kind: Literal["approval", "review"] = "approval" if review.state in ("APPROVED", "DISMISSED") else "review"
        return Remark(kind, review.id, self._person(review.user), storable(review.body or ""), at)

    async def _create_once(self, repository: Repository, proposal: Proposal) -> Pull:
        try:
            return await self._create(repository, proposal)
        except RefusedError as refusal:
            if "already exists" not in refusal.reason:
                message = f"{self._api.name} refused the pull request: {refusal.reason}. Mend that, then publish again."
                raise OvernightError("pull_request_refused", message) from None
        if pull := await self._find(repository, proposal.head):
            return pull
        raise self._client.unavailable(f"it has a pull request for {proposal.head} but does not list it yet")

    async def _list(self, repository: Repository, query: Query) -> Sequence[Pull]:
        return self._client.parse_list(Pull, await self._client.send("GET", f"{repository.path}/pulls", query=query))

    async def _edit(self, repository: Repository, pull: Pull, title: str, body: str) -> None:
        if (pull.title, pull.body or "") != (title, body):
            path = f"{repository.path}/pulls/{pull.number}"
            await self._client.call(Pull, "PATCH", path, body={"title": title, "body": body})


def standing(pulls: list[Pull], repository: Repository) -> Pull | None:
    """Of the pull requests from branches of one name, the repository's own: open, else merged, else the latest."""
    own = [pull for pull in pulls if pull.head.repo and pull.head.repo.full_name == repository.full_name]
    return max(own, key=lambda pull: (pull.state == "open", bool(pull.merged_at), pull.number), default=None)


def _state(word: str) -> Literal["passed", "failed", "pending"]:
    return "failed" if word in ("failure", "error") else "pending" if word == "pending" else "passed"
