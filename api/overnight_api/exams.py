"""Routes for exams: runs that are scored on hidden tests. An exam has its agent's id, and is read as any agent is."""

from fastapi import Request
from pydantic import Field, StrictBool

from overnight.evaluation.results import ExamResult
from overnight.evaluation.tasks import HiddenTask
from overnight.runs.examining import submission, views
from overnight_api import auditing
from overnight_api.auth import TheCaller, ThePlatform
from overnight_api.routing import AgentId, IdempotencyKey, idempotency, new_router
from overnight_api.schemas import Body, LimitsRequest, ModelRequest

router = new_router("exams")


class CreateExam(Body):
    task: HiddenTask
    model: ModelRequest | None = None
    limits: LimitsRequest = LimitsRequest()
    check_only: StrictBool = Field(default=False, description="Only try whether the task is sound. No model is called.")
    online: StrictBool = Field(default=False, description="Let the agent reach the hosts that set-up used.")


@router.post("/exams", status_code=201)
async def create_exam(
    body: CreateExam, request: Request, platform: ThePlatform, caller: TheCaller, idempotency_key: IdempotencyKey = None
) -> ExamResult:
    """Start an exam. A repeat with the same `Idempotency-Key` returns the same one, whatever its `limits`."""
    once = idempotency(idempotency_key, body.model_dump_json(exclude_defaults=True, exclude={"limits"}))
    model = body.model.id if body.model else None
    wish = submission.Wish(body.task, model, body.limits.caps(), body.check_only, body.online)
    agent = await submission.submit(platform, wish, caller, once)
    auditing.note(request, agent.id, repository=agent.repository, model=agent.model)
    return await get_exam(agent.id, platform)


@router.get("/exams/{agentId}")
async def get_exam(agent_id: AgentId, platform: ThePlatform) -> ExamResult:
    return await platform.database.read(lambda session: views.result(session, agent_id))
