"""Runs whose records are in PostgreSQL and whose blobs are in S3."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fakes.model import call, turn
from tests.fixtures.calculator import FINISH, FIX, branch_of
from tests.fixtures.conversation import Handle, noise, summarizing
from tests.fixtures.repos import git
from tests.fixtures.servers import free_port
from tests.fixtures.stack import ADMIN_KEY, running, wait_for


@pytest.fixture
def cli(fresh, model_server, database_url, s3):
    return fresh.with_env(model_server.environ(), s3, OVERNIGHT_DATABASE_URL=database_url)


def test_a_whole_life_with_nul_in_everything(cli, model_server, calculator):
    odd = call("bash", command=r"printf 'needle\0b'; printf '\xff\xfeh\0i\0' | tee /tmp/wide")
    remember = turn(call("note", text="a\0b"), call("recall", query="NEEDLE\0"), call("ask", question="Well\0?"))
    steps = (turn(FIX, odd, call("read", path="/tmp/wide"), text="So\0"), noise(1, 9000), remember, FINISH, FINISH)
    model_server.respond_with(summarizing(*steps))
    with cli.with_env(OVERNIGHT_SUMMARIZE_AT="3500").up() as stack:
        body = {"prompt": {"text": "Fix\0 add"}, "repos": [{"url": str(calculator)}]}
        run = Handle(stack, stack.api.post("/v1/agents", json=body).json()["run"])
        run.until("waiting")
        run.steer("Go\0 on")
        done = run.until("done")
        forked = stack.json("fork", run.id, "Finish", "--at", "1")

        assert stack.api.get("/v1/agents/a%00b").status_code == 404
        assert "So␀" in stack("logs", run.id, "--full").stdout
        assert stack.api.get(f"{run.path}/logs").json()["items"]

    assert [each["verification"]["verdict"] for each in (done, forked)] == ["verified"] * 2
    assert "needle␀b" in model_server.requests[-2].last_results[1]
    assert not {"overnight.db", "blobs"} & {path.name for path in cli.home.iterdir()}


def test_requests_at_once_make_one_agent_and_one_follow_up(cli, model_server, calculator):
    model_server.script(turn(FIX, FINISH), call("ask", question="Well?"))
    body = {"prompt": {"text": "Fix add"}, "repos": [{"url": str(calculator)}]}
    with cli.up() as stack, ThreadPoolExecutor(6) as pool:
        made = pool.map(lambda _: stack.api.post("/v1/agents", json=body, headers={"Idempotency-Key": "k"}), range(6))
        (run,) = {reply.json()["run"]["id"]: Handle(stack, reply.json()["run"]) for reply in made}.values()
        run.until("done")

        sent = pool.map(lambda n: stack.api.post(f"{run.agent}/runs", json={"prompt": {"text": f"No. {n}"}}), range(6))

        assert sorted(reply.status_code for reply in sent) == [201] + [409] * 5


def test_a_run_and_its_follower_outlast_a_crash_of_postgresql(cli, postgres, model_server, calculator):
    once = call("bash", command="echo once >> count; until [ -e /tmp/go ]; do sleep 0.0517; done")
    model_server.script(turn(FIX, once), FINISH)
    with cli.up() as stack:
        following = stack.start("run", "Fix add", "--repo", calculator)
        wait_for(lambda: running(stack.home, "0.0517"))

        postgres.kill()
        try:
            next(stack.home.glob("sandboxes/live/*/tmp")).joinpath("go").touch()
            remote = stack.with_env(OVERNIGHT_URL=stack.url, OVERNIGHT_API_KEY=ADMIN_KEY, no_proxy="*")
            late = remote.start("logs", "--follow")
            refused = stack.api.get("/v1/runs")
            assert "HTTP 503" in late.stderr.readline()
        finally:
            postgres.start()

        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "database_unavailable")
        assert "verified" in following.communicate(timeout=200)[0]
        assert ("Publishing" in late.communicate(timeout=200)[0], late.returncode) == (True, 0)
        assert git(calculator, "show", f"{branch_of(stack.json('show'))}:count") == "once"


def test_stores_that_cannot_be_reached_are_named_before_any_work(cli, calculator):
    no_database = cli.with_env(OVERNIGHT_DATABASE_URL=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db")
    no_blobs = cli.with_env(AWS_SECRET_ACCESS_KEY="hunter2")

    for wrong, variable in ((no_database, "OVERNIGHT_DATABASE_URL"), (no_blobs, "OVERNIGHT_BLOB_URL")):
        said = wrong("run", "Fix add", "--repo", calculator, status=2).stderr
        assert variable in said
        assert "hunter2" not in said + cli.log()
