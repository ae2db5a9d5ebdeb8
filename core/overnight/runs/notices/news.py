"""What is said, and to whom. A notice commits with the change that it tells of."""

import json
import uuid
from typing import Any, Literal

from sqlmodel import Session, col, select

from overnight.runs import views
from overnight.runs.trades import TRAITS
from overnight.settings import Settings
from overnight.states import Status
from overnight.store import errands
from overnight.store.errands import Kind
from overnight.store.ledger import Transaction
from overnight.store.tables import Hook, Notice, Project, now
from overnight.text import clip, headline

Event = Literal["statusChange", "needsPerson", "pullRequestOutcome"]

_SLACK_CHARACTERS = 1500
_SLACK_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def announce(tx: Transaction, event: Event, settings: Settings) -> None:
    if not TRAITS[tx.agent.trade].announced:
        return
    # An agent's own webhook gets only what the API that it follows would send.
    is_classic = event == "statusChange" and tx.run.status in (Status.FINISHED, Status.ERROR)
    wanted = col(Hook.agent_id).is_(None) | (col(Hook.agent_id) == (tx.agent.id if is_classic else None))
    for hook in tx.session.exec(select(Hook).where(wanted)).all():
        _post(tx.session, hook, _facts(tx, event, settings), tx.agent.id)


def of_project(session: Session, project: Project, event: Event, settings: Settings) -> None:
    target = {
        "url": settings.public_url and f"{settings.public_url.rstrip('/')}/projects/{project.id}",
        "branchName": project.branch if project.head != project.base_commit else None,
        "prUrl": project.pr_url,
    }
    facts = {
        "event": event,
        "timestamp": f"{now():%Y-%m-%dT%H:%M:%SZ}",
        "id": project.id,
        "name": project.name,
        "status": project.state.upper(),
        "source": {"repository": project.repo_url},
        "target": _given(target),
        "summary": project.result,
        "pause": project.pause_code and {"code": project.pause_code, "message": project.pause_message},
        "waiting": project.question and {"reason": "answer", "question": project.question},
    }
    for hook in session.exec(select(Hook).where(col(Hook.agent_id).is_(None))).all():
        _post(session, hook, _given(facts), None)


def _post(session: Session, hook: Hook, facts: dict[str, Any], agent_id: str | None) -> None:
    body = json.dumps(_for_slack(facts) if hook.format == "slack" else facts)
    notice = Notice(id=str(uuid.uuid4()), hook_id=hook.id, agent_id=agent_id, event=facts["event"], body=body)
    session.add(notice)
    errands.add(session, Kind.NOTIFY, notice.id)


def _facts(tx: Transaction, event: Event, settings: Settings) -> dict[str, Any]:
    agent, run = tx.agent, views.Run.of(tx.agent, tx.run).model_dump(mode="json", exclude_none=True)
    target = {
        "url": settings.public_url and views.address(settings.public_url, agent),
        "branchName": agent.branch if agent.pushed_commit else None,
        "prUrl": agent.pr_url,
    }
    facts = {
        "event": event,
        "timestamp": f"{now():%Y-%m-%dT%H:%M:%SZ}",
        "id": agent.id,
        "runId": run["id"],
        "source": _given({"repository": agent.repo_url, "ref": agent.starting_ref}),
        "target": _given(target),
        "summary": run.get("result"),
        "verdict": run.get("verification", {}).get("verdict"),
        "outcome": agent.outcome,
    }
    return _given(facts | {name: run.get(name) for name in ("name", "status", "phase", "error", "pause", "waiting")})


def _for_slack(facts: dict[str, Any]) -> dict[str, Any]:
    problem, waiting = facts.get("error") or facts.get("pause") or {}, facts.get("waiting", {})
    state, detail = facts.get("verdict") or facts["status"].lower(), problem.get("message") or facts.get("summary", "")
    if facts["event"] == "pullRequestOutcome":
        state, detail = facts["outcome"], ""
    elif facts["event"] == "needsPerson":
        state = f"waiting for an {waiting['reason']}" if waiting else "paused"
        detail = waiting.get("question") or detail
    elif "error" in facts and "verdict" in facts:
        state += ", not published"
    title = f"{headline(facts['name'], 200)}: {state.replace('_', ' ')}"
    # Plain text, in which nothing that a model wrote is a mention or a link.
    blocks: list[dict[str, Any]] = [
        {"type": "section", "text": {"type": "plain_text", "text": text}}
        for text in filter(None, (title, clip(detail.strip(), _SLACK_CHARACTERS)))
    ]
    if link := facts["target"].get("prUrl") or facts["target"].get("url"):
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": f"<{link.translate(_SLACK_ESCAPES)}>"}})
    # Mattermost and Discord read only `text`, and find mentions in it without any markup.
    text = title.replace("@", "@\u200b").translate(_SLACK_ESCAPES) + (f"\n{link}" if link else "")
    return {"text": text, "blocks": blocks, "unfurl_links": False, "unfurl_media": False}


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
