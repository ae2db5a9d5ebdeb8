"""The whole product on the cluster. An install takes minutes, so one test takes a release through its life."""

import base64
import gzip
import json
import re
from pathlib import Path

import pytest

from tests.cluster.node import NODE_IP
from tests.cluster.release import Release
from tests.fakes.model import ModelServer, call, turn
from tests.fixtures.calculator import FILES, FINISH, FIX
from tests.fixtures.gitea import GITEA, serve_gitea
from tests.fixtures.sandbox import ON_THE_CLUSTER
from tests.fixtures.servers import find_program
from tests.fixtures.stack import Cli, wait_for

pytestmark = list(ON_THE_CLUSTER)

SETUP_SECRET = "dummy-setup-secret-61c0d8"
CONFIG = """
setup = ['echo "token=$REGISTRY" | tee ~/.registry']
setup_inputs = []
checks = ["python3 -m unittest"]
"""
# Everything that a command can read, compressed so that redaction leaves it alone.
SEARCH = """
{
    env; cat /proc/[0-9]*/{environ,cmdline}
    find /workspace /home /tmp /var/overnight /var/log/overnight /run -path /run/overnight/runtime -prune \\
        -o -type f -exec cat {} +
} 2> /dev/null | gzip > /tmp/artifacts/all.gz
"""


class Agents:
    """Replies by the word after `Task` and the number of the step, so a repeated request gets the same again."""

    def __init__(self):
        self.scripts, self.asked = {}, []

    def __call__(self, request):
        name = re.search(r"Task (\w+)", request.messages[0].text)[1]
        self.asked.append((name, step := sum(message.role == "assistant" for message in request.messages)))
        reply = self.scripts[name][step]
        return reply(request) if callable(reply) else reply


class Stage:
    def __init__(self, release, gitea, model, url, client):
        self.release, self.gitea, self.model, self.url, self.client = release, gitea, model, url, client
        self.agents = Agents()
        model.respond_with(self.agents)

    def start(self, name, *script, url=None):
        self.agents.scripts[name] = script
        body = {"prompt": {"text": f"Task {name}"}, "repos": [{"url": url or self.url}], "autoCreatePR": True}
        reply = self.release.api.post("/v1/agents", json=body)
        assert reply.status_code == 201, reply.text
        return reply.json()["run"]

    def path(self, run):
        return f"/v1/agents/{run['agentId']}/runs/{run['id']}"

    def pod_of(self, run):
        return next(
            (pod["metadata"]["name"] for pod in self.release.sandbox_pods(f"overnight/sandbox={run['id']}-work")), None
        )

    def in_sandbox(self, run, script, **options):
        words = ("kubectl", "exec", "-n", self.release.sandboxes, self.pod_of(run), "--", "sh", "-c", script)
        return self.release.cluster.run(*words, **options)

    def until_blocked(self, run):
        wait_for(lambda: "until [ -e" in self.events(run), 240)
        self.in_sandbox(run, "until [ -e /tmp/blocked ]; do sleep 0.1; done")

    def events(self, run):
        return self.release.api.get(f"{self.path(run)}/stream", params={"follow": False}).text

    def verified(self, run):
        """Its pull request."""
        done = wait_for(
            lambda: (now := self.release.get(self.path(run))) and now["phase"] in ("done", "paused") and now, 300
        )
        assert done.get("verification", {}).get("verdict") == "verified", (done, self.events(run))
        (branch,) = done["git"]["branches"]
        (pull,) = [pull for pull in self.gitea.pulls(self.url) if pull["head"]["ref"] == branch["branch"]]
        return pull

    def patch(self, run):
        return self.release.api.get(f"{self.path(run)}/patch").text

    def results(self, name):
        last = next(each for each in reversed(self.model.requests) if f"Task {name}" in each.messages[0].text)
        return "\n".join(message.text for message in last.messages[1:])


BLOCK = call(
    "bash", command="echo ran >> count; touch /tmp/blocked; until [ -e /tmp/go ]; do sleep 0.2; done", timeout=1200
)


@pytest.fixture
def stage(cluster, tmp_path, make_repo):
    find_program(GITEA)
    sandbox = {"image": cluster.image("debian"), "cpuRequest": 0.01, "memoryRequestMb": 32}
    (tmp_path / "gitea").mkdir()
    with cluster.network(), serve_gitea(tmp_path / "gitea", NODE_IP) as gitea, ModelServer(NODE_IP) as model:
        variables = model.environ() | gitea.environ()
        secrets = {name: variables.pop(name) for name in ("OPENAI_API_KEY", "GITEA_TOKEN")}
        values = {"env": variables, "sandbox": sandbox, "drainSeconds": 5, "publicUrl": "https://overnight.example"}
        release = Release(cluster, secrets, values)
        try:
            release.provide_volumes(3)
            release.install()
            url = gitea.create_repo(make_repo(FILES | {".overnight.toml": CONFIG}))
            client = Cli(
                tmp_path / "client", {"OVERNIGHT_URL": release.url, "OVERNIGHT_API_KEY": release.key, "no_proxy": "*"}
            )
            yield Stage(release, gitea, model, url, client)
        finally:
            print(release.logs()[-30_000:])
            release.remove()
    assert not model.refusals


def test_a_release_works_outlasts_every_fault_and_comes_back_from_a_backup(stage):
    every_connection_is_checked(stage)
    a_task_ends_in_a_verified_pull_request_and_no_key_is_left_anywhere(stage)
    backup = runs_outlast_every_fault(stage)
    a_backup_goes_on_beside_empty_servers(stage, *backup)


