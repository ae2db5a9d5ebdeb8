"""The HTTP API, as a script sees it."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.fakes.model import call, stall, turn
from tests.fixtures.calculator import FINISH, FIX
from tests.fixtures.stack import ADMIN_KEY, wait_for


@pytest.fixture
def api(stack):
    return stack.api


@pytest.fixture
def body(calculator):
    return {"prompt": {"text": "Fix add"}, "repos": [{"url": str(calculator)}], "model": {"id": "recorded:demo"}}


def path_of(run):
    return f"/v1/agents/{run['agentId']}/runs/{run['id']}"


def problem(response):
    assert set(response.json()) == {"error"}
    assert set(response.json()["error"]) == {"code", "message"}
    return response.status_code, response.json()["error"]["code"]


def events(api, run, after=None):
    with api.stream("GET", f"{path_of(run)}/stream", headers={"Last-Event-ID": after} if after else {}) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        fields = {}
        for line in response.iter_lines():
            if line:
                fields.update([line.split(": ", 1)])
            else:
                yield fields | {"data": json.loads(fields["data"])}
                fields = {}


def test_a_key_may_come_as_a_basic_user_name(stack):
    with httpx2.Client(base_url=stack.url, trust_env=False) as stranger:
        assert stranger.get("/healthz").status_code == 200
        assert problem(stranger.get("/v1/me", headers={"Authorization": b"Basic \xff"})) == (401, "unauthorized")
        assert stranger.get("/v1/me", auth=(ADMIN_KEY, "")).json()["apiKeyName"] == "admin"


def test_an_agent_is_created_listed_and_accounted_for(api, body):
    response = api.post("/v1/agents", json=body | {"name": "Sums", "prompt": {"text": "Fix \0 add"}})

    assert response.status_code == 201
    agent, run = response.json()["agent"], response.json()["run"]
    assert (agent["name"], agent["status"], agent["autoCreatePR"]) == ("Sums", "ACTIVE", False)
    assert (run["agentId"], run["id"], run["status"]) == (agent["id"], agent["latestRunId"], "CREATING")
    assert [event["event"] for event in events(api, run)][-2:] == ["result", "done"]
    assert api.get(f"/v1/agents/{agent['id']}").json()["status"] == "IDLE"
    finished = api.get(path_of(run)).json()
    assert api.get(f"/v1/agents/{agent['id']}/runs").json() == {"items": [finished]}
    assert api.get(f"/v1/agents/{agent['id']}/usage").json() == {
        "totalUsage": finished["usage"],
        "runs": [{"id": run["id"], "usage": finished["usage"]}],
    }
    assert problem(api.post(f"{path_of(run)}/cancel")) == (409, "run_not_cancellable")


def test_a_repeated_idempotency_key_makes_one_agent_even_in_a_race(api, body):
    def create(body):
        return api.post("/v1/agents", json=body, headers={"Idempotency-Key": key})

    key = str(uuid.uuid4())
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(create, [body] * 6))

    assert {response.status_code for response in responses} == {201}
    assert len({response.json()["run"]["id"] for response in responses}) == 1
    assert problem(create(body | {"name": "Other"})) == (409, "idempotency_key_conflict")


def test_a_repeated_agent_id_conflicts(api, body):
    body |= {"agentId": f"bc-{uuid.uuid4()}"}

    assert api.post("/v1/agents", json=body).json()["agent"]["id"] == body["agentId"]
    assert problem(api.post("/v1/agents", json=body)) == (409, "agent_id_conflict")


@pytest.mark.parametrize("route", ["/v1/agents", "/v1/runs"])
def test_pages_hold_every_item_once_newest_first(api, body, route):
    for _ in range(3):
        api.post(f"{path_of(api.post('/v1/agents', json=body).json()['run'])}/cancel")
    items, page = [], api.get(route, params={"limit": 2}).json()
    while "nextCursor" in page:
        assert len(page["items"]) == 2
        items += page["items"]
        page = api.get(route, params={"limit": 2, "cursor": page["nextCursor"]}).json()
    items += page["items"]

    assert len({item["id"] for item in items}) == len(items) >= 3
    assert [item["id"] for item in items[:100]] == [i["id"] for i in api.get(f"{route}?limit=100").json()["items"]]
    assert [item["createdAt"] for item in items] == sorted((item["createdAt"] for item in items), reverse=True)


def test_the_stream_resumes_after_any_event(api, overnight, model_server, calculator):
    model_server.script(turn(FIX, text="One\n\ndata: two\u2028", thinking="Hm."), FINISH)
    run = overnight.json("run", "Fix add", "--repo", calculator, "--detach")

    whole = [event for event in events(api, run) if "id" in event]

    assert (
        "".join(event["data"]["text"] for event in whole if event["event"] == "assistant") == "One\n\ndata: two\u2028"
    )
    assert [event["data"]["phase"] for event in whole if event["event"] == "phase"] == [
        "preparing",
        "working",
        "verifying",
        "publishing",
        "done",
    ]
    calls = [(event["data"]["name"], event["data"]["status"]) for event in whole if event["event"] == "tool_call"]
    assert calls == [("edit", "running"), ("edit", "completed"), ("finish", "running"), ("finish", "completed")]
    for index, event in enumerate(whole):
        status, *rest, done = events(api, run, event["id"])
        assert status == {"event": "status", "data": {"runId": run["id"], "status": "FINISHED"}}
        assert (rest, done["event"]) == (whole[index + 1 :], "done")
    for wrong in ("x", "-1", "999999"):
        response = api.get(f"{path_of(run)}/stream", headers={"Last-Event-ID": wrong})
        assert problem(response) == (400, "invalid_last_event_id")


def test_text_arrives_while_the_model_is_still_writing(api, overnight, model_server, calculator):
    model_server.script(stall("Let me think"))
    run = overnight.json("run", "Fix add", "--repo", calculator, "--detach")

    assert next(event for event in events(api, run) if event["event"] == "assistant")["data"]["text"].startswith("Let")

    assert api.post(f"{path_of(run)}/cancel").json() == {"id": run["id"]}
    wait_for(lambda: api.get(path_of(run)).json()["status"] == "CANCELLED")


@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        ({"prompt": {"text": " "}}, "validation_error", "prompt.text"),
        ({"prompt": {"text": "x" * 1_000_001}}, "validation_error", "1000000"),
        ({"prompt": {"text": "Fix", "images": [{"url": "x"}]}}, "invalid_url", "web address"),
        ({"repos": []}, "repository_required", "repos"),
        ({"repos": [{"url": "relative/path"}]}, "validation_error", "absolute path"),
        ({"repos": [{"url": "ext::sh -c id"}]}, "validation_error", "absolute path"),
        ({"repos": [{"url": "/" + "x" * 4000}]}, "repository_access", "no folder"),
        ({"repos": [{"url": "http://127.0.0.1:1/a/b.git"}]}, "host_refused", "overnight allow"),
        ({"customSubagents": [{"name": "a"}]}, "feature_unavailable", "customSubagents"),
        ({"envVars": {"A": "b"}}, "feature_unavailable", "envVars"),
        ({"autoCreatePr": True}, "validation_error", "autoCreatePr"),
        ({"agentId": "../x"}, "validation_error", "agentId"),
        ({"checks": "make test"}, "validation_error", "checks"),
        ({"name": "\ud800"}, "validation_error", "name"),
        ({"limits": {"maxCostUsd": float("nan")}}, "validation_error", "maxCostUsd"),
        ({"model": {"id": "nonsense"}}, "invalid_model", "anthropic:NAME"),
    ],
)
def test_a_wrong_body_is_refused_by_name(api, body, change, code, named):
    response = api.post("/v1/agents", content=json.dumps(body | change), headers={"Content-Type": "application/json"})

    assert problem(response) == (400, code)
    assert named in response.json()["error"]["message"]


def test_every_other_failure_has_the_same_shape(api, body):
    as_json = {"Content-Type": "application/json"}
    assert problem(api.post("/v1/agents")) == (400, "missing_body")
    assert problem(api.post("/v1/agents", content="{", headers=as_json)) == (400, "validation_error")
    assert problem(api.post("/v1/agents", content=b"\xff", headers=as_json)) == (400, "validation_error")
    assert problem(api.post("/v1/agents", content=" " * 118_000_000, headers=as_json))[0] == 413
    assert problem(api.get("/v1/agents?limit=101")) == (400, "validation_error")
    assert problem(api.get("/v1/agents?cursor=nonsense")) == (400, "validation_error")
    assert problem(api.get("/v1/agents/bc-none%00")) == (404, "agent_not_found")
    assert problem(api.get("/v1/nothing")) == (404, "not_found")
    assert problem(api.put("/v1/agents")) == (405, "method_not_allowed")
    run = api.post("/v1/agents", json=body).json()["run"]
    other = api.post("/v1/agents", json=body).json()["agent"]
    assert problem(api.get(path_of(run | {"agentId": other["id"]}))) == (404, "run_not_found")
    assert problem(api.get(f"{path_of(run)}/logs/..%2E")) == (404, "log_not_found")


def test_only_the_homes_key_may_lend_settings(api, body):
    lent = {"Overnight-Settings": json.dumps({"openai_base_url": "http://127.0.0.1:1"})}

    assert problem(api.post("/v1/agents", json=body, headers=lent)) == (403, "role_forbidden")


def test_a_refused_host_is_shown_with_the_command_that_allows_it(overnight, model_server, calculator):
    host = model_server.url.removeprefix("http://")
    fetch = call(
        "bash",
        command='python3 -c "import os, http.client as h;'
        "c = h.HTTPConnection(os.environ['http_proxy'][7:].strip('/'));"
        f" c.request('POST', 'http://{host}/none', 'x'); print('status', c.getresponse().status)\"",
    )

    def allow(_):
        overnight("allow", host)
        return fetch

    model_server.script(fetch, allow, FINISH)
    done = overnight("run", "Fetch", "--repo", calculator)

    refused, allowed = (request.last_results[0] for request in model_server.requests[1:])
    assert "status 403" in refused
    assert "overnight allow 127.0.0.1" in refused
    assert "overnight allow 127.0.0.1" in done.stderr
    assert "status 404" in allowed
    assert overnight.json("allow", "--remove", host) == {"items": []}
