"""Who gets in, as what, and for how long."""

import csv
import io
from urllib.parse import parse_qs, urlsplit

import psycopg
import pytest

from overnight.errors import InputError
from overnight.settings import load
from overnight.team import reach
from overnight_cli import diagnosis
from tests.fakes.model import stall
from tests.fixtures.calculator import FILES, FINISH
from tests.fixtures.stack import wait_for
from tests.fixtures.team import GitHubTeam
from tests.team.conftest import with_csrf


def sign_in(office, login, next="/", **claims):
    office.oidc.add_user(login, **claims)
    browser = office.browser()
    return browser, office.oidc.sign_in(browser, f"{office.stack.url}/auth/oidc?next={next}", login)


def through_github(office, browser, login, query=""):
    office.github.browsing_as = login
    back = browser.get(browser.get(f"/auth/github{query}").headers["location"]).headers["location"]
    return browser.get(back).headers["location"]


def sql(office, statement):
    with psycopg.connect(office.stack.environ["OVERNIGHT_DATABASE_URL"]) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_groups_give_roles_at_each_sign_in_and_take_them_away(office):
    browser, landed = sign_in(office, "lead", next="/insights", groups=["engineers", "platform team"])
    key = office.browser(
        Authorization=f"Bearer {with_csrf(browser).post('/v1/keys', json={'name': 'k', 'role': 'admin'}).json()['key']}"
    )
    assert (landed, browser.get("/v1/me").json()["name"], key.get("/v1/me").json()["role"]) == (
        "/insights",
        "lead@example.com",
        "admin",
    )

    someone = office.api.get("/v1/members").json()["items"][0]["id"]
    assert [key.post(f"/v1/members/{someone}/login-link").status_code, key.delete("/v1/keys/other").status_code] == [
        403,
        403,
    ]

    assert sign_in(office, "lead", next="//other.example", groups=["support"])[1] == "/"
    assert [client.get("/v1/me").json()["role"] for client in (browser, key)] == ["viewer", "viewer"]

    assert sign_in(office, "lead", groups=["sales"])[1] == "/sign-in?error=not_allowed"
    assert [client.get("/v1/me").status_code for client in (browser, key)] == [401, 401]


def test_the_allow_list_and_invitations_need_a_verified_address(office):
    invited = office.stack.json("members", "Invited@Example.com", "--role", "admin", "--gitea", "Invited")
    assert invited["items"][0]["giteaLogin"] == "invited"

    assert sign_in(office, "unverified", email="one@listed.example", verified=False)[1].endswith("not_allowed")
    assert sign_in(office, "pretender", email="invited@example.com", verified=False)[1].endswith("not_allowed")
    assert sign_in(office, "lookalike", email="one@not-listed.example")[1].endswith("not_allowed")
    assert sign_in(office, "listed", email="One@Listed.example")[0].get("/v1/me").json()["role"] == "member"
    assert sign_in(office, "invited")[0].get("/v1/me").json()["role"] == "admin"
    assert sign_in(office, "successor", email="invited@example.com")[1].endswith("not_allowed")


async def test_doctor_tries_the_provider_and_says_what_to_register_there(oidc, tmp_path):
    async def check(**changed):
        public = {"OVERNIGHT_HOME": str(tmp_path), "OVERNIGHT_PUBLIC_URL": "https://a.example"}
        return await diagnosis._sign_in(load(oidc.environ() | public | changed), ask=True)

    assert (await check()).endswith("https://a.example/auth/oidc/callback")
    with pytest.raises(InputError, match=r"404.*Check OVERNIGHT_OIDC_ISSUER"):
        await check(OVERNIGHT_OIDC_ISSUER=f"{oidc.issuer}/realm")
    with pytest.raises(InputError, match="set OVERNIGHT_OIDC_CLIENT_ID"):
        await check(OVERNIGHT_OIDC_CLIENT_ID="")


def test_a_callback_works_only_in_the_browser_that_began_it(office):
    victim, other = office.browser(), office.browser()
    office.github.browsing_as = "outsider"
    there = other.get("/auth/github").headers["location"]
    back = other.get(there).headers["location"]
    victim.get("/auth/github")

    assert parse_qs(urlsplit(there).query)["code_challenge_method"] == ["S256"]
    assert victim.get(back).headers["location"] == "/sign-in?error=expired"
    done = other.get(back)
    assert other.get("/v1/me").json()["name"] == "github:outsider"
    assert any(
        "session" in each and "HttpOnly" in each and "SameSite=lax" in each
        for each in done.headers.get_list("set-cookie")
    )
    assert other.get(back).headers["location"] == "/sign-in?error=expired"


def test_a_linked_github_account_opens_the_repositories_that_it_may_write_to(office, make_repo):
    team, closed = (GitHubTeam(office.github, make_repo(FILES)) for _ in range(2))
    closed.repo.roles["maintainer"] = "read"
    browser, task = office.member(), {"prompt": {"text": "Look"}}
    assert browser.post("/v1/agents", json=task | {"repos": [{"url": team.url}]}).status_code == 403
    assert through_github(office, office.browser(), "maintainer").endswith("not_allowed")
    office.model.script(FINISH)

    assert through_github(office, browser, "maintainer", "?link=1&next=/settings") == "/settings"
    run = office.start(browser, team.url).until("done")

    assert run["startedBy"] == browser.member["name"]
    assert browser.post("/v1/agents", json=task | {"repos": [{"url": closed.url}]}).status_code == 403
    assert through_github(office, office.member(), "maintainer", "?link=1").endswith("already_linked")
    team.repo.roles["maintainer"] = "read"
    sql(office, "update forge_access set checked_at = checked_at - interval '11 minutes'")
    assert run["agentId"] not in [agent["id"] for agent in browser.get("/v1/agents").json()["items"]]


