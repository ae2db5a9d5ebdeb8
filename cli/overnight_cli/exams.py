"""The API's exams, as an evaluation needs them."""

from dataclasses import dataclass

from overnight.evaluation.results import ExamResult
from overnight.evaluation.tasks import HiddenTask
from overnight_cli.client import Client, Json


@dataclass(frozen=True)
class Exams:
    client: Client
    model: str | None
    limits: Json
    online: bool

    def start(self, task: HiddenTask, key: str, *, check_only: bool, max_cost: float | None) -> ExamResult:
        body = {
            "task": task.model_dump(exclude_defaults=True),
            "model": {"id": self.model} if self.model else None,
            "limits": self.limits | {"maxCostUsd": max_cost},
            "checkOnly": check_only,
            "online": self.online,
        }
        return ExamResult.model_validate(self.client.json("POST", "/exams", body, headers={"Idempotency-Key": key}))

    def look(self, exam: ExamResult) -> ExamResult:
        return ExamResult.model_validate(self.client.json("GET", f"/exams/{exam.agent_id}"))

    def cancel(self, exam: ExamResult) -> ExamResult:
        self.client.json("POST", f"/agents/{exam.agent_id}/archive")
        for _ in self.client.events({"id": exam.run_id, "agentId": exam.agent_id}):
            pass
        return self.look(exam)
