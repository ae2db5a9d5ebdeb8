"""The browser and the provider, which other tests trust to be strict, and commands that are forked."""

import signal
import subprocess
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import psutil
import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge

from tests.fakes.github.transport import Listener
from tests.fixtures.browser import axe
from tests.fixtures.oidc import CLIENT_ID, CLIENT_SECRET
from tests.fixtures.stack import processes_of, wait_for

VERIFIER = "v" * 43
PKCE = {"code_challenge": create_s256_code_challenge(VERIFIER), "code_challenge_method": "S256"}
PAGE = b'<!doctype html><html lang="en"><title>Page</title><main><h1>Page</h1><button></button></main>'


@pytest.fixture
def site():
    headers = {"Content-Type": "text/html", "Content-Security-Policy": "default-src 'none'"}
    listener = Listener(lambda _: (200, headers, PAGE))
    listener.start()
    yield listener.url
    listener.stop()


def authorization(oidc, callback, pkce=PKCE):
    query = {"client_id": CLIENT_ID, "response_type": "code", "scope": "openid email profile", "redirect_uri": callback}
    return f"{oidc.issuer}/auth?{urlencode(query | pkce)}"


def claims(oidc, location):
    callback, _, query = location.partition("?")
    form = {"grant_type": "authorization_code", "code": dict(parse_qsl(query))["code"], "redirect_uri": callback}
    with httpx2.Client(base_url=oidc.issuer, trust_env=False) as http:
        token = http.post("/token", data=form | {"code_verifier": VERIFIER}, auth=(CLIENT_ID, CLIENT_SECRET)).json()
        return http.get("/me", headers={"Authorization": f"Bearer {token['access_token']}"}).json()


def test_the_provider_tells_of_each_user_as_they_are_now(oidc, site):
    url = authorization(oidc, f"{site}/auth/oidc/callback")
    with httpx2.Client(trust_env=False) as client:
        for login, groups in (("first", ["staff"]), ("second", []), ("first", ["admins"])):
            oidc.add_user(login, groups, verified=False)

            told = claims(oidc, oidc.sign_in(client, url, login))

            email = {"email": f"{login}@example.com", "email_verified": False}
            assert told == {"sub": login, "name": login.title(), "groups": groups} | email


def test_the_provider_wants_pkce_and_our_callback(oidc, site):
    with httpx2.Client(trust_env=False) as client:
        back = oidc.sign_in(client, authorization(oidc, f"{site}/auth/oidc/callback", {}), "nobody")
        elsewhere = client.get(authorization(oidc, f"{site}/elsewhere"))

    assert "PKCE" in dict(parse_qsl(urlsplit(back).query))["error_description"]
    assert (elsewhere.status_code, elsewhere.json()["error"]) == (400, "invalid_redirect_uri")


def test_a_browser_signs_in_and_axe_judges_a_page_that_allows_no_script(browser, oidc, site):
    oidc.add_user("third")
    with browser.new_context() as context:
        page, asked, complaints = context.new_page(), set(), []
        page.on("request", lambda request: asked.add(urlsplit(request.url).hostname))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(authorization(oidc, f"{site}/auth/oidc/callback"))

        oidc.sign_in_page(page, "third")

        assert claims(oidc, page.url)["sub"] == "third"
        assert [violation["id"] for violation in axe(page)] == ["button-name"]
        assert (asked, complaints) == ({"127.0.0.1"}, [])


def test_a_forked_command_is_seen_and_killed_as_a_new_process_is(fresh):
    reading = fresh.with_env(OWN="é").start("run", "-", stdin=subprocess.PIPE)

    (seen,) = wait_for(lambda: [each for each in processes_of(fresh.home) if each.environ().get("OWN") == "é"])
    assert (seen.pid, " ".join(seen.cmdline()).strip().endswith("overnight_cli run -")) == (reading.pid, True)
    assert reading.poll() is None
    reading.kill()

    assert (reading.communicate(timeout=60), reading.returncode) == (("", ""), -signal.SIGKILL)
    assert not psutil.pid_exists(reading.pid)
