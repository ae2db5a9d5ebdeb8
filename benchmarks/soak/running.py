"""The soak itself, in the namespaces that `__main__` makes for it."""

import itertools
import json
import sys
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks.soak import audit, levels
from benchmarks.soak.forge import UnreliableGitHub
from benchmarks.soak.installation import Installation
from benchmarks.soak.mishaps import Mishaps
from benchmarks.soak.model import Model
from benchmarks.soak.stories import LANES, WARM_UP, Stories
from overnight.forge import app
from overnight.threads.listening import CATCH_UP
from tests.fakes.model import ModelServer
from tests.fixtures.stack import wait_for


def say(text):
    print(time.strftime("%X"), text, file=sys.stderr, flush=True)


class Soak:
    def __init__(self, folder, installation, github, model):
        self._folder, self._installation, self._github, self._model = folder, installation, github, model
        self._told, self.faults = [], []
        for name in levels.SPARED:
            installation.ours[name].start()
        github.app.hook_url = f"{installation.url}/webhooks/github"
        self._stories = Stories(folder, installation, github, model)

    def run(self, seconds, seed, kinds):
        """Returns the figures."""
        installation, mishaps = self._installation, Mishaps(self._installation, say)
        say("Warming up, on the first worker alone")
        self._work(WARM_UP, lambda: None)
        installation.ours["second worker"].start()
        levels.settle(installation)
        before, warming = levels.measure(installation, self._github.folder), len(self._told)
        say(f"Soaking, from {before}")
        self._github.is_unreliable = self._model.is_unreliable = True
        enough = threading.Event()

        def meanwhile():
            try:
                mishaps.befall(kinds, seconds, seed)
            finally:
                enough.set()
            say("Finishing what has begun")
            self._github.is_unreliable = self._model.is_unreliable = False
            # A start asks for the deliveries that failed, which would otherwise take up to ten minutes.
            installation.ours["second worker"].kill()
            installation.ours["second worker"].start(wait=False)

        self._work(
            [itertools.takewhile(lambda _: not enough.is_set(), itertools.cycle(each)) for each in LANES], meanwhile
        )
        with suppress(AssertionError):
            wait_for(lambda: not self._of_deliveries(), CATCH_UP.total_seconds() + 60)
        levels.settle(installation)
        after = levels.measure(installation, self._github.folder)
        self.faults += levels.faults(before, after)
        figures = {"stories under mishaps": Counter(kind for kind, _ in self._told[warming:]), **self._audit()}
        figures |= {"mishaps": mishaps.tally, "forge": self._github.tally, "provider": self._model.tally}
        return figures | {"levels before": before, "levels after": after, "blobs": self._delete_agents()}

    def _work(self, lanes, meanwhile):
        with ThreadPoolExecutor(len(lanes)) as pool:
            ends = [pool.submit(self._go_through, lane) for lane in lanes]
            meanwhile()
        for end in ends:
            end.result()

    def _go_through(self, lane):
        for kind in lane:
            began = time.monotonic()
            try:
                self._told.append((kind, self._stories.tell(kind)))
                say(f"  {kind} took {time.monotonic() - began:.0f} s")
            except AssertionError as error:
                self.faults.append(f"A {kind} did not reach its end: {error}")
                say(self.faults[-1])

    def _of_deliveries(self):
        sent = {each.guid for each in self._github.deliveries}
        return list(audit.of_deliveries(sent, self._installation.all("/v1/deliveries")))

    def _audit(self):
        installation, stories, model = self._installation, self._stories, self._model
        runs = installation.all("/v1/runs")
        events, text = audit.stored(installation, runs)
        (self._folder / "events.json").write_text(json.dumps({"runs": runs, "events": events}, indent=1))
        self.faults += [*model.faults(text), *audit.of_runs(runs, events, stories.followed), *self._of_deliveries()]
        self.faults += audit.of_jobs(stories.jobs, model.endings, text)
        for number, (kind, facts) in enumerate(self._told):
            try:
                self.faults += audit.of_story(f"Story {number}, a {kind}", facts())
            except (AssertionError, LookupError) as error:
                self.faults.append(f"Story {number}, a {kind}, lacks something: {error!r}")
        pulls = {kind: (len(team.repo.pulls), stories.pulls[kind]) for kind, team in stories.teams.items()}
        self.faults += audit.of_story("Pull requests", pulls)
        self.faults += [f"The API answered {each}" for each in installation.answers if each.startswith("500")]
        for name, service in installation.ours.items():
            self.faults += audit.of_log(name, service.log.read_text())
        return {
            "runs": len(runs),
            "events": sum(map(len, events.values())),
            "pull requests": sum(found for found, _ in pulls.values()),
            "deliveries": len({each.guid for each in self._github.deliveries}),
            "tries at a delivery that failed": sum(not each.succeeded for each in self._github.deliveries),
            "replies": sum(map(len, model.replies.values())),
            "replies never stored, and asked for again": sum(len(marks) - 1 for marks in model.replies.values()),
            "commands": len(model.commands),
            "commands cut off, and reported so": sum(
                "outcome unknown" in data for each in events.values() for _, kind, data in each if kind == "tool_call"
            ),
            "the API's errors": installation.answers,
        }

    def _delete_agents(self):
        installation, owned = self._installation, len(levels.blobs(self._installation)[0])
        for agent in {run["agentId"] for run in installation.all("/v1/runs")}:
            installation.call("DELETE", f"/v1/agents/{agent}")
        with suppress(AssertionError):
            wait_for(lambda: not levels.blobs(installation)[0], 120)
        left, shared = levels.blobs(installation)
        self.faults += [f"The blob {name} outlives its agent" for name in left]
        kinds = Counter(name.partition("/")[0] for name in shared)
        return {"of agents": owned, "left after deleting them": len(left), "shared": kinds}


def main(folder, minutes, seed, kinds):
    with ModelServer() as server, Model(seed) as model, UnreliableGitHub(folder / "github", seed) as github:
        server.respond_with(model.respond)
        environ = server.environ("anthropic") | github.create_app(permissions=app.PERMISSIONS, events=app.EVENTS)
        with Installation(folder, environ | {"OVERNIGHT_ALLOWED_HOSTS": model.address}) as installation:
            soak, figures = Soak(folder, installation, github, model), {}
            try:
                figures = soak.run(minutes * 60, seed, kinds)
            except Exception:
                soak.faults.append(f"The soak broke off: {traceback.format_exc()}")
    faults = [*soak.faults, *server.refusals, *github.violations]
    print(json.dumps(figures | {"faults": faults}, indent=2))
    return bool(faults)


if __name__ == "__main__":
    place, *orders = json.loads(sys.argv[1])
    sys.exit(main(Path(place), *orders))
