"""Request bodies, and the envelopes of responses."""

import base64
from collections.abc import Callable
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import Query
from pydantic import AfterValidator, ConfigDict, Field, StrictBool, model_validator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticCustomError

from overnight.agent.mcp.servers import McpServers
from overnight.errors import InputError
from overnight.forge.hosts import split_pull_url
from overnight.runs import pictures, views
from overnight.runs.caps import Caps
from overnight.runs.forking import Fork
from overnight.runs.messages import Delivery, FollowUp
from overnight.runs.notices.hooks import Target
from overnight.runs.platform import Platform
from overnight.runs.starting import Source
from overnight.runs.submission import MAX_NAME_CHARACTERS, Task
from overnight.schema import Schema
from overnight.setting_types import Cost, Hours, Steps, Tokens
from overnight.store import tables
from overnight.store.inbox import Enclosure
from overnight.store.paging import Page
from overnight.team import reach
from overnight.text import storable

MAX_PROMPT_CHARACTERS = 1_000_000
MAX_SUMMARY_CHARACTERS = 20_000
MAX_ENTRIES = 10_000
MAX_CHECKS = 50
MAX_CHECK_CHARACTERS = 20_000

_IMAGE_CHARACTERS = pictures.MAX_BYTES * 7 // 5

T = TypeVar("T")
Row = TypeVar("Row")


def _only(*harmless: object) -> AfterValidator:
    """Refuse by name what is not supported yet, unless its value asks for nothing."""

    def check(value: object) -> object:
        if value not in (None, [], {}, *harmless):
            raise PydanticCustomError("feature_unavailable", "not supported")
        return value

    return AfterValidator(check)


def _task(text: str) -> str:
    if not text.strip("\0\ufeff\u200b").strip():
        raise ValueError("the task is empty. Say what the agent should do")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty. Send the whole new text")
    return text


def _command(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("a check must be a shell command, such as `make test`, without NUL")
    return text


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must be one line without control characters")
    return text.strip()


NotBlank = AfterValidator(_task)
Unavailable = SkipJsonSchema[Annotated[Any, _only(False)]]
Word = Annotated[str, Field(max_length=1000), AfterValidator(_one_line)]
Command = Annotated[str, Field(max_length=MAX_CHECK_CHARACTERS), AfterValidator(_command)]
Mode = Annotated[Literal["agent", "plan"] | None, Field(description="`plan`: change nothing until a plan is approved.")]
Priority = Annotated[views.Priority, Field(description="`background`: nobody is waiting, so other runs go first.")]
Grants = Annotated[
    list[Annotated[Word, AfterValidator(reach.pattern)]],
    Field(max_length=1000, description="Each a repository, `HOST/OWNER/*`, or `*` for all that are not folders."),
]
Address = Annotated[str, Field(max_length=4096)]
"""A repository's."""
InRepository = Annotated[str | None, Query(max_length=4096)]
PageLimit = Annotated[int, Query(ge=1, le=100)]


class Body(Schema):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _few_entries(cls, given: object) -> object:
        """Each wrong entry would get an error of its own, a hundred times its size."""
        parts = [given, *given.values()] if isinstance(given, dict) else []
        if any(isinstance(part, dict | list) and len(part) > MAX_ENTRIES for part in parts):
            raise InputError("validation_error", f"An object or list in the body has over {MAX_ENTRIES:,} entries.")
        return given


class Image(Body):
    data: Annotated[str, Field(max_length=_IMAGE_CHARACTERS, description="In base64.")] | None = None
    url: str | None = Field(default=None, max_length=8192)
    mime_type: Literal["image/png", "image/jpeg", "image/gif", "image/webp"] | None = None
    dimension: SkipJsonSchema[dict[str, int] | None] = None

    def source(self) -> bytes | str:
        if (self.data is None) == (self.url is None):
            raise InputError("validation_error", "An image has either `data` or `url`.")
        if self.url and not self.url.startswith("data:"):
            return self.url
        try:
            data = base64.b64decode((self.data or self.url or "").rpartition(",")[2])
        except ValueError:
            raise InputError("validation_error", "An image's `data` must be base64.") from None
        if len(data) > pictures.MAX_BYTES:
            raise InputError("validation_error", "An image is over 15 MB. Make it smaller.")
        return data


class Prompt(Body):
    text: Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS), AfterValidator(_task)]
    images: list[Image] | None = Field(default=None, max_length=pictures.MAX_PICTURES)

    async def enclosure(self, platform: Platform) -> Enclosure:
        return await pictures.enclose(platform, [image.source() for image in self.images or ()])


class WebhookRequest(Body):
    url: str = Field(max_length=4096, repr=False)
    secret: str | None = Field(default=None, min_length=16, max_length=1000, repr=False)

    def target(self) -> Target:
        return Target(self.url, self.secret and storable(self.secret))


class ModelRequest(Body):
    id: Word = Field(description="`anthropic:NAME`, `openai:NAME` or `openai-compatible:NAME`.")
    params: Unavailable = None


