"""Messages, questions, plans and follow-ups."""

import json
import re

import pytest

from tests.fakes.model import call, failure, stall, turn
from tests.fixtures.calculator import FILES, FINISH, FIX, branch_of
from tests.fixtures.conversation import Handle, noise, summarizing
from tests.fixtures.repos import commit, git
from tests.fixtures.stack import running, wait_for

BLOCK = call("bash", command="until [ -e /tmp/go ]; do sleep 0.0511; done")


def let_go(sandbox):
    (sandbox / "tmp" / "go").touch()


def write(path, content="x\n"):
    return call("write", path=path, content=content)


def test_a_message_arrives_at_the_next_step_exactly_once(start, stack, model_server):
    model_server.script(BLOCK, FIX, FINISH)
    run = start()
    wait_for(lambda: running(stack.home, "0.0511"))

    replies = [run.steer("Mind the tabs", key="one"), run.steer("Mind the tabs", key="one"), run.steer("And this")]
    assert run.steer("Other words", key="one").status_code == 409
    assert stack.api.post(f"{run.agent}/runs", json={"prompt": {"text": "x"}}).json()["error"]["code"] == "agent_busy"
    let_go(*run.sandboxes())

    assert run.until("done")["verification"]["verdict"] == "verified"
    assert [(r.status_code, r.json()) for r in replies] == [(202, {"delivery": "steered", "runId": run.id})] * 3
    for request in model_server.requests[1:]:
        assert request.text.count("Mind the tabs") == request.text.count("And this") == 1


def test_a_message_during_the_last_reply_is_not_missed(start, stack, model_server):
    def finish_too_late(_):
        Handle(stack, stack.api.get("/v1/runs").json()["items"][0]).steer("Also add b.txt")
        return turn(FIX, FINISH)

    model_server.script(finish_too_late, write("b.txt"), FINISH)

    assert start().until("done")["usage"]["steps"] == 3
    assert "Also add b.txt" in model_server.requests[1].messages[-1].text


def test_a_message_during_verification_goes_back_to_the_agent(start, stack, model_server, make_repo):
    check = "test -e b.txt || ! test -e a.txt || until [ -e /tmp/go ]; do sleep 0.0512; done"
    repo = make_repo(FILES | {".overnight.toml": f"checks = '{check}'"})
    model_server.script(turn(write("a.txt"), FINISH), turn(write("b.txt"), FINISH))
    run = start(repo=repo)
    wait_for(lambda: running(stack.home, "0.0512"))

    assert run.steer("Also b.txt").json()["delivery"] == "steered"
    let_go(run.sandboxes()[0])

    assert "b.txt" in git(repo, "ls-tree", branch_of(run.until("done")))


def test_a_message_during_publishing_starts_a_follow_up(start, stack, model_server, calculator, tmp_path):
    hook = calculator / ".git/hooks/pre-receive"
    hook.write_text(f"#!/bin/sh\nuntil [ -e {tmp_path}/go ]; do sleep 0.05; done\n")
    hook.chmod(0o755)
    model_server.script(turn(FIX, FINISH), turn(write("b.txt"), FINISH))
    run = start()
    run.until("publishing")

    assert run.steer("Also b.txt").json() == {"delivery": "queued"}
    (tmp_path / "go").touch()

    run.until("done")
    following = Handle(stack, stack.api.get(f"{run.agent}/runs").json()["items"][0])
    assert "b.txt" in git(calculator, "ls-tree", branch_of(following.until("done")))
    assert model_server.requests[1].text.count("Also b.txt") == 1


def test_a_question_waits_without_a_sandbox_and_the_answer_resumes(overnight, stack, model_server, calculator):
    model_server.script(turn(FIX, call("ask", question="Tabs or spaces?"), call("bash", command="touch /tmp/t")))

    done = overnight("run", "Fix add", "--repo", calculator, status=3)

    waiting = overnight.json("show")
    assert "Tabs or spaces?" in done.stdout
    assert (waiting["status"], waiting["phase"]) == ("RUNNING", "waiting")
    assert waiting["waiting"] == {"reason": "answer", "question": "Tabs or spaces?"}
    assert Handle(stack, waiting).sandboxes() == []
    assert "overnight tell" in overnight("resume", waiting["id"], status=2).stderr

    model_server.script(call("bash", command="cat calc.py"), FINISH)
    run = overnight.json("tell", waiting["id"], "Spaces")

    assert (run["id"], run["verification"]["verdict"]) == (waiting["id"], "verified")
    assert "You are in a new sandbox" in model_server.requests[1].text
    assert "Spaces" in model_server.requests[1].messages[-1].text