def every_connection_is_checked(stage):
    checks = json.loads(stage.release.in_worker("overnight doctor --offline --json"))["checks"]
    details = {check["name"]: check["detail"] for check in checks}
    assert details.keys() >= {"database", "blobs", "redis", "temporal", "sandbox"}
    assert "NOT enforced" in details["sandbox"]
    account = f"--as=system:serviceaccount:{stage.release.namespace}:overnight-worker"
    for wish in (
        ("get", "secrets"),
        ("create", "pods"),
        ("create", "pods", "--subresource=exec", "-n", stage.release.sandboxes),
    ):
        assert stage.release.kubectl("auth", "can-i", *wish, account, check=False).strip() == "no"


def a_task_ends_in_a_verified_pull_request_and_no_key_is_left_anywhere(stage):
    release = stage.release
    stage.client("secret", "set", "REGISTRY", "--setup-only", "--repo", stage.url, input=SETUP_SECRET)
    pods = []

    def finish(_):
        pods.extend(release.sandbox_pods())
        return FINISH

    fetch = f"git ls-remote {stage.url}; mkdir /tmp/artifacts; echo findable-$((6 * 7)) > /tmp/canary"
    run = stage.start("first", turn(FIX, call("bash", command=fetch), call("bash", command=SEARCH)), finish)
    pull = stage.verified(run)
    assert "overnight allow 10.77.0.1:" in stage.results("first")
    assert "https://overnight.example/artifacts/" in pull["body"]

    link = re.search(r"https://overnight\.example(/artifacts/[^)]+)", pull["body"])[1]
    in_sandbox = gzip.decompress(release.api.get(link).content).decode(errors="replace")
    temporal = "temporal workflow show --output json --workflow-id " + run["id"]
    history = release.kubectl("exec", "overnight-temporal-0", "--", "sh", "-c", temporal)
    payloads = str(list(map(base64.b64decode, re.findall(r'"data":\s*"([^"]+)"', history))))
    stored = release.in_worker(
        f"python - {run['id']} <<'END'\n{Path(__file__).with_name('unpack.py').read_text()}\nEND"
    )
    assert run["id"] in json.dumps(pods)
    assert "findable-42" in in_sandbox
    assert run["id"] in payloads
    assert "a + b" in stored
    assert "token=****" in stored
    logs = release.logs()
    assert run["id"] in logs
    for place in (in_sandbox, history + payloads, stored, json.dumps(pods), logs, stage.events(run), json.dumps(pull)):
        assert [key for key in (stage.model.key, stage.gitea.token, SETUP_SECRET) if key in place] == []


def runs_outlast_every_fault(stage):
    release = stage.release
    script = (turn(FIX, BLOCK), call("bash", command="cat count calc.py"), FINISH)
    kept, lost, saved = (stage.start(name, *script) for name in ("kept", "lost", "saved"))
    for run in (kept, lost, saved):
        stage.until_blocked(run)
    follower = stage.client.start("logs", kept["id"], "--follow", "--json")
    pod = stage.pod_of(kept)

    release.cluster.run("kubectl", "delete", "pod", "-n", release.sandboxes, stage.pod_of(lost), "--wait=false")
    release.kill("overnight-postgres-0", "overnight-redis-0")
    stage.verified(lost)
    assert "its pod was deleted" in stage.events(lost)
    assert "outcome unknown" in stage.results("lost")
    assert "+    return a + b" in stage.patch(lost)

    release.kubectl("delete", "pods", "-l", "app.kubernetes.io/component=worker", "--now")
    release.install("--set", "env.OVERNIGHT_MAX_COST=7")
    backup = Path(release.cluster.state, f"{release.namespace}.tar")
    worker = "deploy/overnight-worker"
    release.cluster.run("sh", "-c", f"kubectl -n {release.namespace} exec {worker} -- overnight backup - > {backup}")
    assert stage.pod_of(kept) == pod
    stage.in_sandbox(kept, "touch /tmp/go")
    stage.verified(kept)
    assert stage.patch(kept).count("+ran") == 1
    assert "outcome unknown" not in stage.results("kept")
    assert [step for name, step in stage.agents.asked if name == "kept"] == [0, 1, 2]

    printed, progress = follower.communicate(timeout=120)
    assert follower.returncode == 0, printed + progress
    followed = [event["id"] for event in json.loads(printed)["events"]]
    assert followed == re.findall(r"(?m)^id: (\d+)", stage.events(kept))
    assert followed == [str(number) for number in range(1, int(release.get(stage.path(kept))["lastEventId"]) + 1)]
    assert stage.client.json("cancel", saved["id"])["status"] == "CANCELLED"
    wait_for(lambda: not release.sandbox_pods())
    return backup, saved


def a_backup_goes_on_beside_empty_servers(stage, backup, run):
    """In it, the run that has since been cancelled is still working."""
    release = stage.release
    servers = [f"overnight-{name}-0" for name in ("postgres", "s3", "temporal")]
    release.provide_volumes(3)
    release.kubectl("delete", "pvc", *(f"data-{name}" for name in servers), "--wait=false")
    release.kill(*servers)
    release.install("--set", "env.OVERNIGHT_MAX_COST=8")
    assert release.get("/v1/runs") == {"items": []}

    restore = f"kubectl -n {release.namespace} exec -i deploy/overnight-worker -- overnight restore - < {backup}"
    release.cluster.run("sh", "-c", restore)
    assert stage.verified(run)["state"] == "open"
    assert "a backup was restored" in stage.events(run)
    assert "+    return a + b" in stage.patch(run)
    assert len(release.get("/v1/runs")["items"]) == 4
    wait_for(lambda: not release.sandbox_pods(), 240)
