"""The fake is worth something only while GitHub's description can fail it."""

import base64
import hmac
import json
import time
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.fakes.github.transport import Listener
from tests.fixtures.repos import git
from tests.fixtures.team import GitHubTeam
from tests.forge.sites import BRANCH, GitHubSite

PULLS = "/repos/team/project/pulls"
GOOD = {"head": BRANCH, "base": "develop", "title": "Fix it"}
MANIFEST = {
    "name": "Night Shift",
    "url": "https://example.com",
    "redirect_url": "http://localhost:8000/back",
    "hook_attributes": {"url": "https://example.com/hook"},
    "default_permissions": {"issues": "write"},
    "default_events": ["issues"],
}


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


@pytest.fixture
def team(github, make_repo):
    github.create_app()
    return GitHubTeam(github, make_repo({"a.txt": "1\n2\n"}))


@pytest.fixture
def call(github):
    with httpx2.Client(base_url=github.api_url, trust_env=False) as client:

        def call(token, method, path, **body):
            return client.request(method, path, json=body or None, headers={"Authorization": f"Bearer {token}"})

        yield call


@pytest.fixture
def mint(github, call):
    def mint(**wish):
        return call(jwt(github), "POST", f"/app/installations/{github.app.installation.id}/access_tokens", **wish)

    return mint


@pytest.fixture
def app(team, call, mint):
    """Calls a path of the team's repository as the App."""
    token = mint().json()["token"]
    return lambda method, path, **body: call(token, method, team.repo.api_url + path, **body)


def jwt(github, key=None, age=60, life=540, issuer=None):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    claims = {"iat": int(time.time()) - age, "exp": int(time.time()) + life, "iss": issuer or str(github.app.id)}
    signed = b".".join(encode(json.dumps(part).encode()) for part in ({"alg": "RS256"}, claims))
    return (signed + b"." + encode((key or github.app.key).sign(signed, padding.PKCS1v15(), hashes.SHA256()))).decode()


def open_pull(team):
    sha = team.push("fix", {"a.txt": "1\ntwo\n"})
    return team.open_pull("fix", "main", "Fix it", by="self"), sha


def submit(github, **changes):
    form = {"manifest": json.dumps(MANIFEST | changes)}
    return httpx2.post(f"{github.url}/organizations/team/settings/apps/new?state=s", data=form, trust_env=False)


def test_a_manifest_is_checked_and_its_code_works_once(github):
    assert "not supported by permissions: push" in submit(github, default_events=["push"]).text
    assert "isn't reachable" in submit(github, hook_attributes={"url": "http://localhost:8000/hook"}).text
    assert "'pulls' was unexpected" in submit(github, default_permissions={"pulls": "write"}).text

    back = dict(parse_qsl(urlsplit(submit(github).headers["Location"]).query))
    url = f"{github.api_url}/app-manifests/{back['code']}/conversions"
    first, second = (httpx2.post(url, trust_env=False) for _ in range(2))

    assert (back["state"], first.json()["slug"], second.status_code) == ("s", "night-shift", 404)


def test_a_jwt_needs_the_apps_key_and_a_short_life(github, team, call):
    wrongs = [{"key": rsa.generate_private_key(65537, 2048)}, {"age": -30}, {"life": -1}, {"life": 660}, {"issuer": 1}]

    assert call(jwt(github), "GET", "/app").json()["slug"] == "overnight-test"
    assert {call(jwt(github, **wrong), "GET", "/app").status_code for wrong in wrongs} == {401}
    assert call(jwt(github), "GET", team.repo.api_url).status_code == 401


def test_a_narrowed_token_reaches_nothing_else(github, team, call, mint):
    other = GitHubTeam(github, team.repo.bare)
    token = mint(repositories=[team.repo.name], permissions={"contents": "read"}).json()["token"]
    own_url, other_url = (one.url.replace("://", f"://x-access-token:{token}@") for one in (team, other))

    paths = [team.repo.api_url, other.repo.api_url, f"{team.repo.api_url}/pulls", "/user"]
    assert [call(token, "GET", path).status_code for path in paths] == [200, 404, 403, 403]
    assert git(team.clone, "ls-remote", own_url)
    with pytest.raises(AssertionError, match="not found"):
        git(team.clone, "ls-remote", other_url)
    with pytest.raises(AssertionError, match="403"):
        git(team.clone, "push", own_url, "HEAD:refs/heads/new")
    assert mint(repositories=[team.repo.full_name]).status_code == 422
    assert mint(permissions={"workflows": "write"}).status_code == 422


