"""How long the dashboard takes to open a long run and a long list, beside short ones.

    .venv/bin/python -m benchmarks.dashboard [--steps 5000] [--agents 10000]

Two stacks are filled through their databases. Each page is opened in turn in Chromium, with its scripts cached, and
timed in the page from the start of navigation to the frame that shows its content.
"""

import argparse
import statistics
import tempfile
import uuid
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from playwright.sync_api import sync_playwright
from sqlmodel import Session

from overnight.states import Group, Phase, Status
from overnight.store import tables
from overnight.store.database import Database
from overnight.workspace.recipe import Recipe
from scripts.dashboard import build
from tests.fixtures.browser import ARGUMENTS, chromium
from tests.fixtures.stack import Cli

FEW = 10
TRIES = 15
# None is at work, or the stack would take it up.
STATES = (
    (Group.NEEDS_YOU, {"status": Status.ERROR, "error_code": "setup_failed", "error_message": "Set-up failed."}),
    (Group.READY, {"status": Status.FINISHED, "result": "Mended the parser."}),
    (Group.DONE, {"status": Status.CANCELLED}),
)
_WATCH = """new MutationObserver((_, observer) => {
    if (!document.querySelector(".agent-row, .call, .chart") || document.querySelector(".skeleton")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => { window.shownAt = performance.now(); }));
}).observe(document, { childList: true, subtree: true });"""


def add_agent(session, number, steps=0):
    group, state = STATES[number % len(STATES)]
    agent_id, run_id = f"bc-{uuid.uuid4()}", f"run-{uuid.uuid4()}"
    repository, at = f"code.example.com/team/app{number % 20}", tables.now() - timedelta(minutes=number)
    agent = tables.Agent(
        id=agent_id,
        name=f"Task {number}",
        created_by="owner",
        model="recorded:demo",
        repo_url=f"https://{repository}.git",
        repository=repository,
        base_commit="0" * 40,
        recipe=Recipe().model_dump(mode="json"),
        branch=f"overnight/task-{number}",
        auto_create_pr=False,
        latest_run_id=run_id,
        last_event=3 * steps,
        group=group,
        created_at=at,
    )
    caps = {"max_steps": 10_000, "max_cost_usd": 100, "max_tokens": 10**9, "max_hours": 168}
    ended = {"phase": Phase.DONE, "steps": steps, "created_at": at, "finished_at": at, **state}
    run = tables.Run(id=run_id, agent_id=agent_id, prompt=agent.name, checks=[], start_commit="0" * 40, **caps, **ended)
    session.add(agent)
    session.flush()
    session.add(run)
    session.flush()
    ids = {"agent_id": agent_id, "run_id": run_id}
    for step in range(steps):
        call = {"callId": f"call-{step}", "name": "bash", "args": {"command": f"seq {step} {step + 100}"}}
        output = "\n".join(map(str, range(step, step + 101)))
        events = (
            ("assistant", {"text": f"Step {step} reads the **next** hundred lines of `numbers`."}),
            ("tool_call", call | {"status": "running"}),
            ("tool_call", call | {"status": "completed", "result": output, "isError": False}),
        )
        session.add_all(
            tables.Event(**ids, number=3 * step + place, type=kind, data=data)
            for place, (kind, data) in enumerate(events, 1)
        )
        session.add(tables.Step(**ids, number=step + 1, context_tokens=3000 + step % 400 * 350, cost_usd=0.01))
    return agent_id


def fill(home, agents, steps):
    """Returns the id of the agent that has the steps."""
    home.mkdir()
    database = Database(home / "overnight.db")
    database.migrate()
    with Session(database.engine) as session:
        ids = [add_agent(session, number, steps if number == 1 else 0) for number in range(agents)]
        session.commit()
    database.close()
    return ids[1]


def signed_in(browser, stack):
    page = browser.new_context(base_url=stack.url, reduced_motion="reduce").new_page()
    page.add_init_script(_WATCH)
    page.goto(stack.api.post("/v1/login-link").json()["url"])
    page.locator(".agent-row").first.wait_for()
    return page


def milliseconds(page, path):
    page.goto(path)
    taken = page.wait_for_function("() => window.shownAt", polling=100).json_value()
    # Left open, it would poll while the other is timed.
    page.goto("about:blank")
    return taken


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--agents", type=int, default=10_000)
    options = parser.parse_args()
    build()
    with ExitStack() as opened:
        folder = Path(opened.enter_context(tempfile.TemporaryDirectory()))
        playwright = opened.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=chromium(), args=ARGUMENTS)
        sides = []
        for name, agents, steps in (("small", FEW, FEW), ("large", options.agents, options.steps)):
            agent_id = fill(folder / name, agents, steps)
            stack = opened.enter_context(Cli(folder / name, {"OVERNIGHT_RATE_LIMIT": "0"}).up())
            sides.append((signed_in(browser, stack), agent_id))
        pages = {
            f"list, {FEW} and {options.agents:,} agents": "/",
            f"search, {FEW} and {options.agents:,} agents": "/?q=task",
            f"timeline, {FEW} and {options.steps:,} steps": "/agents/{}",
            f"charts, {FEW} and {options.steps:,} steps": "/agents/{}/usage",
        }
        for title, path in pages.items():
            # The first round fills the caches.
            rounds = [[milliseconds(page, path.format(id)) for page, id in sides] for _ in range(TRIES + 1)][1:]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            print(f"{title:<34} {small:5.0f} ms {large:5.0f} ms {large / small:5.2f}x")


if __name__ == "__main__":
    main()
