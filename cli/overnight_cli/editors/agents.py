"""Tools for agents. Each call is a client of the API, so an open editor keeps no stack running."""

import time
from typing import Annotated, Literal

import anyio.from_thread
from mcp.server.mcpserver import Context
from pydantic import Field

from overnight.settings import Settings
from overnight.states import RESTING, Phase
from overnight.text import clip, storable
from overnight_cli.client import Client, Json, connected, path_of
from overnight_cli.commands.options import repository_of
from overnight_cli.editors.views import Listing, Progress, RunView
from overnight_cli.timeline import Timeline

LONGEST_WAIT = 50
"""Seconds. Many editors give up on a call after a minute."""
LONGEST_LOG = 20_000
LONGEST_PATCH = 100_000
_POLL_SECONDS = 0.5

Id = Annotated[str, Field(min_length=1, max_length=100, description="A run's id or its agent's, or the start of one.")]
Dollars = Annotated[float | None, Field(description="The run pauses before it spends more.")]


class Agents:
    def __init__(self, settings: Settings, repo: str) -> None:
        self._settings = settings
        self._repo = repo

    def start_agent(
        self,
        task: Annotated[str, Field(description="All that it needs to know: it sees nothing of this conversation.")],
        repo: Annotated[str | None, Field(description="A path, a repository's URL or a pull request's.")] = None,
        ref: Annotated[str | None, Field(description="Where to start. Default: HEAD.")] = None,
        checks: Annotated[list[str] | None, Field(description="Commands that must pass.")] = None,
        plan: Annotated[bool, Field(description="Change nothing until a plan is approved.")] = False,
        pull_request: Annotated[bool | None, Field(description="Default: yes, where there is a forge.")] = None,
        model: str | None = None,
        max_cost_usd: Dollars = None,
    ) -> Progress:
        """Start an agent on a task, and return at once. It sees only what is committed."""
        body = {
            "prompt": {"text": task},
            "repos": [repository_of(repo or self._repo, ref)],
            "checks": checks or [],
            "model": {"id": model} if model else None,
            "mode": "plan" if plan else "agent",
            "autoCreatePR": "auto" if pull_request is None else pull_request,
            "limits": {"maxCostUsd": max_cost_usd},
        }
        with connected(for_work=True, settings=self._settings) as client:
            return _Follower(client, client.once("/agents", body)["run"]).progress()

    def follow_agent(
        self,
        context: Context,
        id: Id,
        after: Annotated[str | None, Field(pattern=r"^[0-9]{1,18}$", description="The last call's `cursor`.")] = None,
        wait_seconds: Annotated[float, Field(ge=0, le=LONGEST_WAIT)] = 30,
    ) -> Progress:
        """Wait until a run ends or needs a person, or the time is up. Returns what it did, and its state."""
        deadline = time.monotonic() + wait_seconds
        with connected(settings=self._settings) as client:
            follower, told = _Follower(client, client.find_run(id), after), 0
            while True:
                progress = follower.progress()
                if progress.run.phase in (Phase.DONE, *RESTING) or time.monotonic() >= deadline:
                    return progress
                if progress.log and int(progress.cursor) > told:
                    told = int(progress.cursor)
                    anyio.from_thread.run(context.report_progress, told, None, progress.log.rpartition("\n")[2])
                time.sleep(_POLL_SECONDS)
                anyio.from_thread.check_cancelled()

    def list_agents(self, limit: Annotated[int, Field(ge=1, le=100)] = 10) -> Listing:
        """The latest runs, newest first."""
        with connected(settings=self._settings) as client:
            return Listing.of(client.pages("/runs", limit))

    def message_agent(self, id: Id, message: str) -> RunView:
        """Steer an agent, answer it, or give it more work. That may start a new run, so follow it by `agent_id`."""
        with connected(for_work=True, settings=self._settings) as client:
            runs = f"/agents/{client.find_run(id)['agentId']}/runs"
            client.once(runs, {"prompt": {"text": message}, "delivery": "steer"})
            return RunView.of(next(client.pages(runs, 1)))

    def control_agent(
        self,
        id: Id,
        action: Literal["approve", "pause", "resume", "cancel"],
        max_cost_usd: Annotated[float | None, Field(description="With `resume`: a new cap.")] = None,
    ) -> RunView:
        """Approve a run's plan, or pause, resume or cancel the run. A cancelled run's work is kept as a patch."""
        body = {"limits": {"maxCostUsd": max_cost_usd}} if action == "resume" else None
        with connected(for_work=True, settings=self._settings) as client:
            path = path_of(client.find_run(id))
            client.json("POST", f"{path}/{action}", body)
            return RunView.of(client.json("GET", path))

    def get_patch(self, id: Id) -> str:
        """The change that a paused or ended run made, to read. To get its exact bytes, run `overnight patch ID`."""
        with connected(settings=self._settings) as client:
            patch = client.request("GET", f"{path_of(client.find_run(id))}/patch").content
        return clip(storable(patch.decode(errors="replace")), LONGEST_PATCH)


class _Follower:
    def __init__(self, client: Client, run: Json, after: str | None = None) -> None:
        self._client, self._run, self._after = client, run, after
        self._pieces: list[str] = []
        self._timeline = Timeline(lambda text="", _=None, end="\n": self._pieces.append(text + end))

    def progress(self) -> Progress:
        # The run first: if it had come to rest by then, the events read next are all of them.
        run = self._client.json("GET", path_of(self._run))
        for event in self._client.events(run, after=self._after, follow=False):
            self._after = event.id or self._after
            self._timeline.show(event)
        log = clip("".join(self._pieces).strip("\n"), LONGEST_LOG)
        return Progress(run=RunView.of(run), log=log, cursor=self._after or "0")