def test_a_token_ends_by_age_revocation_or_suspension(github, team, call, mint):
    revoked, suspended = (mint().json()["token"] for _ in range(2))
    github.token_seconds = 0
    expired = mint().json()["token"]

    assert call(revoked, "DELETE", "/installation/token").status_code == 204
    github.suspend()

    assert [call(token, "GET", team.repo.api_url).status_code for token in (expired, revoked, suspended)] == [
        401,
        401,
        403,
    ]
    assert mint().status_code == 403


def test_a_list_comes_in_short_pages(github, team, call):
    for number in range(4):
        team.open_issue(f"Issue {number}")

    first = call(github.token, "GET", f"{team.repo.api_url}/issues?per_page=100")
    second = call(github.token, "GET", first.links["next"]["url"])

    assert [[issue["number"] for issue in page.json()] for page in (first, second)] == [[4, 3, 2], [1]]
    assert "next" not in second.links


def test_mergeable_is_unknown_on_the_first_read_after_a_change(team, app):
    number, _ = open_pull(team)
    before = [app("GET", f"/pulls/{number}").json()["mergeable"] for _ in range(2)]
    team.push("main", {"a.txt": "1\nzwei\n"})
    after = [app("GET", f"/pulls/{number}").json()["mergeable"] for _ in range(2)]

    assert before + after == [None, True, None, False]


def test_a_reply_goes_to_the_top_comment_and_an_author_is_no_reviewer(team, app):
    number, _ = open_pull(team)
    team.review(number, [("a.txt", 2, "Why?")])
    [[top]] = team.review_threads(number)

    reply = app("POST", f"/pulls/{number}/comments/{top.id}/replies", body="Because.").json()

    assert app("POST", f"/pulls/{number}/comments/{reply['id']}/replies", body="More.").status_code == 422
    assert app("POST", f"/pulls/{number}/requested_reviewers", reviewers=[team.login("self")]).status_code == 422


def test_only_an_app_makes_check_runs_and_their_size_counts_in_bytes(github, team, call, app):
    run = {"name": "proof", "head_sha": team.tip("main")}

    assert call(github.token, "POST", f"{team.repo.api_url}/check-runs", **run).status_code == 403
    assert app("POST", "/check-runs", **run, output={"title": "Long", "summary": "é" * 40_000}).status_code == 422
    assert app("POST", "/check-runs", **run, conclusion="neutral").status_code == 201
    assert team.checks(run["head_sha"]) == {"proof": "neutral"}


def test_a_token_sent_to_the_log_storage_is_a_violation(github, team, call, app):
    team.fail_check(team.tip("main"), "tests", "1 failed")
    [run] = app("GET", "/commits/main/check-runs").json()["check_runs"]
    link = app("GET", f"/actions/jobs/{run['id']}/logs").headers["Location"]

    assert httpx2.get(link, trust_env=False).text.endswith("Z 1 failed\n")
    assert call("token", "GET", link).status_code == 401
    assert "Authorization" in github.violations.pop()


def test_a_dropped_webhook_arrives_signed_and_with_the_same_guid_when_redelivered(github, team, call):
    received = []
    receiver = Listener(lambda request: received.append(request) or (202, {}, b""))
    receiver.start()
    github.app.hook_url, github.drop_deliveries = receiver.url, True
    team.open_issue("Größe")
    github.drop_deliveries = False

    [failed] = call(jwt(github), "GET", "/app/hook/deliveries?status=failure").json()
    call(jwt(github), "POST", f"/app/hook/deliveries/{failed['id']}/attempts")
    github.wait_for_deliveries()
    receiver.stop()

    [request] = received
    signature = hmac.new(github.app.hook.secret.encode(), request.body, "sha256").hexdigest()
    assert request.headers["X-Hub-Signature-256"] == f"sha256={signature}"
    assert request.headers["X-GitHub-Delivery"] == failed["guid"]
    assert [delivery.status_code for delivery in github.deliveries] == [502, 202]
