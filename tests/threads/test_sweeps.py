"""Sweeps with real analysers and Temporal's schedules, on a real Gitea, the GitHub fake and plain git."""

import asyncio
import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.client import Client, ScheduleBackfill, ScheduleOverlapPolicy
from temporalio.service import RPCError

from benchmarks.sweeps import Drill, mender, planted
from overnight.states import Skill
from overnight.store.database import Database
from tests.fakes.model import KEY, call, turn
from tests.fixtures import shop
from tests.fixtures.repos import commit, git
from tests.fixtures.stack import wait_for
from tests.threads.listener import PASSING, finish, write
from tests.threads.test_learning import Learning

NEVER = "0 0 29 2 *"
PASSWORD = "correct-horse-battery-9"
CONFIG = PASSING[".overnight.toml"]


@pytest.fixture
def priced(ear):
    """A budget cannot be kept without a price. 4,000 tokens of output cost 4 cents."""
    environ = ear.model.environ()
    ear.model.script(call("ready", word="overnight"))
    connection = {"model": environ["OVERNIGHT_MODEL"], "baseUrl": environ["OPENAI_BASE_URL"], "apiKey": KEY}
    ear.api.put("/v1/model-connection", json=connection | {"inputPrice": 0, "outputPrice": 10}).raise_for_status()
    ear.model.forget()
    yield ear
    ear.model.respond_with(None)
    ear.api.delete("/v1/model-connection")


class Sweeper:
    def __init__(self, ear, url, terms=None, **plan):
        self.api, self.url = ear.api, str(url)
        self.set(**terms or {})
        made = self.api.put("/v1/schedules", json={"repo": self.url, "name": "nightly", "cron": NEVER} | plan)
        assert made.is_success, made.text
        self.id = made.json()["id"]

    def set(self, **terms):
        self.api.put("/v1/sweep-budgets", json=terms | {"repository": self.url}).raise_for_status()

    def listed(self, what, **more):
        return self.api.get(f"/v1/{what}", params={"repository": self.url, "limit": 100} | more).json()["items"]

    def ended(self):
        return wait_for(lambda: (found := self.listed("sweeps")) and "finishedAt" in found[0] and found[0], 200)

    def sweep(self):
        self.api.post(f"/v1/schedules/{self.id}/run").raise_for_status()
        return self.ended()

    def states(self):
        return {each["title"]: each["state"] for each in self.listed("proposals")}


def test_a_finding_becomes_one_pull_request_that_shows_no_secret_and_is_never_proposed_again(priced, make_team):
    files = {
        "a.py": "import os\n\nA = 1\nB = 2\n",
        "busy.py": "import re\n",
        "db.py": f'import sys\npassword = "{PASSWORD}"\n',
    }
    team = make_team("gitea", PASSING | files)
    team.push("theirs", {"busy.py": "import re\n# Mine.\n"})
    team.open_pull("theirs", "main", "A person's work")
    sweeper = Sweeper(priced, team.url, scouts=["tech_debt"])
    priced.model.script(
        turn(call("bash", command="cat db.py; git mv a.py b.py; echo '# noqa' >>busy.py"), finish()),
        turn(
            call("bash", command="git checkout busy.py; mv b.py a.py; sed -i 1,2d a.py"), finish(f"I saw {PASSWORD}.")
        ),
    )

    sweep = sweeper.sweep()

    assert (sweep["found"], sweep["published"], sweep["notes"]) == (4, 1, [])
    assert "an open pull request changes, or that hold a secret" in sweep["ending"]
    for words in ("Still there: b.py:1", "silences an analyser", "hold a secret: busy.py"):
        assert words in priced.said
    assert {"edit", "ask"} & set(priced.model.requests[0].tools) == {"edit"}
    pull = team.pulls()[-1]
    assert ("`verified`" in pull.body, "`scout: ruff` | ✓ no longer finds it" in pull.body) == (True, True)
    shown = [pull.body, team.git("log", "-p", f"main..{pull.head}"), json.dumps(sweeper.listed("proposals"))]
    assert PASSWORD not in "".join([*shown, *priced.model.requests[1].last_results])
    assert sweeper.states()["A secret is committed in db.py"] == "needs_person"

    # A round that the pull request causes is paid from the reserve, and keeps to the same rules.
    priced.model.script(
        turn(call("bash", command="echo >>db.py"), finish()),
        turn(call("bash", command="git checkout db.py"), finish("Not my change."), output_tokens=4000),
    )
    team.fail_ci(pull.sha, "lint", "It broke.")
    wait_for(lambda: sweeper.listed("sweep-budgets")[0]["shares"][-1]["spentUsd"] >= 0.04)
    assert "hold a secret: db.py" in priced.said

    team.close(pull.number)
    wait_for(lambda: sweeper.states()["Fix F401 in a.py"] == "closed")
    team.push("main", {"a.py": None, "lib/moved.py": "# Moved.\n\n" + files["a.py"]})
    again = sweeper.sweep()
    assert (again["found"], again["started"], len(team.pulls())) == (0, 0, 2)


