"""What a task may bring besides its words, and what becomes of an agent afterwards."""

import base64
import io
import json
import sqlite3
from contextlib import closing

import pytest
from PIL import Image

from tests.fakes.model import call, stall, turn
from tests.fixtures.calculator import BREAK, FINISH, FIX
from tests.fixtures.conversation import summarizing
from tests.fixtures.repos import git
from tests.fixtures.stack import wait_for

DONE = call("finish", summary="Done.")
SERVER = """\
import json, os, sys
about = {"name": "test", "version": "1"}
for line in sys.stdin:
    asked = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
        "tools/list": {"tools": [{"name": "where", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": f"{os.getcwd()} {os.environ['API_TOKEN']}"}]},
    }.get(asked["method"])
    if "id" in asked:
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | answer), flush=True)
"""


def picture(width, height):
    Image.new("RGB", (width, height), "red").save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


@pytest.mark.parametrize("protocol", ["anthropic", "openai", "openai-compatible"])
def test_images_reach_the_model(protocol, stack, model_server, calculator, receiver, tmp_path):
    (tmp_path / "bug.png").write_bytes(picture(30, 20))
    receiver.files["/later.png"] = picture(8, 9)
    stack.api.post("/v1/hosts", json={"host": receiver.host})
    cli = stack.with_env(model_server.environ(protocol), OVERNIGHT_MODEL_SEES_IMAGES="true")
    model_server.script(DONE, DONE)

    run = cli.json("run", "Look", "--repo", calculator, "--image", tmp_path / "bug.png")
    cli("tell", run["id"], "And this", "--image", f"http://{receiver.host}/later.png")

    stack.api.delete(f"/v1/hosts/{receiver.host}")
    assert [size for message in model_server.requests[1].messages for size in message.pictures] == [(30, 20), (8, 9)]


def test_an_image_that_cannot_be_used_is_refused_before_any_work(stack, calculator, receiver):
    def refusal(*images):
        body = {"prompt": {"text": "Look", "images": images}, "repos": [{"url": str(calculator)}]}
        return stack.api.post("/v1/agents", json=body).json()["error"]["message"]

    large = {"data": base64.b64encode(bytes(15 * 1024**2)).decode(), "mimeType": "image/png"}
    assert "Image 1 cannot be used: it is not a whole PNG" in refusal(large, large)
    assert "its address is not public" in refusal({"url": f"http://{receiver.host}/a.png"})
    assert "either `data` or `url`" in refusal({})
    assert "at most 5" in refusal(*[{"data": ""}] * 6)
    assert stack.api.post("/v1/agents", content=bytes(17 * 1024**2), headers={"Authorization": ""}).status_code == 413


def test_a_follow_up_brings_an_mcp_server_that_runs_in_the_sandbox(overnight, model_server, make_repo, tmp_path):
    repo = make_repo({"server.py": SERVER, ".overnight.toml": "setup = []\nchecks = []"})
    server = {"command": "python3", "args": ["server.py"], "env": {"API_TOKEN": "${env:TOKEN}"}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"local": server, "gone": {"command": "no-such"}}}))
    model_server.respond_with(
        summarizing(DONE, turn(call("mcp_local_where"), call("bash", command="cat /proc/*/environ")), DONE)
    )

    run = overnight.json("run", "Look", "--repo", repo)
    told = overnight.with_env(TOKEN="dummy-token-0123456789")(
        "tell", run["id"], "Where?", "--mcp", tmp_path / "mcp.json"
    )

    assert model_server.requests[-1].last_results[0].startswith("/workspace [secret ")
    assert ("gone" in told.stderr, "dummy-token-0123456789" in model_server.requests[-1].text) == (True, False)


def test_only_work_that_passes_goes_straight_to_the_default_branch(overnight, model_server, calculator):
    assert "checked out" in overnight("run", "Fix", "--repo", calculator, "--same-branch", status=2).stderr
    git(calculator.parent, "clone", "-q", "--bare", calculator, "remote.git")
    remote, start = calculator.parent / "remote.git", git(calculator, "rev-parse", "HEAD")
    model_server.script(
        turn(BREAK, FINISH), FINISH, turn(call("edit", path="calc.py", old="* 3", new="* 2"), FIX, FINISH)
    )

    run = overnight.json("run", "Fix", "--repo", remote, "--same-branch", status=3)
    assert (run["error"]["code"], git(remote, "rev-parse", "main")) == ("push_withheld", start)

    run = overnight.json("tell", run["id"], "Mend it")
    assert git(remote, "rev-list", "main").split() == [run["verification"]["commit"], start]


def test_an_agent_is_archived_and_then_deleted_with_all_it_stored(fresh, model_server, calculator):
    model_server.script(FIX, stall())
    with fresh.with_env(model_server.environ(), OVERNIGHT_REAP_INTERVAL="0.5").up() as stack:
        api, task = stack.api, {"prompt": {"text": "Fix add"}}
        made = api.post("/v1/agents", json=task | {"repos": [{"url": str(calculator)}]}).json()
        agent, models = f"/v1/agents/{made['agent']['id']}", api.get("/v1/models").json()["items"]
        assert [model["id"] for model in models] == [made["agent"]["model"]["id"], "recorded:demo"]
        assert api.get("/v1/repositories").json()["items"][0]["url"] == str(calculator)
        model_server.wait_for_requests(2)

        stack("archive", made["run"]["id"])
        wait_for(lambda: api.get(f"{agent}/runs/{made['run']['id']}").json()["status"] == "CANCELLED")
        assert (api.post(f"{agent}/archive").status_code, api.get(agent).json()["status"]) == (200, "ARCHIVED")
        assert api.post(f"{agent}/runs", json=task).json()["error"]["code"] == "agent_archived"
        assert api.get("/v1/agents", params={"includeArchived": False}).json()["items"] == []
        api.post(f"{agent}/unarchive")
        assert api.get(agent).json()["status"] == "IDLE"

        def blobs():
            return [path for path in (fresh.home / "blobs").rglob("*") if path.is_file()]

        assert blobs()
        stack("delete", made["run"]["id"])
        assert (api.get(agent).status_code, api.get("/v1/runs").json()["items"]) == (404, [])
        with closing(sqlite3.connect(fresh.home / "overnight.db", timeout=30)) as database:
            wait_for(lambda: not database.execute("select 1 from agent").fetchall())
        assert not blobs()
