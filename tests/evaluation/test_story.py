"""Tasks are mined, edited and scored through the command, on the real stack."""

import json
import signal

from tests.evaluation.conftest import ADD, FIXED
from tests.fakes.model import call, stall, turn
from tests.fixtures.calculator import FINISH, FIX, TESTS
from tests.fixtures.repos import commit, git

PRICED = {"OVERNIGHT_INPUT_PRICE": "0", "OVERNIGHT_OUTPUT_PRICE": "1000", "OVERNIGHT_MAX_OUTPUT_TOKENS": "100"}
LOOK = call("bash", command="git tag; git log --all --format=%s; git cat-file --batch-all-objects --batch; cat *.py")
WRONG = call("edit", path="calc.py", old="a - b", new="a * b")


def test_tasks_are_mined_and_scored_across_an_interruption(overnight, stack, model_server, mended, tmp_path):
    commit(mended, {"calc.py": FIXED + "ZERO = 0\n", "test_calc.py": TESTS + "\n"}, "Name zero")
    commit(mended, {"README": "Sums."}, "Say what it does")
    refs, file, out = git(mended, "for-each-ref"), tmp_path / "tasks.jsonl", tmp_path / "out.jsonl"
    priced = overnight.with_env(PRICED)

    mining = ("--history", 1, "--repo", mended, "--save", file, "--check")
    mined = stack.json("eval", "tasks", *mining)

    assert mined["outcomes"] == {"broken": 1, "sound": 1}
    assert "pass already" in next(each["reason"] for each in mined["results"] if each["outcome"] == "broken")
    task = json.loads(file.read_text())
    assert (task["statement"], task["fail_to_pass"]) == ("Sums are wrong", [ADD])

    file.write_text(json.dumps(task | {"id": "gone", "base": "nowhere"}) + "\n" + json.dumps(task))
    words = ("eval", "tasks", file, "--repeats", 3, "--jobs", 1, "--max-steps", 2, "--budget", 0.24, "--out", out)
    model_server.script(*(turn(*calls, output_tokens=50) for calls in ([LOOK, call("ask", question="How?")], [FIX])))
    model_server.script(stall())
    first = priced.start(*words, "--json")
    model_server.wait_for_requests(3)
    first.send_signal(signal.SIGINT)
    stopped = json.loads(first.communicate(timeout=120)[0])

    assert (first.returncode, stopped["outcomes"]) == (3, {"broken": 1, "passed": 1, "unfinished": 1})
    seen = model_server.requests[1].text
    assert all(text in seen for text in ("before\n", "a - b", "test_double", "Nobody can answer"))
    assert not any(text in seen for text in ("after\n", "b + a", "test_add", "Name zero"))

    model_server.script(turn(WRONG, FINISH, output_tokens=50))
    score = priced.json(*words, status=3)

    assert [(each["outcome"], each["verdict"], each["limit"]) for each in score["results"][:3]] == [
        ("passed", "verified", "step_limit"),
        ("failed", "verified", None),
        ("unfinished", "no_changes", "cost_limit"),
    ]
    assert score["results"][1]["reason"] == f"Not fixed (1 of 1): {ADD}."
    assert (score["passRate"]["value"], score["agreement"]["readyButFailed"], score["costUsd"]) == (0.5, 1, 0.15)
    assert score["stopped"] == "The budget of $0.24 pays for no more."
    assert (git(mended, "for-each-ref"), git(mended, "status", "--porcelain")) == (refs, "")
    insights = stack.api.get("/v1/insights", params={"repository": str(mended)}).json()
    assert (insights["verdicts"], insights["jobs"]) == ([], [{"purpose": "evaluation", "costUsd": 0.15}])
    assert not stack.api.get("/v1/agents", params={"repository": str(mended)}).json()["items"]
