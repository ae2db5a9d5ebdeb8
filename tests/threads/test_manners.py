"""What a repository asks of a pull request: its template, protected paths, submodules, signatures."""

import subprocess

import pytest

from overnight.workspace.authorship import SSH_KEYGEN
from tests.fakes.model import call, turn
from tests.fixtures.calculator import FILES, FINISH, FIX, branch_of
from tests.fixtures.repos import git
from tests.fixtures.servers import find_program
from tests.fixtures.team import GitHubTeam
from tests.threads.listener import UNCHECKED, ask, finish, write


def test_the_template_is_followed_and_a_workflow_file_is_handed_back(ear, make_team):
    files = {
        ".github/PULL_REQUEST_TEMPLATE.md": "\ufeff## Risk\r\n\r\n- [ ] Tested\r\n",
        ".github/workflows/ci.yml": "on: push\n",
    }
    team = make_team("github", UNCHECKED | files)
    summary = finish("## Risk\n\nNone. Fixes #7.\n\n- [x] Tested\n\nCo-authored-by: Else <else@example.com>")
    edit, undo = write(".github/workflows/ci.yml"), call("bash", command="git checkout .github")

    pull = ask(ear, team, turn(write("b.txt"), edit, summary), turn(undo, summary))

    assert "## Risk\n\n- [ ] Tested\n</pull_request_template>" in ear.said
    assert "touches protected files: .github/workflows/ci.yml" in ear.said
    assert "## Risk\n\nNone. F\u200bixes #7.\n\n- [x] Tested" in pull.body
    assert team.git("diff", "--name-only", "main", pull.sha) == "b.txt"
    message = team.git("log", "-1", "--format=%B", pull.sha)
    assert ("Fixes #7" in message, message.count("\nCo-authored-by")) == (False, 1)


def test_a_protected_path_is_never_pushed_and_the_work_is_kept(ear, make_team):
    team = make_team("github", {".overnight.toml": "setup = []\nchecks = []\nprotected = ['deploy\\']\n"})
    ear.model.script(turn(write("deploy/keys.yml"), finish()), finish())

    issue = team.open_issue("Deploy", "@overnight change the deployment")
    run = ear.after_runs(team, 1)

    assert (run["error"]["code"], run["hasPatch"], team.git("branch", "--list", "overnight/*")) == (
        "protected_path",
        True,
        "",
    )
    ear.status(team, issue, "deploy/keys.yml")


def test_a_private_submodule_is_checked_out_for_those_who_may_read_it(ear, make_team, make_repo):
    library = make_team("github", {"answer.txt": "42\n"})
    modules = f'[submodule "lib"]\n\tpath = vendor/lib\n\turl = ../{library.repo.name}.git\n'
    local = make_repo(
        {".overnight.toml": 'setup = []\nchecks = "grep 42 vendor/lib/answer.txt"', ".gitmodules": modules}
    )
    git(local, "update-index", "--add", "--cacheinfo", f"160000,{library.tip('main')},vendor/lib")
    git(local, "commit", "-qm", "Add the library")
    team = GitHubTeam(ear.github, local)
    roles, issue = library.repo.roles, team.open_issue("Copy it", "")

    roles["maintainer"] = "none"
    refused = ear.outcome(team, lambda: team.comment(issue, "@overnight copy the answer"), "issue_comment")
    ear.status(team, issue, "may not read one of the repository's submodules")
    roles["maintainer"] = "read"
    ear.model.script(
        call("bash", command="cp vendor/lib/answer.txt .; git status --short; cat vendor/lib/.git/config"), finish()
    )
    ear.api.post(f"/v1/deliveries/{refused['id']}/replay")
    run = ear.after_runs(team, 1)

    assert (run["verification"]["verdict"], team.git("diff", "--name-only", "main", branch_of(run))) == (
        "verified",
        "answer.txt",
    )
    assert ear.model.requests[1].last_results[0].startswith("?? answer.txt\n")
    assert "127.0.0.1" not in ear.model.requests[1].last_results[0]


@pytest.mark.parametrize(("same_branch", "targets"), [(True, ["main"]), (False, ["main", "feature"])])
def test_the_api_starts_from_a_pull_request(same_branch, targets, ear, make_team):
    team = make_team("github", UNCHECKED)
    theirs = team.push("feature", {"feature.txt": "x\n"})
    team.open_pull("feature", "main", "My feature")
    ear.model.script(turn(write("b.txt"), finish()))

    run = ear.stack.json("run", "Add b", "--repo", f"{team.pulls()[0].url}/files", *["--same-branch"] * same_branch)

    assert (team.git("rev-parse", f"{branch_of(run)}^"), branch_of(run) == "feature") == (theirs, same_branch)
    assert [pull.base for pull in team.pulls()] == targets
    assert run["git"]["branches"][0]["prUrl"] == team.pulls()[-1].url


def test_a_pull_request_that_cannot_be_worked_on_is_refused_by_name(ear, make_team):
    team = make_team("github", UNCHECKED)
    team.open_fork_pull({"fork.txt": ""}, deleted=True)
    url = team.pulls()[0].url

    for repo, words in (
        ({"prUrl": url}, "is closed"),
        ({"prUrl": f"{url}9"}, "has no pull request"),
        ({"prUrl": team.url}, "looks like"),
        ({"prUrl": url, "url": make_team("github", UNCHECKED).url}, "another repository"),
    ):
        error = ear.api.post("/v1/agents", json={"prompt": {"text": "x"}, "repos": [repo]}).json()["error"]
        assert (error["code"], words in error["message"]) == ("pr_resolution_failed", True)


def test_the_verified_commit_is_signed(fresh, model_server, make_repo, tmp_path):
    repo, key, signers = make_repo(FILES), tmp_path / "key", tmp_path / "signers"
    keygen = find_program(SSH_KEYGEN)
    subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text(f"bot@example.com {key.with_suffix('.pub').read_text()}")
    on_one_line = key.read_text().replace("\n", "\\n")
    model_server.script(turn(FIX, FINISH))

    cli = fresh.with_env(
        model_server.environ(), OVERNIGHT_SIGNING_KEY=on_one_line, OVERNIGHT_COMMIT_EMAIL="bot@example.com"
    )
    run = cli.json("run", "Fix add", "--repo", repo)

    trust = ("-c", f"gpg.ssh.allowedSignersFile={signers}", "-c", f"gpg.ssh.program={keygen}")
    signed = git(repo, *trust, "log", "-1", "--format=%H %G? %ce", branch_of(run))
    assert signed == f"{run['verification']['commit']} G bot@example.com"
