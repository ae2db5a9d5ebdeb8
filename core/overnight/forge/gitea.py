"""Gitea, where a draft is a title that starts with `WIP:`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

import httpx2
from pydantic import BaseModel

from overnight.errors import InputError
from overnight.forge import wire
from overnight.forge.base import LOG_BYTES, Forge, standing
from overnight.forge.markdown import is_marked
from overnight.forge.rest import Api, MissingError, RefusedError, Token
from overnight.forge.types import Check, Commit, Inline, Person, Place, Proposal, Reception, Remark
from overnight.forge.wire import Pull, Repository
from overnight.text import from_output, storable

PAGE_SIZE = 50
MAX_PAGES = 1000
_DRAFT_PREFIXES = re.compile(r"\A(?:(?:WIP:|\[WIP\])\s*)+", re.IGNORECASE)


def api(web_url: str, token: str) -> Api:
    return Api(
        name="Gitea",
        url=f"{web_url}/api/v1",
        url_variable="GITEA_URL",
        token=Token(token),
        token_variable="GITEA_TOKEN",
        permissions="the scopes `write:repository`, `write:issue` and `read:user`, and an owner who may push",
        headers={"Accept": "application/json"},
        links_pages=False,
    )


class _Branch(BaseModel):
    name: str


class _ReviewComment(wire.Comment):
    path: str
    position: int = 0
    original_position: int = 0
    diff_hunk: str = ""
    resolver: wire.User | None = None


class _Reaction(BaseModel):
    content: str
    user: wire.User | None = None


class _Happening(BaseModel):
    id: int
    type: str
    user: wire.User | None = None
    body: str = ""
    label: wire.Label | None = None
    assignee: wire.User | None = None
    removed_assignee: bool = False
    created_at: datetime


class _Job(BaseModel):
    id: int
    name: str
    head_sha: str


class Gitea(Forge):
    _only_issues = {"type": "issues"}

    async def commits(self, number: int) -> list[Commit]:
        return (await super().commits(number))[::-1]

    async def access(self, login: str, user_id: int | None = None) -> str:
        try:
            return await super().access(login, user_id)
        except InputError as error:
            if error.code != "forge_forbidden":
                raise
        message = (
            f"Gitea tells only an administrator of {self._name} who may write to it. Make GITEA_TOKEN's owner one."
        )
        raise InputError("forge_forbidden", message)

    async def reviews(self, number: int) -> list[Remark]:
        listed = await self._client.list(wire.Review, f"{self._path}/pulls/{number}/reviews")
        remarks, comments = [], []
        for review in listed:
            if review.submitted_at and review.state not in ("PENDING", "REQUEST_REVIEW"):
                remarks.append(self._review(review, review.submitted_at))
                comments += [(each, review.submitted_at) for each in await self._inline(number, review)]
        # A conversation is all the comments on one line.
        first: dict[tuple[str, int, int], int] = {}
        for each, at in sorted(comments, key=lambda pair: pair[0].id):
            thread = first.setdefault((each.path, each.position, each.original_position), each.id)
            place = Place(thread, each.path, each.position or each.original_position, each.diff_hunk, not each.position)
            text = storable(each.body or "")
            remarks.append(Remark("inline", each.id, self._person(each.user), text, max(at, each.updated_at), place))
        return remarks

    async def reply(self, number: int, place: Place, text: str) -> None:
        comment = {"path": place.path, "body": text, "old_position" if place.old_side else "new_position": place.line}
        body = {"event": "COMMENT", "comments": [comment]}
        await self._client.send("POST", f"{self._path}/pulls/{number}/reviews", body=body)

    async def post_review(self, number: int, commit: str, body: str, comments: Sequence[Inline]) -> None:
        path = f"{self._path}/pulls/{number}/reviews"
        # Gitea adds the comments one by one, so a try that broke off has left some, which would go out with these.
        for review in await self._client.list(wire.Review, path):
            left = await self._inline(number, review) if review.state == "PENDING" else ()
            if left and all(is_marked(each.body or "") for each in left):
                await self._client.send("DELETE", f"{path}/{review.id}")
        inline = [
            {"path": each.path, "body": each.text, "old_position" if each.old_side else "new_position": each.first}
            for each in comments
        ]
        await self._client.send(
            "POST", path, body={"commit_id": commit, "event": "COMMENT", "body": body, "comments": inline}
        )

    async def edit_review_comment(self, id: int, text: str) -> None:
        await self.edit_comment(id, text)

    async def resolve(self, number: int, comment_id: int, resolved: bool) -> None:
        """Before 1.26, Gitea has no way to do it."""
        with suppress(InputError, RefusedError):
            action = "resolve" if resolved else "unresolve"
            await self._client.send("POST", f"{self._path}/pulls/comments/{comment_id}/{action}")

    async def receptions(self, number: int, comment_ids: Sequence[int]) -> dict[int, Reception]:
        found = {}
        for review in await self._client.list(wire.Review, f"{self._path}/pulls/{number}/reviews"):
            for each in await self._inline(number, review) if is_marked(review.body or "") else ():
                if each.id in comment_ids:
                    reply = await self._client.send("GET", f"{self._path}/issues/comments/{each.id}/reactions")
                    reactions = self._client.parse_list(_Reaction, reply)
                    liked, disliked = (
                        tuple(one.user.login for one in reactions if one.user and one.content == content)
                        for content in ("+1", "-1")
                    )
                    found[each.id] = Reception(each.resolver.login if each.resolver else None, liked, disliked)
        return found

    async def set_label(self, number: int, name: str, present: bool) -> None:
        path = f"{self._path}/issues/{number}/labels"
        for label in await self.labels():
            if label.name == name and present:
                await self._client.send("POST", path, body={"labels": [label.id]})
            elif label.name == name:
                await self._client.send("DELETE", f"{path}/{label.id}")

    async def set_assignee(self, number: int, login: str, present: bool) -> None:
        """Gitea takes only the whole list."""
        others = sorted((await self.topic(number)).assignees - {login.lower()})
        await self._client.send(
            "PATCH", f"{self._path}/issues/{number}", body={"assignees": others + [login] * present}
        )

    async def markings(self, number: int) -> list[Remark]:
        remarks = []
        for each in await self._client.list(_Happening, f"{self._path}/issues/{number}/timeline"):
            if each.type == "label" and each.label and each.body == "1":
                remarks.append(Remark("label", each.id, self._person(each.user), each.label.name, each.created_at))
            elif each.type == "assignees" and each.assignee and not each.removed_assignee:
                login = each.assignee.login
                remarks.append(Remark("assignment", each.id, self._person(each.user), login, each.created_at))
        return remarks

    async def failure(self, commit: str, check: Check, listed: frozenset[str]) -> str:
        """A job of Gitea Actions reports as `workflow / job (event)`."""
        with suppress(InputError, RefusedError):
            path = f"{self._path}/actions/jobs"
            for job in await self._client.list(_Job, path, {"status": "failure"}, field="jobs"):
                if job.head_sha == commit and f"/ {job.name} (" in check.name:
                    log = await self._client.send("GET", f"{path}/{job.id}/logs")
                    return f"{check.summary}\n{from_output(log.content[-LOG_BYTES:])}"
        return check.summary

    async def _inline(self, number: int, review: wire.Review) -> Sequence[_ReviewComment]:
        path = f"{self._path}/pulls/{number}/reviews/{review.id}/comments"
        reply = await self._client.send("GET", path) if review.comments_count else None
        return self._client.parse_list(_ReviewComment, reply) if reply else ()

    def _person(self, user: wire.User | None) -> Person:
        """The address that the API gives an administrator may be one that its owner keeps private."""
        user = user or wire.User()
        email = f"{user.login.lower()}@noreply.{httpx2.URL(self.site).host}"
        return Person(user.login, user.full_name or user.login, email, user.is_bot, user.id)

    async def _comments(self, path: str) -> Sequence[wire.Comment]:
        return self._client.parse_list(wire.Comment, await self._client.send("GET", path))

    async def _find(self, repository: Repository, head: str) -> Pull | None:
        # The list cannot be filtered by head. It is newest first, and a server may shorten its pages.
        found: list[Pull] = []
        for page in range(1, MAX_PAGES + 1):
            pulls = await self._list(repository, {"state": "all", "limit": PAGE_SIZE, "page": page})
            # Once the branch is deleted, only the label still names it.
            found += [pull for pull in pulls if head in (pull.head.ref, pull.head.label)]
            best = standing(found, repository)
            if not pulls or (best and best.state == "open"):
                break
        return best

    async def _create(self, repository: Repository, proposal: Proposal) -> Pull:
        body = {"head": proposal.head, "base": proposal.base, "title": _title(proposal), "body": proposal.body}
        try:
            created = await self._client.call(Pull, "POST", f"{repository.path}/pulls", body=body)
        except MissingError:
            pass
        else:
            return await self._yield_to_twin(repository, created)
        # Gitea does not say which branch it misses, and learns of a push in the background.
        if not await self._has_branch(repository, proposal.base):
            raise RefusedError(self._api.name, f"{repository.full_name} has no branch {proposal.base}")
        raise self._client.unavailable(f"it has not seen the branch {proposal.head} yet")

    async def _update(self, repository: Repository, pull: Pull, proposal: Proposal) -> bool:
        await self._edit(repository, pull, _title(proposal), proposal.body)
        return proposal.draft

    async def _yield_to_twin(self, repository: Repository, created: Pull) -> Pull:
        """Gitea accepts both of two requests that overlap, as a retry may with a slow first try."""
        newest = await self._list(repository, {"state": "open", "limit": PAGE_SIZE})
        earlier = [pull for pull in newest if pull.head.ref == created.head.ref and pull.number < created.number]
        if twin := standing(earlier, repository):
            await self._client.call(
                Pull, "PATCH", f"{repository.path}/pulls/{created.number}", body={"state": "closed"}
            )
        return twin or created

    async def _has_branch(self, repository: Repository, branch: str) -> bool:
        try:
            await self._client.call(_Branch, "GET", f"{repository.path}/branches/{quote(branch, safe='')}")
        except MissingError:
            return False
        return True


def _title(proposal: Proposal) -> str:
    title = _DRAFT_PREFIXES.sub("", proposal.title) or "Untitled"
    return f"WIP: {title}" if proposal.draft else title