def test_a_waiting_run_can_be_cancelled_and_its_work_is_kept(overnight, model_server, calculator):
    model_server.script(turn(FIX, call("ask", question="Well?")))
    waiting = overnight.json("run", "Fix add", "--repo", calculator, status=3)

    assert overnight.json("cancel", waiting["id"])["status"] == "CANCELLED"
    assert "a + b" in overnight("patch", waiting["id"]).stdout


def test_plan_mode_changes_nothing_until_approval(overnight, model_server, calculator):
    model_server.script(turn(FIX, call("bash", command="touch sneaked"), call("plan", steps=["Rewrite it all"])))
    waiting = overnight.json("run", "Fix add", "--repo", calculator, "--plan", status=3)
    assert (waiting["waiting"], waiting["hasPatch"]) == ({"reason": "approval"}, False)

    model_server.script(call("plan", steps=["Change the minus"]))
    assert "1. Change the minus" in overnight("tell", waiting["id"], "Smaller, please", status=3).stdout
    assert "nothing may change" in model_server.requests[1].last_results[0]

    model_server.script(FIX, FINISH)
    run = overnight.json("approve", waiting["id"])

    assert git(calculator, "diff", "--name-only", "main", branch_of(run)) == "calc.py"
    assert "not waiting" in overnight("approve", run["id"], status=2).stderr


@pytest.mark.parametrize("how", ["pause", "cancel"])
@pytest.mark.parametrize("step", [call("bash", command="sleep 999.25"), stall("So f")], ids=["command", "stream"])
def test_a_stop_ends_a_command_and_a_stalled_stream(start, overnight, stack, model_server, how, step):
    model_server.script(FIX, step)
    run = start()
    wait_for(lambda: running(stack.home, "sleep 999.25") or "So f" in overnight("logs", run.id).stdout)

    stopped = overnight.json(how, run.id)

    assert (stopped["phase"], stopped["hasPatch"]) == ("paused" if how == "pause" else "done", True)
    assert not running(stack.home, "sleep 999.25")


def test_a_follow_up_keeps_the_conversation_and_a_persons_commit(overnight, model_server, calculator):
    model_server.script(FIX, FINISH)
    first = overnight.json("run", "Fix add", "--repo", calculator)
    branch = branch_of(first)
    git(calculator, "checkout", "-q", branch)
    theirs = commit(calculator, {"theirs.txt": "mine\n", "coverage/kept": "x"}, "A person's commit")
    git(calculator, "checkout", "-q", "main")
    model_server.script(turn(write("ours.txt"), call("bash", command="cat theirs.txt")), FINISH)

    second = overnight.json("tell", first["id"], "Add ours.txt")

    assert (second["agentId"], branch_of(second)) == (first["agentId"], branch)
    assert git(calculator, "rev-parse", f"{branch}^") == theirs
    assert git(calculator, "diff", "--name-only", theirs, branch) == "ours.txt"
    assert second["verification"]["failToPass"]["total"] == 1
    earlier, later = model_server.requests[1:3]
    assert later.messages[: len(earlier.messages)] == earlier.messages
    assert "They changed: coverage/kept, theirs.txt" in later.text


def test_work_that_a_persons_push_blocked_is_merged_by_the_next_run(overnight, stack, model_server, calculator):
    model_server.script(turn(FIX, write("both.txt", "old\n")), FINISH)
    first = overnight.json("run", "Fix add", "--repo", calculator)

    def meanwhile(_):
        git(calculator, "checkout", "-q", branch_of(first))
        commit(calculator, {"both.txt": "theirs\n"})
        git(calculator, "checkout", "-q", "main")
        return turn(write("both.txt", "ours\n"), write("new.txt"), FINISH)

    model_server.script(meanwhile)
    assert overnight.json("tell", first["id"], "Change it", status=3)["error"]["code"] == "push_refused"

    model_server.script(call("bash", command="cat both.txt; echo merged > both.txt"), FINISH)
    overnight("tell", first["id"], "Merge")

    assert "Resolve the markers in: both.txt" in model_server.requests[-2].text
    assert "theirs\n=======\nours" in model_server.requests[-1].last_results[0]
    assert git(calculator, "diff", "--name-only", f"{branch_of(first)}^", branch_of(first)) == "both.txt\nnew.txt"


