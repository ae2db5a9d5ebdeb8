"""`plan`, `drop` and `graph`: a planner's hands on the graph of tasks."""

import hashlib
from collections.abc import Callable
from typing import Annotated

from pydantic import BaseModel, Field, field_validator
from sqlmodel import Session, col, delete, func, select

from overnight.agent.tools.base import Tool, ToolContext, ToolOutput
from overnight.errors import FencedError
from overnight.projects import graph, outline
from overnight.projects.graph import Graph, PlanError, Wish
from overnight.states import TaskState
from overnight.store import errands, projects
from overnight.store.errands import Kind
from overnight.store.ledger import Transaction
from overnight.store.tables import Dependency, ProjectTask
from overnight.text import clip, count, headline, storable

MAX_AT_ONCE = 200
MAX_BODY_CHARACTERS = 20_000
MAX_ATTEMPTS = 8
_TITLE_CHARACTERS = 100
_LISTED = 100

Id = Annotated[str, Field(max_length=400)]


class Step(BaseModel):
    id: Id = Field(description="Short, such as parse-dates.")
    title: str = Field(pattern=r"\S", max_length=1000, description="The commit's subject.")
    body: str = Field(default="", max_length=MAX_BODY_CHARACTERS, description="All that the worker must know.")
    after: list[Id] = Field(default=[], max_length=MAX_AT_ONCE, description="Ids of tasks that must land first.")
    check: str | None = Field(
        default=None, max_length=8000, description="One more command that must pass for it to land."
    )
    area: bool = False
    changes_tests: bool = False
    attempts: int | None = Field(default=None, ge=1, le=MAX_ATTEMPTS, description="For a hard task: the best lands.")


class PlanArguments(BaseModel):
    steps: list[Step] = Field(min_length=1, max_length=MAX_AT_ONCE)

    @field_validator("steps", mode="before")
    @classmethod
    def _accept_a_checklist(cls, steps: object) -> object:
        """Plain sentences become tasks that follow each other."""
        if not (isinstance(steps, list) and all(isinstance(each, str) for each in steps)):
            return steps
        ids = [f"task-{hashlib.sha256(storable(each).encode()).hexdigest()[:6]}" for each in steps]
        return [
            {"id": id, "title": headline(text, _TITLE_CHARACTERS), "body": text, "after": ids[max(0, at - 1) : at]}
            for at, (id, text) in enumerate(zip(ids, steps, strict=True))
        ]


class DropArguments(BaseModel):
    ids: list[Id] = Field(min_length=1, max_length=MAX_AT_ONCE)


class GraphArguments(BaseModel):
    state: TaskState | None = None
    prefix: Id = Field(default="", description="Of the ids. A whole id shows that task in full.")
    skip: int = Field(default=0, ge=0, le=graph.MAX_TASKS)


async def _plan(context: ToolContext, arguments: PlanArguments) -> ToolOutput:
    steps = [Step.model_validate(context.redactor.within(each.model_dump())) for each in arguments.steps]

    def change(tx: Transaction, id: str, known: Graph) -> str:
        nodes = graph.add(known, tx.agent.task or "", [Wish(each.id, each.after, each.area) for each in steps])
        earlier, session = projects.named(tx.session, id, nodes), tx.session
        last = session.exec(select(func.max(ProjectTask.number)).filter_by(project_id=id)).one() or 0
        session.exec(delete(Dependency).filter_by(project_id=id).where(col(Dependency.key).in_(nodes)))
        for number, ((key, node), step) in enumerate(zip(nodes.items(), steps, strict=True), last + 1):
            task = ProjectTask(
                **step.model_dump(include={"area", "changes_tests", "attempts"}),
                project_id=id,
                key=key,
                number=earlier[key].number if key in earlier else number,
                parent=graph.parent_of(key),
                title=headline(step.title, _TITLE_CHARACTERS),
                body=storable(step.body.strip()),
                check=storable(step.check or "").strip() or None,
                author=tx.agent.id,
            )
            session.add(earlier[key].sqlmodel_update(task.model_dump()) if key in earlier else task)
            session.add_all(Dependency(project_id=id, key=key, after=each) for each in node.after)
        tx.run.progress_step = tx.run.steps
        return f"Planned {count(len(nodes), 'task')}: {clip(', '.join(nodes), 2000)}."

    return await _change(context, change)


async def _drop(context: ToolContext, arguments: DropArguments) -> ToolOutput:
    def change(tx: Transaction, id: str, known: Graph) -> str:
        keys = graph.drop(known, tx.agent.task or "", arguments.ids)
        freed = projects.drop(tx.session, id, keys, tx.agent.id)
        errands.add(tx.session, Kind.PROJECT, id)
        warning = f" These came after it, and start unless you plan them again: {clip(', '.join(freed), 2000)}."
        return f"Dropped {clip(', '.join(keys), 2000)}.{warning * bool(freed)}"

    return await _change(context, change)


async def _change(context: ToolContext, change: Callable[[Transaction, str, Graph], str]) -> ToolOutput:
    """In a transaction of its own, as the project's lock comes before the agent's. A repeat changes nothing more."""
    ledger, id = context.ledger, context.ledger.agent.project_id or ""

    def locked(session: Session) -> str:
        projects.lock(session, id)
        if (tx := Transaction.on(session, ledger.run.id)).run.epoch != ledger.epoch:
            raise FencedError("fenced", "A later attempt has taken this run over.")
        known = graph.load(session, id)
        if tx.agent.task and known[tx.agent.task].state != TaskState.WORKING:
            raise PlanError("Your area has been dropped. Call `finish`.")
        return change(tx, id, known)

    try:
        return ToolOutput(await ledger.database.write(locked))
    except PlanError as error:
        return ToolOutput(f"Nothing was changed. {error.message}", is_error=True)


async def _graph(context: ToolContext, arguments: GraphArguments) -> ToolOutput:
    id, prefix = context.ledger.agent.project_id or "", storable(arguments.prefix.strip().lower())

    def read(session: Session) -> str:
        query = select(ProjectTask).filter_by(project_id=id).order_by(col(ProjectTask.number))
        query = query.where(col(ProjectTask.key).startswith(prefix, autoescape=True))
        query = query.filter_by(state=arguments.state) if arguments.state else query
        rows = session.exec(query.offset(arguments.skip).limit(_LISTED + 1)).all()
        after = projects.dependencies(session, id, [each.key for each in rows])
        lines, room = [f"Tasks: {outline.tally(projects.counts(session, id))}."], context.output_limit - 200
        for shown, task in enumerate(rows):
            details = (task.body, task.check, task.problem, task.note) if task.key == prefix else ()
            text = clip("\n\n".join(filter(None, (outline.line(task, after.get(task.key, ())), *details))), 12_000)
            if shown and (shown == _LISTED or len(text) > room):
                lines.append(f"There are more. Set `skip` to {arguments.skip + shown}.")
                break
            lines.append(text)
            room -= len(text)
        return clip("\n".join(lines), context.output_limit)

    return ToolOutput(await context.ledger.database.read(read))


PLAN = Tool("plan", "Add tasks, or rewrite those that have failed or not begun. The others stay.", PlanArguments, _plan)
DROP = Tool("drop", "Give tasks up, and stop their workers.", DropArguments, _drop)
GRAPH = Tool("graph", "List the project's tasks, with their states and their workers' notes.", GraphArguments, _graph)
