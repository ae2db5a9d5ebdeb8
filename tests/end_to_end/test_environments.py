"""Services, other tools' files, `overnight init`, and pictures."""

import io
import json
import re
import tomllib

import pytest
from PIL import Image

from tests.fakes.model import PROTOCOLS, call, turn
from tests.fixtures.calculator import FILES, FINISH, FIX
from tests.fixtures.postgres import POSTGRES
from tests.fixtures.repos import git
from tests.fixtures.servers import find_program

DATABASE = """
setup = ["initdb --no-sync --auth=trust ~/data"]
setup_inputs = []
checks = ["psql -c 'create table once (a int)' && python3 -m unittest"]

[env]
PATH = "{programs}:$PATH"
PGHOST = "/tmp"
PGDATABASE = "postgres"

[services.postgres]
command = "pg_ctl -D ~/data -o '-k /tmp -c fsync=off' -W start"
ready = "pg_isready"
"""


def png(size):
    Image.new("RGB", size, "teal").save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def notices(overnight):
    return {
        event["data"]["code"]: event["data"]["message"]
        for event in overnight.json("logs")["events"]
        if event["type"] == "notice"
    }


def test_the_agent_and_each_check_get_a_postgresql_of_their_own(fresh, model_server, make_repo):
    programs = find_program(POSTGRES).resolve().parent
    repo = make_repo(FILES | {".overnight.toml": DATABASE.format(programs=programs)})
    query = call("bash", command="psql -Atc 'create table if not exists once (a int)'")
    model_server.script(turn(FIX, query), turn(query, FINISH))
    overnight = fresh.with_env(model_server.environ(), OVERNIGHT_SANDBOX_PATHS=str(programs.parent))
    with overnight.up() as stack:
        assert stack.json("run", "Fix add", "--repo", repo, "--max-steps", "1", status=3)["phase"] == "paused"
        run = stack.json("resume", "run-", "--max-steps", "5")
        results = [event["data"].get("result", "") for event in stack.json("logs")["events"]]

    assert run["verification"]["verdict"] == "verified"
    assert model_server.requests[1].last_results[1] == "CREATE TABLE"
    assert any("already exists, skipping" in result for result in results)


@pytest.mark.parametrize(
    ("service", "said"),
    [
        ("echo no config; exit 3", "db exited with 3.\nno config"),
        ("sleep 999", "db was not ready within 1 s (`false`)"),
    ],
)
def test_a_service_that_does_not_start_ends_the_run_before_any_spend(overnight, model_server, make_repo, service, said):
    config = (
        f'setup = []\n[services.db]\ncommand = "{service}"\nready = "false"\ntimeout = {1 if "999" in service else 60}'
    )
    run = overnight.json("run", "Fix add", "--repo", make_repo(FILES | {".overnight.toml": config}), status=3)
    assert (run["error"]["code"], model_server.requests) == ("service_failed", [])
    assert said in run["error"]["message"]


def test_a_change_that_breaks_a_service_fails(overnight, model_server, make_repo):
    config = (
        FILES[".overnight.toml"]
        + '[services.app]\ncommand = "python3 calc.py && touch /tmp/up"\nready = "test -e /tmp/up"'
    )
    model_server.script(turn(call("bash", command="echo 'raise SystemExit(7)' >> calc.py"), FINISH), FINISH)
    run = overnight.json("run", "Fix add", "--repo", make_repo(FILES | {".overnight.toml": config}), status=1)
    assert run["verification"]["verdict"] == "failed"
    assert "The service app exited with 7" in model_server.requests[1].messages[-1].text


def test_a_repository_that_was_set_up_for_cursor_works_as_it_is(overnight, model_server, make_repo):
    cursor = {"image": "node:22", "install": "echo installed > ~/mark", "start": "cp ~/mark /tmp/started"}
    files = {name: text for name, text in FILES.items() if name != ".overnight.toml"}
    repo = make_repo(files | {".cursor/environment.json": json.dumps(cursor)})
    model_server.script(turn(FIX, call("bash", command="until cat /tmp/started; do sleep 0.1; done | tail -1")), FINISH)
    assert overnight.json("run", "Fix add", "--repo", repo)["verification"]["verdict"] == "verified"
    assert model_server.requests[1].last_results[1].endswith("installed")
    assert "not the image node:22" in notices(overnight)["environment"]


