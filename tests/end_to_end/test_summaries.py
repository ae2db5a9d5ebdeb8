"""Conversations that outgrow their window, against a server that enforces pairing and signed reasoning."""

import pytest

from tests.fakes.model import PROTOCOLS, call, failure, turn
from tests.fixtures.calculator import FILES, FINISH, FIX, branch_of
from tests.fixtures.conversation import asks_for_summary, noise, summarizing
from tests.fixtures.repos import git

TASK = "Fix add,\n  and keep <this> spacing"
RULE = "Never use floats."


@pytest.fixture
def repo(make_repo):
    return make_repo(FILES | {"AGENTS.md": RULE})


@pytest.fixture
def small(overnight):
    return overnight.with_env(OVERNIGHT_SUMMARIZE_AT="3000")


def openings(server):
    return [request.messages[0].text for request in server.requests if len(request.messages) == 1]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_nothing_that_matters_is_lost_in_three_summaries(small, model_server, repo, protocol):
    first = turn(FIX, call("note", text="The port is 8123."), call("plan", steps=["[x] Mend", "Prove"]), thinking="So.")
    parallel = [turn(noise(n), noise(-n), noise(100 + n), thinking=f"Hm {n}.") for n in (1, 2, 3)]
    model_server.respond_with(summarizing(first, *parallel, FINISH))

    run = small.with_env(model_server.environ(protocol)).json("run", TASK, "--repo", repo)

    assert (run["verification"]["verdict"], run["usage"]["steps"]) == ("verified", 5)
    requests = model_server.requests
    assert all(TASK in request.text and RULE in request.text for request in requests)
    asked = [index for index, request in enumerate(requests) if asks_for_summary(request)]
    assert len(asked) == 3
    for index in asked:
        before = requests[index - 1]
        assert (requests[index].system, requests[index].tools) == (before.system, before.tools)
        assert requests[index].messages[: len(before.messages)] == before.messages
    (last,) = requests[-1].messages
    for text in ("Account 3.", "cleared 3 times", "The port is 8123.", "[ ] Prove", "M\tcalc.py"):
        assert text in last.text
    assert "Account 2." not in last.text


def test_an_earlier_request_is_marked_done_and_the_new_one_kept(small, model_server, repo):
    model_server.respond_with(summarizing(FIX, FINISH, noise(1, 9000), FINISH))
    run = small.json("run", TASK, "--repo", repo)

    small.json("tell", run["id"], "Now   document it")

    opening = openings(model_server)[-1]
    assert f'Do not do it again, but keep to any instructions in it.">\n{TASK}\n</task>' in opening
    assert "<message>\nNow   document it\n</message>" in opening


def test_the_latest_check_results_survive(small, model_server, repo):
    wreck = call("edit", path="calc.py", old="a * 2", new="a * 3")
    model_server.respond_with(summarizing(wreck, FINISH, noise(1, 9000), FINISH))

    small.json("run", TASK, "--repo", repo, status=1)

    assert "6 != 4" in openings(model_server)[-1]


def test_recall_finds_what_a_summary_dropped(small, model_server, repo):
    secret = call("bash", command="echo the Größe of 100%_x is $((6 * 7)); yes filler | head -c 9000")
    queries = turn(*(call("recall", query=query) for query in ("größe 100%_x", "#1.2", "zebra", "#9.9")))
    model_server.respond_with(summarizing(secret, queries, FINISH))

    small.json("run", TASK, "--repo", repo)

    assert "is 42" not in openings(model_server)[1]
    found, whole, nothing, missing = model_server.requests[3].last_results
    assert "#1.2 (result of bash: echo the" in found
    assert "is 42" in found
    assert len(whole) > 9000
    assert nothing.startswith("Nothing matches")
    assert missing.startswith("There is no entry")


@pytest.mark.parametrize(
    "bad",
    [turn(), turn(text="Done: hal", stop="cut_off"), turn(text="word " * 9000), turn(call("bash", command="touch x"))],
    ids=["empty", "cut off", "oversized", "a call"],
)
def test_a_bad_summary_is_retried_then_built_from_the_log(small, model_server, repo, bad):
    steps = (noise(1, 9000), noise(2, 9000), FINISH)
    model_server.respond_with(summarizing(*steps, summaries=[bad, "Second try.", bad, bad]))

    run = small.json("run", TASK, "--repo", repo)

    _, retried, built = openings(model_server)
    assert "Second try." in retried
    assert "Second try." in built
    assert "bash: yes line-2" in built
    assert [each["source"] for each in small.json("checkpoints", run["id"])["items"]] == ["end", "log", "model"]
    assert run["verification"]["verdict"] == "no_changes"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_overflow_leads_to_a_summary_and_teaches_the_window(stack, model_server, repo, protocol):
    model_server.context_window = 6000
    steps = [turn(noise(n, 3000), thinking="Hm.") for n in range(14)]
    model_server.respond_with(summarizing(FIX, *steps, FINISH))

    done = stack.with_env(model_server.environ(protocol))("run", TASK, "--repo", repo)

    assert "verified" in done.stdout
    assert done.stderr.count("being shortened") == 1
    assert len(openings(model_server)) > 2


