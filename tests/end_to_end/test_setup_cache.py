"""When set-up runs again, and when its result is reused."""

import pytest

from tests.fakes.model import call, turn
from tests.fixtures.calculator import FILES, FINISH, FIX, branch_of
from tests.fixtures.repos import commit, git

CONFIG = """\
setup = "test ! -e gone-upstream && grep -q good needs && echo $RANDOM$RANDOM | tee made ~/made"
setup_inputs = "needs"
checks = "cmp made ~/made && python3 -m unittest"
"""


@pytest.fixture
def repo(make_repo):
    return make_repo(FILES | {".overnight.toml": CONFIG, "needs": "good"})


@pytest.fixture
def look(overnight, model_server, repo):
    """What set-up made, as a new agent finds it. The agent then spoils its own copy."""

    def run(*words, cli=overnight):
        model_server.script(call("bash", command="cat ~/made; echo spoilt > ~/made"), FINISH)
        cli("run", "Look", "--repo", repo, *words)
        return model_server.requests[-1].last_results[0]

    return run


def test_a_result_is_reused_until_an_input_changes(look, overnight, repo):
    first = look()
    assert look() == first

    commit(repo, {"other.txt": "x"})
    assert look() == first
    assert look(cli=overnight.with_env(OVERNIGHT_SETUP_CACHE_HOURS="0")) != first

    latest = look()
    commit(repo, {"needs": "good, and more"})
    assert look() not in (first, latest)


def test_a_result_moved_to_a_later_commit_gives_a_clean_change(look, overnight, model_server, repo):
    look()
    base = commit(repo, {"coverage/old": "x"})
    model_server.script(turn(FIX, call("bash", command="tee coverage/new < coverage/old")), FINISH)

    run = overnight.json("run", "Fix add", "--repo", repo)

    assert (run["verification"]["verdict"], model_server.requests[-1].last_results[1]) == ("verified", "x")
    assert git(repo, "diff", "--name-only", base, branch_of(run)) == "calc.py\ncoverage/new"
    assert "reusing" in overnight("logs", run["id"], "--check", "setup.log").stdout


def test_a_branch_does_not_supply_the_branch_it_came_from(look, repo):
    git(repo, "checkout", "-q", "-b", "unreviewed")
    commit(repo, {"other.txt": "x"})

    assert look("--ref", "unreviewed") != look("--ref", "main")


def test_the_last_good_result_stands_in_and_the_receipt_says_so(look, overnight, model_server, repo):
    look()
    commit(repo, {"needs": "bad"})
    model_server.script(turn(FIX, FINISH))

    receipt = overnight.json("run", "Fix add", "--repo", repo)["verification"]

    assert receipt["verdict"] == "verified"
    assert "Set-up fails on the base" in receipt["reason"]
    assert "Set-up failed" in model_server.requests[-1].text


@pytest.mark.parametrize("breakage", [{"needs": "bad"}, {"gone-upstream": ""}], ids=["an input", "something else"])
def test_a_change_that_could_not_be_set_up_is_neither_verified_nor_blamed(
    look, overnight, model_server, repo, breakage
):
    look()
    commit(repo, breakage)
    model_server.script(turn(FIX, call("bash", command="echo more >> needs"), FINISH))

    assert overnight.json("run", "Fix add", "--repo", repo)["verification"]["verdict"] == "unchecked"


def test_a_first_set_up_that_fails_has_nothing_to_fall_back_on(overnight, model_server, calculator):
    model_server.script(FINISH)
    overnight("run", "Look", "--repo", calculator)
    commit(calculator, {".overnight.toml": "setup = 'false'"})

    assert overnight.json("run", "Look", "--repo", calculator, status=3)["error"]["code"] == "setup_failed"
