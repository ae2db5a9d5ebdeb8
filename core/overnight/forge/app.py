"""A GitHub App: what it asks for, and the short-lived tokens that it acts with."""

import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import BaseModel

from overnight.closing import closing
from overnight.errors import InputError, OvernightError
from overnight.forge import wire
from overnight.forge.rest import Api, Client, MissingError, Token

PERMISSIONS = {
    "actions": "read",
    "checks": "write",
    "contents": "write",
    "issues": "write",
    "metadata": "read",
    "pull_requests": "write",
    "statuses": "read",
}
EVENTS = (
    *("issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment"),
    *("pull_request_review_thread", "check_run", "status", "push", "repository"),
)
_MOST_PAGES = 1000
_RENEWAL_SECONDS = 600


@dataclass(frozen=True)
class App:
    id: str
    key: str = field(repr=False)
    slug: str | None = None
    webhook_secret: str | None = field(default=None, repr=False)
    has_hook: bool = True
    oauth_client: tuple[str, str] | None = field(default=None, repr=False)


class Registered(BaseModel):
    id: int
    slug: str
    html_url: str
    pem: str = ""
    webhook_secret: str | None = None
    client_id: str | None = None
    client_secret: str | None = None


class Installation(BaseModel):
    id: int
    suspended_at: datetime | None = None


class Sent(BaseModel):
    """One attempt at a delivery."""

    id: int
    guid: str
    delivered_at: datetime
    status_code: int


class _Minted(BaseModel):
    token: str
    expires_at: datetime


def manifest(name: str, home: str, redirect_url: str, hook_url: str | None) -> dict[str, Any]:
    """Without `workflows`, so that GitHub itself stops an agent from rewriting CI."""
    hook = {"hook_attributes": {"url": hook_url}, "default_events": EVENTS} if hook_url else {}
    return {
        "name": name,
        "url": home,
        "description": "Coding agents that come back with a pull request and proof that it works.",
        "redirect_url": redirect_url,
        "callback_urls": [f"{home}/auth/github/callback"],
        # Otherwise whoever has chosen its repositories is left on GitHub.
        "setup_url": f"{home}/settings/repositories",
        "public": False,
        "default_permissions": PERMISSIONS,
    } | hook


async def convert(api: Api, code: str) -> Registered:
    async with closing(Client(api, "for this code")) as client:
        return await client.call(Registered, "POST", f"/app-manifests/{code}/conversions")


class AppClient:
    """The App speaking for itself."""

    def __init__(self, api: Api, app: App) -> None:
        self._api = replace(
            api,
            token_variable="the GitHub App",
            permissions="the App's permissions, accepted by the account that installed it",
        )
        own = replace(
            self._api,
            token=_Assertion(app),
            token_variable="the GitHub App's id and key",
            permissions="this machine's clock to be right",
            pace=api.pace and replace(api.pace, account=f"{api.url}/app", write_seconds=0),
        )
        self._client = Client(own, "of the App")

    async def describe(self) -> Registered:
        return await self._client.call(Registered, "GET", "/app")

    async def for_repository(self, name: str) -> Api | None:
        """Tokens for that one repository. None if the App is not installed on it."""
        try:
            response = await self._client.send("GET", f"/repos/{name}/installation")
        except MissingError:
            return None
        # An old name is redirected to the repository's number, and gets no token.
        moved = re.search(r"/repositories/(\d+)/", response.url.path)
        scope: dict[str, object] = {"repository_ids": [int(moved[1])]} if moved else {}
        installation = self._client.parse(Installation, response)
        if installation.suspended_at:
            raise InputError("forge_forbidden", f"The GitHub App is suspended for {name}. Unsuspend it on GitHub.")
        return self._as(installation, scope or {"repositories": [name.partition("/")[2]]})

    async def repositories(self) -> list[wire.Repository]:
        found: list[wire.Repository] = []
        for installation in await self._client.list(Installation, "/app/installations", pages=_MOST_PAGES):
            if not installation.suspended_at:
                api = self._as(installation, {"permissions": {"metadata": "read"}})
                async with closing(Client(api, "of the App")) as client:
                    path = "/installation/repositories"
                    found += await client.list(wire.Repository, path, field="repositories", pages=_MOST_PAGES)
        return found

    def deliveries(self) -> AsyncIterator[Sent]:
        """Newest first."""
        return self._client.each(Sent, "/app/hook/deliveries", pages=_MOST_PAGES)

    async def redeliver(self, sent: Sent) -> None:
        await self._client.send("POST", f"/app/hook/deliveries/{sent.id}/attempts")

    async def close(self) -> None:
        await self._client.close()

    def _as(self, installation: Installation, scope: Mapping[str, object]) -> Api:
        pace = self._api.pace and replace(self._api.pace, account=f"{self._api.url}/{installation.id}")
        return replace(self._api, token=_InstallationToken(self._client, self._api, installation.id, scope), pace=pace)


class _Assertion(Token):
    def __init__(self, app: App) -> None:
        super().__init__("")
        self._app = app

    async def get(self) -> str:
        import jwt

        # GitHub allows ten minutes, by its own clock.
        claims = {"iat": int(time.time()) - 60, "exp": int(time.time()) + 480, "iss": self._app.id}
        self.value = jwt.encode(claims, _private_key(self._app.key), "RS256")
        return self.value


class _InstallationToken(Token):
    def __init__(self, app: Client, api: Api, installation: int, scope: Mapping[str, object]) -> None:
        super().__init__("")
        self._app, self._api = app, api
        self._path, self._scope = f"/app/installations/{installation}/access_tokens", scope
        self._renew_at = 0.0

    async def get(self) -> str:
        if time.monotonic() >= self._renew_at:
            minted = await self._app.call(_Minted, "POST", self._path, body=self._scope)
            life = minted.expires_at.timestamp() - time.time()
            self.value, self._renew_at = minted.token, time.monotonic() + max(life - _RENEWAL_SECONDS, life / 2)
        return self.value

    def renew(self) -> bool:
        self._renew_at = 0
        return True

    async def close(self) -> None:
        """It would expire by itself, so a failure is no matter."""
        if value := self.value:
            self.value, self._renew_at = "", 0
            api = replace(self._api, token=Token(value), pace=None, before_write=None)
            with suppress(OvernightError):
                async with closing(Client(api, "")) as client:
                    await client.send("DELETE", "/installation/token")
        await self._app.close()


@cache
def _private_key(pem: str) -> Any:
    """Checking a key takes a tenth of a second."""
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    with suppress(ValueError, TypeError):
        if isinstance(key := load_pem_private_key(pem.encode(), None), RSAPrivateKey):
            return key
    raise InputError("invalid_setting", "OVERNIGHT_GITHUB_APP_KEY is no RSA key. Give the .pem file from GitHub.")
