"""Secrets reach the commands that should have them, and nothing else."""

import base64

import pytest

from tests.fakes.model import call, turn
from tests.fixtures.calculator import FILES, FINISH, FIX
from tests.fixtures.repos import git

TOKEN, REGISTRY = "dummy-token-4be1a97c", "dummy-registry-80d2f6e3"
CONFIG = """
setup = ['echo "installing with $REGISTRY"; echo "_auth=$REGISTRY" > ~/.npmrc; echo ${#REGISTRY} > ~/length']
setup_inputs = []
checks = ['echo "testing with $TOKEN"; test -n "$TOKEN" -a -z "$REGISTRY" && python3 -m unittest']
"""


@pytest.fixture
def repo(make_repo, overnight):
    made = make_repo(FILES | {".overnight.toml": CONFIG})
    overnight("secret", "set", "TOKEN", "--repo", made, input=f"{TOKEN}\n")
    return made


def test_a_secret_is_used_and_shown_nowhere(fresh, model_server, make_repo, gitea):
    url = gitea.create_repo(make_repo(FILES | {".overnight.toml": CONFIG}))
    look = 'echo "$TOKEN" | tee /tmp/seen; echo -n "x$TOKEN" | base64; echo "[$REGISTRY]"; cat ~/.npmrc ~/length'
    finish = call("finish", summary=f"It works with {TOKEN}.", title=f"Use {TOKEN}")
    model_server.script(turn(FIX, call("bash", command=look), call("read", path="/tmp/seen")), finish)
    with fresh.with_env(model_server.environ(), gitea.environ()).up() as stack:
        stack("secret", "set", "TOKEN", "--repo", url.upper().replace("HTTP", "http").removesuffix(".GIT"), input=TOKEN)
        stack("secret", "set", "REGISTRY", "--repo", url, "--setup-only", input=REGISTRY)
        run = stack.json("run", "Fix add", "--repo", url)
        names = stack.api.get(f"/v1/agents/{run['agentId']}/runs/{run['id']}/logs").json()["items"]
        logs = {name: stack("logs", "--check", name).stdout for name in names}
        shown = [run, logs, stack.json("logs"), stack.json("secret", "ls"), gitea.pulls(url), stack("patch").stdout]
        at_rest = [path.read_bytes() for path in (stack.home / "blobs").rglob("*") if path.is_file()]

    assert run["verification"]["verdict"] == "verified"
    _, printed, read = model_server.requests[1].last_results
    assert printed.split()[:2] + read.split()[1:] == ["[secret", "TOKEN]"] * 2
    assert printed.split()[-3:] == ["[]", f"_auth={'*' * len(REGISTRY)}", str(len(REGISTRY))]
    assert "installing with [secret REGISTRY]" in logs["setup.log"]
    assert "TOKEN" in model_server.requests[0].text
    everything = repr([shown, model_server.requests[1].body, stack.log()])
    for secret in (TOKEN, REGISTRY, base64.b64encode(f"x{TOKEN}".encode()).decode()[4:-4]):
        assert secret not in everything
    assert at_rest
    assert not [blob for blob in at_rest if b"PACK" in blob[:100] or b"installing" in blob]
    files = [path for path in stack.home.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path for path in files if REGISTRY.encode() in path.read_bytes()] == []


def test_a_change_that_holds_a_secret_goes_back_to_the_agent(overnight, model_server, repo):
    leak = call("bash", command='printf "\\0%s" "$TOKEN" > data.bin')
    model_server.script(turn(FIX, leak, FINISH), turn(call("bash", command="rm data.bin"), FINISH))
    run = overnight.json("run", "Fix add", "--repo", repo)
    assert "TOKEN in data.bin" in model_server.requests[1].messages[-1].text
    assert (run["verification"]["verdict"], "git" in run) == ("verified", True)


def test_a_change_that_still_holds_a_secret_is_not_pushed(overnight, model_server, repo):
    model_server.script(turn(FIX, call("bash", command="echo \"KEY = '$TOKEN'\" >> calc.py"), FINISH))
    run = overnight.with_env(OVERNIGHT_REPAIR_ROUNDS="0").json("run", "Fix add", "--repo", repo, status=3)
    assert (run["error"]["code"], run["hasPatch"]) == ("secret_in_change", True)
    assert "TOKEN in calc.py" in run["error"]["message"]
    assert git(repo, "branch", "--list", "overnight*") == ""


def test_a_change_never_gets_the_secrets_of_set_up_and_the_receipt_says_what_to_do(overnight, model_server, make_repo):
    repo = make_repo(FILES | {".overnight.toml": 'setup = "test $REGISTRY"\nchecks = "python3 -m unittest"'})
    overnight("secret", "set", "REGISTRY", "--setup-only", "--repo", repo, input=REGISTRY)
    model_server.script(turn(FIX, FINISH))
    receipt = overnight.json("run", "Fix add", "--repo", repo)["verification"]
    assert (receipt["verdict"], "`setup_inputs`" in receipt["reason"]) == ("unchecked", True)


def test_another_repository_does_not_get_it_and_a_removed_one_is_gone(overnight, model_server, repo, calculator):
    model_server.script(call("bash", command='echo "[$TOKEN]"'), FINISH)
    overnight("run", "Look", "--repo", calculator)
    assert model_server.requests[1].last_results == ["[]"]
    overnight("secret", "rm", "TOKEN", "--repo", repo)
    assert "has no secret TOKEN" in overnight("secret", "rm", "TOKEN", "--repo", repo, status=2).stderr


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("1A", TOKEN, "letters, digits"),
        ("LD_PRELOAD", TOKEN, "need for themselves"),
        ("A", "short", "8 characters"),
        ("A", f"{TOKEN}\0", "without NUL"),
        ("A", "x" * 70_000, "64 KB"),
    ],
    ids=range(5),
)
def test_a_secret_that_cannot_work_is_refused_without_being_quoted(stack, name, value, said):
    reply = stack.api.put(f"/v1/secrets/{name}", params={"repo": "example.com/a/b"}, json={"value": value})
    assert (reply.status_code, said in reply.text, TOKEN in reply.text) == (400, True, False)
