"""Keeps a few runs going, kills things, and audits the outcome."""

import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import httpx2
import psutil

from benchmarks.drill.witness import FILES, STEPS, Witness
from overnight.settings import load
from tests.fakes.github import GitHub, operations
from tests.fakes.model import ModelServer
from tests.fixtures.repos import commit, git
from tests.fixtures.servers import free_port
from tests.fixtures.stack import ADMIN_KEY, Cli, kill_sandbox, processes_of, wait_for

VICTIMS = ("worker and API", "Temporal", "sandbox", "sandbox and its files", "whole stack")
RUNS_AT_ONCE = 3
MOST_REQUESTS_BETWEEN = 12
LONGEST_PAUSE = 1
FORGE_LATENCY = 0.5


class SlowGitHub(GitHub):
    """It acts at once and answers late, so that kills fall between the two."""

    def answer(self, request):
        reply = super().answer(request)
        time.sleep(FORGE_LATENCY if request.method == "POST" else 0)
        return reply


class Stack:
    """`overnight up` on one port, started again whenever it has been killed."""

    def __init__(self, home, environ):
        self.port = free_port()
        self.cli = Cli(home, environ | {"OVERNIGHT_API_KEY": ADMIN_KEY, "OVERNIGHT_URL": ""})
        self.log = home.with_name("overnight.log")
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        self.api = httpx2.Client(base_url=f"http://127.0.0.1:{self.port}", headers=headers, timeout=60, trust_env=False)

    def __enter__(self):
        self._start()
        return self

    def __exit__(self, *_):
        _kill(processes_of(self.cli.home))
        self.server.wait()
        self.api.close()

    def _start(self):
        with self.log.open("a") as log:
            self.server = self.cli.start("up", "--port", self.port, stdout=log, stderr=log)
        self.call("GET", "/healthz")

    def call(self, method, path, **options):
        """As a patient client would: again and again, until the server answers."""

        def attempt():
            with suppress(httpx2.TransportError):
                response = self.api.request(method, path, **options)
                return response.status_code != 503 and response.raise_for_status()

        return wait_for(attempt)

    def kill(self, victim, chance):
        """Whether there was such a thing to kill."""
        if victim == "Temporal":
            return _kill([process for process in processes_of(self.cli.home) if _is_temporal(process)])
        if victim.startswith("sandbox"):
            live = sorted(self.cli.home.glob("sandboxes/live/run-*"))
            return bool(live) and kill_sandbox(chance.choice(live), delete=victim != "sandbox")
        _kill(processes_of(self.cli.home) if victim == "whole stack" else [psutil.Process(self.server.pid)])
        self.server.wait()
        self._start()
        return True


def drill(folder, kills, seed):
    """Returns figures, and a sentence for each fault."""
    git(folder, "init", "-q", "repo")
    commit(folder / "repo", FILES)
    (folder / "github").mkdir()
    with (
        ModelServer() as model,
        Witness() as witness,
        SlowGitHub(folder / "github", operations(load().cache)) as github,
    ):
        model.respond_with(witness.respond)
        url = github.create_repo(folder / "repo")
        own = {"OVERNIGHT_ALLOWED_HOSTS": witness.address, "OVERNIGHT_SUMMARIZE_AT": "2600"}
        with Stack(folder / "home", model.environ() | github.environ() | own) as stack:
            enough, numbers = Event(), itertools.count(1)
            with ThreadPoolExecutor(RUNS_AT_ONCE) as pool:
                clients = [pool.submit(_keep_submitting, stack, url, numbers, enough) for _ in range(RUNS_AT_ONCE)]
                try:
                    figures = _keep_killing(stack, model, kills, seed)
                finally:
                    enough.set()
            runs = {task: run for client in clients for task, run in client.result().items()}
            stored = "".join(_stored(stack, run) for run in runs.values())
    faults = [*witness.faults(stored), *model.refusals, *github.violations]
    faults += [fault for task, run in runs.items() for fault in _audit(task, run, witness, github)]
    if len(github.pulls) != len(runs):
        faults.append(f"{len(runs)} runs opened {len(github.pulls)} pull requests")
    return figures | {
        "runs": len(runs),
        "pull requests": len(github.pulls),
        "finished steps": sum(map(len, witness.finished.values())),
        "commands cut off, and reported so": stored.count("outcome unknown"),
        "requests cut off, and made again": sum(len(marks) - 1 for marks in witness.replies.values()),
        "tracebacks in the log": stack.log.read_text().count("Traceback"),
    }, faults


def _keep_submitting(stack, url, numbers, enough):
    runs = {}
    while not enough.is_set():
        task = f"Drill {next(numbers)}"
        body = {"prompt": {"text": task}, "repos": [{"url": url}], "autoCreatePR": True}
        run = stack.call("POST", "/v1/agents", json=body, headers={"Idempotency-Key": task}).json()["run"]
        path = f"/v1/agents/{run['agentId']}/runs/{run['id']}"
        runs[task] = wait_for(
            lambda path=path: (now := stack.call("GET", path).json())["phase"] in ("done", "paused") and now, 900
        )
    return runs


def _keep_killing(stack, model, kills, seed):
    chance, phases = random.Random(seed), Counter()
    victims = list(itertools.islice(itertools.cycle(VICTIMS), kills))
    chance.shuffle(victims)
    gaps = [(chance.randint(0, MOST_REQUESTS_BETWEEN), chance.uniform(0, LONGEST_PAUSE)) for _ in victims]
    for victim, (requests, pause) in zip(victims, gaps, strict=True):
        # By the clock alone, a slow machine would be killed again and again before any run got far.
        model.wait_for_requests(len(model.requests) + requests, timeout=300)
        time.sleep(pause)
        active = stack.call("GET", "/v1/runs", params={"active": True}).json()["items"]
        wait_for(lambda victim=victim: stack.kill(victim, chance))
        phases.update(run["phase"] for run in active)
    return {"kills": Counter(victims), "phases of runs at the kills": phases}


def _stored(stack, run):
    agent = f"/v1/agents/{run['agentId']}"
    events = stack.call("GET", f"{agent}/runs/{run['id']}/stream", params={"follow": False})
    return events.text + stack.call("GET", f"{agent}/checkpoints", params={"limit": 100}).text


def _audit(task, run, witness, github):
    if run.get("verification", {}).get("verdict") != "verified" or "error" in run or "git" not in run:
        return [f"{task} ended as {run}"]
    (published,) = run["git"]["branches"]
    pulls = [pull.url for pull in github.pulls if pull.head == published["branch"]]
    files = {step: git(github.bare(), "show", f"{published['branch']}:steps/{step}") for step in range(STEPS)}
    return [
        *([f"{task} has the pull requests {pulls}"] if pulls != [published.get("prUrl")] else []),
        *([f"{task} finished {witness.finished[task]}, not {files}"] if files != witness.finished[task] else []),
    ]


def _is_temporal(process):
    with suppress(psutil.Error):
        return process.name() == "temporal"


def _kill(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    return bool(processes)
