"""From a task to a branch on a remote, and to a pull request."""

import subprocess

import pytest

from tests.fakes.model import call, turn
from tests.fixtures.calculator import BREAK, FILES, FINISH, FIX, branch_of
from tests.fixtures.repos import IDENTITY, commit, git

WORKFLOW = call("write", path=".github/workflows/ci.yml", content="on: push\n")


@pytest.fixture
def on_github(overnight, github):
    return overnight.with_env(github.environ())


def test_a_pull_request_on_gitea_carries_the_receipt(overnight, model_server, gitea, calculator):
    url = gitea.create_repo(calculator)
    on_gitea = overnight.with_env(gitea.environ())
    model_server.script(FIX, FINISH)

    run = on_gitea.json("run", "Fix add", "--repo", url)
    again = on_gitea.json("publish", run["id"])

    (pull,) = gitea.pulls(url)
    assert pull["html_url"] == run["git"]["branches"][0]["prUrl"] == again["git"]["branches"][0]["prUrl"]
    assert (pull["title"], pull["base"]["ref"]) == ("Make add add", "main")
    assert pull["head"]["sha"] == run["verification"]["commit"]
    assert pull["body"].startswith("`add` subtracted.")
    for fact in ("python3 -m unittest", "test_add", "Fix add", "2 steps", "cost unknown"):
        assert fact in pull["body"]


def test_a_pull_request_on_github_survives_outages_and_a_lost_reply(on_github, model_server, github, calculator):
    url = github.create_repo(calculator)
    github.fail_next("push", 503)
    github.drop_next_reply("pulls/create")
    model_server.script(turn(FIX, call("bash", command="env; cat .git/config /var/overnight/git/config")), FINISH)

    run = on_github.json("run", "Fix add", "--repo", url)

    (pull,) = github.pulls
    assert (pull.url, pull.head, pull.draft) == (run["git"]["branches"][0]["prUrl"], branch_of(run), False)
    assert git(github.bare(), "rev-parse", pull.head) == run["verification"]["commit"]
    assert github.token not in model_server.requests[1].text
    assert not [path for path in on_github.home.glob("mirrors/*/config") if github.token in path.read_text()]


def test_a_follow_up_updates_the_one_pull_request(on_github, model_server, github, calculator):
    model_server.script(FIX, FINISH, call("write", path="NEWS", content="x"), call("finish", summary="Added the news."))
    first = on_github.json("run", "Fix add", "--repo", github.create_repo(calculator))

    second = on_github.json("tell", first["id"], "Write the news")

    (pull,) = github.pulls
    assert git(github.bare(), "rev-parse", pull.head) == second["verification"]["commit"]
    for fact in ("`add` subtracted.", "Added the news.", "Write the news", "test_add", "4 steps"):
        assert fact in pull.body


def test_a_failed_run_is_a_draft_that_says_why_first(on_github, model_server, github, calculator):
    model_server.script(BREAK, FINISH, FINISH)

    run = on_github.json("run", "Fix add", "--repo", github.create_repo(calculator), status=1)

    (pull,) = github.pulls
    assert pull.draft
    assert pull.body.splitlines()[0] == f"**Draft (`failed`):** {run['verification']['reason']}"


def test_a_long_summary_is_clipped_and_the_receipt_and_marker_kept(on_github, model_server, github, calculator):
    model_server.script(FIX, call("finish", summary="<!-- @everyone\n```\n" + "Done 🎉 " * 10_000))

    run = on_github.json("run", "Fix add ```\n" + "x" * 50_000, "--repo", github.create_repo(calculator))

    body = github.pulls[0].body
    assert len(body.encode()) <= 58_000
    assert "test_add" in body
    assert body.endswith(f"<!-- overnight:agent={run['agentId']} -->")
    assert body.count("<!--") == 1


@pytest.mark.parametrize(("words", "base"), [((), "develop"), (("--ref", "release"), "release")])
def test_the_base_is_the_default_branch_or_the_one_named(on_github, model_server, github, make_repo, words, base):
    repo = make_repo(FILES, branch="master")
    git(repo, "tag", "release")
    for branch in ("release", "develop"):
        git(repo, "checkout", "-q", "-b", branch)
        commit(repo, {branch: ""})
    model_server.script(FIX, FINISH)

    run = on_github.json("run", "Fix add", "--repo", github.create_repo(repo), *words)

    assert github.pulls[0].base == base
    assert git(github.bare(), "rev-parse", f"{branch_of(run)}^") == git(repo, "rev-parse", f"refs/heads/{base}")