def test_a_follow_up_after_a_merge_gets_a_new_branch(overnight, model_server, calculator):
    model_server.script(FIX, FINISH, write("more.txt"), FINISH)
    first = overnight.json("run", "Fix add", "--repo", calculator)
    git(calculator, "merge", "-q", branch_of(first))

    second = overnight.json("tell", first["id"], "More")

    assert branch_of(second) != branch_of(first)
    assert second["verification"]["baseCommit"] == git(calculator, "rev-parse", "main")


def test_a_follow_up_goes_on_from_a_cancelled_run(start, overnight, stack, model_server, calculator):
    model_server.script(turn(FIX, call("bash", command="sleep 999.26"), write("never.txt")))
    run = start()
    wait_for(lambda: running(stack.home, "sleep 999.26"))
    run.steer("Withdrawn words")
    overnight("cancel", run.id)
    model_server.script(FINISH)

    done = overnight.json("tell", run.id, "Just finish")

    assert git(calculator, "diff", "--name-only", "main", branch_of(done)) == "calc.py"
    assert "Withdrawn words" not in model_server.requests[-1].text


def test_the_time_cap_pauses_and_a_higher_one_resumes(overnight, model_server, calculator):
    paused = overnight.json("run", "Fix add", "--repo", calculator, "--max-hours", "0.000001", status=3)
    model_server.script(FIX, FINISH)

    assert paused["pause"]["code"] == "time_limit"
    assert overnight.json("resume", paused["id"], "--max-hours", "1")["verification"]["verdict"] == "verified"


def test_each_job_has_its_model_its_fallbacks_and_its_cost_line(stack, model_server, calculator):
    planner, down, spare, small = "anthropic:planner", "openai:down", "openai-compatible:spare", "openai:gpt-4.1-mini"
    sketch = call("sketch", path="calc.py", sketch="# ... existing code ...\n    return a + b\n# ... existing code ...")
    model_server.script(
        turn(call("read", path="calc.py"), call("plan", steps=["Add"]), thinking="Signed for the planner."),
        turn(call("read", path="test_calc.py"), thinking="Signed for the coder.", output_tokens=100),
        *[failure(529)] * 3,
        turn(sketch, FINISH, output_tokens=100),
        FILES["calc.py"].replace("a - b", "a + b"),
    )
    cli = stack.with_env(
        model_server.environ(),
        model_server.environ("anthropic"),
        OVERNIGHT_MAX_COST="100",
        OVERNIGHT_INPUT_PRICE="0",
        OVERNIGHT_OUTPUT_PRICE="1000",
        OVERNIGHT_PLAN_MODEL=planner,
        OVERNIGHT_FALLBACK_MODEL=f"{down},{spare}",
        OVERNIGHT_APPLY_MODEL=small,
        OVERNIGHT_MODELS=json.dumps({spare: {"input_price": 0, "output_price": 2000}}),
    )

    planned = cli.json("run", "Fix", "--repo", calculator, "--plan", status=3)
    printed = cli("approve", planned["id"]).stdout

    run, coder = Handle(stack, planned).get(), "claude-sonnet-5-5"
    assert run["verification"]["verdict"] == "verified"
    asked = [request.body["model"] for request in model_server.requests]
    assert asked == ["planner", coder, coder, coder, "down", "spare", "gpt-4.1-mini"]
    assert "test_add" in model_server.requests[-2].last_results[0]
    assert [(line["purpose"], line["model"], line.get("costUsd")) for line in run["usage"]["lines"]] == [
        ("plan", planner, None),
        ("code", f"anthropic:{coder}", 0.1),
        ("code", spare, 0.2),
        ("apply", small, pytest.approx(0.0001, abs=0.00009)),
    ]
    assert re.search(f"plan: +{planner}, .* cost unknown\n.*cost \\$0.10\n.*\n  apply: .* cost <\\$0.01", printed)
    key, lent = (stack.home / "api-key").read_text().strip(), json.dumps({"apply_model": [small, spare]})
    jobs = stack.api.get("/v1/models/jobs", headers={"Authorization": f"Bearer {key}", "Overnight-Settings": lent})
    assert jobs.json()["items"][4] == {
        "purpose": "apply",
        "model": small,
        "fallbacks": [spare],
        "setting": "OVERNIGHT_APPLY_MODEL",
    }