def test_sweeps_in_a_row_repeat_nothing_and_pass_no_cap(priced, make_team):
    """The short form of the benchmark."""
    counts = {"security": 2, "tech_debt": 0, "bugs": 1, "backlog": 2}
    team, database = make_team("github", planted(counts)), Database(priced.stack.environ["OVERNIGHT_DATABASE_URL"])
    drill = Drill(priced.stack, database.engine, team, 1, counts, ["security", "bugs", "backlog"])
    priced.api.delete("/v1/repositories", params={"url": team.url})
    priced.model.respond_with(mender(random.Random(1)))

    first = drill.sweep()
    team.close(team.pulls()[0].number)
    team.merge(team.pulls()[1].number)
    drill.move_code(2)
    second = drill.sweep()

    result = drill.result()
    database.close()
    assert [each["ending"] for each in (first, second)] == ["The cap of 3 pull requests a day is reached."] * 2
    assert [name.rpartition("_")[0] for name in drill.names.values()] == ["security", "bugs", "backlog"]
    assert (
        first["found"],
        second["found"],
        "Fixes #1000" in team.pulls()[2].body or "Fixes #1001" in team.pulls()[2].body,
    ) == (5, 0, True)
    assert [result[name] for name in ("repeats", "caps_passed", "overlaps", "drafts")] == [0] * 4


def test_each_analyser_finds_its_kind_and_one_that_fails_is_named(priced, make_repo):
    branches = "".join(f"    if a == {n}:\n        a = step(a, {n}) + step(a, a)\n" for n in range(16))
    location = {"physicalLocation": {"artifactLocation": {"uri": "a.txt"}, "region": {"startLine": 1}}}
    report = {"runs": [{"results": [{"ruleId": "R1", "message": {"text": "Terse"}, "locations": [location]}]}]}
    own = '[[sweeps.analysers]]\nname = "own"\ncommand = "cp r.sarif $SARIF"\n'
    own += '[[sweeps.analysers]]\nname = "bad"\ncommand = "echo no"\n'
    repo = make_repo(
        PASSING
        | {".overnight.toml": f'{CONFIG}[sweeps]\nignore = ["old/"]\n{own}', "r.sarif": json.dumps(report)}
        | {
            "one.py": f"def _one(a, step):\n{branches}",
            "old/x.py": "import os\n",
            "vulture.py": "raise SystemExit(9)\n",
        }
        | {"two.py": f"def two(a, step):\n{branches[: len(branches) // 2]}", "new.py": "# TODO: just written\n"}
        | {"web.js": "const unused = 1;\nexport function run(a) {\n" + "if (a) a++;" * 21 + "return eval(a);\n}\n"}
    )
    (repo / "later.py").write_text("# TODO: count in cents\n")
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Long ago", "--date=2020-01-01T00:00:00")
    sweeper = Sweeper(priced, repo, {"approval": True}, scouts=["tech_debt", "security"])

    sweep = sweeper.sweep()

    assert {(each["source"], *each["paths"]) for each in sweeper.listed("proposals")} == {
        *(
            ("ruff complexity", "one.py"),
            ("vulture", "one.py"),
            ("jscpd", "one.py", "two.py"),
            ("old TODOs", "later.py"),
        ),
        *(
            ("oxlint", "web.js"),
            ("oxlint complexity", "web.js"),
            ("oxlint security", "web.js"),
            ("own (SARIF)", "a.txt"),
        ),
    }
    assert sweep["notes"] == ["The report of bad (SARIF) cannot be read: it is not JSON (line 1: Expecting value)."]
    assert (sweep["ending"], priced.model.requests) == ("Proposals are waiting for approval.", [])


