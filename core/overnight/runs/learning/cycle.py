"""A repository's learning cycle, as an errand. Each stage ends with one transaction, so a killed cycle goes on there.

collect → conclude the last trial → train → evaluate → release
"""

import uuid
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from functools import partial

from sqlmodel import Session

from overnight.errors import TransientError
from overnight.learning.gates import Gate
from overnight.runs import failures
from overnight.runs.learning import collecting, rulebook, versions
from overnight.runs.learning.course import Course, Failed, Trained, Unfinished
from overnight.runs.learning.policies import Policies
from overnight.runs.learning.weights.course import Adapters
from overnight.runs.platform import Platform
from overnight.states import SPEAKING, CycleStage, Skill
from overnight.states import VersionState as State
from overnight.store import errands, learning
from overnight.store.errands import Kind
from overnight.store.tables import Cycle, Version, now

LONGEST_TRIAL = timedelta(days=30)
_RECHECK_SECONDS = 60
"""A cycle that waits is woken. This is for what it waits for in vain."""

_Ending = Callable[[Session, Cycle], None]


def begin(session: Session, repository: str, cause: str) -> Cycle | None:
    """The one under way, if there is one. None if the repository has not opted in."""
    if not learning.locked_learner(session, repository):
        return None
    if not (cycle := learning.under_way(session, repository)):
        session.add(cycle := Cycle(id=f"cycle-{uuid.uuid4().hex[:12]}", repository=repository, cause=cause))
    errands.add(session, Kind.LEARN, repository)
    return cycle


def fire(session: Session) -> None:
    for repository in learning.repositories(session, enabled=True):
        begin(session, repository, "schedule")


async def run(platform: Platform, repository: str) -> float | None:
    """Returns the seconds after which to look again, if it waits."""
    try:
        while await advance(platform, repository):
            pass
    except Unfinished as waiting:
        await platform.database.write(partial(_wait, repository=repository, why=str(waiting)))
        return _RECHECK_SECONDS
    return None


def _wait(session: Session, repository: str, why: str) -> None:
    if cycle := learning.under_way(session, repository):
        cycle.waiting_for = why


async def advance(platform: Platform, repository: str) -> bool:
    """Does one stage. Returns whether there was one."""
    if not (cycle := await platform.database.read(lambda session: learning.under_way(session, repository))):
        return False
    # The one that may wait comes first, so that the others do not train again each time it is woken.
    courses: dict[Skill, Course] = {Skill.WEIGHTS: Adapters(platform, cycle)}
    courses |= {skill: Policies(platform, repository, skill) for skill in SPEAKING}
    courses[Skill.RULES] = rulebook.Rulebook(platform, repository)
    try:
        ending = await _STAGES[cycle.stage](platform, repository, courses)
        await platform.database.write(partial(_end_stage, before=cycle, ending=ending))
    except Unfinished:
        raise
    except Exception as error:
        if isinstance(failure := failures.explain(error), TransientError) and failure.code != "internal_error":
            raise
        # An unended cycle would hold up all later ones. A candidate that it leaves is taken up by the next.
        await platform.database.write(partial(_end_stage, before=cycle, ending=partial(_stop, why=failure.message)))
    return True


def _end_stage(session: Session, before: Cycle, ending: _Ending) -> None:
    learning.lock(session, before.repository)
    # It may have been deleted, or an attempt that was given up for dead may have got here first.
    if not (cycle := session.get(Cycle, before.id)) or cycle.stage != before.stage:
        return
    cycle.stage = list(CycleStage)[list(CycleStage).index(cycle.stage) + 1]
    cycle.waiting_for = None
    if learning.learner(session, cycle.repository):
        ending(session, cycle)
    else:
        cycle.stage, cycle.notes = CycleStage.DONE, [*cycle.notes, "Learning was turned off."]
    cycle.finished_at = now() if cycle.stage == CycleStage.DONE else None


def _stop(_: Session, cycle: Cycle, why: str) -> None:
    cycle.stage, cycle.problem = CycleStage.DONE, why


async def _collect(platform: Platform, repository: str, _: dict[Skill, Course]) -> _Ending:
    await collecting.collect(platform, repository)

    def record(session: Session, cycle: Cycle) -> None:
        for note in rulebook.score(session, repository):
            _note(cycle, Skill.RULES, note, acted=True)

    return record