def test_init_writes_what_it_tried_and_then_tries_what_is_written(fresh, make_repo):
    fixed = FILES["calc.py"].replace("a - b", "a + b")
    repo = make_repo({"calc.py": fixed, "test_calc.py": FILES["test_calc.py"]})
    config = repo / ".overnight.toml"
    assert fresh.json("init", cwd=repo)["ok"]
    assert tomllib.loads(config.read_text())["checks"] == ["python3 -m unittest"]
    assert git(repo, "status", "--porcelain") == "?? .overnight.toml"

    config.write_text(mine := 'setup = ["echo no compiler; exit 1"]\n')
    tried = fresh.json("init", "--repo", repo, status=1)
    assert (tried["written"], config.read_text()) == (False, mine)
    assert "no compiler" in tried["attempts"][0]["output"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_model_that_can_see_gets_the_picture_at_a_size_that_it_takes(stack, model_server, make_repo, protocol):
    repo = make_repo(FILES | {"wide.PNG": png((4000, 1000)), "cut.png": png((90, 90))[:60]})
    model_server.script(turn(call("read", path="wide.PNG"), call("read", path="cut.png")), FINISH)
    stack.with_env(model_server.environ(protocol), OVERNIGHT_MODEL_SEES_IMAGES="true")("run", "Look", "--repo", repo)
    request = model_server.requests[1]
    assert [size for message in request.messages for size in message.pictures] == [(1568, 392)]
    assert request.last_results[0] == "[An image of 4000x1000, shown at 1568x392.]"
    assert "not a whole PNG" in request.last_results[1]


def test_a_model_that_may_be_blind_is_told_and_sent_no_picture(overnight, model_server, make_repo):
    model_server.script(call("read", path="a.png"), FINISH)
    overnight("run", "Look", "--repo", make_repo(FILES | {"a.png": png((8, 9))}))
    assert "8x9. This model is not set up to see images" in model_server.requests[1].last_results[0]
    assert "image_url" not in json.dumps(model_server.requests[1].body)


def test_a_screenshot_is_shown_in_the_pull_request(fresh, model_server, github, make_repo):
    url = github.create_repo(make_repo(FILES | {"shot.png": png((8, 9))}))
    model_server.script(turn(FIX, call("bash", command="mkdir -p /tmp/artifacts; cp shot.png /tmp/artifacts")), FINISH)
    public = {"OVERNIGHT_PUBLIC_URL": "https://overnight.example"}

    with fresh.with_env(model_server.environ(), github.environ(), public).up() as stack:
        stack("run", "Fix add", "--repo", url)
        link = re.search(r"!\[Screenshot\]\(https://overnight\.example([^)]+)", github.pulls[0].body)[1]
        served = stack.api.get(link, headers={"Authorization": ""})

    assert (served.headers["content-type"], served.content) == ("image/png", png((8, 9)))


def test_artifacts_are_kept_out_of_the_change_and_served_inert(overnight, stack, model_server, make_repo, tmp_path):
    keep = "mkdir -p /tmp/artifacts/a; cp shot.png '/tmp/artifacts/a/b c.png'; echo '<script>' > /tmp/artifacts/x.html"
    keep += "; ln -s /etc/passwd /tmp/artifacts/link; head -c 21M /dev/zero > /tmp/artifacts/big"
    model_server.script(turn(FIX, call("bash", command=keep), FINISH))
    run = overnight.json("run", "Fix add", "--repo", make_repo(FILES | {"shot.png": png((8, 9))}))

    listed = overnight.json("artifacts", "--save", tmp_path / "saved")["items"]
    assert [item["path"] for item in listed] == ["artifacts/a/b c.png", "artifacts/x.html"]
    assert (tmp_path / "saved/artifacts/a/b c.png").read_bytes() == png((8, 9))
    assert "such as big" in notices(overnight)["artifacts_left_out"]
    download = f"/v1/agents/{run['agentId']}/artifacts/download"
    refused = stack.api.get(download, params={"path": "a" * 4097})
    assert (refused.status_code, "over 4,096 characters" in refused.text) == (400, True)
    link = stack.api.get(download, params={"path": "artifacts/x.html"}).json()["url"]
    page = stack.api.get(link, headers={"Authorization": ""})
    assert (page.text, page.headers["content-type"]) == ("<script>\n", "application/octet-stream")
    start, _, name = link.rsplit("/", 2)
    assert [stack.api.get(each).status_code for each in (f"{start}/0/{name}", link.replace(".html", ".png"))] == [
        404
    ] * 2
