"""The loop against models and providers that misbehave."""

import itertools

import pytest

from tests.fakes.model import call, failure, stall, turn
from tests.fixtures.calculator import FINISH, FIX, branch_of
from tests.fixtures.repos import git


@pytest.fixture
def run(overnight, calculator):
    return lambda *words, status=0: overnight.json("run", "Fix add", "--repo", calculator, *words, status=status)


def test_mistaken_calls_are_explained_and_the_run_goes_on(run, model_server):
    model_server.script(
        turn(call("shell", command="ls"), call("read", file="calc.py"), call("bash").written('{"command": "l')),
        turn(call("edit", path="calc.py", old="nowhere", new="x"), FINISH),
        turn(FIX, FINISH),
    )

    assert run()["verification"]["verdict"] == "verified"
    unknown, missing, malformed = model_server.requests[1].last_results
    assert "Use one of: bash, search, read" in unknown
    assert "path: Field required" in missing
    assert "not a valid JSON object" in malformed
    assert model_server.requests[2].last_results[1].startswith("Not finished")


def test_a_cut_off_call_is_not_run(stack, model_server, calculator):
    model_server.script(turn(call("write", path="calc.py", content="def"), stop="cut_off"), FINISH)

    run = stack.with_env(model_server.environ("anthropic")).json("run", "Fix add", "--repo", calculator)

    assert "output limit" in model_server.requests[1].last_results[0]
    assert run["verification"]["verdict"] == "no_changes"


def test_empty_replies_are_nudged_and_claim_nothing(stack, model_server, calculator):
    model_server.respond_with(lambda _: turn())

    run = stack.with_env(model_server.environ("anthropic")).json("run", "Fix add", "--repo", calculator)

    assert len(model_server.requests) == 3
    assert run["verification"]["verdict"] == "no_changes"
    assert run["result"] == "The model ended without saying what it did."


def test_bytes_that_are_not_text_do_not_stop_the_run(run, model_server):
    model_server.script(
        turn(call("bash", command=r"printf 'a\0b \xff\xfe c'"), call("write", path="nul.txt", content="a\0b\ud800")),
        turn(FIX, call("finish", summary="Done \0 \ud800", title="\0")),
    )

    assert run()["verification"]["verdict"] == "verified"
    assert model_server.requests[1].last_results[0].startswith("a")


def test_polling_a_running_build_is_patience(run, model_server):
    build = call("bash", command="(until [ -e /tmp/go ]; do sleep 0.05; done; echo built > /tmp/log) & touch /tmp/log")
    model_server.script(build, *[call("bash", command="cat /tmp/log")] * 15, call("bash", command="touch /tmp/go"))
    model_server.script(FIX, FINISH)

    assert run()["verification"]["verdict"] == "verified"
    assert "same calls" not in model_server.requests[-1].text


@pytest.mark.parametrize("command", ["echo finished", "seq 100000"])
def test_endless_polling_of_nothing_is_warned_then_stopped(run, model_server, command):
    model_server.respond_with(lambda _: call("bash", command=command))

    stopped = run(status=3)

    assert (stopped["status"], stopped["error"]["code"], stopped["usage"]["steps"]) == ("ERROR", "agent_stuck", 12)
    assert "same calls" in model_server.requests[5].messages[-1].text


def test_work_done_before_getting_stuck_is_still_judged(run, model_server):
    model_server.script(FIX)
    model_server.respond_with(lambda _: call("bash", command="true"))

    stopped = run()

    assert stopped["verification"]["verdict"] == "verified"
    assert stopped["result"].startswith("The agent was stopped before it finished")


def test_a_run_longer_than_one_shift_goes_on(run, model_server):
    model_server.script(*(call("bash", command=f"echo {n}") for n in range(60)), FIX, FINISH)

    assert run()["usage"]["steps"] == len(model_server.requests) == 62


def test_the_step_cap_pauses_and_a_higher_one_resumes(overnight, run, model_server, calculator):
    model_server.script(FIX, call("bash", command="echo kept > /tmp/scratch"))

    paused = run("--max-steps", "2", status=3)

    assert (paused["status"], paused["phase"], paused["pause"]["code"]) == ("RUNNING", "paused", "step_limit")
    assert "+    return a + b" in overnight("patch", paused["id"]).stdout
    assert overnight.json("resume", paused["id"], status=3)["usage"]["steps"] == 2

    model_server.script(call("bash", command="echo more >> calc.py.txt"), FINISH)
    done = overnight.json("resume", paused["id"], "--max-steps", "10")
    assert done["verification"]["verdict"] == "verified"
    assert git(calculator, "diff", "--name-only", "main", branch_of(done)).split() == ["calc.py", "calc.py.txt"]


def test_the_cost_cap_is_never_passed(overnight, model_server, calculator):
    numbers = itertools.count()
    model_server.respond_with(lambda _: call("bash", command=f"seq {next(numbers)} 500"))
    priced = overnight.with_env(OVERNIGHT_INPUT_PRICE="10", OVERNIGHT_OUTPUT_PRICE="1", OVERNIGHT_MAX_COST="0.25")

    run = priced.json("run", "Count", "--repo", calculator, status=3)

    assert run["pause"]["code"] == "cost_limit"
    assert 0.1 < run["usage"]["costUsd"] <= 0.25


def test_a_model_without_a_price_is_capped_by_tokens(overnight, run, model_server):
    numbers = itertools.count()
    model_server.respond_with(lambda _: call("bash", command=f"echo {next(numbers)}"))

    paused = run("--max-tokens", "5000", status=3)

    assert paused["pause"]["code"] == "token_limit"
    assert 0 < paused["usage"]["totalTokens"] <= 5000
    assert "cost unknown" in overnight("show", paused["id"]).stdout


def test_retry_after_is_honoured(run, model_server):
    model_server.script(failure(429, retry_after=2), stall("So f", hang_up=True), FIX, FINISH)

    assert run()["usage"]["steps"] == 2
    limited, retried, *_ = model_server.requests
    assert retried.arrived - limited.arrived >= 2


def test_a_wrong_key_fails_at_once_and_names_the_variable(stack, model_server, calculator):
    wrong = stack.with_env(model_server.environ("anthropic"), ANTHROPIC_API_KEY="wrong-key-0123456789")

    done = wrong("run", "Fix add", "--repo", calculator, status=3)

    assert "ANTHROPIC_API_KEY" in done.stdout
    assert "wrong-key-0123456789" not in done.stdout + done.stderr
    assert "Trying again" not in done.stderr


def test_a_key_revoked_in_mid_run_pauses_it_until_there_is_a_new_one(overnight, run, model_server):
    def revoke(_):
        model_server.key = "the-new-key"
        return FIX

    model_server.script(revoke, FINISH)

    paused = run(status=3)

    assert paused["pause"]["code"] == "model_auth"
    resumed = overnight.with_env(OPENAI_API_KEY="the-new-key").json("resume", paused["id"])
    assert resumed["verification"]["verdict"] == "verified"
