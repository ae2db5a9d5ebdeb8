"""`overnight review` and `overnight eval review`, on local repositories."""

import json
import re

import pytest

from tests.fakes.model import call, failure, turn
from tests.fixtures.calculator import branch_of
from tests.fixtures.repos import commit, git
from tests.fixtures.shop import BUGGY, DISCOUNT, DONE, FILES, SHOP, SKIPS, TOTAL, with_review

PRICED = {"OVERNIGHT_INPUT_PRICE": "0", "OVERNIGHT_OUTPUT_PRICE": "1000", "OVERNIGHT_MAX_OUTPUT_TOKENS": "100"}


@pytest.fixture
def changed(make_repo):
    def make(change, files=FILES):
        repo = make_repo(files)
        git(repo, "checkout", "-qb", "change")
        commit(repo, change)
        return repo

    return make


def report(line, title, **more):
    return call("report", path="shop.py", line=line, title=title, body="Because.", **more)


def listed(review):
    return [(each["path"], each["line"], each["severity"], each["reproduced"]) for each in review["findings"]]


def test_a_range_is_reviewed_and_a_finding_is_fixed(stack, overnight, model_server, changed):
    rules = {".cursor/BUGBOT.md": "\ufeffAll of it.\r\n", "lib/bugbot.md": "The library.", "web/BUGBOT.md": "The web."}
    repo = changed({"shop.py": BUGGY, "lib/a.py": "x = 1\n"}, with_review('severity = "Medium"') | rules)
    wrong = [report(9, "Passes", reproduction="true"), report(99, "Nowhere"), report(8, "A nit", severity="nit")]
    amended = report(7, "The first price is skipped", reproduction="exit 1")

    def take_back(request):
        passes, nowhere, nit, unproven, _, reproduced, doubted = request.last_results
        assert (passes[:7], "has 21 lines" in nowhere, "below `medium`" in nit) == ("Dropped", True, True)
        assert ("but not reproduced" in unproven, "AssertionError: 2" in reproduced) == (True, True)
        return call("finish", summary="Read.", resolved=re.findall(r"fnd-\w+", doubted))

    model_server.script(turn(*wrong, amended, DISCOUNT, TOTAL, report(13, "Perhaps")), take_back)
    review = overnight.json("review", "--repo", repo, "--base", "main", "--head", "change")

    assert listed(review) == [("shop.py", 7, "high", True), ("shop.py", 19, "medium", False)]
    opening = model_server.requests[0]
    assert [words in opening.text for words in ("All of it.", "The library.", "The web.")] == [True, True, False]
    assert {"report", "search", "edit", "write"} & set(opening.tools) == {"report", "search"}
    assert (git(repo, "status", "--porcelain"), git(repo, "branch", "--format=%(refname:short)")) == (
        "",
        "change\nmain",
    )
    assert review["usage"]["lines"][0]["purpose"] == "review"
    assert SKIPS in overnight("reviews", review["runId"]).stdout
    assert "cannot be steered" in overnight("tell", review["runId"], "More", status=2).stderr
    assert review["id"] not in stack.api.get("/v1/agents").text

    total, discount = (each["id"] for each in review["findings"])
    model_server.script(turn(call("write", path="shop.py", content=SHOP), call("finish", summary="Fixed.")))
    run = overnight.json("fix", total[:10])
    assert (run["verification"]["verdict"], git(repo, "rev-parse", f"{branch_of(run)}^")) == (
        "verified",
        review["head"],
    )
    assert overnight.json("dismiss", discount)["items"][0]["state"] == "dismissed"


def test_a_huge_change_is_read_in_parts_and_the_cap_leaves_the_rest_listed(overnight, model_server, changed):
    many = {f"m/{n:03}.py": f"value = {n}\n" * 3 for n in range(301)}
    repo = changed(many | {"a_table.py": "".join(f"x{n} = 1\n" for n in range(21_000)), "shop.py": BUGGY})
    model_server.respond_with(
        lambda request: turn(*[DISCOUNT] * ("percent // 100" in request.text), DONE, output_tokens=90)
    )
    small = overnight.with_env(PRICED, OVERNIGHT_SUMMARIZE_AT="10000")

    review = small.json("review", "--repo", repo, "--fail-on", "medium", status=1)

    assert (listed(review), review["notRead"]) == (
        [("shop.py", 19, "medium", False)],
        [{"path": "a_table.py", "reason": "too_large"}],
    )
    parts = [set(re.findall(r"=== (\S+)", request.text)) for request in model_server.requests]
    assert (len(parts), set().union(*parts)) == (3, {*many, "shop.py"})

    capped = small.json("review", "--repo", repo, "--max-cost", "0.15", status=3)

    assert (capped["conclusion"], capped["usage"]["costUsd"], "cap of $0.15" in capped["problem"]) == (
        "could_not_review",
        0.09,
        True,
    )
    assert {each["path"] for each in capped["notRead"] if each["reason"] == "not_reached"} == parts[1] | parts[2]


