"""Making an installation's GitHub App: a link to a page, whose form goes to GitHub, which sends the person back."""

import base64
import re
import secrets
import time
from dataclasses import dataclass, replace
from urllib.parse import quote, urlsplit

from pydantic import BaseModel

from overnight.errors import ConflictError, InputError
from overnight.forge import app
from overnight.forge.hosts import Site
from overnight.forge.rest import MissingError, Token
from overnight.runs.platform import Platform
from overnight.store import audit
from overnight.store.tables import GithubApp

LINK_SECONDS = 3600
"""As long as GitHub gives."""
_PURPOSE = "a new GitHub App"


class Wish(BaseModel):
    by: str
    organization: str | None
    name: str
    base_url: str
    """Where the person's browser reaches us."""
    hook_url: str | None
    made_at: float


@dataclass(frozen=True)
class Form:
    action: str
    manifest: dict[str, object]


async def begin(
    platform: Platform, by: str, organization: str | None, base_url: str, *, may_replace: bool
) -> tuple[str, Wish]:
    """Returns the state, which is as good as a key for this one purpose."""
    settings = platform.settings
    if settings.github_app_id:
        raise ConflictError("app_exists", "OVERNIGHT_GITHUB_APP_ID names an App already. Unset it to make another.")
    if not may_replace and await platform.forges.app(_site(platform)):
        raise ConflictError("app_exists", "This installation has a GitHub App. To make another, add --replace.")
    public = settings.public_url
    is_reachable = public and urlsplit(public).hostname != "localhost"
    wish = Wish(
        by=by,
        organization=organization,
        name=f"Overnight {organization or secrets.token_hex(3)}"[:34],
        base_url=(public or base_url).rstrip("/"),
        hook_url=f"{public}/webhooks/github" if is_reachable else None,
        made_at=time.time(),
    )
    sealed = await platform.keyring.seal(wish.model_dump_json().encode(), _PURPOSE)
    return base64.urlsafe_b64encode(sealed).decode().rstrip("="), wish


async def form(platform: Platform, state: str) -> Form:
    wish = await _open(platform, state)
    owner = f"/organizations/{wish.organization}" if wish.organization else ""
    manifest = app.manifest(wish.name, wish.base_url, f"{wish.base_url}/github/app/created", wish.hook_url)
    return Form(f"{_site(platform).address}{owner}/settings/apps/new?state={quote(state)}", manifest)


async def complete(platform: Platform, state: str, code: str) -> str:
    """Returns the page on which the App is installed."""
    wish, site = await _open(platform, state), _site(platform)
    if not re.fullmatch(r"[\w-]{1,200}", code, re.ASCII):
        raise _spent()
    try:
        made = await app.convert(replace(site.api, token=Token("")), code)
    except MissingError:
        raise _spent() from None
    await platform.forges.keep_app(site, made, has_hook=wish.hook_url is not None, by=wish.by)
    await platform.database.write(lambda session: audit.add(session, wish.by, "link", "create_github_app", made.slug))
    return f"{made.html_url}/installations/new"


async def _open(platform: Platform, state: str) -> Wish:
    try:
        opened = await platform.keyring.unseal(base64.urlsafe_b64decode(state + "=="), _PURPOSE)
    except ValueError:
        opened = None
    if not opened:
        raise _spent()
    wish = Wish.model_validate_json(opened)
    current = await platform.database.read(lambda session: session.get(GithubApp, _site(platform).address))
    if time.time() > wish.made_at + LINK_SECONDS or (current and current.created_at.timestamp() > wish.made_at):
        raise _spent()
    return wish


def _site(platform: Platform) -> Site:
    site = platform.forges.site("github")
    assert site, "GitHub always has an address"
    return site


def _spent() -> InputError:
    return InputError(
        "link_expired", "This link is wrong, used, or over an hour old. Run `overnight github-app` again."
    )
