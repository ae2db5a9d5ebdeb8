"""The triager's judgements on an exported issue. There is no repository to look at, so it is one request."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from overnight.agent.moves import FINISH
from overnight.agent.triager import role
from overnight.context.foreign import visible
from overnight.context.parts import Part
from overnight.models.types import Model, Request, Usage, UserMessage
from overnight.text import clip
from overnight.triage import policy
from overnight.triage.exports import Exported
from overnight.triage.types import CANDIDATE_CHARACTERS, CANDIDATES, MAX_TEXT_CHARACTERS, Assessment, Similar

_TASK = "Triage the issue. This is a dry run without the code or labels, so call `finish` at once."


async def judge(model: Model, issue: Exported, earlier: Sequence[Exported]) -> tuple[dict[str, Any] | None, Usage]:
    """None if the model's answer is of no use. It knows the earlier ones by their ranks, since ids may be any text."""
    shown = dict(enumerate(earlier[:CANDIDATES], 1))
    parts = [
        *(
            Part("other_peoples_text", _words(f"#{n}", each, CANDIDATE_CHARACTERS), note=role.EARLIER)
            for n, each in shown.items()
        ),
        Part("other_peoples_text", _words("The issue", issue, MAX_TEXT_CHARACTERS)),
        Part("task", _TASK),
    ]
    message = UserMessage("".join(part.render() for part in parts))
    reply = await model.reply(Request(role.SYSTEM, (role.CONCLUDE.spec(),), [message], "triage"), lambda *_: None)
    try:
        said = Assessment.model_validate(next((each.arguments for each in reply.calls if each.name == FINISH), None))
    except ValidationError:
        return None, reply.usage
    judged = policy.vet(said, (), [Similar(number=n, title="", is_open=True, likeness=0) for n in shown], ())
    if duplicate := judged.pop("duplicate_of", None):
        judged["duplicateOf"] = duplicate | {"value": duplicate["value"] and shown[duplicate["value"]].id}
    return {name: each for name, each in judged.items() if name not in ("labels", "files")}, reply.usage


def _words(name: str, issue: Exported, limit: int) -> str:
    return clip(visible(f"{name}: {issue.title}\n{issue.body}"), limit)