def test_a_refused_push_keeps_the_work_and_can_be_tried_again(on_github, model_server, github, make_repo):
    calc = FILES["calc.py"].replace("\n", "\r\n").encode() + b"# caf\xe9\r\n"
    repo = make_repo(FILES | {"calc.py": calc, ".overnight.toml": FILES[".overnight.toml"] + "protected = []"})
    model_server.script(turn(FIX, WORKFLOW), call("finish", summary="Fixed.\n---\ndiff --git a/x b/x"))

    run = on_github.json("run", "Fix add", "--repo", github.create_repo(repo), status=3)

    assert (run["status"], run["error"]["code"], github.pushes) == ("FINISHED", "push_refused", 1)
    assert "without `workflow` scope" in run["error"]["message"]
    patch = on_github("patch", run["id"], text=False).stdout
    subprocess.run(["git", "-C", repo, *IDENTITY, "am", "-q", "--keep-cr"], input=patch, check=True)

    github.permissions["workflows"] = "write"
    published = on_github.json("publish", run["id"])
    assert "error" not in published
    assert len(github.pulls) == 1
    assert git(github.bare(), "rev-parse", f"{branch_of(published)}^{{tree}}") == git(repo, "rev-parse", "HEAD^{tree}")


def test_a_token_that_expires_during_the_run_loses_nothing(on_github, model_server, github, calculator):
    def expire(_):
        github.token = "github_pat_renewed"
        return FINISH

    model_server.script(FIX, expire)

    run = on_github.json("run", "Fix add", "--repo", github.create_repo(calculator), status=3)

    assert (run["verification"]["verdict"], run["hasPatch"]) == ("verified", True)
    assert "GITHUB_TOKEN" in run["error"]["message"]
    on_github.with_env(github.environ())("publish", run["id"])
    assert len(github.pulls) == 1


def test_a_token_that_cannot_publish_is_refused_before_any_work(on_github, model_server, github, calculator):
    url = github.create_repo(calculator)

    done = on_github.with_env(GITHUB_TOKEN="wrong")("run", "Fix add", "--repo", url, status=2)

    assert "GITHUB_TOKEN" in done.stderr
    assert not model_server.requests


def test_no_pr_pushes_only_the_branch(on_github, model_server, github, calculator):
    model_server.script(FIX, FINISH)

    run = on_github.json("run", "Fix add", "--repo", github.create_repo(calculator), "--no-pr")

    assert git(github.bare(), "rev-parse", branch_of(run)) == run["verification"]["commit"]
    assert not github.pulls


def test_a_persons_commit_on_the_branch_is_never_overwritten(overnight, model_server, calculator, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", calculator, "remote.git")
    remote = tmp_path / "remote.git"
    model_server.script(FIX, FINISH)
    run = overnight.json("run", "Fix add", "--repo", f"file://{remote}")
    branch = branch_of(run)

    git(calculator, "pull", "-q", remote, branch)
    on_top = commit(calculator, {"mine.txt": ""})
    git(calculator, "push", "-q", remote, f"HEAD:{branch}")
    overnight("publish", run["id"])
    assert git(remote, "rev-parse", branch) == on_top

    git(calculator, "reset", "-q", "--hard", "HEAD~2")
    instead = commit(calculator, {"other.txt": ""})
    git(calculator, "push", "-qf", remote, f"HEAD:{branch}")
    assert overnight.json("publish", run["id"], status=3)["error"]["code"] == "push_refused"
    assert git(remote, "rev-parse", branch) == instead


def test_a_branch_named_overnight_is_not_in_the_way(overnight, model_server, calculator):
    git(calculator, "branch", "overnight")
    model_server.script(FIX, FINISH)

    assert branch_of(overnight.json("run", "Fix add", "--repo", calculator)).startswith("overnight-fix-add-")
