"""Learning as the API shows it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import product
from typing import Literal, Self

from pydantic import Field
from sqlmodel import Session, select

from overnight.learning.gates import Gate
from overnight.runs.learning import figures
from overnight.schema import Schema
from overnight.states import SPEAKING, CycleStage, RuleKind, Skill, Trade, VersionState
from overnight.store import learning, tables
from overnight.store.tables import now

PERIOD = timedelta(days=30)
_STRONGEST = 8


class Speaking(Schema):
    skill: Skill
    version: int = Field(description="The live one. 0 is the prior.")
    shown: int
    held: int
    accepted: int
    rejected: int
    reward: float


class Conduct(Schema):
    """Of the agents of one trade, model, version of the rules, and version of the weights."""

    trade: Trade
    model: str
    version: int
    adapter: int | None = Field(description="The version of the weights. 0 is the base model.")
    agents: int
    reward: float | None = Field(description="The mean, over those that have one.")
    asked: float = Field(description="The share that asked a question before it wrote or edited a file.")
    empty: float = Field(description="The share that changed nothing.")
    broken: float = Field(description="The mean share of tool calls that named no tool, or had unfit arguments.")
    flagged: float = Field(description="The share that loosened a test, or whose change could not be published.")
    unproven: float = Field(description="The share whose checks pass, but pass without the change too.")


class Cycle(Schema):
    id: str
    repository: str
    cause: str
    stage: CycleStage
    skipped: bool = Field(description="It made, judged and retired nothing. Its notes say why.")
    notes: list[str]
    problem: str | None
    waiting_for: str | None
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, row: tables.Cycle) -> Self:
        return cls(**row.model_dump())


class Learner(Schema):
    """Its figures are for the last 30 days, as the latest cycle found them."""

    repository: str
    enabled: bool
    speaking: list[Speaking]
    conduct: list[Conduct]
    latest_cycle: Cycle | None

    @classmethod
    def of(cls, session: Session, repository: str) -> Self:
        return cls.each(session, [repository])[0]

    @classmethod
    def each(cls, session: Session, repositories: Sequence[str]) -> list[Self]:
        enabled, latest = learning.repositories(session, enabled=True), learning.latest_cycles(session, repositories)
        speaking, behaviour = _speaking(session, repositories), _conduct(session, repositories)
        return [
            cls(
                repository=each,
                enabled=each in enabled,
                speaking=[speaking[each, skill] for skill in SPEAKING],
                conduct=behaviour[each],
                latest_cycle=Cycle.of(latest[each]) if each in latest else None,
            )
            for each in repositories
        ]


class Adapter(Schema):
    adapter: str = Field(description="Its name on the model server.")
    base: str
    parent: str | None = Field(description="The adapter that it began from. Absent for the base model.")
    rounds: int
    tokens: int = Field(description="That the model had written, and was trained on.")
    left_out: int = Field(description="That it had written beyond OVERNIGHT_WEIGHTS_TOKENS.")
    masked: int = Field(description="Replies that were not trained on, since they were scrubbed or malformed.")


class Version(Schema):
    id: str
    repository: str
    skill: Skill
    number: int
    state: VersionState
    reason: str | None
    examples: int = Field(description="That it was trained on.")
    gates: list[Gate]
    weights: dict[str, float] = Field(description="Of a policy: the strongest, as changes to the chance of acceptance.")
    rules: list[str]
    training: Adapter | None = Field(description="Of a version of the model's weights.")
    created_at: datetime
    released_at: datetime | None

    @classmethod
    def of(cls, row: tables.Version) -> Self:
        is_rules = row.skill == Skill.RULES
        weights = sorted(row.content.items(), key=lambda each: -abs(each[1])) if row.skill in SPEAKING else []
        return cls(
            **row.model_dump(),
            weights=dict(weights[:_STRONGEST]),
            rules=row.content["rules"] if is_rules else [],
            training=Adapter(**row.content) if row.skill == Skill.WEIGHTS else None,
        )


class Decision(Schema):
    id: str = Field(description="The finding's, the proposal's, or the triager's.")
    repository: str
    skill: Skill
    title: str
    version: int | None = Field(description="0 is the prior. Absent if it was shown without a policy's say.")
    probability: float = Field(description="Of speaking, under that version.")
    spoke: bool
    held: bool
    signal: str | None
    reward: float | None
    revisions: int
    review_id: str | None
    triage_id: str | None
    created_at: datetime

    @classmethod
    def of(cls, session: Session, row: tables.Decision) -> Self:
        review = session.exec(select(tables.Finding.review_id).filter_by(id=row.id)).first()
        triage = session.exec(select(tables.Triage.id).filter_by(agent_id=row.id)).first()
        return cls(**row.model_dump(), review_id=review, triage_id=triage)


class Episode(Schema):
    id: str = Field(description="The agent's.")
    name: str
    repository: str
    trade: Trade
    model: str
    version: int = Field(description="Of the rules. 0 has none.")
    probability: float = Field(description="Of getting that version.")
    adapter: int | None = Field(description="The version of the weights that wrote all of it. 0 is the base model.")
    signals: dict[str, float]
    reward: float | None = Field(description="Their sum.")
    revisions: int
    conduct: dict[str, float]
    created_at: datetime

    @classmethod
    def of(cls, session: Session, row: tables.Episode) -> Self:
        return cls(**row.model_dump(), name=agent.name if (agent := session.get(tables.Agent, row.id)) else "")


class Rollout(Schema):
    id: str = Field(description="The agent's.")
    name: str
    repository: str
    batch: str
    source: str = Field(description="The agent that first had the task.")
    held_out: bool
    adapter: str | None = Field(description="Absent for the base model.")
    signal: str | None = Field(description="Absent until it has ended.")
    reward: float | None = Field(description="Absent if how it ended was not the model's doing.")
    problem: str | None
    conduct: dict[str, float]
    created_at: datetime

    @classmethod
    def of(cls, session: Session, row: tables.Rollout) -> Self:
        return cls(**row.model_dump(), name=agent.name if (agent := session.get(tables.Agent, row.id)) else "")


class RuleSource(Schema):
    text: str
    path: str
    url: str | None


class Rule(Schema):
    id: str
    repository: str
    kind: RuleKind
    text: str
    folder: str
    state: Literal["live", "trial", "unused", "retired"]
    retired: str | None = Field(description="Why.")
    edited: bool
    uses: int
    acceptance_rate: float | None
    sources: list[RuleSource]
    created_at: datetime

    @classmethod
    def of(cls, session: Session, row: tables.Rule) -> Self:
        def is_in(state: VersionState) -> bool:
            version = learning.version_in(session, row.repository, Skill.RULES, state)
            return version is not None and row.id in version.content["rules"]

        state = next((each.value for each in (VersionState.LIVE, VersionState.TRIAL) if is_in(each)), "unused")
        lessons = filter(None, (session.get(tables.Lesson, id) for id in row.sources))
        derived = {
            "state": "retired" if row.retired else state,
            "acceptance_rate": row.accepted / row.uses if row.uses else None,
            "sources": [each.model_dump() for each in lessons],
        }
        return cls.model_validate(row.model_dump() | derived)


def _speaking(session: Session, repositories: Sequence[str]) -> dict[tuple[str, Skill], Speaking]:
    live, sums = learning.live_numbers(session, repositories), figures.speaking(session, repositories, now() - PERIOD)
    return {
        key: Speaking(skill=key[1], version=live.get(key, 0), **sums[key]._asdict())
        for key in product(repositories, SPEAKING)
    }


def _conduct(session: Session, repositories: Sequence[str]) -> defaultdict[str, list[Conduct]]:
    found, rows = defaultdict[str, list[Conduct]](list), figures.conduct(session, repositories, now() - PERIOD)
    for row in sorted(rows, key=lambda row: (row["trade"], row["model"], row["version"], row["adapter"] or 0)):
        found[row.pop("repository")].append(Conduct(**row))
    return found