async def _conclude(_: Platform, repository: str, courses: dict[Skill, Course]) -> _Ending:
    def record(session: Session, cycle: Cycle) -> None:
        for trial in _in_state(session, repository, State.TRIAL):
            verdict = courses[trial.skill].judge(session, trial)
            if not isinstance(verdict, str):
                if objection := _keep(trial, verdict):
                    versions.roll_back(session, trial, objection)
                else:
                    versions.promote(session, trial, "It passed its trial.")
            elif now() - (trial.released_at or trial.created_at) > LONGEST_TRIAL:
                versions.roll_back(session, trial, f"Its trial brought too little in {LONGEST_TRIAL.days} days.")
            else:
                _note(cycle, trial.skill, f"Version {trial.number} stays on trial. {verdict}")
                continue
            fate = "promoted" if trial.state == State.LIVE else "rolled back"
            _note(cycle, trial.skill, f"Version {trial.number} is {fate}. {trial.reason}", acted=True)

    return record


async def _train(platform: Platform, repository: str, courses: dict[Skill, Course]) -> _Ending:
    pending = await platform.database.read(lambda s: _in_state(s, repository, State.TRIAL, State.CANDIDATE))
    busy = {each.skill for each in pending}
    results = {skill: await course.train() for skill, course in courses.items() if skill not in busy}

    def record(session: Session, cycle: Cycle) -> None:
        for skill, result in results.items():
            if isinstance(result, Trained):
                number = len(learning.versions(session, repository, skill)) + 1
                id = f"ver-{uuid.uuid4().hex[:12]}"
                session.add(Version(id=id, repository=repository, skill=skill, number=number, **vars(result)))
            elif isinstance(result, Failed):
                cycle.problem = f"{skill.capitalize()}: {result}"
            elif result:
                _note(cycle, skill, result)

    return record


async def _evaluate(platform: Platform, repository: str, courses: dict[Skill, Course]) -> _Ending:
    candidates = await platform.database.read(lambda session: _in_state(session, repository, State.CANDIDATE))
    results = {each.id: await courses[each.skill].evaluate(each) for each in candidates}

    def record(session: Session, cycle: Cycle) -> None:
        for id, found in results.items():
            version = session.get_one(Version, id)
            # One that could not be evaluated stays a candidate, with the reason.
            version.gates, version.reason = [], str(found) if isinstance(found, str) else None
            if isinstance(found, str):
                _note(cycle, version.skill, f"Version {version.number} is not evaluated yet. {found}")
                cycle.problem = cycle.notes.pop() if isinstance(found, Failed) else cycle.problem
            elif objection := _keep(version, found):
                version.state, version.reason = State.REFUSED, objection
                _note(cycle, version.skill, f"Version {version.number} is refused. {objection}", acted=True)

    return record


async def _release(platform: Platform, repository: str, _: dict[Skill, Course]) -> _Ending:
    def record(session: Session, cycle: Cycle) -> None:
        for version in (each for each in _in_state(session, repository, State.CANDIDATE) if not each.reason):
            version.state, version.released_at = State.TRIAL, now()
            note = f"Version {version.number} is on trial, with a share of {platform.settings.learn_share:.0%}."
            _note(cycle, version.skill, note, acted=True)

    return record


def _in_state(session: Session, repository: str, *states: State) -> list[Version]:
    found = (learning.version_in(session, repository, skill, state) for skill in Skill for state in states)
    return list(filter(None, found))


def _keep(version: Version, found: Sequence[Gate]) -> str:
    """Returns what is wrong with it."""
    version.gates = [*version.gates, *(each.model_dump() for each in found)]
    failed = [f"`{each.name}` ({each.candidate:.2f} against {each.incumbent:.2f})" for each in found if not each.passed]
    return f"It failed {' and '.join(failed)}." if failed else ""


def _note(cycle: Cycle, skill: Skill, note: str, *, acted: bool = False) -> None:
    cycle.notes, cycle.skipped = [*cycle.notes, f"{skill.capitalize()}: {note}"], cycle.skipped and not acted


_STAGES: dict[CycleStage, Callable[[Platform, str, dict[Skill, Course]], Awaitable[_Ending]]] = {
    CycleStage.COLLECT: _collect,
    CycleStage.CONCLUDE: _conclude,
    CycleStage.TRAIN: _train,
    CycleStage.EVALUATE: _evaluate,
    CycleStage.RELEASE: _release,
}