def test_the_pipeline_keeps_what_most_passes_saw_and_a_second_look_upheld(overnight, model_server, changed):
    repo, orders = changed({"shop.py": BUGGY, "a.py": "a = 1\n", "b.py": "b = 1\n"}), []

    def answer(request):
        assert not request.tools
        if "<claim>" in request.text:
            return json.dumps({"valid": "price" in request.text.partition("<claim>")[2], "reproduction": SKIPS})
        orders.append(tuple(re.findall(r"(?m)^ +\d+ \+(.*)", request.text)))
        if (number := len(orders)) == 3:
            return failure(503, retry_after=0)
        found = [
            {
                "path": "b/shop.py",
                "line": 7 + number // 8,
                "title": f"First price skipped {number}",
                "severity": "MAJOR",
            }
        ]
        found += [{"path": "shop.py", "line": 19, "title": "Rounds"}, {"path": "gone.py", "line": 1, "title": "?"}]
        found += [{"path": "a.py", "line": 1, "title": "A minority's"}] * (number in (1, 2, 4))
        return "No idea." if number == 5 else f"In `x[0]` {{a}}:\n```json\n{json.dumps({'findings': found})}\n```"

    model_server.respond_with(answer)
    review = overnight.json("review", "--repo", repo, "--strategy", "pipeline")

    assert listed(review) == [("shop.py", 7, "high", True)]
    # The pass that failed is asked for again, and no other.
    assert (len(orders), review["usage"]["steps"], len({order[0] for order in orders})) == (9, 10, 4)

    model_server.respond_with(lambda _: "Looks good to me!")
    unusable = overnight.json("review", "--repo", repo, "--strategy", "pipeline", status=3)
    assert (unusable["conclusion"], "0 of 8" in unusable["problem"]) == ("could_not_review", True)


def test_a_reviewer_keeps_its_reports_and_its_diff_across_a_summary(overnight, model_server, changed):
    long = call("bash", command="seq 3000")
    model_server.script(turn(DISCOUNT, long), "Done: the discount. Next: the total.", DONE)

    review = overnight.with_env(OVERNIGHT_SUMMARIZE_AT="3000").json("review", "--repo", changed({"shop.py": BUGGY}))

    (opening,) = model_server.requests[-1].messages
    assert all(words in opening.text for words in ("prices[1:]", "shop.py:19 Discounts", "Next: the total."))
    assert listed(review) == [("shop.py", 19, "medium", False)]


def test_wrong_requests_are_refused_before_a_model_is_called(stack, changed):
    repo = str(changed({".overnight.toml": '[review]\nstrategy = "guess"\n'}))
    for body, words in [
        ({}, "Give either"),
        ({"repo": repo, "post": True}, "only on a pull request"),
        ({"repo": repo, "base": "nope"}, "no branch, tag or commit 'nope'"),
        ({"repo": repo, "base": "change"}, "line 2: `strategy` should be 'agent' or 'pipeline'"),
        ({"repo": repo}, "No model is set"),
    ]:
        assert words in stack.api.post("/v1/reviews", json=body).json()["error"]["message"]


def test_eval_scores_a_reviewer(overnight, model_server, changed, tmp_path):
    buggy, clean = changed({"shop.py": BUGGY}), changed({"shop.py": SHOP.replace("cut", "saved")})
    known = [{"path": "shop.py", "line": 7}, {"path": "shop.py", "line": 19}]
    rows = [(buggy.name, known), (clean.name, []), ("missing", known[:1])]
    lines = [json.dumps({"repo": name, "base": "main", "head": "change", "bugs": bugs}) for name, bugs in rows]
    (tmp_path / "cases.jsonl").write_text("\n".join(lines))
    model_server.respond_with(lambda request: turn(DISCOUNT, TOTAL, DONE, output_tokens=50))

    result = overnight.with_env(PRICED).json("eval", "review", tmp_path / "cases.jsonl", status=3)

    figures = [
        [result[kind][name] for name in ("precision", "recall", "onCleanChanges")] for kind in ("all", "reproduced")
    ]
    assert figures == [[2 / 3, 2 / 3, 1], [1, 1 / 3, 0]]
    assert (result["couldNotReview"], result["costUsd"]) == (1, 0.1)
