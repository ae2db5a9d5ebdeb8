"""Many sweeps in a row on a real Gitea, with merges, closes, moved code and a killed worker between them.

    .venv/bin/python -m benchmarks.sweeps [--sweeps 30] [--seed 1]

The analysers are real, and the model is scripted. Each planted fault has a name in its code, and the pull requests are
judged by the names in their diffs, not by the ledger. Half a day is made to pass after each sweep.
"""

import argparse
import json
import random
import re
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from sqlmodel import Session, select

from overnight.states import TriageState
from overnight.store import threads
from overnight.store.database import Database
from overnight.store.tables import Proposal, Repository, SweepTerms, Triage
from overnight.workspace.location import locate
from tests.fakes.model import ModelServer, call, turn
from tests.fixtures.gitea import serve_gitea
from tests.fixtures.repos import commit, git
from tests.fixtures.servers import free_port
from tests.fixtures.stack import Cli, wait_for
from tests.fixtures.team import GiteaTeam

PRICES = {"OVERNIGHT_INPUT_PRICE": "0", "OVERNIGHT_OUTPUT_PRICE": "1000", "OVERNIGHT_MAX_OUTPUT_TOKENS": "1000"}
PLANTED = {"security": 12, "tech_debt": 20, "bugs": 24, "backlog": 40}
TOKENS = {"security": (200, 500), "tech_debt": (80, 250), "bugs": (150, 450), "backlog": (250, 700)}
MAX_OPEN, MAX_PER_DAY, STEP = 4, 3, timedelta(hours=12)
HEAD = '"""One.\n\nTwo.\n\nThree.\n\nFour.\n"""\n\n'
TEST = """import unittest

import {0}


class Test(unittest.TestCase):
    def test_{0}(self):
        assert {0}.{0}()
"""


def planted(counts):
    """The faulty lines of one kind are all alike, which is the hard case for telling them apart."""
    files = {".overnight.toml": 'setup = []\nchecks = ["python3 -m unittest"]\n'}
    files |= {"fine.py": "def fine():\n    return True\n", "test_fine.py": TEST.format("fine")}
    for n in range(counts["tech_debt"]):
        files[f"debt{n}.py"] = f"{HEAD}import os\n\ntech_debt_{n} = {n}\n"
    for n in range(counts["security"]):
        files[f"risk{n}.py"] = f"{HEAD}def security_{n}(text):\n    return eval(text)\n"
    for n in range(counts["bugs"]):
        files |= {f"bugs_{n}.py": f"def bugs_{n}():\n    return False\n", f"test_{n}.py": TEST.format(f"bugs_{n}")}
    return files


def file_issues(engine, url, numbers):
    """As triage leaves them."""
    with Session(engine) as session:
        known = [each for each in session.exec(select(Repository)) if locate(each.url).identity == locate(url).identity]
        for number in numbers:
            session.add(
                Triage(
                    id=f"triage-{known[0].key}-{number}",
                    thread_id=threads.thread(session, known[0], number).id,
                    repository_key=known[0].key,
                    repository=locate(url).identity,
                    number=number,
                    title=f"Add backlog_{number}",
                    trusted=True,
                    state=TriageState.SUGGESTED,
                    asked_by="benchmark",
                    assessment={"ready": {"value": True, "reason": "It is small.", "confidence": 0.9}},
                )
            )
        session.commit()


def mender(chance):
    def answer(request):
        task = request.messages[0].text
        if found := re.search(r"- (\S+):\d+: `os` imported", task):
            share, command = "tech_debt", f"sed -i '/^import os/d' {found[1]}"
        elif found := re.search(r"- (\S+):\d+: .*insecure", task):
            share, command = "security", f"sed -i 's/eval(/int(/' {found[1]}"
        elif found := re.search(r"test_(bugs_\d+) failed", task):
            share, command = "bugs", f"sed -i s/False/True/ {found[1]}.py"
        else:
            name = re.search(r"backlog_\d+", task)[0]
            share, command = "backlog", f"sed s/fine/{name}/g fine.py >{name}.py"
            command += f"; sed s/fine/{name}/g test_fine.py >test_{name}.py"
        tokens = chance.randint(*TOKENS[share])
        return turn(call("bash", command=command), call("finish", summary="Mended."), output_tokens=tokens)

    return answer


