"""What may never be pushed, whatever the checks say: secrets, protected files, and conflict markers."""

from dataclasses import dataclass

from overnight import globs
from overnight.runs.job import Job
from overnight.text import storable
from overnight.workspace import confidences
from overnight.workspace.location import locate

# A forge runs these with its secrets as soon as they are pushed, before anyone has reviewed them.
WORKFLOWS = ("/.github/workflows/", "/.gitea/workflows/")
CODES = ("secret_in_change", "conflict_markers", "protected_path")
_MOST_NAMED = 20
_MARKER = r"^(<{7}|>{7}) "


@dataclass(frozen=True)
class Objection:
    code: str
    fault: str
    """Completes "the change …"."""
    demand: str
    """For the model."""
    fix: str
    """For people."""


def protected(job: Job) -> tuple[str, ...]:
    given = job.environment.recipe.protected
    return given if given is not None else () if locate(job.agent.repo_url).is_local else WORKFLOWS


async def find(job: Job, head: str) -> Objection | None:
    mirror, agent = job.mirror, job.agent
    # A merge answers only for what neither parent has. A fork's commits are pushed for the first time by us.
    origins = job.run.parents or [
        agent.base_commit if agent.untrusted and not agent.pushed_commit else job.run.start_commit
    ]
    if leaks := _in_all([await confidences.leaks(mirror, each, head, job.ledger.redactor) for each in origins]):
        demand = "Take them out, and read them from the environment instead."
        return Objection("secret_in_change", f"holds secrets: {_names(leaks)}", demand, "takes them out")
    with_markers = map(storable, await mirror.grep(head, _MARKER)) if agent.conflicts else ()
    if marked := _in_all([agent.conflicts, list(with_markers)]):
        return Objection("conflict_markers", f"has conflict markers in {_names(marked)}", "Resolve them.", "mends that")
    if not (patterns := protected(job)):
        return None
    # What git merges by itself is not the agent's doing, and undoing it is.
    before = (await mirror.merged(*origins))[0] if job.run.parents else origins[0]
    changed = [change.path for change in await mirror.changes(before, head)]
    if touched := list(filter(globs.matcher(patterns).match_file, changed)):
        demand = (
            "Undo that, and say in your summary what a person should change there. If the task is only that, leave it."
        )
        fix = "leaves them alone, or change `protected` in .overnight.toml"
        return Objection("protected_path", f"touches protected files: {_names(touched)}", demand, fix)
    return None


def _in_all(lists: list[list[str]]) -> list[str]:
    return sorted(set(lists[0]).intersection(*lists[1:]))


def _names(names: list[str]) -> str:
    return storable(", ".join(names[:_MOST_NAMED]))
