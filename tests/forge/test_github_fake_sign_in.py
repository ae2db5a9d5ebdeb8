"""The fake's web flow refuses what GitHub's does."""

import json
from urllib.parse import parse_qsl

import httpx2
import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge

from tests.forge.test_github_fake import MANIFEST

BACK, VERIFIER = "http://127.0.0.1:8400/auth/github/callback", "v" * 43
PKCE = {"code_challenge": create_s256_code_challenge(VERIFIER), "code_challenge_method": "S256"}


class Flow:
    def __init__(self, http, client_id, client_secret):
        self.http, self.client = http, {"client_id": client_id, "client_secret": client_secret}

    def authorize(self, **changes):
        query = {"client_id": self.client["client_id"], "redirect_uri": BACK, "state": "s"} | PKCE | changes
        back, _, result = self.http.get("/login/oauth/authorize", params=query).headers["Location"].partition("?")
        assert back == BACK
        return dict(parse_qsl(result))

    def exchange(self, accept="application/json", **changes):
        form = self.client | {"code": self.authorize()["code"], "redirect_uri": BACK, "code_verifier": VERIFIER}
        reply = self.http.post("/login/oauth/access_token", data=form | changes, headers={"Accept": accept})
        assert reply.status_code == 200
        return reply

    def get(self, path, token):
        return self.http.get(f"/api/v3{path}", headers={"Authorization": f"Bearer {token}"})


@pytest.fixture(params=["app", "oauth app"])
def flow(request, github):
    with httpx2.Client(base_url=github.url, trust_env=False) as http:
        if request.param == "app":
            form = {"manifest": json.dumps(MANIFEST | {"callback_urls": [BACK]})}
            code = http.post("/settings/apps/new", data=form).headers["Location"].partition("code=")[2]
            app = http.post(f"/api/v3/app-manifests/{code}/conversions").json()
            yield Flow(http, app["client_id"], app["client_secret"])
        else:
            environ = github.create_oauth_app(BACK)
            yield Flow(http, environ["OVERNIGHT_GITHUB_CLIENT_ID"], environ["OVERNIGHT_GITHUB_CLIENT_SECRET"])


def test_a_code_is_good_once_for_a_token_of_whoever_consented(github, flow, make_repo):
    github.create_repo(make_repo({"README.md": ""}))
    github.browsing_as = "outsider"
    code = flow.authorize()["code"]
    github.browsing_as = "admin"

    token = dict(parse_qsl(flow.exchange(accept="*/*", code=code).text))["access_token"]

    assert flow.get("/user", token).json()["login"] == "outsider"
    assert flow.get("/repos/team/project", token).status_code == 404
    assert flow.exchange(code=code).json()["error"] == "bad_verification_code"
    del github.user_tokens[token]
    assert flow.get("/user", token).status_code == 401


def test_each_mistake_is_named(github, flow):
    assert flow.exchange(client_secret="wrong").json()["error"] == "incorrect_client_credentials"
    assert flow.exchange(redirect_uri=f"{BACK}/other").json()["error"] == "redirect_uri_mismatch"
    assert flow.exchange(code_verifier="").json()["error"] == "bad_verification_code"
    assert flow.authorize(redirect_uri=f"{BACK}s")["error"] == "redirect_uri_mismatch"
    assert flow.authorize(code_challenge_method="plain")["error"] == "invalid_request"
    assert flow.http.get("/login/oauth/authorize", params={"client_id": "wrong"}).status_code == 404
    github.browsing_as = None
    assert flow.authorize().items() >= {"error": "access_denied", "state": "s"}.items()
