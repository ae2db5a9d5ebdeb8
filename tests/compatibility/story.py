"""Using the product, to leave a home with something of every cheap kind in it."""

import json
import re

from tests.fakes.model import call, stall, turn
from tests.fixtures.calculator import FILES, FINISH, FIX
from tests.fixtures.conversation import Handle
from tests.fixtures.project import ProjectHandle, plan, task, work
from tests.fixtures.repos import commit, git
from tests.fixtures.stack import wait_for

_PRICES = {"input_price": 1, "output_price": 5}
ENVIRON = {
    "OVERNIGHT_MODEL": "openai-compatible:default",
    "OVERNIGHT_MODELS": json.dumps(
        {f"openai-compatible:{name}": _PRICES for name in ("default", "finished", "waiting", "paused")}
    ),
    "OVERNIGHT_SUMMARIZE_AT": "80000",
}
# A secret opens only under its repository's name, so that must be one that does not move.
SECRET = {"repository": "git.example.com/team/app", "name": "REGISTRY", "value": "dummy-registry-secret"}
WEBHOOK_SECRET = "dummy-webhook-secret-of-32-characters"
_UNASKED = re.compile(
    r"/(insights|progress|learning$|preview|environments|installation|models|model-connection|search|download|export)"
)
"""They answer by the clock, the machine or its caches, or asking leaves a record."""
_BY_THE_CLOCK = {"spentUsd", "dayCostUsd", "nextTimes", "usedAt", "seenAt"}


def tell(stack, cast, receiver, repo):
    """Returns the names by which a later version finds it all."""

    def send(method, path, **body):
        response = stack.api.request(method, path, json=body or None)
        assert response.is_success, response.text
        return response.json()

    def start(name, *steps):
        cast[name] = steps
        wish = {"prompt": {"text": f"Fix add (café, {name})"}, "repos": [{"url": str(repo)}]}
        return Handle(stack, send("POST", "/v1/agents", **wish, model={"id": f"openai-compatible:{name}"})["run"])

    _make_repository(repo)
    send("POST", "/v1/hosts", host=receiver.host)
    # The second try puts a timer in an errand's history.
    receiver.statuses.append(503)
    hook = send("POST", "/v1/webhooks", url=f"http://{receiver.host}/hook", secret=WEBHOOK_SECRET)
    send("PUT", f"/v1/secrets/{SECRET['name']}?repo=https://{SECRET['repository']}", value=SECRET["value"])
    send("POST", "/v1/members", name="ada@example.com", role="viewer", repositories=[str(repo)])
    send("POST", "/v1/keys", name="dummy", role="viewer")
    send("PUT", "/v1/budgets", scope="installation", monthlyUsd=100)
    send("PUT", "/v1/learning", repository=str(repo), enabled=True)

    artifact = call("bash", command="mkdir -p /tmp/artifacts; echo Adds. > /tmp/artifacts/proof.txt")
    finished = start("finished", turn(FIX, artifact, input_tokens=90_000), "`add` is mended.", FINISH)
    assert _rests(finished, "done")["verification"]["verdict"] == "verified"
    waiting = start("waiting", turn(FIX, call("ask", question="Shall I finish?")))
    _rests(waiting, "waiting")
    paused = start("paused", FIX, call("bash", command=r"printf '\0\377kept' > data.bin"), stall())
    wait_for(lambda: len(cast.heard["paused"]) == 3)
    send("POST", f"{paused.path}/pause")
    _rests(paused, "paused")

    bug = call("report", path="calc.py", line=6, title="It triples", body="Not twice.", reproduction=_DOUBLES)
    cast["default"] = [bug, call("finish", summary="Read.")]
    review = send("POST", "/v1/reviews", repo=str(repo), base="main", head="change")
    _rests(Handle(stack, {"id": review["runId"], "agentId": review["id"]}), "done")

    idea = call("propose", path="calc.py", line=2, title="Mend add", body="It subtracts.", check="python3 -m unittest")
    cast["default"] = [idea, call("finish", summary="Looked.")]
    send("PUT", "/v1/sweep-budgets", repository=str(repo), monthlyUsd=50, approval=True)
    schedule = send("PUT", "/v1/schedules", repo=str(repo), name="leap", cron="0 3 29 2 *", prompt="Find bugs.")
    send("POST", f"/v1/schedules/{schedule['id']}/run")
    wait_for(lambda: send("GET", "/v1/sweeps")["items"][0].get("finishedAt"))
    send("PATCH", f"/v1/schedules/{schedule['id']}", paused=True)

    cast["planner"] = [plan(task("first"), task("second", after=["first"]))]
    cast["first"], cast["second"] = [work("sed -i 's/a - b/a + b/' calc.py")], [stall()]
    project = ProjectHandle(stack.api, send("POST", "/v1/projects", goal="Mend it, and say so", repo=str(repo)))
    wait_for(lambda: cast.heard["second"])
    project.post("pause")
    wait_for(lambda: set(project.phases()) == {"paused"})
    assert project.get()["tasks"]["landed"] == 1

    runs = {"finished": finished, "waiting": waiting, "paused": paused}
    return {name: {field: run.get()[field] for field in ("id", "agentId")} for name, run in runs.items()} | {
        "project": {"id": project.id},
        "review": review["id"],
        "schedule": schedule["id"],
        "webhook": hook["id"],
    }


def questions(api, names):
    """Each GET of the API that these records can answer."""
    runs = [names[name] for name in ("finished", "waiting", "paused")]
    logs = api.get("/v1/agents/{agentId}/runs/{id}/logs".format(**runs[0])).json()["items"]
    fillings = [{"agentId": run["agentId"], "runId": run["id"]} for run in runs]
    fillings[0] |= {"number": 1, "name": logs[0], "projectId": names["project"]["id"]}
    fillings[0] |= {"webhookId": names["webhook"]}
    found = [f"/v1/reviews/{names['review']}"]
    for path, methods in api.get("/openapi.json").json()["paths"].items():
        # Other kinds of agent have routes of their own.
        if "x-role" in methods.get("get", ()) and not (_UNASKED.search(path) or re.match("/v1/(exams|reviews)/", path)):
            query = "?follow=false" if path.endswith("/stream") else ""
            fitting = [each for each in fillings if {*re.findall(r"{(\w+)}", path)} <= each.keys()]
            found += [path.format(**each) + query for each in fitting]
    return list(dict.fromkeys(found))


def answer(response):
    """A stream's events are read as JSON, so that they too may gain fields."""

    def timeless(text):
        return json.loads(text, object_hook=lambda part: {k: v for k, v in part.items() if k not in _BY_THE_CLOCK})

    kind = response.headers["content-type"].partition(";")[0]
    if kind == "text/event-stream":
        fields = (line.partition(": ") for line in response.text.splitlines() if re.match(r"\w+: ", line))
        body = [{name: timeless(value) if name == "data" else value} for name, _, value in fields]
    else:
        body = timeless(response.text) if kind == "application/json" else response.text
    return {"status": response.status_code, "body": body}


_DOUBLES = "python3 -c 'import calc; assert calc.double(2) == 4'"


def _rests(run, phase):
    now = run.until("done", "waiting", "paused")
    assert (now["phase"], now["status"] == "ERROR") == (phase, False), now
    return now


def _make_repository(repo):
    git(repo.parent, "init", "-q", "-b", "main", repo.name)
    commit(repo, FILES, "Start")
    git(repo, "checkout", "-qb", "change")
    commit(repo, {"calc.py": FILES["calc.py"].replace("a * 2", "a * 3")})
    git(repo, "checkout", "-q", "main")
