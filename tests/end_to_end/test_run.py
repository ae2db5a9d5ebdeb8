"""`overnight run` on a local repository, from task to branch."""

import pytest

from tests.fakes.model import call, turn
from tests.fixtures.calculator import BREAK, FILES, FINISH, FIX, TESTS, branch_of
from tests.fixtures.repos import commit, git


@pytest.mark.parametrize("protocol", ["anthropic", "openai", "openai-compatible"])
def test_a_fix_becomes_a_verified_branch(stack, model_server, calculator, protocol):
    model_server.script(
        turn(call("plan", steps=["[x] Look", "Fix"]), call("read", path="calc.py"), text="Looking.", thinking="Hm."),
        turn(FIX, call("bash", command="python3 -m unittest"), thinking="That is it."),
        FINISH,
    )

    run = stack.with_env(model_server.environ(protocol)).json("run", "Fix add", "--repo", calculator)

    receipt = run["verification"]
    assert (run["status"], run["phase"], receipt["verdict"]) == ("FINISHED", "done", "verified")
    assert receipt["failToPass"]["names"] == ["test_calc.CalcTest.test_add"]
    assert branch_of(run).startswith("overnight/fix-add-")
    assert git(calculator, "rev-parse", branch_of(run)) == receipt["commit"]
    assert git(calculator, "diff", "--name-only", "main", branch_of(run)) == "calc.py"
    assert git(calculator, "log", "-1", "--format=%s", branch_of(run)) == "Make add add"
    assert run["plan"] == [{"text": "Look", "done": True}, {"text": "Fix", "done": False}]
    assert run["usage"]["steps"] == 3
    assert run["usage"]["cacheReadTokens"] > 0
    assert ("costUsd" in run["usage"]) == (protocol != "openai-compatible")


def test_the_checkout_is_left_alone_and_its_changes_are_not_seen(overnight, model_server, calculator):
    (calculator / "calc.py").write_text("# half done\n")
    (calculator / "staged.txt").write_text("staged\n")
    git(calculator, "add", "staged.txt")
    watched = [calculator / name for name in (".git/index", ".git/HEAD", "calc.py")]
    before = [path.read_bytes() for path in watched]
    model_server.script(turn(call("bash", command="cat calc.py; ls"), FIX), FINISH)

    done = overnight("run", "Fix add", cwd=calculator)

    assert [path.read_bytes() for path in watched] == before
    assert "does not see the uncommitted changes" in done.stderr
    seen = model_server.requests[1].last_results[0]
    assert "a - b" in seen
    assert "staged.txt" not in seen


def test_the_first_prompt_has_the_task_the_rules_and_the_checks(overnight, model_server, make_repo):
    repo = make_repo(FILES | {"AGENTS.md": "Never use floats.", ".cursor/rules/style.mdc": "Prefer tabs."})
    model_server.script(FINISH)

    run = overnight.json("run", "-", "--repo", repo, input="\ufeffFix <b>ädd</b>\r\nand \0 more")

    first = model_server.requests[0]
    for text in ("Fix <b>ädd</b>\nand", "Never use floats.", "Prefer tabs.", "python3 -m unittest"):
        assert text in first.text
    assert first.tokens < 2000
    assert run["verification"]["verdict"] == "no_changes"
    assert "git" not in run
    assert git(repo, "branch", "--list", "overnight/*") == ""


def test_a_failure_is_handed_back_and_repaired(overnight, model_server, calculator):
    mend = call("edit", path="calc.py", old="a * 3", new="a * 2")
    model_server.script(turn(FIX, BREAK), FINISH, mend, FINISH)

    run = overnight.json("run", "Fix add", "--repo", calculator)

    assert "test_double" in model_server.requests[2].messages[-1].text
    assert run["verification"]["verdict"] == "verified"
    assert git(calculator, "rev-list", "--count", f"main..{branch_of(run)}") == "1"


def test_repair_rounds_are_capped(overnight, model_server, calculator):
    model_server.script(BREAK, FINISH)
    model_server.respond_with(
        lambda request: turn(call("write", path="notes.txt", content=str(len(request.messages))), FINISH)
    )

    run = overnight.json("run", "Fix add", "--repo", calculator, status=1)

    assert (run["status"], run["verification"]["verdict"], run["usage"]["steps"]) == ("FINISHED", "failed", 4)
    log = run["verification"]["checks"][0]["logs"][0]
    assert "6 != 4" in overnight("logs", run["id"], "--check", log).stdout