def test_a_prompt_proposes_with_a_check_and_only_approved_and_verified_work_is_published(priced, make_repo):
    def idea(title, check, path="a.txt"):
        return call("propose", path=path, line=1, title=title, body="Write it.", check=check)

    repo = make_repo(PASSING | {"other.txt": "other\n"})
    sweeper = Sweeper(priced, repo, {"approval": True}, prompt="Find missing files.", share="backlog")
    # What a policy holds back is not even offered for approval, but can be approved or asked for.
    (learning := Learning(priced, sweeper)).make_mute(Skill.PROPOSALS)
    wrong = [idea("Keep a", "true"), idea("Nowhere", "false", "gone.txt")]
    ideas = [idea("Add b", "test -e b"), idea("There is no b", "[ -e b ]"), idea("Add c", "test -e c", "other.txt")]
    priced.model.script(turn(*wrong, *ideas), finish())
    assert sweeper.sweep()["started"] == 0
    assert sweeper.states() == {"Add b": "held", "Add c": "held"}
    assert "approval" not in sweeper.ended()["ending"]
    told = priced.model.requests[1].last_results
    assert [each.startswith("Recorded") for each in told] == [False, False, True, False, True]
    ids = {each["title"]: each["id"] for each in sweeper.listed("proposals")}

    priced.model.script(turn(write("c"), call("bash", command="rm a.txt"), finish()), finish("I cannot."))
    priced.api.post(f"/v1/proposals/{ids['Add c']}/approve").raise_for_status()
    failed = sweeper.ended()
    assert (failed["state"], git(repo, "branch", "--list", "overnight/*")) == ("failed", "")
    assert "publishes only work that is `verified` or `no_worse`" in failed["ending"]

    shown = priced.api.post(f"/v1/learning/decisions/{ids['Add b']}/show").json()
    assert (shown["signal"], sweeper.states()["Add b"]) == ("asked_for", "proposed")
    priced.api.delete("/v1/learning", params=learning.only).raise_for_status()
    priced.model.script(turn(write("b"), finish()))
    priced.stack("sweep", "approve", ids["Add b"])
    assert sweeper.ended()["published"] == 1
    assert sweeper.states() == {"Add b": "open", "Add c": "failed"}
    assert priced.api.post(f"/v1/proposals/{ids['Add b']}/dismiss").json()["error"]["code"] == "proposal_decided"

    # Without money the prompt is left out. A merged branch stands for a merged pull request.
    git(repo, "merge", "-q", git(repo, "branch", "--list", "overnight/*"))
    priced.stack("sweep", "budget", "--repo", repo, "--monthly", "0", "--split", "Tech debt=40%, backlog=60")
    assert "The prompt was left out" in sweeper.sweep()["notes"][0]
    assert sweeper.states()["Add b"] == "merged"


def test_an_open_finding_of_bugbot_is_proposed_once_its_code_is_merged(priced, make_repo):
    repo = make_repo(shop.FILES)
    git(repo, "checkout", "-qb", "change")
    commit(repo, {"shop.py": shop.BUGGY})
    priced.model.script(turn(shop.TOTAL, shop.DONE), turn(write("shop.py", shop.SHOP), finish()))
    review = priced.api.post("/v1/reviews", json={"repo": str(repo)}).json()["id"]
    wait_for(lambda: priced.api.get(f"/v1/reviews/{review}").json()["findings"])
    commit(repo, {"shop.py": f"# The shop.\n{shop.BUGGY}"})
    sweeper = Sweeper(priced, repo, scouts=["bugs"])

    assert sweeper.sweep()["published"] == 1

    (proposal,) = sweeper.listed("proposals")
    checks = priced.api.get(f"/v1/agents/{proposal['agentId']}/runs").json()["items"][0]["verification"]["checks"]
    assert (proposal["title"], shop.SKIPS in checks[1]["command"]) == ("Fix: The first price is skipped", True)


