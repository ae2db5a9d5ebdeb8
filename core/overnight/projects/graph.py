"""Changing a graph of tasks. A change that does not fit is refused whole, with its cause."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from sqlmodel import Session

from overnight.errors import InputError
from overnight.states import TaskState
from overnight.store import projects
from overnight.text import headline

MAX_TASKS = 20_000
MAX_DEPTH = 3
"""Of areas within areas."""
MAX_ID_CHARACTERS = 60
_ID = re.compile(rf"[a-z0-9][a-z0-9._-]{{0,{MAX_ID_CHARACTERS - 1}}}")
_REWRITABLE = (TaskState.DRAFT, TaskState.WAITING, TaskState.FAILED, TaskState.DROPPED)
_PAST_DROPPING = (TaskState.MERGING, TaskState.LANDED)


@dataclass(frozen=True)
class Node:
    state: TaskState
    after: frozenset[str] = frozenset()
    area: bool = False


@dataclass(frozen=True)
class Wish:
    """A task as a planner names it: within its own area, or by its whole key."""

    id: str
    after: Sequence[str] = ()
    area: bool = False


Graph = Mapping[str, Node]


class PlanError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__("plan_refused", cause)


def load(session: Session, id: str) -> Graph:
    return {key: Node(state, after, area) for key, state, after, area in projects.graph(session, id)}


def parent_of(key: str) -> str:
    return key.rpartition("/")[0]


def add(graph: Graph, area: str, wishes: Sequence[Wish]) -> dict[str, Node]:
    """The nodes that the planner of `area` asks for, in its order. One that has not begun is replaced."""
    keys = [_own_key(graph, area, wish.id) for wish in wishes]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise PlanError(f"{twice} is there twice. Give each task an id of its own.")
    known = graph.keys() | set(keys)
    if len(known) > MAX_TASKS:
        raise PlanError(f"A project has at most {MAX_TASKS:,} tasks. Make them larger.")
    nodes = {}
    for key, wish in zip(keys, wishes, strict=True):
        if key in graph and graph[key].state not in _REWRITABLE:
            raise PlanError(f"{key} is {graph[key].state}, so it cannot be rewritten. Add a task under another id.")
        if key not in graph and wish.area and key.count("/") >= MAX_DEPTH:
            raise PlanError(f"Areas go {MAX_DEPTH} deep at most. Plan {key} as ordinary tasks.")
        if (parent := parent_of(key)) != area and graph[parent].state != TaskState.WORKING:
            raise PlanError(f"The area {parent} is {graph[parent].state}. Add a task of your own instead of {key}.")
        after = frozenset(_named(known, area, key, name) for name in wish.after)
        nodes[key] = Node(TaskState.DRAFT, after, wish.area)
    _refuse_cycles({**graph, **nodes})
    return nodes


def drop(graph: Graph, area: str, ids: Sequence[str]) -> list[str]:
    """The keys to drop. An area takes its unfinished tasks with it."""
    doomed: dict[str, None] = {}
    for key in (_own_key(graph, area, id) for id in ids):
        if key not in graph:
            raise PlanError(f"There is no task {key}.")
        if graph[key].state in _PAST_DROPPING:
            raise PlanError(f"{key} is {graph[key].state}, so it cannot be dropped. Add a task that undoes it.")
        inside = (each for each in graph if each.startswith(f"{key}/") and graph[each].state not in _PAST_DROPPING)
        doomed |= dict.fromkeys([key, *inside])
    return list(doomed)


def _own_key(graph: Graph, area: str, id: str) -> str:
    prefix, id = f"{area}/" if area else "", id.strip().lower()
    if _ID.fullmatch(name := id.removeprefix(prefix)):
        return prefix + name
    if prefix + name in graph:
        return prefix + name
    if id in graph:
        raise PlanError(f"{id} is outside your area. Say in `finish` what should become of it.")
    raise PlanError(
        f"{headline(id, 80)!r} is no id. Use up to {MAX_ID_CHARACTERS} letters, digits, dots, dashes and underscores."
    )


def _named(known: set[str], area: str, key: str, name: str) -> str:
    name = name.strip().lower()
    for candidate in (f"{parent_of(key)}/{name}", f"{area}/{name}", name):
        if candidate in known:
            return candidate
    raise PlanError(f"{key} comes after {headline(name, 80)!r}, and there is no such task. Add it, or leave it out.")


def _refuse_cycles(graph: Graph) -> None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for key, node in graph.items():
        if node.state not in (TaskState.LANDED, TaskState.DROPPED):
            sorter.add(key, *node.after)
            # An area ends only when its tasks have.
            sorter.add(parent_of(key), key)
    try:
        sorter.prepare()
    except CycleError as error:
        links = "; ".join(_links(error.args[1][::-1]))
        raise PlanError(f"That makes a cycle, so none of these could start: {links}. Take one link out.") from None


def _links(cycle: Sequence[str]) -> Iterator[str]:
    for later, earlier in pairwise(cycle):
        yield f"{later} {'contains' if parent_of(earlier) == later else 'comes after'} {earlier}"