def test_a_follow_up_in_plan_mode_keeps_unpublished_work(overnight, model_server, calculator):
    model_server.script(turn(FIX, call("ask", question="Well?")), call("plan", steps=["Add b"]), write("b.txt"), FINISH)
    first = overnight.json("run", "Fix add", "--repo", calculator, status=3)
    overnight("cancel", first["id"])

    planned = overnight.json("tell", first["id"], "Also b", "--plan", status=3)
    done = overnight.json("approve", planned["id"])

    assert git(calculator, "diff", "--name-only", "main", branch_of(done)) == "b.txt\ncalc.py"


def test_a_plan_cannot_be_approved_while_its_step_still_runs(start, stack, model_server):
    model_server.script(turn(call("plan", steps=["Fix it"]), BLOCK))
    run = start("--plan")
    wait_for(lambda: running(stack.home, "0.0511"))

    assert stack.api.post(f"{run.path}/approve").status_code == 409


def test_a_fork_from_before_the_approval_needs_its_own(overnight, model_server, calculator):
    plan = call("plan", steps=["Fix it"])
    model_server.respond_with(summarizing(noise(1, 9000), plan, FIX, FINISH, plan))
    small = overnight.with_env(OVERNIGHT_SUMMARIZE_AT="3500")
    first = small.json("run", "Fix add", "--repo", calculator, "--plan", status=3)
    small("approve", first["id"])

    assert small.json("fork", first["id"], "--at", "1", status=3)["waiting"] == {"reason": "approval"}


def test_a_follow_up_builds_on_a_push_that_a_cancel_hid(start, overnight, model_server, calculator, tmp_path):
    hook = calculator / ".git/hooks/post-receive"
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/pushed\nuntil [ -e {tmp_path}/go ]; do sleep 0.05; done\n")
    hook.chmod(0o755)
    model_server.script(turn(FIX, FINISH), turn(write("b.txt"), FINISH))
    run = start()
    wait_for((tmp_path / "pushed").exists)
    cancelled = overnight.json("cancel", run.id)
    (tmp_path / "go").touch()

    done = overnight.json("tell", run.id, "Also b.txt")

    assert git(calculator, "rev-parse", f"{branch_of(done)}^") == cancelled["verification"]["commit"]
    assert "People added commits" not in model_server.requests[-1].text


def test_a_message_to_a_run_that_then_fails_starts_a_follow_up(start, stack, model_server):
    def fail(_):
        Handle(stack, stack.api.get("/v1/runs").json()["items"][0]).steer("Mind the tabs")
        return failure(404)

    model_server.script(fail, turn(FIX, FINISH))
    run = start()

    assert run.until("done")["status"] == "ERROR"
    following = Handle(stack, stack.api.get(f"{run.agent}/runs").json()["items"][0])
    assert following.until("done")["verification"]["verdict"] == "verified"
    assert "Mind the tabs" in model_server.requests[1].text


def test_a_message_larger_than_the_window_does_not_spoil_the_agent(overnight, model_server, calculator):
    model_server.context_window = 8000
    model_server.respond_with(summarizing(turn(FIX, FINISH), turn(write("b.txt"), FINISH)))
    first = overnight.json("run", "Fix add", "--repo", calculator)

    assert "leave it out" in overnight("tell", first["id"], "-", input="A log line. " * 9000, status=3).stderr

    assert "b.txt" in git(calculator, "ls-tree", branch_of(overnight.json("tell", first["id"], "Add b.txt")))


def test_replies_that_break_off_count_towards_the_caps(overnight, model_server, calculator):
    model_server.respond_with(lambda _: stall("Words. " * 3000, hang_up=True))

    paused = overnight.json("run", "Fix add", "--repo", calculator, "--max-tokens", "12000", status=3)

    assert (paused["pause"]["code"], paused["usage"]["steps"], len(model_server.requests)) == ("token_limit", 0, 2)
