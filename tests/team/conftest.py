"""One stack on PostgreSQL, with a real OIDC provider, the GitHub fake, and a model that has a price."""

import secrets
from contextlib import ExitStack

import httpx2
import pytest

from tests.fakes.model import ModelServer
from tests.fixtures.conversation import Handle
from tests.fixtures.github import serve_github
from tests.fixtures.servers import free_port
from tests.fixtures.stack import Cli

SETTINGS = {
    "OVERNIGHT_OIDC_ADMIN_GROUPS": "Platform Team",
    "OVERNIGHT_OIDC_MEMBER_GROUPS": "engineers, contractors",
    "OVERNIGHT_OIDC_VIEWER_GROUPS": "support",
    "OVERNIGHT_ALLOWED_USERS": "@listed.example, github:outsider",
    "OVERNIGHT_GITHUB_WRITE_SECONDS": "0",
    "OVERNIGHT_GITHUB_WEBHOOK_SECRET": "the secret of the webhook",
    # Input is free, and a reply may have 1,000 tokens: so a step can cost $1, and one of 400 tokens costs 40 cents.
    "OVERNIGHT_INPUT_PRICE": "0",
    "OVERNIGHT_OUTPUT_PRICE": "1000",
    "OVERNIGHT_MAX_OUTPUT_TOKENS": "1000",
}


class Office:
    def __init__(self, stack, model, github, oidc):
        self.stack, self.api, self.model, self.github, self.oidc = stack, stack.api, model, github, oidc
        self.clients = ExitStack()

    def browser(self, **headers):
        return self.clients.enter_context(
            httpx2.Client(base_url=self.stack.url, headers=headers, trust_env=False, verify=False, timeout=60)
        )

    def member(self, role="member", repositories=()):
        """A new member's browser, with the member as `.member`."""
        wish = {
            "name": f"{role}-{secrets.token_hex(4)}@example.com",
            "role": role,
            "repositories": list(map(str, repositories)),
        }
        member, browser = self.api.post("/v1/members", json=wish).raise_for_status().json(), self.browser()
        link = self.api.post(f"/v1/members/{member['id']}/login-link").json()["url"]
        browser.post("/auth/link", json={"token": link.partition("#")[2]}).raise_for_status()
        browser.member = member
        return with_csrf(browser)

    def start(self, client, repo, text="Fix add", **more):
        made = client.post("/v1/agents", json={"prompt": {"text": text}, "repos": [{"url": str(repo)}]} | more)
        assert made.status_code == 201, made.text
        return Handle(self.stack, made.json()["run"])


def with_csrf(browser):
    browser.headers["X-CSRF-Token"] = browser.get("/v1/me").json()["csrfToken"]
    return browser


@pytest.fixture(scope="package")
def shared_office(tmp_path_factory, oidc, postgres):
    folder, port = tmp_path_factory.mktemp("office"), free_port()
    with serve_github(folder / "github") as github, ModelServer() as model:
        environ = SETTINGS | oidc.environ() | model.environ() | github.environ()
        environ |= github.create_oauth_app(f"http://127.0.0.1:{port}/auth/github/callback")
        with Cli(folder / "home", environ | {"OVERNIGHT_DATABASE_URL": postgres.new_database()}).up(
            "--port", port
        ) as stack:
            yield Office(stack, model, github, oidc)


@pytest.fixture
def office(shared_office):
    before = len(shared_office.stack.log())
    shared_office.model.forget()
    with shared_office.clients:
        yield shared_office
    assert not shared_office.model.refusals
    assert "Traceback" not in (logged := shared_office.stack.log()[before:]), logged
