"""Caps on runs at once, and who goes first."""

from datetime import timedelta
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from sqlmodel import Session, SQLModel, create_engine, select

from overnight.runs import admission
from overnight.store.tables import Slot, now
from tests.fakes.model import call
from tests.fixtures.calculator import FILES, FINISH
from tests.fixtures.conversation import Handle
from tests.fixtures.stack import wait_for


def test_runs_wait_for_room_and_an_interactive_one_goes_first(fresh, model_server, calculator, make_repo):
    other, order = make_repo(FILES), []

    def respond(request):
        order.append(name := request.messages[0].text.partition("Task ")[2][0])
        return call("bash", command="sleep 999", timeout=999) if name in "AB" else FINISH

    model_server.respond_with(respond)
    caps = {"OVERNIGHT_MAX_ACTIVE_RUNS": "2", "OVERNIGHT_MAX_ACTIVE_RUNS_PER_REPOSITORY": "1"}
    with fresh.with_env(model_server.environ(), caps).up() as stack:

        def start(name, repo, priority="interactive", *, waits):
            body = {"prompt": {"text": f"Task {name}"}, "repos": [{"url": str(repo)}], "priority": priority}
            run = Handle(stack, stack.api.post("/v1/agents", json=body).json()["run"])
            events = f"{run.path}/stream?follow=false"
            wait_for(lambda: "Waiting for other runs" in stack.api.get(events).text if waits else name in order)
            return run

        first = start("A", calculator, waits=False)
        waiting = [start("D", calculator, "background", waits=True), start("C", calculator, waits=True)]
        start("B", other, waits=False)
        cancelled = start("X", make_repo(FILES), waits=True)
        assert [run.get()["phase"] for run in (*waiting, cancelled)] == ["queued"] * 3
        stack.api.post(f"{cancelled.path}/cancel")
        cancelled.until("done")

        stack.api.post(f"{first.path}/pause")
        assert [run.until("done")["status"] for run in waiting] == ["FINISHED"] * 2
    assert order == list("ABCD")


@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), max_size=30), st.integers(1, 12), st.integers(1, 6))
def test_no_cap_is_passed_and_no_interactive_run_waits_while_there_is_room(wishes, overall, each):
    engine, start = create_engine("sqlite://"), now()
    SQLModel.metadata.create_all(engine, [SQLModel.metadata.tables[name] for name in ("slot", "wakeup")])
    caps = SimpleNamespace(max_active_runs=overall, max_active_runs_per_repository=each)
    with Session(engine) as session:
        for number, (repository, background) in enumerate(wishes):
            since = start + timedelta(seconds=number)
            session.add(Slot(run_id=str(number), repository=repository, background=background, since=since))
            admission._fill(session, caps, asking=str(number))
        slots = session.exec(select(Slot)).all()
    working = [slot.repository for slot in slots if slot.granted]
    assert len(working) <= overall
    assert all(working.count(repository) <= each for repository in "abc")
    assert sum(slot.granted and slot.background for slot in slots) <= max(1, overall * 0.8)
    for slot in slots:
        assert slot.granted or slot.background or len(working) == overall or working.count(slot.repository) == each


def test_projects_leave_room_for_other_background_runs_and_for_people():
    engine, start = create_engine("sqlite://"), now()
    SQLModel.metadata.create_all(engine, [SQLModel.metadata.tables[name] for name in ("slot", "wakeup")])
    caps = SimpleNamespace(max_active_runs=10, max_active_runs_per_repository=10)
    with Session(engine) as session:
        for number, kind in enumerate(["worker"] * 20 + ["review"] * 5 + ["person"] * 5):
            facts = {"background": kind != "person", "project": "p" if kind == "worker" else None}
            session.add(
                Slot(run_id=f"{kind}-{number}", repository="a", since=start + timedelta(seconds=number), **facts)
            )
            admission._fill(session, caps, asking="")
        working = [slot.run_id.partition("-")[0] for slot in session.exec(select(Slot)) if slot.granted]
    assert [working.count(kind) for kind in ("worker", "review", "person")] == [6, 2, 2]
