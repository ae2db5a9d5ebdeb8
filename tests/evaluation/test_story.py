"""Tasks are mined, edited and scored through the command, on the real stack."""

import json
import signal
import threading

from tests.evaluation.conftest import ADD
from tests.fakes.model import call, stall, turn
from tests.fixtures.calculator import FINISH, FIX
from tests.fixtures.repos import commit, git
from tests.fixtures.servers import free_port
from tests.fixtures.stack import wait_for

PRICED = {"OVERNIGHT_INPUT_PRICE": "0", "OVERNIGHT_OUTPUT_PRICE": "1000", "OVERNIGHT_MAX_OUTPUT_TOKENS": "100"}
LOOK = call("bash", command="git tag; git log --all --format=%s; git cat-file --batch-all-objects --batch; cat *.py")
WRONG = call("edit", path="calc.py", old="a - b", new="a * b")


def test_tasks_are_mined_and_scored_across_a_kill_and_an_interruption(overnight, stack, model_server, mended, tmp_path):
    commit(mended, {"README": "Sums."}, "Say what it does")
    refs, file, out = git(mended, "for-each-ref"), tmp_path / "tasks.jsonl", tmp_path / "out.jsonl"
    priced, killed = overnight.with_env(PRICED), threading.Event()

    def after_the_kill(_):
        killed.wait(120)
        return turn(LOOK, call("ask", question="How?"), output_tokens=50)

    words = ("eval", "tasks", "--repeats", 3, "--jobs", 1, "--max-steps", 2, "--budget", 0.24, "--out", out)
    model_server.script(after_the_kill, turn(FIX, output_tokens=50), stall())
    first = priced.start(*words, "--history", 1, "--repo", mended, "--save", file)
    wait_for(lambda: out.exists() and '"repeat":1' in out.read_text())
    first.kill()
    first.communicate()

    task = json.loads(file.read_text())
    assert (task["statement"], task["fail_to_pass"]) == ("Sums are wrong", [ADD])
    left = json.loads(out.read_text().splitlines()[-1])
    agent = f"/v1/agents/{left['agentId']}"
    run = f"{agent}/runs/{left['runId']}"
    for answer in (
        stack.api.post(f"{run}/resume", json={"limits": {"maxSteps": 9}}),
        stack.api.post(f"{run}/publish"),
        stack.api.post(f"{agent}/runs", json={"prompt": {"text": "Use a plus."}, "delivery": "steer"}),
        stack.api.patch(f"{agent}/checkpoints/1", json={"summary": "Use a plus."}),
    ):
        assert answer.json()["error"]["code"] == "agent_is_exam"

    killed.set()
    down = task | {"id": "down", "repo": f"http://127.0.0.1:{free_port()}/app.git"}
    file.write_text("\n".join(map(json.dumps, (task | {"id": "gone", "base": "nowhere"}, task, down))))
    second = priced.start(*words, file, "--json")
    wait_for(lambda: '"repeat":2' in out.read_text())
    second.send_signal(signal.SIGINT)
    stopped = json.loads(second.communicate(timeout=120)[0])

    assert (second.returncode, stopped["outcomes"]) == (3, {"broken": 1, "passed": 1, "unfinished": 2})
    assert stopped["results"][0]["runId"] == left["runId"]
    seen = model_server.requests[1].text
    assert all(text in seen for text in ("before\n", "a - b", "test_double", "Nobody can answer"))
    assert not any(text in seen for text in ("after\n", "b + a", "test_add", "Say what"))

    model_server.forget()
    model_server.script(turn(WRONG, FINISH, output_tokens=50))
    file.write_text(json.dumps(task))
    score = priced.json(*words, file, status=3)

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


def test_a_tasks_own_set_up_gets_no_secret(stack, mended):
    secret = {"value": "for-committed-commands", "setupOnly": True}
    stack.api.put("/v1/secrets/TOKEN", params={"repo": str(mended)}, json=secret).raise_for_status()
    task = {
        "repo": str(mended),
        "base": "before",
        "fix": "after",
        "statement": "Add.",
        "setup": "exit $((${#TOKEN} + 1))",
    }

    exam = f"/v1/exams/{stack.api.post('/v1/exams', json={'task': task, 'checkOnly': True}).json()['agentId']}"

    wait_for(lambda: stack.api.get(exam).json()["outcome"] == "broken")
    assert stack.api.get(exam).json()["reason"].endswith("exited with 1.")