def test_an_agent_that_changes_nothing_in_a_repair_round_gets_no_other(overnight, model_server, calculator):
    model_server.script(BREAK, FINISH, call("finish", summary="I cannot mend it."))

    run = overnight.json("run", "Fix add", "--repo", calculator, status=1)

    assert run["result"] == "I cannot mend it."
    assert git(calculator, "rev-parse", branch_of(run)) == run["verification"]["commit"]


def test_getting_green_by_dropping_a_test_exits_1(overnight, model_server, calculator):
    model_server.script(call("write", path="test_calc.py", content=TESTS.replace("test_add", "was_add")), FINISH)

    assert overnight.json("run", "Fix add", "--repo", calculator, status=1)["verification"]["verdict"] == "flagged"


def test_checks_can_come_with_the_task(overnight, model_server, make_repo):
    repo = make_repo({"a.txt": "a\n"})
    model_server.script(call("write", path="b.txt", content="b\n"), FINISH)

    run = overnight.json("run", "Add b", "--repo", repo, "--check", "test -f b.txt", "--check", "grep -q a a.txt")

    assert run["verification"]["verdict"] == "verified"
    assert [(check["command"], check["exitCode"]) for check in run["verification"]["checks"]] == [
        ("test -f b.txt", 0),
        ("grep -q a a.txt", 0),
    ]


def test_work_starts_from_the_ref(overnight, model_server, calculator):
    old = git(calculator, "rev-parse", "HEAD")
    commit(calculator, {"later.txt": "later\n"})
    model_server.script(FIX, FINISH)

    run = overnight.json("run", "Fix add", "--repo", calculator, "--ref", "HEAD~1")

    assert git(calculator, "rev-parse", f"{branch_of(run)}^") == old


def test_set_up_that_waits_for_input_fails_as_set_up(overnight, model_server, make_repo):
    repo = make_repo({".overnight.toml": 'setup = "echo Continue?; read x"'})

    run = overnight.json("run", "Anything", "--repo", repo, status=3)

    assert (run["status"], run["error"]["code"]) == ("ERROR", "setup_failed")
    assert "Continue?" in overnight("logs", run["id"], "--check", "setup.log").stdout
    assert not model_server.requests


def test_set_up_has_a_time_limit(overnight, make_repo):
    repo = make_repo({".overnight.toml": 'setup = "sleep 999"'})

    run = overnight.with_env(OVERNIGHT_SETUP_TIMEOUT="0.5").json("run", "Anything", "--repo", repo, status=3)

    assert "OVERNIGHT_SETUP_TIMEOUT" in run["error"]["message"]


def test_ls_show_and_logs_tell_the_story_as_plain_text(overnight, model_server, calculator):
    model_server.script(turn(FIX, text="[bold]Fixing\x1b[2J it."), FINISH)
    run = overnight.json("run", "Fix [red]add", "--repo", calculator)
    short = run["id"].removeprefix("run-")[:8]

    assert overnight.json("ls", "-n", "1") == {"items": [run]}
    assert overnight.json("show", short) == overnight.json("show", run["agentId"]) == overnight.json("show") == run
    assert "Fix [red]add" in overnight("ls").stdout
    assert branch_of(run) in overnight("show", short).stdout
    assert "[bold]Fixing it." in overnight("logs", short).stdout
    assert overnight.json("logs", "-f", short)["events"][-1]["type"] == "result"


def test_no_key_reaches_the_sandbox_the_records_or_temporal(stack, model_server, calculator):
    look = "env; cat /proc/*/environ /proc/*/cmdline; git config -l; ls -a /root /home"
    model_server.script(turn(FIX, call("bash", command=look)), FINISH)

    stack.with_env(model_server.environ("anthropic"))("run", "Fix the sum, quoth the task", "--repo", calculator)

    assert model_server.key not in model_server.requests[1].text
    stored = {path.name: path.read_bytes() for path in stack.home.glob("*.db*")} | {"log": stack.log().encode()}
    assert not [name for name, data in stored.items() if model_server.key.encode() in data]
    assert {name.split(".")[0] for name, data in stored.items() if b"quoth the task" in data} == {"overnight"}
