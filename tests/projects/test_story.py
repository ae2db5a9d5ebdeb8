"""From a goal to a pull request."""

from benchmarks.project.running import measure
from tests.fakes.model import call, stall, turn
from tests.fixtures.calculator import BREAK, FINISH, FIX
from tests.fixtures.project import decide, once, plan, task, work
from tests.fixtures.repos import git
from tests.fixtures.stack import wait_for

NO_TWINS = {".overnight.toml": "checks = ['test -z \"$(cat *.name | sort | uniq -d)\"']\n", "0.name": "zero\n"}


def test_a_goal_is_planned_worked_judged_and_proposed(overnight, cast, gitea, make_repo):
    url = gitea.create_repo(make_repo(NO_TWINS))
    cast["planner"] = [
        call("plan", steps=[task("base", after=["parts"]), task("parts", after=["base"])]),
        plan(task("base", title="base @everyone | <b>"), task("parts", after=["base"], area=True)),
        plan(task("last", check="test -e last")),
    ]
    cast["base @everyone | <b>"] = [work("echo base > base", "The file is `base`.")]
    cast["parts"] = [plan(task("one"))]
    cast["one"] = [work("true", "I see no way."), work("cp base one")]
    cast["parts"] = [turn(call("graph"), call("plan", steps=[task("one", body="Copy it.")]), FINISH)]
    cast["judge"] = [decide("done"), decide("replan", "`last` is missing."), decide("done", "All **three** are there.")]
    cast["last"] = [work("touch last")]

    project = overnight.with_env(gitea.environ()).json(
        "project", "start", "Make three files", "--repo", url, "--check", "test -e one -a -e last"
    )

    assert (project["state"], project["verification"]["verdict"]) == ("done", "verified")
    assert [each["decision"] for each in project["rounds"]] == ["replan", "done"]
    assert "base comes after parts" in cast.heard["planner"][1].last_results[0]
    assert "`last` is missing." in cast.heard["planner"][2].messages[-1].text
    assert "The file is `base`." in cast.heard["parts"][0].text
    assert "I see no way." in cast.heard["parts"][1].messages[-1].text
    assert "The checks do not pass" in cast.heard["judge"][1].last_results[0]
    assert len(cast.heard["judge"][2].messages) == 1
    assert "ask" not in cast.heard["last"][0].tools
    (pull,) = gitea.pulls(url)
    assert (pull["html_url"], pull["head"]["sha"], pull["draft"]) == (project["prUrl"], project["head"], False)
    assert pull["body"].startswith("All **three** are there.")
    for fact in ("Receipt: `verified`", "```mermaid", "t1 --> t2", "`parts/one`", "3 landed"):
        assert fact in pull["body"]
    assert "`base @everyone \\| <b>`" in pull["body"]
    assert "parts/one" in overnight("project", "tasks", project["id"][4:10]).stdout
    assert "3 of 3" in overnight("project", "ls").stdout


def test_the_queue_bisects_a_batch_and_hands_back_what_conflicts_or_fails(begin, cast, make_repo):
    repo, order = make_repo(NO_TWINS | {"list": "top\n"}), ("gate", "first", "twin", "fine", "clash")

    def in_turn(key, command):
        before = order[order.index(key) - 1]
        return once(lambda: project.tasks()[before]["state"] in ("queued", "merging"), work(command))

    cast["planner"] = [plan(*map(task, order))]
    cast["gate"] = [work("touch gate")]
    cast["first"] = [in_turn("first", "echo x > 1.name; echo first >> list")]
    cast["twin"] = [in_turn("twin", "echo x > 3.name"), work("echo z > 3.name")]
    cast["fine"] = [in_turn("fine", "echo y > 2.name")]
    cast["clash"] = [in_turn("clash", "echo clash >> list"), work("sed -i '/^[<=>]\\{7\\}/d' list")]
    cast["judge"] = [decide("done")]
    # The first batch hangs until it is cancelled, so that all five meet in the second.
    project = begin(repo, "--width", "5", "--check", "! git log -1 | grep -q 'Task: gate' || sleep 999")
    wait_for(lambda: project.get()["tasks"]["queued"] == 4)
    hung = project.get("/batches")["items"][0]["id"]
    project.api.post(f"/v1/agents/{project.get()['queueId']}/runs/{hung}/cancel")
    done = project.until("done", "paused", "waiting")

    second = project.get("/batches")["items"][-2]
    assert (second["tasks"], second["verifications"]) == (list(order), 3)
    assert (second["landed"], second["failures"], second["conflicts"]) == (["gate", "first"], ["twin"], [])
    assert done["state"] == "done"
    assert git(repo, "show", f"{done['branch']}:list").split() == ["top", "first", "clash"]
    assert "Resolve the markers in: list" in cast.heard["clash"][1].text
    assert "The merge queue refused it" in cast.heard["twin"][1].text
    assert {key: (each["conflicts"], each["failures"]) for key, each in project.tasks().items()} == {
        "gate": (0, 0),
        "first": (0, 0),
        "fine": (0, 0),
        "twin": (0, 1),
        "clash": (1, 0),
    }
    assert project.get("/progress")["points"][-1]["commits"] == 5