class Drill:
    def __init__(self, stack, engine, team, seed, counts=PLANTED, scouts=tuple(PLANTED), max_per_day=MAX_PER_DAY):
        self.stack, self.engine, self.team, self.chance = stack, engine, team, random.Random(seed)
        self.max_per_day = max_per_day
        self.names, self.files, self.opened_in, self.tally = {}, {}, {}, Counter()
        terms = {"monthlyUsd": 30, "maxCostUsd": 3, "maxOpen": MAX_OPEN, "maxPerDay": max_per_day}
        stack.api.put("/v1/sweep-budgets", json=terms | {"repository": team.url}).raise_for_status()
        plan = {"repo": team.url, "name": "drill", "cron": "0 0 29 2 *", "scouts": scouts}
        self.schedule = stack.api.put("/v1/schedules", json=plan).raise_for_status().json()["id"]
        stack.api.post("/v1/repositories", json={"url": team.url}).raise_for_status()
        file_issues(engine, team.url, range(1000, 1000 + counts["backlog"]))

    def listed(self, path):
        return self.stack.api.get(path, params={"repository": self.team.url, "limit": 100}).json()["items"]

    def sweep(self, meanwhile=lambda: None):
        self.stack.api.post(f"/v1/schedules/{self.schedule}/run").raise_for_status()
        meanwhile()
        ended = wait_for(lambda: "finishedAt" in (latest := self.listed("/v1/sweeps")[0]) and latest, 600)
        self.tally.update(sweeps=1, failed_sweeps=ended["state"] == "failed")
        self._judge()
        with Session(self.engine) as session:
            for proposal in session.exec(select(Proposal).filter_by(repository=locate(self.team.url).identity)):
                proposal.opened_at = proposal.opened_at and proposal.opened_at - STEP
            session.commit()
        return ended

    def react(self):
        for pull in self.team.pulls():
            if pull.state == "open" and (roll := self.chance.random()) < 0.75:
                self.team.merge(pull.number, squash=roll < 0.3) if roll < 0.55 else self.team.close(pull.number)

    def move_code(self, most=3):
        """Above all the code of closed pull requests, whose faults are still there."""
        closed = {self.names[pull.number] for pull in self.team.pulls() if pull.state == "closed"}
        paths = self.team.git("grep", "-lE", r"import os|eval\(|def test_bugs", "main").replace("main:", "").split()
        texts = {path: git(self.team.clone, "show", f"main:{path}") + "\n" for path in paths}
        self.chance.shuffle(paths)
        paths.sort(key=lambda path: name_in(texts[path]) not in closed)
        changes = {}
        for path in [*paths[: most - 1], paths[-1]]:
            self.tally["moves"] += 1
            target = f"{'test_' * path.startswith('test_')}moved{self.tally['moves']}.py"
            changes |= {path: None, target: f"# Moved {self.tally['moves']}.\n{texts[path]}"}
        self.team.push("main", changes)

    def result(self):
        (budget,), pulls = self.listed("/v1/sweep-budgets"), self.team.pulls()
        shares = [each for each in budget["shares"] if each["share"] != "reserve"]
        return {
            **self.tally,
            **Counter(pull.state for pull in pulls),
            "pulls": len(pulls),
            "repeats": len(self.names) - len(set(self.names.values())),
            "spent_usd": round(budget["spentUsd"], 2),
            "percent": {each["share"]: round(100 * each["spentUsd"] / budget["spentUsd"], 1) for each in shares},
            "waiting": {each["share"]: each["waiting"] for each in shares},
        }

    def _judge(self):
        pulls, now = self.team.pulls(), self.tally["sweeps"]
        for pull in (each for each in pulls if each.number not in self.names):
            self.names[pull.number] = name_in(self.team.git("diff", f"main...{pull.sha}"))
            self.files[pull.number] = git(self.team.clone, "diff", "--name-only", f"main...{pull.sha}").split()
            self.opened_in[pull.number] = now
        still = [pull for pull in pulls if pull.state == "open"]
        touched = [path for pull in still for path in self.files[pull.number]]
        today = sum((now - each) * STEP < timedelta(days=1) for each in self.opened_in.values())
        self.tally.update(
            caps_passed=(len(still) > MAX_OPEN) + (today > self.max_per_day),
            overlaps=len(touched) - len(set(touched)),
            drafts=sum(pull.draft for pull in still),
        )


def name_in(text):
    return re.search(r"(?:security|tech_debt|bugs|backlog)_\d+", text)[0]


def faults(result):
    """No round is paid from the reserve here, so the other shares are compared with their parts of the rest."""
    counted = ("repeats", "caps_passed", "overlaps", "drafts", "failed_sweeps", "tracebacks")
    found = [f"{name}: {result[name]}" for name in counted if result[name]]
    split = {name: percent for name, percent in SweepTerms(repository="").split.items() if name != "reserve"}
    for share, percent in split.items():
        if abs(result["percent"][share] - 100 * percent / sum(split.values())) > 5:
            found.append(f"{share} is over 5 points from its share")
        if not result["waiting"][share]:
            found.append(f"{share} ran out of work")
    return found + ["no kill fell inside a sweep"] * (not result.get("kills_in_a_sweep"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sweeps", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as model, ExitStack() as servers:
        folder, port, began = Path(scratch), free_port(), time.monotonic()
        for name in ("gitea", "repo"):
            (folder / name).mkdir()
        git(folder / "repo", "init", "-q", "-b", "main")
        commit(folder / "repo", planted(PLANTED))
        gitea, running = servers.enter_context(serve_gitea(folder / "gitea")), servers.enter_context(ExitStack())
        quiet = {"OVERNIGHT_EMBED_MODEL": "none", "OVERNIGHT_SEARCH_HINTS": "0"}
        stack = Cli(folder / "home", model.environ() | gitea.environ() | PRICES | quiet)
        running.enter_context(stack.up("--port", port))
        drill = Drill(
            stack, Database(stack.home / "overnight.db").engine, GiteaTeam(gitea, folder / "repo"), arguments.seed
        )
        model.respond_with(mender(random.Random(arguments.seed)))

        def kill():
            """In the middle of the sweep. Every other time, Temporal's file is lost too."""
            time.sleep(drill.chance.uniform(0.5, 10))
            drill.tally.update(kills=1, kills_in_a_sweep="finishedAt" not in drill.listed("/v1/sweeps")[0])
            stack.server.kill()
            running.close()
            for path in stack.home.glob("temporal.db*") if drill.tally["kills"] % 2 else ():
                path.unlink()
            running.enter_context(stack.up("--port", port))

        for number in range(1, arguments.sweeps + 1):
            ended = drill.sweep(kill) if number % 5 == 2 else drill.sweep()
            print(
                number,
                f"{time.monotonic() - began:.0f} s",
                ended["published"],
                ended["ending"],
                *ended["notes"],
                flush=True,
            )
            drill.react()
            if number % 2:
                drill.move_code()
        result = drill.result() | {"tracebacks": stack.log().count("Traceback")}
        print(json.dumps(result, indent=2))
        raise SystemExit("; ".join(faults(result)) or 0)


if __name__ == "__main__":
    main()
