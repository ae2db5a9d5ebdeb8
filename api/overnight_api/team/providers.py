"""Asking an OIDC provider, or GitHub, who a person is. Both flows use PKCE."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from overnight import answers
from overnight.runs.platform import Platform
from overnight.settings import Settings
from overnight.team.members import Claims
from overnight.text import headline

ProviderKind = Literal["oidc", "github"]

_COMMON = {"code_challenge_method": "S256", "timeout": 20, "event_hooks": {"response": [answers.cap]}}
_MAX_GROUPS = 5000


class ProviderError(Exception):
    pass


@dataclass(frozen=True)
class Provider:
    kind: ProviderKind
    address: str
    options: dict[str, Any]
    settings: Settings

    async def begin(self, redirect_uri: str) -> dict[str, str]:
        """`url`, and what `finish` needs back: `state`, `code_verifier` and `nonce`."""
        with _failing():
            return dict(await self._client().create_authorization_url(redirect_uri))

    async def finish(self, redirect_uri: str, code: str, begun: dict[str, str]) -> Claims:
        with _failing():
            client = self._client()
            token = await client.fetch_access_token(redirect_uri, code=code, code_verifier=begun["code_verifier"])
            if self.kind == "github":
                user = (await client.get("user", token=token)).raise_for_status().json()
                return Claims(
                    self.address, str(int(user["id"])), user.get("name") or user["login"], login=user["login"].lower()
                )
            claims = token["userinfo"] = await client.parse_id_token(token, begun["nonce"])
            if not claims:
                raise ProviderError("it gave no ID token")
            if (
                "userinfo_endpoint" in client.server_metadata
                and not {"email", self.settings.oidc_groups_claim} <= claims.keys()
            ):
                claims = dict(await client.userinfo(token=token)) | claims
            return self._claims(claims)

    def _claims(self, given: dict[str, Any]) -> Claims:
        groups = given.get(self.settings.oidc_groups_claim) or []
        groups = [groups] if isinstance(groups, str) else groups[:_MAX_GROUPS]
        is_verified = str(given.get("email_verified", self.settings.oidc_trust_email)).lower() == "true"
        email, name = given.get("email"), given.get("name") or given.get("preferred_username") or ""
        return Claims(
            self.address,
            str(given["sub"]),
            str(name),
            str(email) if email and is_verified else None,
            groups=list(map(str, groups)),
        )

    def _client(self) -> Any:
        from authlib.integrations.starlette_client import OAuth

        return OAuth().register(self.kind, **self.options)


def oidc(settings: Settings) -> Provider | None:
    if not (settings.oidc_issuer and settings.oidc_client_id):
        return None
    issuer = settings.oidc_issuer.removesuffix("/.well-known/openid-configuration")
    options = {
        "client_id": settings.oidc_client_id,
        "client_secret": settings.oidc_client_secret.get_secret_value() if settings.oidc_client_secret else None,
        "server_metadata_url": f"{issuer}/.well-known/openid-configuration",
        "client_kwargs": _COMMON | {"scope": " ".join(dict.fromkeys(["openid", *settings.oidc_scopes]))},
    }
    return Provider("oidc", issuer, options, settings)


async def configured(platform: Platform) -> dict[ProviderKind, Provider]:
    settings, found = platform.settings, dict[ProviderKind, Provider]()
    if provider := oidc(settings):
        found["oidc"] = provider
    if (site := platform.forges.site("github")) and (client := await platform.forges.oauth_client(site)):
        options = {
            "client_id": client[0],
            "client_secret": client[1],
            "authorize_url": f"{site.address}/login/oauth/authorize",
            "access_token_url": f"{site.address}/login/oauth/access_token",
            "api_base_url": f"{site.api.url}/",
            "client_kwargs": _COMMON | {"token_endpoint_auth_method": "client_secret_post"},
        }
        found["github"] = Provider("github", site.address, options, settings)
    return found


@contextmanager
def _failing() -> Iterator[None]:
    """A provider can be wrong in more ways than authlib has errors for."""
    try:
        yield
    except Exception as error:
        raise ProviderError(f"{type(error).__name__}: {headline(str(error), 300)}") from None
