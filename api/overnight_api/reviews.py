"""Routes for reviews and their findings. A review has its agent's id, so its log is read as any agent's."""

from dataclasses import replace
from typing import Annotated

from fastapi import Path, Query, Request
from pydantic import Field, StrictBool
from sqlmodel import Session

from overnight.errors import InputError
from overnight.insights import findings
from overnight.runs.caps import Caps
from overnight.runs.reviewing import fixing, submission, views
from overnight.runs.submission import made_before
from overnight.setting_types import Cost
from overnight.states import FindingState, Trade
from overnight.store import queries, reviews
from overnight.workspace.recipe import Strategy
from overnight_api import auditing, auth
from overnight_api.auth import TheCaller, ThePlatform
from overnight_api.routing import AgentId, Filter, IdempotencyKey, Seen, idempotency, new_router
from overnight_api.schemas import Address, Body, Created, Items, ModelRequest, PageLimit, Word, items_of

router = new_router("reviews")


class CreateReview(Body):
    """Either `prUrl`, or `repo` with a range."""

    pr_url: Word | None = None
    post: StrictBool = Field(default=False, description="Comment on the pull request, and set its check.")
    repo: Address | None = None
    base: Word | None = Field(default=None, description="Default: the default branch.")
    head: Word | None = Field(default=None, description="Default: HEAD.")
    focus: str = Field(default="", max_length=4000, description="What to attend to.")
    strategy: Strategy | None = None
    model: ModelRequest | None = None
    max_cost_usd: Cost | None = None


class FixFindings(Body):
    finding_ids: list[Word] = Field(default=[], max_length=fixing.MAX_AT_ONCE, description="Default: all open ones.")


def _view(session: Session, review_id: str) -> views.Review:
    record = reviews.get(session, review_id)
    return views.Review.of(record, reviews.findings(session, record.review.series))


@router.post("/reviews", status_code=201)
async def create_review(
    body: CreateReview,
    request: Request,
    platform: ThePlatform,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = None,
) -> views.Review:
    """Start a review. It has ended once its `conclusion` is not `running`."""
    if bool(body.pr_url) == bool(body.repo) or (body.pr_url and (body.base or body.head)):
        raise InputError("validation_error", "Give either a pull request, or a repository with a base and a head.")
    if body.post and not body.pr_url:
        raise InputError("validation_error", "Findings can be posted only on a pull request. Give its address.")
    once = idempotency(idempotency_key, body.model_dump_json(exclude_defaults=True))
    if made := await platform.database.read(lambda session: made_before(session, caller, once)):
        return await get_review(made[0].id, platform)
    if body.pr_url:
        subject = await submission.of_pull(platform, caller, body.pr_url)
    else:
        subject = await submission.of_range(platform, caller, body.repo or "", body.base, body.head)
    wish = submission.Wish(
        post=body.post,
        focus=body.focus,
        strategy=body.strategy,
        model=body.model.id if body.model else None,
        caps=Caps(max_cost_usd=body.max_cost_usd),
    )
    agent = (await submission.submit(platform, subject, wish, caller, once)).agent
    auditing.note(request, agent.id, repository=agent.repository, model=agent.model)
    return await get_review(agent.id, platform)


@router.get("/reviews")
async def list_reviews(
    platform: ThePlatform, wanted: Filter, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Review]:
    """Newest first."""

    def read(session: Session) -> Items[views.Review]:
        page = queries.agents(session, limit, cursor, None, replace(wanted, trade=Trade.REVIEWER))
        return items_of(page, lambda row: _view(session, row[0].id))

    return await platform.database.read(read)


@router.get("/reviews/{agentId}")
async def get_review(agent_id: AgentId, platform: ThePlatform) -> views.Review:
    return await platform.database.read(lambda session: _view(session, agent_id))


@router.post("/reviews/{agentId}/fix", status_code=201)
async def fix_findings(
    agent_id: AgentId, request: Request, platform: ThePlatform, caller: TheCaller, body: FixFindings | None = None
) -> Created:
    """Give findings to a coding agent. Their reproductions are its checks."""
    agent, run = await fixing.fix(platform, agent_id, body.finding_ids if body else [], caller)
    return Created.of(agent, run, auth.base_url(request))


@router.post("/reviews/{agentId}/findings/{findingId}/dismiss")
async def dismiss_finding(
    agent_id: AgentId, finding_id: Annotated[str, Path(alias="findingId")], platform: ThePlatform, caller: TheCaller
) -> views.Finding:
    def change(session: Session) -> views.Finding:
        review, agent, _ = reviews.get(session, agent_id)
        return views.Finding.of(fixing.dismiss(session, agent_id, finding_id, caller.name), review, agent)

    return await platform.database.write(change)


@router.get("/findings")
async def list_findings(
    platform: ThePlatform,
    seen: Seen,
    state: FindingState | None = None,
    limit: PageLimit = 20,
    cursor: str | None = None,
) -> Items[views.Finding]:
    """Newest first."""
    page = await platform.database.read(lambda session: findings.page(session, seen, state, limit, cursor))
    return Items(items=list(page.items), next_cursor=page.next_cursor)


@router.get("/insights/reviews")
async def get_review_insights(
    platform: ThePlatform, seen: Seen, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> findings.ReviewInsights:
    return await platform.database.read(lambda session: findings.of_period(session, days, seen))
