"""Budgets, the switch, the model that an admin connects, and the figures about it all."""

import asyncio
import itertools
import sqlite3
import threading
from contextlib import closing

import pytest

from overnight.runs import budgets
from overnight.store.database import Database
from overnight.team import credentials, members
from overnight_cli.stack.home import Home
from tests.fakes.model import ModelServer, call, stall, turn
from tests.fixtures.calculator import BREAK, FILES, FINISH, FIX
from tests.fixtures.stack import wait_for
from tests.fixtures.team import GitHubTeam
from tests.team.test_sign_in import sql


def costing_40_cents(*calls):
    return turn(*calls, output_tokens=400)


def budget(office, scope, key, usd):
    return (
        office.api.put("/v1/budgets", json={"scope": scope, "key": str(key), "monthlyUsd": usd})
        .raise_for_status()
        .json()
    )


@pytest.mark.parametrize("scope", ["installation", "repository", "person"])
def test_a_budget_stops_the_request_that_could_pass_it(scope, office, calculator):
    browser = office.member("member", [calculator])
    key = {"installation": "", "repository": calculator, "person": browser.member["name"]}[scope]
    before = budget(office, scope, key, None)["spentUsd"]
    budget(office, scope, key, before + 1.5)
    office.model.script(*[costing_40_cents(call("note", text=str(n))) for n in range(2)], costing_40_cents(FINISH))

    run = office.start(browser, calculator)
    paused = run.until("paused")
    assert (paused["pause"]["code"], paused["usage"]["costUsd"], len(office.model.requests)) == ("budget_limit", 0.8, 2)
    browser.post(f"{run.path}/resume", json={"limits": {"maxCostUsd": 1000}})
    assert (run.until("paused")["usage"]["steps"], office.api.get(run.agent).json()["group"]) == (2, "needs_you")

    budget(office, scope, key, before + 2)
    run.until("done")
    browser.delete(run.agent)
    assert budget(office, scope, key, None)["spentUsd"] == pytest.approx(before + 1.2)


def test_a_new_month_lets_a_run_go_on(office, calculator):
    budget(office, "repository", calculator, 1.2)
    office.model.script(costing_40_cents(call("note", text="first")), costing_40_cents(FINISH))
    run = office.start(office.api, calculator)
    paused = run.until("paused")

    earlier = "- interval '1 month'"
    sql(office, f"update spend set day = day {earlier} where repository = '{calculator}'")
    sql(office, "delete from mark where name = 'budgets changed'")
    sql(office, f"update run set updated_at = updated_at {earlier} where id = '{paused['id']}'")
    with closing(Database(office.stack.environ["OVERNIGHT_DATABASE_URL"])) as database:
        asyncio.run(budgets.tend(database))

    assert run.until("done")["usage"]["costUsd"] == 0.8
    assert budget(office, "repository", calculator, None)["spentUsd"] == pytest.approx(0.4)


def test_another_model_does_not_get_the_default_ones_price(office, calculator):
    budget(office, "repository", calculator, 100)

    run = office.start(office.api, calculator, model={"id": "openai-compatible:dearer"})

    assert ("price is unknown" in run.until("paused")["pause"]["message"], office.model.requests) == (True, [])
    office.api.post(f"{run.path}/cancel")
    run.until("done")


def test_runs_that_work_at_once_cannot_pass_a_budget_together(office, calculator):
    budget(office, "repository", calculator, 2.5)
    numbers, both = itertools.count(), threading.Barrier(2, timeout=60)

    def spend_all(_):
        if (number := next(numbers)) < 2:
            both.wait()
        return turn(call("note", text=str(number)), output_tokens=1000)

    office.model.script(*[spend_all] * 4)
    runs = [office.start(office.api, calculator) for _ in range(4)]

    assert sum(run.until("paused")["usage"].get("costUsd", 0) for run in runs) == len(office.model.requests) == 2
    for run in runs:
        office.api.post(f"{run.path}/cancel")
        run.until("done")


def test_one_switch_pauses_everything_and_only_it_lets_them_go_on(office, calculator):
    office.model.script(stall(), FINISH, FINISH)
    working = office.start(office.api, calculator)
    office.model.wait_for_requests(1)

    office.stack("pause-all")
    runs = [working, office.start(office.api, calculator)]
    assert [run.until("paused")["pause"]["code"] for run in runs] == ["all_paused"] * 2
    assert (office.api.post(f"{working.path}/resume").status_code, len(office.model.requests)) == (409, 1)

    office.api.put("/v1/pause", json={"paused": False})
    assert [run.until("done")["status"] for run in runs] == ["FINISHED"] * 2


def test_a_connected_model_is_tried_kept_secret_and_held_to_budgets(office, calculator):
    budget(office, "repository", calculator, 100)
    with ModelServer() as other:
        wish = {"model": "openai-compatible:other", "baseUrl": f"{other.url}/v1"}
        other.key = "another-dummy-key-0123456789"
        refused = office.api.put("/v1/model-connection", json=wish).json()["error"]
        assert (refused["code"], office.api.get("/v1/model-connection").json()["source"]) == ("invalid_model", "server")
        other.script(*[call("ready", word="lantern")] * 2, FINISH)
        shown = office.api.put("/v1/model-connection", json=wish | {"apiKey": other.key}).raise_for_status().text
        assert other.key not in shown + repr(sql(office, "select * from stored") + sql(office, "select * from audit"))

        run = office.start(office.api, calculator)
        assert "price is unknown" in run.until("paused")["pause"]["message"]
        office.api.put("/v1/model-connection", json=wish | {"inputPrice": 0, "outputPrice": 0}).raise_for_status()
        assert run.until("done")["model"]["id"] == "openai-compatible:other"
    assert office.api.delete("/v1/model-connection").json()["source"] == "server"
    assert (len(other.requests), office.model.requests) == (3, [])


