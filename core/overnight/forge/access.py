"""Reaching a forge with an installation's credentials: its GitHub App where that is installed, else a token."""

import json
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial

from sqlmodel import Session

from overnight.closing import closing
from overnight.errors import InputError
from overnight.forge import wire
from overnight.forge.app import App, AppClient, Registered
from overnight.forge.base import Forge
from overnight.forge.gitea import Gitea
from overnight.forge.github import GitHub, GitHubAsApp
from overnight.forge.hosts import Site, hosted, sites
from overnight.forge.pace import Pace
from overnight.forge.rest import Api, Client
from overnight.settings import Settings
from overnight.store import connections
from overnight.store.database import Database
from overnight.store.keyring import Keyring
from overnight.store.tables import GithubApp

DEFAULT_POLL_SECONDS = 60
NAME_THE_FORGE = "Set GITHUB_URL, or GITEA_URL, to its forge."
_MOST_PAGES_OF_REPOSITORIES = 20


class Forges:
    def __init__(self, settings: Settings, database: Database, keyring: Keyring) -> None:
        self._settings = settings
        self._database = database
        self._keyring = keyring
        self._slugs: dict[str, str] = {}

    async def open(self, repo_url: str, settings: Settings | None = None) -> Forge | None:
        """None means plain git. `settings`: a run's, which may hold another token."""
        if not (place := hosted(repo_url, settings or self._settings)):
            return None
        site, api = place.site, self._paced(place.site)
        if app := await self.app(site):
            async with closing(AppClient(api, app)) as client:
                installed = await client.for_repository(place.name)
            if installed:
                slug = partial(self.slug, site, app)
                return GitHubAsApp(installed, site.address, place.name, git_over_http=place.over_http, slug=slug)
        if not site.has_token:
            return None
        kind = Gitea if site.kind == "gitea" else GitHub
        return kind(api, site.address, place.name, git_over_http=place.over_http)

    async def lack(self, repo_url: str, settings: Settings | None = None) -> str | None:
        """For a repository that `open` gives nothing for: what to do about that, if it is on a known forge."""
        if not (place := hosted(repo_url, settings or self._settings)):
            return None
        if await self.app(place.site):
            return f"Install the GitHub App on {place.name}."
        return "Set GITEA_TOKEN." if place.site.kind == "gitea" else "Set GITHUB_TOKEN, or run `overnight github-app`."

    async def not_connected(self, repo_url: str, settings: Settings | None = None) -> InputError:
        fix = await self.lack(repo_url, settings) or NAME_THE_FORGE
        return InputError("integration_not_connected", f"A pull request needs access to the forge. {fix}")

    async def app(self, site: Site) -> App | None:
        settings = self._settings
        if site.kind != "github" or site.address != settings.github_url:
            return None
        if settings.github_app_id or settings.github_app_key:
            if not (settings.github_app_id and settings.github_app_key):
                message = "A GitHub App needs both OVERNIGHT_GITHUB_APP_ID and OVERNIGHT_GITHUB_APP_KEY. Set the other."
                raise InputError("invalid_setting", message)
            key = settings.github_app_key.get_secret_value()
            return App(settings.github_app_id, key, has_hook=bool(settings.github_webhook_secret))
        if not (row := await self._database.read(lambda session: session.get(GithubApp, site.address))):
            return None
        if not (kept := json.loads(await self._keyring.unseal(row.sealed, connections.APP) or "null")):
            raise InputError("secret_damaged", "The GitHub App's key is damaged. Run `overnight github-app --replace`.")
        client = (kept["client_id"], kept["client_secret"]) if kept["client_secret"] else None
        return App(row.app_id, kept["pem"], row.slug, kept["webhook_secret"], row.has_hook, client)

    async def oauth_client(self, site: Site) -> tuple[str, str] | None:
        """The id and secret with which people sign in."""
        if self._settings.github_client_id and self._settings.github_client_secret:
            return self._settings.github_client_id, self._settings.github_client_secret.get_secret_value()
        return app.oauth_client if (app := await self.app(site)) else None

    async def keep_app(self, site: Site, made: Registered, *, has_hook: bool, by: str) -> None:
        sealed = await self._keyring.seal(made.model_dump_json().encode(), connections.APP)
        row = GithubApp(
            site=site.address, app_id=str(made.id), slug=made.slug, sealed=sealed, has_hook=has_hook, created_by=by
        )

        def store(session: Session) -> None:
            session.merge(row)

        await self._database.write(store)

    def as_app(self, site: Site, app: App) -> AbstractAsyncContextManager[AppClient]:
        return closing(AppClient(self._paced(site), app))

    async def slug(self, site: Site, app: App) -> str:
        if not app.slug and app.id not in self._slugs:
            async with self.as_app(site, app) as client:
                self._slugs[app.id] = (await client.describe()).slug
        return app.slug or self._slugs[app.id]

    def site(self, kind: str) -> Site | None:
        return next((site for site in sites(self._settings) if site.kind == kind), None)

    async def connected(self) -> list[Site]:
        return [site for site in sites(self._settings) if site.has_token or await self.app(site)]

    async def webhook_secrets(self, kind: str) -> list[str]:
        given = self._settings.gitea_webhook_secret if kind == "gitea" else self._settings.github_webhook_secret
        app = await self.app(site) if (site := self.site(kind)) else None
        return list(filter(None, (given.get_secret_value() if given else None, app.webhook_secret if app else None)))

    async def poll_seconds(self, site: Site) -> float:
        """0: the forge is not polled. An App that gets no deliveries has no other way to hear."""
        if self._settings.poll_seconds is not None:
            return self._settings.poll_seconds
        app = await self.app(site)
        return DEFAULT_POLL_SECONDS if app and not app.has_hook else 0

    async def listens(self, site: Site) -> bool:
        return bool(await self.poll_seconds(site) or await self.webhook_secrets(site.kind))

    async def repositories(self, site: Site) -> list[str]:
        """The names of those that the site's token may push to."""
        async with closing(Client(self._paced(site), "at all")) as client:
            listed = await client.list(wire.Repository, "/user/repos", pages=_MOST_PAGES_OF_REPOSITORIES)
        return [each.full_name for each in listed if not each.permissions or each.permissions.push]

    def _paced(self, site: Site) -> Api:
        seconds = self._settings.github_write_seconds if site.kind == "github" else 0
        pace = Pace(self._database, site.api.url, seconds)
        return replace(site.api, pace=pace, before_write=self._database.check_fence)


async def check_token(site: Site) -> None:
    """That the forge answers, and knows the token."""
    async with closing(Client(site.api, "any repository")) as client:
        await client.call(wire.Nothing, "GET", "/version" if site.kind == "gitea" else "/meta")