def test_changes_that_conflict_in_one_file_come_back_one_at_a_time(begin, cast, make_repo):
    cast["planner"] = [plan(*map(task, "abc"))]
    for key in "abc":
        cast[key] = [work(f"echo {key} >> list"), stall()]
    project = begin(make_repo({"list": "top\n"}))

    wait_for(lambda: sum(each["conflicts"] for each in project.tasks().values()) == 2)

    assert sorted(each["state"] for each in project.tasks().values()) == ["landed", "returned", "working"]


def test_while_the_goal_fails_a_new_test_that_another_task_breaks_does_not_land(begin, cast, calculator):
    test = "import calc, unittest\nclass T(unittest.TestCase):\n def test_new(self): assert not calc.double.__doc__\n"
    documented = work("""echo 'double.__doc__ = "Twice."' >> calc.py""")
    cast["planner"] = [plan(task("docs"), task("test"))]
    cast["docs"] = [once(lambda: cast.heard["test"], documented)]
    added = turn(call("write", path="test_new.py", content=test), FINISH)
    cast["test"] = [once(lambda: project.get()["tasks"]["landed"], added), stall()]
    project = begin(calculator, "--check", "python3 -m unittest")
    wait_for(lambda: len(cast.heard["test"]) == 2)

    assert "These tests passed before, and now fail: test_new.T.test_new" in cast.heard["test"][1].text


def test_the_best_attempt_is_chosen_by_receipt_and_then_by_review(overnight, cast, calculator):
    cast["bad"] = [turn(BREAK, FINISH), FINISH]
    cast["terse"] = [turn(FIX, FINISH)]
    cast["careful"] = [turn(FIX, call("write", path="NEWS", content="Adds.\n"), FINISH)]

    def prefer_news(request):
        number = int(request.last_results[0].partition(".patch")[0][-1])
        return call("finish", ranking=[number, 3 - number], summary="It tells the news.")

    cast["referee"] = [call("bash", command="grep -l NEWS /tmp/attempts/*; cat /tmp/attempts/*"), prefer_news]
    models = [word for name in ("bad", "terse", "careful") for word in ("--model", f"openai-compatible:{name}")]

    shown = overnight("project", "best", "Fix add", "--repo", calculator, *models).stdout
    project = overnight.json("project", "show")

    assert shown.index(":careful") < shown.index(":terse") < shown.index(":bad") < shown.index("It tells the news.")
    assert git(calculator, "show", f"{project['branch']}:NEWS") == "Adds."
    assert project["verification"]["verdict"] == "verified"
    assert "subtracted" not in cast.heard["referee"][1].text


def test_on_postgresql_and_through_kills_no_head_is_broken_and_no_task_is_lost(tmp_path, postgres):
    own = {"OVERNIGHT_DATABASE_URL": postgres.new_database()}
    figures, faults = measure(tmp_path, tasks=8, width=8, kills=2, environ=own, density=8)
    assert faults == []
    assert figures["commits"] == 8
    assert figures["conflicts handed back"] > 0
    assert figures["failures handed back"] > 0
