"""A project's agents, within one transaction that holds the project's lock."""

from dataclasses import dataclass, field
from typing import Any

from sqlmodel import Session

from overnight.contracts import Intent
from overnight.runs import control, messages, submission
from overnight.runs.caps import Caps
from overnight.runs.notices import news
from overnight.runs.platform import Platform
from overnight.runs.projects.briefs import Brief
from overnight.runs.submission import MAX_NAME_CHARACTERS, Caller
from overnight.settings import Settings
from overnight.states import Status, Trade
from overnight.store import inbox, projects, spending
from overnight.store.inbox import Enclosure
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Project, Run
from overnight.text import headline

PAUSED = "project_paused"
OWN_FAULTS = frozenset(
    {"agent_stuck", "model_refused", "model_rejected", "context_overflow", "workspace_failed", "internal_error"}
    | {"secret_in_change", "conflict_markers", "protected_path"}
)
"""What can befall one task. Any other failure would befall them all, so it pauses the project."""


@dataclass
class Crew:
    platform: Platform
    session: Session
    project: Project
    busy: dict[str, tuple[Agent, Run]] = field(init=False)
    has_more: bool = False
    """Another turn is due, though no run has ended."""

    def __post_init__(self) -> None:
        self.busy = {agent.id: (agent, run) for agent, run in projects.busy(self.session, self.project.id)}

    @property
    def settings(self) -> Settings:
        return self.platform.settings_for(self.project.id)

    def hire(self, trade: Trade, name: str, brief: Brief, **facts: Any) -> Transaction:
        """A new agent, on the branch as it stands."""
        project = self.project
        shared = project.model_dump(include={"created_by", "repo_url", "repository", "borrowed", "recipe"})
        facts.setdefault("model", project.models[0])
        agent = Agent(
            **shared | facts,
            trade=trade,
            name=headline(name, MAX_NAME_CHARACTERS),
            project_id=project.id,
            may_borrow_more=False,
            base_commit=project.footing,
        )
        run = submission.first_run(agent, brief.text, Caps.of_settings(self.settings), project.head, background=True)
        tx = submission.insert(self.platform, self.session, agent, run, Caller(project.payer))
        if trade != Trade.QUEUE:
            inbox.add(tx, brief.text, project.created_by, enclosure=Enclosure(brief.data))
        self.busy[agent.id] = agent, run
        return tx

    def again(self, agent_id: str, prompt: str) -> Transaction:
        """The agent's next run, on the branch as it stands."""
        tx = messages.next_run(self.take(agent_id), messages.FollowUp(prompt, background=True))
        tx.agent.base_commit, tx.agent.stopped, tx.run.start_commit = self.project.footing, False, self.project.head
        own = [check for check in tx.agent.recipe["checks"] if check["source"] == "task" and self.project.planned]
        tx.agent.recipe, tx.run.started_by = self.recipe_with(own), self.project.payer
        self.busy[agent_id] = tx.agent, tx.run
        return tx

    def recipe_with(self, own: list[dict[str, str]]) -> dict[str, Any]:
        """The project's, with a task's own checks."""
        recipe, commands = self.project.recipe, {check["command"] for check in own}
        return recipe | {"checks": [*(check for check in recipe["checks"] if check["command"] not in commands), *own]}

    def tell(self, agent_id: str, brief: Brief, author: str = messages.PLATFORM.name) -> None:
        """An agent that is not at work hears it in its next run."""
        tx = self.take(agent_id)
        inbox.add(tx, brief.text, author, enclosure=Enclosure(brief.data))
        tx.emit("message", text=brief.text, author=author)

    def take(self, agent_id: str) -> Transaction:
        return Transaction.on_latest_run(self.session, agent_id)

    def halt(self, agent_id: str) -> None:
        if self.busy[agent_id][1].intent != Intent.CANCEL:
            control.halt(self.take(agent_id))

    def retry_outage(self, agent: Agent, run: Run) -> bool:
        """Whether its run ended through no fault of its own. It then has another, for when the project resumes."""
        is_own = run.error_code in OWN_FAULTS and agent.trade in (Trade.WORKER, Trade.REFEREE)
        if run.status != Status.ERROR or is_own:
            return False
        self.pause(run.error_code or "internal_error", run.error_message or "")
        self.again(agent.id, run.prompt)
        return True

    def pause(self, code: str, message: str) -> None:
        """The first cause stands, unless it is the one that lets the queue go on."""
        first = self.project.pause_code
        if first is None or (first in spending.PROJECT_LIMITS and code not in spending.PROJECT_LIMITS):
            self.project.pause_code, self.project.pause_message = code, message
            if code != "requested":
                news.of_project(self.session, self.project, "needsPerson", self.settings)

    def ask(self, question: str) -> None:
        self.project.question, self.project.fruitless = question, 0
        news.of_project(self.session, self.project, "needsPerson", self.settings)

    def conclude(self, outcome: str, result: str) -> None:
        project = self.project
        project.outcome, project.result, project.question = outcome, result, None
        project.reported_head = project.reported_at = None