def test_links_sessions_and_keys_end(office, calculator):
    token, owner = office.stack.json("login")["url"].partition("#")[2], office.browser()
    assert [client.post("/auth/link", json={"token": token}).status_code for client in (owner, office.browser())] == [
        200,
        401,
    ]
    assert with_csrf(owner).delete("/v1/sessions/current").status_code == 200
    assert owner.get("/v1/me").status_code == 401

    browser = office.member("member", [calculator])
    assert browser.post("/v1/keys", json={"name": "wide", "role": "admin"}).status_code == 400
    made = [
        browser.post("/v1/keys", json={"name": name, "role": "viewer"}).json() for name in ("old", "revoked", "kept")
    ]
    clients = [office.browser(Authorization=f"Bearer {key['key']}") for key in made]
    assert clients[0].post("/v1/keys", json={"name": "more", "role": "viewer"}).status_code == 403
    assert office.member().delete(f"/v1/keys/{made[1]['id']}").status_code == 404
    sql(office, "update api_key set expires_at = created_at where name = 'old'")
    browser.delete(f"/v1/keys/{made[1]['id']}")
    assert [client.get("/v1/me").status_code for client in clients] == [401, 401, 200]
    stored = repr(
        sql(office, "select * from api_key") + sql(office, "select * from sign_in") + sql(office, "select * from audit")
    )
    assert not [secret for secret in (made[2]["key"], *browser.cookies.values()) if secret in stored]

    office.model.script(stall())
    run = office.start(browser, calculator)
    with browser.stream("GET", f"{run.path}/stream") as stream:
        office.api.patch(f"/v1/members/{browser.member['id']}", json={"disabled": True})
        assert "event: done" not in stream.read().decode()
    assert [client.get("/v1/me").status_code for client in (browser, clients[2])] == [401, 401]
    office.api.post(f"{run.path}/cancel")
    run.until("done")


def test_the_audit_log_holds_changes_and_refusals_and_cannot_be_changed(office, calculator):
    admin, viewer = office.member("admin"), office.member("viewer")
    admin.put("/v1/secrets/TOKEN", params={"repo": str(calculator)}, json={"value": "dummy-secret-value"})
    admin.put("/v1/budgets", json={"scope": "person", "key": viewer.member["name"], "monthlyUsd": 5})
    viewer.delete("/v1/secrets/=cmd()", params={"repo": str(calculator)})

    exported = office.stack("audit", "--export", "csv").stdout

    rows = [
        (row["actor"], row["action"], row["target"], row["allowed"]) for row in csv.DictReader(io.StringIO(exported))
    ]
    assert rows[1:4] == [
        (viewer.member["name"], "delete_secret", "'=cmd()", "false"),
        (admin.member["name"], "put_budget", f"person {viewer.member['name']}", "true"),
        (admin.member["name"], "put_secret", "TOKEN", "true"),
    ]
    assert ((admin.member["name"], "sign_in", "", "true") in rows, "dummy-secret-value" in exported) == (True, False)
    for statement in ("delete from audit", "update audit set actor = ''", "truncate audit"):
        with pytest.raises(psycopg.Error, match="append-only"):
            sql(office, statement)


def test_a_member_and_a_stranger_are_slowed_down(fresh):
    with fresh.with_env(OVERNIGHT_RATE_LIMIT="5").up() as stack:
        for key in (stack.json("keys", "script")["key"], "wrong"):
            headers = {"Authorization": f"Bearer {key}"}
            replies = [stack.api.get("/v1/me", headers=headers) for _ in range(125 if key == "wrong" else 12)]
            assert replies[0].status_code == (401 if key == "wrong" else 200)
            assert [reply.headers["Retry-After"] for reply in replies if reply.status_code == 429]
        assert stack.api.get("/v1/me").status_code == 200
        assert wait_for(lambda: "/sign-in#" in stack.log())


@pytest.mark.parametrize(
    ("grant", "repository", "matches"),
    [
        ("https://GitHub.com/Team/App.git", "git@github.com:team/app", True),
        ("github.com/team/*", "https://github.com/team/app", True),
        ("git.example:3000/team/*", "http://git.example:3000/team/app", True),
        ("github.com/team/*", "https://github.com/team-two/app", False),
        ("github.com/team/*", "https://github.com/team/../other/app", False),
        ("github.com/team/*", "https://github.com/team/%2e%2e/other/app", False),
        ("github.com/team/app", "https://github.com/team/app-two", False),
        ("*", "https://github.com/other/app", True),
        ("*", "/srv/app", False),
    ],
)
def test_a_grant_covers_what_it_names(grant, repository, matches):
    assert reach.matches([reach.pattern(grant)], reach.identity(repository)) == matches


def test_a_star_stands_only_for_a_whole_last_part():
    with pytest.raises(InputError, match="HOST/OWNER"):
        reach.pattern("github.com/team*")