def test_the_lists_and_figures_tell_what_happened(office, make_repo):
    team = GitHubTeam(office.github, make_repo(FILES | {"old name.txt": "text\n" * 9}))
    odd = call(
        "bash",
        command="mv old* 'né\"w.txt'; printf '\\0' > data.bin; python3 -c 'import urllib.request as r; r.urlopen(\"http://127.0.0.2:9\")'",
    )
    office.model.script(
        costing_40_cents(FIX, odd), costing_40_cents(call("finish", summary="Fixed.", friction="No docs."))
    )
    fixed = office.start(office.api, team.url, "Fix 100% of add", autoCreatePR=True)
    fixed.until("done")
    office.model.script(costing_40_cents(BREAK, FINISH), costing_40_cents(FINISH))
    broken = office.start(office.api, team.url, "Triple it", autoCreatePR=True)
    broken.until("done")
    here = {"repository": team.url}

    def names(**filters):
        return [agent["name"] for agent in office.api.get("/v1/agents", params=here | filters).json()["items"]]

    assert (names(group="ready"), names(group="needs_you"), names(q="0% FIX"), names(q="_")) == (
        ["Fix 100% of add"],
        ["Triple it"],
        ["Fix 100% of add"],
        [],
    )
    assert office.api.get("/v1/overview", params=here).json() == {
        "counts": {"needsYou": 1, "working": 0, "ready": 1, "done": 0},
        "countedTo": 1000,
        "dayCostUsd": 1.6,
        "monthCostUsd": 1.6,
    }
    files = {file["path"]: file for file in office.api.get(f"{fixed.agent}/diff").json()["files"]}
    assert "-    return a - b\n+    return a + b\n" in files["calc.py"]["patch"]
    assert (files['né"w.txt']["oldPath"], "patch" in files["data.bin"]) == ("old name.txt", False)
    assert [(each["step"], each["costUsd"]) for each in office.api.get(f"{fixed.agent}/chart").json()["points"]] == [
        (1, 0.4),
        (2, 0.8),
    ]
    latest = office.api.get(f"{fixed.agent}/events", params={"limit": 3}).json()
    earlier = office.api.get(f"{fixed.agent}/events", params={"before": latest["nextCursor"]}).json()
    assert [int(each["id"]) for each in earlier["items"] + latest["items"]] == list(
        range(1, int(fixed.get()["lastEventId"]) + 1)
    )

    team.hook(f"{office.stack.url}/webhooks/github", office.stack.environ["OVERNIGHT_GITHUB_WEBHOOK_SECRET"])
    team.merge(1)
    team.close(2)
    wait_for(lambda: len(names(group="done")) == 2)
    team.rename("moved")
    moved = office.api.post("/v1/agents", json={"prompt": {"text": "x"}, "repos": [{"url": here["repository"]}]})
    assert moved.json()["error"]["code"] == "repository_moved"
    wait_for(lambda: names(repository=team.url))
    found = office.stack.json("insights", "--repo", team.url)
    assert [found[name] for name in ("opened", "merged", "closed", "mergeRate", "costPerMergeUsd")] == [
        2,
        1,
        1,
        0.5,
        1.6,
    ]
    assert found["jobs"] == [{"purpose": "code", "costUsd": 1.6}]
    assert 0 < found["medianHoursToMerge"] < 0.1
    assert sorted(each["name"] for each in found["verdicts"]) == ["failed", "verified"]
    assert {(each["kind"], each["text"]) for each in found["friction"]} == {
        ("reported", "No docs."),
        ("refused_host", "127.0.0.2:9"),
    }
    office.api.delete(fixed.agent)
    assert "Merge rate:           50%" in office.stack("insights", "--repo", team.url).stdout


def test_a_failed_set_up_shows_as_a_cause_and_as_a_build(office, make_repo):
    repo = make_repo({".overnight.toml": 'setup = "echo broken; false"'})
    run = office.start(office.api, repo)
    run.until("done")

    (cause,) = office.api.get("/v1/insights", params={"repository": str(repo)}).json()["failures"]
    (environment,) = office.api.get("/v1/environments", params={"repository": str(repo)}).json()["items"]
    assert (cause["code"], [build["runId"] for build in environment["builds"]]) == ("setup_failed", [run.id])
    assert "broken" in office.api.get(f"{run.path}/logs/setup.log").text


def test_a_backup_brings_members_and_the_audit_log_to_a_home_that_has_an_owner(office, fresh, tmp_path):
    member = office.member().member["name"]
    office.stack("backup", tmp_path / "backup.tar")
    with closing(Database(Home(fresh.home).folder / "overnight.db")) as database:
        database.migrate()
        asyncio.run(database.write(lambda session: credentials.make_link(session, members.owner(session))))

    fresh.with_env(OVERNIGHT_SECRET_KEY=(office.stack.home / "secret-key").read_text())(
        "restore", tmp_path / "backup.tar"
    )

    with closing(sqlite3.connect(fresh.home / "overnight.db")) as restored:
        assert restored.execute("select count(*) from member where name in ('owner', ?)", [member]).fetchone() == (2,)
        assert restored.execute("select count(*) from audit where target = ?", [member]).fetchone() == (2,)
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            restored.execute("delete from audit")