def test_a_new_finding_is_not_taken_for_one_whose_merge_was_never_delivered(priced, make_repo):
    repo = make_repo(PASSING | {"a.py": "A = 1\neval(input())\n"})
    sweeper = Sweeper(priced, repo, scouts=["security"])
    priced.model.script(turn(write("a.py", "A = 1\n"), finish()))
    sweeper.sweep()
    git(repo, "merge", "-q", git(repo, "branch", "--list", "overnight/*"))
    commit(repo, {"b.py": "B = 2\neval(input())\n"})
    sweeper.set(approval=True)

    assert sweeper.sweep()["found"] == 1


def test_a_model_without_a_price_spends_nothing_of_a_budget(ear, make_repo):
    sweeper = Sweeper(ear, make_repo(PASSING | {"a.py": "eval(input())\n"}), scouts=["security"])

    sweep = sweeper.sweep()

    assert (sweep["state"], "the monthly budget for sweeps" in sweep["ending"]) == ("failed", True)
    assert (set(sweeper.states().values()), ear.model.requests) == ({"proposed"}, [])


async def test_temporal_follows_the_records_and_missed_times_become_one_sweep(ear, make_repo):
    repo, temporal = make_repo(PASSING), await Client.connect(ear.stack.state()["temporal"])
    # Cron means the 13th or a Friday, and Temporal by itself would take it for both at once.
    sweeper = Sweeper(ear, repo, cron="30 3 13 * fri", timezone="America/New_York")
    handle = temporal.get_schedule_handle(sweeper.id)

    async def described(condition=lambda _: True):
        for _ in range(3000):
            try:
                if condition(found := await handle.describe()):
                    return found
            except RPCError:
                if condition(None):
                    return None
            await asyncio.sleep(0.02)
        raise AssertionError("Temporal's schedule never came to match")

    times = (await described(bool)).info.next_action_times[:5]
    assert times == list(map(datetime.fromisoformat, sweeper.listed("schedules")[0]["nextTimes"]))

    await handle.delete()
    ear.api.patch(f"/v1/schedules/{sweeper.id}", json={"paused": False})
    await described(bool)

    # From here on each sweep fails at once.
    commit(repo, {".overnight.toml": "nonsense"})
    now = datetime.now(UTC)
    await handle.backfill(ScheduleBackfill(now - timedelta(days=30), now, ScheduleOverlapPolicy.BUFFER_ALL))
    await described(lambda found: found.info.num_actions >= 4 and not found.info.running_actions)
    assert (sweeper.ended()["cause"], len(sweeper.listed("sweeps"))) == ("schedule", 1)

    assert "not valid TOML" in sweeper.sweep()["ending"]
    assert ear.stack.json("sweep", "now", sweeper.id, status=1)["state"] == "failed"
    assert sweeper.listed("schedules")[0]["problem"].startswith("Paused after 3 failed sweeps in a row")
    await described(lambda found: found.schedule.state.paused)

    ear.api.delete(f"/v1/schedules/{sweeper.id}").raise_for_status()
    await described(lambda found: found is None)


def test_schedules_follow_the_repositorys_file_and_its_name(ear, make_team):
    team = make_team("gitea", PASSING)

    def listed():
        return ear.api.get("/v1/schedules", params={"repository": team.url}).json()["items"]

    team.push("main", {".overnight.toml": f'{CONFIG}[[sweeps.schedules]]\nname = "leap"\ncron = "{NEVER}"\n'})
    (schedule,) = wait_for(listed)
    assert ear.api.delete(f"/v1/schedules/{schedule['id']}").json()["error"]["code"] == "schedule_in_file"

    team.rename(f"swept-{schedule['id'][-8:]}")
    team.push("main", {"a.txt": "b\n"})
    assert wait_for(listed)[0]["id"] == schedule["id"]

    team.push("main", {".overnight.toml": CONFIG})
    wait_for(lambda: not listed())
