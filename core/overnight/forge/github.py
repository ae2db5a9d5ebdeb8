"""GitHub and GitHub Enterprise Server."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal
from urllib.parse import quote

import httpx2
from pydantic import BaseModel

from overnight.errors import InputError
from overnight.forge import wire
from overnight.forge.base import LOG_BYTES, Forge, standing
from overnight.forge.graphql import GraphQl
from overnight.forge.rest import Api, RefusedError, Token
from overnight.forge.types import OWN_CHECKS, Check, Inline, Person, Place, Proposal, Reception, Remark, Report
from overnight.forge.wire import Pull, Repository
from overnight.sandbox.outbound import download
from overnight.text import from_output, headline, storable

_MOST_ANNOTATIONS = 30
_NO_DRAFTS = re.compile(r"draft.*not supported", re.IGNORECASE)


def api(web_url: str, api_url: str | None, token: str) -> Api:
    return Api(
        name="GitHub",
        url=api_url or rest_url(web_url),
        url_variable="GITHUB_API_URL" if api_url else "GITHUB_URL",
        token=Token(token),
        token_variable="GITHUB_TOKEN",
        permissions="write access to Contents, Pull requests, Issues and Commit statuses (a classic token: `repo`)",
        headers={"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"},
    )


def rest_url(web_url: str) -> str:
    host = httpx2.URL(web_url).host
    return f"https://api.{host}" if host == "github.com" or host.endswith(".ghe.com") else f"{web_url}/api/v3"


class _ReviewComment(wire.Comment):
    pull_request_review_id: int | None = None
    in_reply_to_id: int | None = None
    path: str
    line: int | None = None
    original_line: int | None = None
    side: str | None = None
    diff_hunk: str = ""


class _Event(BaseModel):
    id: int
    event: str
    actor: wire.User | None = None
    assigner: wire.User | None = None
    assignee: wire.User | None = None
    label: wire.Label | None = None
    created_at: datetime


class _Output(BaseModel):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _Maker(BaseModel):
    slug: str = ""


class _CheckRun(BaseModel):
    id: int
    name: str
    conclusion: str | None = None
    completed_at: datetime | None = None
    output: _Output = _Output()
    app: _Maker | None = None

    @property
    def state(self) -> Literal["passed", "failed", "pending"]:
        """One that was cancelled, or waits for approval, says nothing about the code."""
        return "failed" if self.conclusion in ("failure", "timed_out") else "passed" if self.conclusion else "pending"


class _Annotation(BaseModel):
    path: str
    start_line: int
    annotation_level: str | None = None
    message: str | None = None


class GitHub(Forge):
    takes_suggestions = True
    _as_duplicate = {"state_reason": "duplicate"}

    @property
    def _graphql(self) -> GraphQl:
        return GraphQl(self._client, self._api.url)

    async def check_access(self) -> None:
        await super().check_access()
        # A fine-grained token sees a repository even when it has no right to its pull requests.
        await self._list(await self.repository(), {"per_page": 1})

    async def reviews(self, number: int) -> list[Remark]:
        listed = await self._client.list(wire.Review, f"{self._path}/pulls/{number}/reviews")
        submitted = {each.id: each.submitted_at for each in listed if each.submitted_at and each.state != "PENDING"}
        remarks = [self._review(each, submitted[each.id]) for each in listed if each.id in submitted]
        for each in await self._client.list(_ReviewComment, f"{self._path}/pulls/{number}/comments") if listed else ():
            # A review that came after the first list is left whole for the next look.
            if at := submitted.get(each.pull_request_review_id or 0):
                line, thread = each.line or each.original_line, each.in_reply_to_id or each.id
                place = Place(thread, each.path, line, each.diff_hunk, each.side == "LEFT")
                text = storable(each.body or "")
                remarks.append(
                    Remark("inline", each.id, self._person(each.user), text, max(at, each.updated_at), place)
                )
        return remarks

    async def reply(self, number: int, place: Place, text: str) -> None:
        path = f"{self._path}/pulls/{number}/comments/{place.thread}/replies"
        await self._client.send("POST", path, body={"body": text})

    async def post_review(self, number: int, commit: str, body: str, comments: Sequence[Inline]) -> None:
        inline = []
        for each in comments:
            side = "LEFT" if each.old_side else "RIGHT"
            start = {"start_line": each.first, "start_side": side} if each.first < each.last else {}
            inline.append({"path": each.path, "body": each.text, "line": each.last, "side": side} | start)
        review = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": inline}
        await self._client.send("POST", f"{self._path}/pulls/{number}/reviews", body=review)

    async def edit_review_comment(self, id: int, text: str) -> None:
        await self._client.send("PATCH", f"{self._path}/pulls/comments/{id}", body={"body": text})

    async def resolve(self, number: int, comment_id: int, resolved: bool) -> None:
        thread = (await self._graphql.threads(self._name, number)).get(comment_id)
        if thread and thread.is_resolved != resolved:
            await self._graphql.set_resolved(thread.id, resolved)

    async def receptions(self, number: int, comment_ids: Sequence[int]) -> dict[int, Reception]:
        found = {}
        for id, thread in (await self._graphql.threads(self._name, number)).items():
            reactions = thread.comments.nodes[0].reactions.nodes
            liked, disliked = (
                tuple(each.user.login for each in reactions if each.user and each.content == content)
                for content in ("THUMBS_UP", "THUMBS_DOWN")
            )
            by = thread.resolved_by.login if thread.is_resolved and thread.resolved_by else None
            found[id] = Reception(by, liked, disliked)
        return {id: found[id] for id in comment_ids if id in found}

    async def set_label(self, number: int, name: str, present: bool) -> None:
        path = f"{self._path}/issues/{number}/labels"
        if present:
            await self._client.send("POST", path, body={"labels": [name]})
        else:
            await self._client.send("DELETE", f"{path}/{quote(name, safe='')}")

    async def set_assignee(self, number: int, login: str, present: bool) -> None:
        path = f"{self._path}/issues/{number}/assignees"
        await self._client.send("POST" if present else "DELETE", path, body={"assignees": [login]})

    async def markings(self, number: int) -> list[Remark]:
        remarks = []
        for each in await self._client.list(_Event, f"{self._path}/issues/{number}/events"):
            # In an assignment, `actor` has been seen to be the assignee.
            author = self._person(each.assigner or each.actor)
            if each.event == "labeled" and each.label:
                remarks.append(Remark("label", each.id, author, each.label.name, each.created_at))
            elif each.event == "assigned" and each.assignee:
                remarks.append(Remark("assignment", each.id, author, each.assignee.login, each.created_at))
        return remarks

    async def checks(self, commit: str) -> list[Check]:
        checks = await super().checks(commit)
        # A fine-grained token cannot be given the right to read check runs.
        with suppress(InputError):
            for run in await self._check_runs(commit, {}):
                if run.name not in OWN_CHECKS:
                    summary = "\n".join(filter(None, (run.output.title, run.output.summary, run.output.text)))
                    is_job = run.app is not None and run.app.slug == "github-actions"
                    checks.append(Check(run.name, run.state, summary, run.completed_at, run.id, is_job))
        return checks

    async def failure(self, commit: str, check: Check, listed: frozenset[str]) -> str:
        parts = [check.summary]
        if check.run:
            with suppress(InputError):
                path = f"{self._path}/check-runs/{check.run}/annotations"
                found = await self._client.list(_Annotation, path, pages=2)
                errors = [each for each in found if each.annotation_level == "failure"][:_MOST_ANNOTATIONS]
                parts += [f"{each.path}:{each.start_line}: {each.message}" for each in errors]
        if check.has_log:
            with suppress(InputError):
                link = await self._client.send("GET", f"{self._path}/actions/jobs/{check.run}/logs", may_leave=True)
                url = link.headers.get("location", "")
                parts.append(from_output(await download(url, listed, limit=LOG_BYTES, keep_end=True)))
        return "\n".join(filter(None, parts))

    async def _check_runs(self, commit: str, query: dict[str, str]) -> list[_CheckRun]:
        return await self._client.list(
            _CheckRun, f"{self._path}/commits/{commit}/check-runs", query, field="check_runs"
        )

    def _person(self, user: wire.User | None) -> Person:
        user = user or wire.User()
        email = f"{user.id}+{user.login}@users.noreply.{httpx2.URL(self.site).host}"
        return Person(user.login, user.name or user.login, email, user.is_bot, user.id)

    async def _comments(self, path: str) -> Sequence[wire.Comment]:
        return await self._client.list(wire.Comment, path)

    async def _find(self, repository: Repository, head: str) -> Pull | None:
        owner = repository.full_name.partition("/")[0]
        pulls = await self._list(repository, {"head": f"{owner}:{head}", "state": "all", "per_page": 100})
        return standing([pull for pull in pulls if pull.head.ref == head], repository)

    async def _create(self, repository: Repository, proposal: Proposal) -> Pull:
        path = f"{repository.path}/pulls"
        body = {"head": proposal.head, "base": proposal.base, "title": proposal.title, "body": proposal.body}
        try:
            return await self._client.call(Pull, "POST", path, body={**body, "draft": proposal.draft})
        except RefusedError as refusal:
            if not (proposal.draft and _NO_DRAFTS.search(refusal.reason)):
                raise
        return await self._client.call(Pull, "POST", path, body=body)

    async def _update(self, repository: Repository, pull: Pull, proposal: Proposal) -> bool:
        # Reviewers are called when it becomes ready, so the text goes first.
        await self._edit(repository, pull, proposal.title, proposal.body)
        if pull.draft == proposal.draft:
            return pull.draft
        try:
            await self._graphql.set_draft(pull.node_id, proposal.draft)
        except RefusedError as refusal:
            if proposal.draft:
                return False
            raise self._client.unavailable(refusal.reason) from None
        return proposal.draft


class GitHubAsApp(GitHub):
    def __init__(
        self, api: Api, site: str, repository: str, *, git_over_http: bool, slug: Callable[[], Awaitable[str]]
    ) -> None:
        super().__init__(api, site, repository, git_over_http=git_over_http)
        self._slug = slug

    async def login(self) -> str:
        return f"{await self._slug()}[bot]"

    async def report(self, commit: str, report: Report) -> None:
        state = {"status": "completed", "conclusion": report.conclusion}
        body: dict[str, object] = {"output": {"title": headline(report.title, 200), "summary": report.details}}
        body |= {"status": "in_progress"} if report.conclusion == "pending" else state
        body |= {"details_url": report.url} if report.url else {}
        slug, earlier = await self._slug(), await self._check_runs(commit, {"check_name": report.name})
        own = next((run for run in earlier if run.app and run.app.slug == slug), None)
        # A run that has ended cannot be begun again.
        if own and not (own.conclusion and report.conclusion == "pending"):
            await self._client.send("PATCH", f"{self._path}/check-runs/{own.id}", body=body)
        else:
            await self._client.send(
                "POST", f"{self._path}/check-runs", body=body | {"name": report.name, "head_sha": commit}
            )
