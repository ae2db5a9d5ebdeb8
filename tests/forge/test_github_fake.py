"""The fake is worth something only while GitHub's description can fail it."""

import httpx2
import pytest

from tests.forge.sites import BRANCH, GitHubSite

PULLS = "/repos/team/project/pulls"
GOOD = {"head": BRANCH, "base": "develop", "title": "Fix it"}


@pytest.fixture
def http(github, make_repo):
    GitHubSite(github, make_repo)
    headers = {"Authorization": f"Bearer {github.token}"}
    with httpx2.Client(base_url=github.api_url, headers=headers, trust_env=False) as client:
        yield client


@pytest.mark.parametrize(
    ("method", "path", "body", "problem"),
    [
        ("POST", PULLS, {"head": BRANCH, "title": "Fix it"}, "'base' is a required property"),
        ("POST", PULLS, GOOD | {"draft": "yes"}, "body.draft: 'yes' is not of type 'boolean'"),
        ("PATCH", f"{PULLS}/1", {"draft": True}, "'draft' was unexpected"),
        ("GET", f"{PULLS}?state=merged", None, "state: 'merged' is not one of"),
        ("GET", f"{PULLS}?limit=1", None, "unknown parameter limit"),
        ("DELETE", f"{PULLS}/1", None, "unknown operation"),
    ],
)
def test_a_request_that_breaks_the_description_is_a_violation(github, http, method, path, body, problem):
    assert http.request(method, path, json=body).status_code == 400
    assert problem in github.violations.pop()
    assert github.pulls == []


def test_a_reply_that_breaks_the_description_is_a_violation(github, http):
    assert http.post(PULLS, json=GOOD).status_code == 201
    assert github.violations == []
    github.pulls[0].state = "merged"

    http.get(f"{PULLS}/1")

    assert "pulls/get: reply.state: 'merged' is not one of" in github.violations.pop()


def test_a_status_that_github_never_gives_is_a_violation(github, http):
    github.fail_next("pulls/create", 409)

    http.post(PULLS, json=GOOD)

    assert github.violations.pop() == "pulls/create: it never answers 409"