def test_results_larger_than_the_window_are_clipped_for_the_summary(overnight, model_server, repo):
    model_server.context_window = 4000
    model_server.respond_with(summarizing(turn(*(noise(n, 15_000) for n in range(3))), FIX, FINISH))

    assert overnight.json("run", TASK, "--repo", repo)["verification"]["verdict"] == "verified"
    assert "Account 1." in openings(model_server)[1]


def test_an_unfamiliar_refusal_is_cured_by_a_summary(overnight, model_server, repo):
    model_server.respond_with(summarizing(FIX, failure(400, "Zu viele Zeichen"), FINISH))

    assert overnight.json("run", TASK, "--repo", repo)["verification"]["verdict"] == "verified"
    assert asks_for_summary(model_server.requests[2])


def test_a_server_that_counts_too_few_tokens_does_not_stop_summaries(small, model_server, repo):
    model_server.respond_with(summarizing(turn(noise(1, 9000), input_tokens=10), FINISH))

    small.json("run", TASK, "--repo", repo)

    assert asks_for_summary(model_server.requests[1])


def test_a_task_larger_than_the_window_fails_after_a_few_tries(overnight, model_server, repo):
    model_server.context_window = 4000

    run = overnight.json("run", "-", "--repo", repo, input="Fix it. " * 5000, status=3)

    assert (run["status"], run["error"]["code"]) == ("ERROR", "context_overflow")
    assert "split the task" in run["error"]["message"]


def test_a_loop_is_seen_across_summaries(small, model_server, repo):
    model_server.respond_with(summarizing(*[noise(0, 4000)] * 30))

    run = small.json("run", TASK, "--repo", repo, status=3)

    assert (run["error"]["code"], run["usage"]["steps"]) == ("agent_stuck", 12)
    assert len(openings(model_server)) > 3


def test_no_progress_is_pointed_out_and_then_pauses_across_summaries(small, model_server, repo):
    model_server.respond_with(summarizing(*map(noise, range(8)), FIX, FINISH))
    impatient = small.with_env(OVERNIGHT_STALL_STEPS="7")

    paused = impatient.json("run", TASK, "--repo", repo, status=3)

    assert paused["pause"]["code"] == "no_progress"
    assert any("For 3 steps you have changed no file" in request.text for request in model_server.requests)
    assert impatient.json("tell", paused["id"], "Look at calc.py")["verification"]["verdict"] == "verified"


def test_low_priorities_are_dropped_and_shown(small, model_server, make_repo):
    repo = make_repo(FILES | {f"{n}{'x' * 150}": "" for n in range(50)})
    model_server.script(FINISH)

    run = small.json("run", TASK, "--repo", repo)

    context = small.json("context", run["id"])
    assert {part["name"]: part["kept"] for part in context["parts"]} == {
        "top_level_files": False,
        "checks": True,
        "task": True,
    }
    assert context["text"] == model_server.requests[0].messages[0].text
    assert "dropped" in small("context", run["id"]).stdout


def test_a_checkpoint_is_read_corrected_and_forked_on_another_model(small, stack, model_server, repo):
    early = call("bash", command="echo one > early.txt; git add .; git commit -qm Mine; seq 7000 9000")
    model_server.respond_with(summarizing(early, turn(FIX, call("write", path="late.txt", content="x")), FINISH))
    run = small.json("run", TASK, "--repo", repo)
    assert small("checkpoints", run["id"], 1).stdout == "Account 1.\n"

    small("correct", run["id"], 1, "-", input="\ufeffThe bug is the minus.\r\n")
    look = turn(call("bash", command="ls; git log -1 --format=%s"), call("recall", query="8765"))
    model_server.respond_with(summarizing(look, FIX, FINISH))
    seen = len(model_server.requests)
    other = stack.with_env(model_server.environ("anthropic"))
    fork = other.json("fork", run["id"], "Try again", "--at", 1, "--model", other.environ["OVERNIGHT_MODEL"])

    first, second = model_server.requests[seen : seen + 2]
    assert first.protocol == "anthropic"
    assert all(text in first.text for text in (f"<task>\n{TASK}", RULE, "The bug is the minus.", "Try again"))
    assert "Account 1." not in first.text
    assert second.last_results[0].split()[-3:] == ["early.txt", "test_calc.py", "Mine"]
    assert "8766" in second.last_results[1]
    assert fork["agentId"] != run["agentId"]
    assert git(repo, "diff", "--name-only", "main", branch_of(fork)).split() == ["calc.py", "early.txt"]
    assert "late.txt" in git(repo, "ls-tree", branch_of(run))
    assert small.json("checkpoints", run["id"], 1)["original"] == "Account 1."
    assert "Say what the fork should do" in small("fork", run["id"], status=2).stderr
    assert "no checkpoint 9" in small("checkpoints", run["id"], 9, status=2).stderr


def test_a_correction_reaches_the_agent_that_works_from_it(small, model_server, repo):
    model_server.respond_with(summarizing(noise(1, 9000), call("bash", command="true"), FINISH))
    paused = small.json("run", TASK, "--repo", repo, "--max-steps", 2, status=3)

    small("correct", paused["id"], 1, "The truth.")
    small("resume", paused["id"], "--max-steps", 3)

    assert model_server.requests[-1].messages[-1].text.endswith("Trust this one instead:\n\nThe truth.")
