"""Signing a person in: the web flow of the App, and of OAuth apps."""

import base64
import hashlib
import json
import re
import secrets
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.fakes.github.access import Caller
from tests.fakes.github.records import Consent, OAuthApp

CODE_SECONDS = 600
APP_TOKEN_SECONDS, REFRESH_SECONDS = 28_800, 15_897_600
ERRORS = {
    "access_denied": "The user has denied your application access.",
    "bad_verification_code": "The code passed is incorrect or expired.",
    "incorrect_client_credentials": "The client_id and/or client_secret passed are incorrect.",
    "invalid_request": "The code_challenge must have 43 characters, and code_challenge_method must be S256.",
    "redirect_uri_mismatch": "The redirect_uri MUST match the registered callback URL for this application.",
    "unsupported_grant_type": "The grant type is not supported.",
}


class OAuth:
    def __init__(self):
        super().__init__()
        self.browsing_as = "maintainer"
        """The login of whoever consents. With None they refuse."""
        self.user_tokens = {}
        """The consent behind each token. Delete one to revoke it."""
        self._oauth_apps = []
        self._consents = {}

    def create_oauth_app(self, callback):
        """Returns the environment that names it."""
        self._oauth_apps.append(client := OAuthApp([callback]))
        return {
            "GITHUB_URL": self.url,
            "GITHUB_API_URL": self.api_url,
            "OVERNIGHT_GITHUB_CLIENT_ID": client.client_id,
            "OVERNIGHT_GITHUB_CLIENT_SECRET": client.client_secret,
        }

    def oauth_authorize(self, request):
        """The page that asks, and the person's click on it."""
        query = request.query
        if not (client := self._client(query.get("client_id"))):
            return 404, {"Content-Type": "text/plain"}, b"Not Found"
        if not client.callback_urls:
            return 422, {"Content-Type": "text/plain"}, b"This GitHub App must be configured with a callback URL"
        back, challenge = query.get("redirect_uri", client.callback_urls[0]), query.get("code_challenge")
        method = query.get("code_challenge_method")
        if not _may_return_to(client, back):
            back, result = client.callback_urls[0], _error("redirect_uri_mismatch")
        elif (challenge or method) and not (method == "S256" and re.fullmatch(r"[\w-]{43}", challenge or "", re.A)):
            result = _error("invalid_request")
        elif self.browsing_as is None:
            result = _error("access_denied")
        else:
            scopes = query.get("scope", "").replace(",", " ").split() if isinstance(client, OAuthApp) else []
            result = {"code": secrets.token_hex(10)}
            self._consents[result["code"]] = Consent(
                client, self.users[self.browsing_as], scopes, back, challenge, time.time() + CODE_SECONDS
            )
        result |= {"state": query["state"]} if "state" in query else {}
        return 302, {"Location": f"{back}{'&' if '?' in back else '?'}{urlencode(result)}"}, b""

    def oauth_access_token(self, request):
        """A failure is a 200 too."""
        result = self._exchange(_parameters(request))
        if "application/json" in request.headers.get("Accept", ""):
            return 200, {"Content-Type": "application/json; charset=utf-8"}, json.dumps(result).encode()
        return 200, {"Content-Type": "application/x-www-form-urlencoded; charset=utf-8"}, urlencode(result).encode()

    def _exchange(self, given):
        client = self._client(given.get("client_id"))
        if not client or given.get("client_secret") != client.client_secret:
            return _error("incorrect_client_credentials")
        if given.get("grant_type", "authorization_code") != "authorization_code":
            return _error("unsupported_grant_type")
        consent = self._consents.pop(given.get("code"), None)
        if not consent or consent.client is not client or consent.expires <= time.time():
            return _error("bad_verification_code")
        if given.get("redirect_uri", consent.redirect_uri) != consent.redirect_uri:
            return _error("redirect_uri_mismatch")
        if consent.challenge and _challenge(given.get("code_verifier", "")) != consent.challenge:
            return _error("bad_verification_code")
        if isinstance(client, OAuthApp):
            consent.expires, result = float("inf"), {"access_token": f"gho_{secrets.token_hex(18)}"}
        else:
            consent.expires = time.time() + APP_TOKEN_SECONDS
            result = {"access_token": f"ghu_{secrets.token_hex(18)}", "expires_in": APP_TOKEN_SECONDS}
            result |= {"refresh_token": f"ghr_{secrets.token_hex(38)}", "refresh_token_expires_in": REFRESH_SECONDS}
        self.user_tokens[result["access_token"]] = consent
        return result | {"scope": ",".join(consent.scopes), "token_type": "bearer"}

    def _client(self, client_id):
        return next((known for known in [self.app, *self._oauth_apps] if known and known.client_id == client_id), None)

    def _signed_in_caller(self, secret):
        """Here such a token reads only metadata, whatever the App or its scopes allow."""
        consent = self.user_tokens.get(secret)
        return Caller(consent.user, {}, consent=consent) if consent and consent.expires > time.time() else None


def _may_return_to(client, url):
    """An App's must match. An OAuth app's may be below its own, and on loopback have any port."""
    if not isinstance(client, OAuthApp):
        return url in client.callback_urls
    asked, own = urlsplit(url), urlsplit(client.callback_urls[0])
    is_same_site = (asked.scheme, asked.hostname) == (own.scheme, own.hostname)
    is_same_port = asked.port == own.port or own.hostname in ("127.0.0.1", "::1")
    is_below = f"{asked.path}/".startswith(f"{own.path.rstrip('/')}/") and ".." not in asked.path.split("/")
    return is_same_site and is_same_port and is_below


def _parameters(request):
    is_json = request.headers.get_content_type() == "application/json"
    given = request.query | (json.loads(request.body) if is_json else dict(parse_qsl(request.body.decode())))
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        given["client_id"], _, given["client_secret"] = base64.b64decode(encoded).decode().partition(":")
    return given


def _challenge(verifier):
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()


def _error(code):
    return {"error": code, "error_description": ERRORS[code], "error_uri": "https://docs.github.com/apps/oauth-apps"}