class RepoRequest(Body):
    url: str | None = Field(default=None, max_length=4096, description="A git URL, or an absolute path on the server.")
    starting_ref: Word | None = None
    pr_url: Word | None = Field(default=None, description="Start from this pull request's head.")

    def address(self) -> str:
        if self.url is None and not self.pr_url:
            raise InputError("validation_error", "`repos.0.url` is missing. Give it, or `prUrl`.")
        return split_pull_url(self.pr_url or "")[0] if self.url is None else self.url


class LimitsRequest(Body):
    max_steps: Steps | None = None
    max_cost_usd: Cost | None = None
    max_tokens: Tokens | None = None
    max_hours: Hours | None = None

    def caps(self) -> Caps:
        return Caps(self.max_steps, self.max_cost_usd, self.max_tokens, self.max_hours)


class CreateAgent(Body):
    prompt: Prompt
    repos: list[RepoRequest] = Field(default=[], description="Exactly one.")
    checks: list[Command] = Field(default=[], max_length=MAX_CHECKS, description="Commands that must pass.")
    model: ModelRequest | None = None
    name: str | None = Field(default=None, max_length=MAX_NAME_CHARACTERS)
    auto_create_pr: StrictBool | Literal["auto"] = Field(
        default=False, alias="autoCreatePR", description="`auto`: where the repository is on a configured forge."
    )
    limits: LimitsRequest = LimitsRequest()
    mode: Mode = None
    priority: Priority = "interactive"
    agent_id: str | None = Field(default=None, pattern=r"^bc-[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$")
    skip_reviewer_request: bool = Field(default=True, description="Only a person who asks on a forge is requested.")
    work_on_current_branch: StrictBool | None = Field(default=None, description="Push to the branch it starts from.")
    mcp_servers: McpServers | None = None
    webhook: WebhookRequest | None = Field(default=None, description="Told when a run finishes or fails.")

    env: SkipJsonSchema[Annotated[Any, _only({"type": "cloud"})]] = None
    env_vars: Unavailable = None
    custom_subagents: Unavailable = None

    def task(self, enclosure: Enclosure) -> Task:
        repo, auto = self.repos[0], None if self.auto_create_pr == "auto" else self.auto_create_pr
        return Task(
            prompt=self.prompt.text,
            repo=repo.address(),
            source=Source(repo.starting_ref or None, repo.pr_url or None, bool(self.work_on_current_branch), auto),
            enclosure=enclosure,
            servers=self.mcp_servers or (),
            webhook=self.webhook.target() if self.webhook else None,
            checks=tuple(self.checks),
            name=self.name,
            model=self.model.id if self.model else None,
            caps=self.limits.caps(),
            agent_id=self.agent_id,
            planning=self.mode == "plan",
            background=self.priority == "background",
        )


class CreateRun(Body):
    prompt: Prompt
    delivery: Literal["steer"] | None = None
    mode: Mode = None
    priority: Priority = "interactive"
    model: ModelRequest | None = None
    checks: list[Command] = Field(default=[], max_length=MAX_CHECKS, description="Added to the last run's.")
    limits: LimitsRequest = Field(default=LimitsRequest(), description="Default: as the last run's.")
    mcp_servers: McpServers | None = Field(default=None, description="Default: the last run's.")

    env_vars: Unavailable = None

    def follow_up(self, enclosure: Enclosure) -> FollowUp:
        model = self.model.id if self.model else None
        return FollowUp(
            self.prompt.text,
            self.mode == "plan",
            model,
            tuple(self.checks),
            self.limits.caps(),
            self.priority == "background",
            enclosure,
            self.mcp_servers,
        )


class CreateFork(Body):
    prompt: Prompt | None = Field(default=None, description="Default: go on with the task.")
    model: ModelRequest | None = None
    limits: LimitsRequest = LimitsRequest()

    def fork(self, agent_id: str, checkpoint: int, enclosure: Enclosure) -> Fork:
        text, model = self.prompt.text if self.prompt else None, self.model.id if self.model else None
        return Fork(agent_id, checkpoint, text, model, self.limits.caps(), enclosure)


class Correction(Body):
    summary: Annotated[str, Field(max_length=MAX_SUMMARY_CHARACTERS), AfterValidator(_not_blank)]


class Resume(Body):
    limits: LimitsRequest = LimitsRequest()
    model: ModelRequest | None = Field(default=None, description="Go on with another model.")


class RunCreated(Schema):
    run: views.Run


class Steered(Schema):
    delivery: Delivery
    run_id: str | None


class Created(Schema):
    agent: views.Agent
    run: views.Run

    @classmethod
    def of(cls, agent: tables.Agent, run: tables.Run, base_url: str) -> "Created":
        return cls(agent=views.Agent.of(agent, run, base_url), run=views.Run.of(agent, run))


class Items(Schema, Generic[T]):
    items: list[T]
    next_cursor: str | None = None


def items_of(page: Page[Row], view: Callable[[Row], T]) -> Items[T]:
    return Items(items=list(map(view, page.items)), next_cursor=page.next_cursor)


class Identified(Schema):
    id: str


class RunUsage(Schema):
    id: str
    usage: views.Usage


class AgentUsage(Schema):
    total_usage: views.Usage
    runs: list[RunUsage]
