"""What `overnight doctor` looks at."""

import asyncio
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlmodel import select

from overnight import programs
from overnight.closing import closing
from overnight.contracts import TASK_QUEUE, TRAINING_QUEUE
from overnight.errors import InputError, OvernightError
from overnight.forge.access import check_token
from overnight.forge.app import AppClient
from overnight.forge.hosts import sites
from overnight.index.encoders.choice import encoders_for
from overnight.models.catalog import check_jobs, check_model, open_model, settings_of
from overnight.models.jobs import CONVERSATIONS, model_for
from overnight.models.probe import probe_in_time
from overnight.runs import platform as platforms
from overnight.runs.learning.weights import terms, training
from overnight.runs.learning.weights.rounds import NO_TRAINER
from overnight.settings import Settings, load
from overnight.store.blobs import check_blobs, open_blobs
from overnight.store.database import Database
from overnight.store.keyring import Keyring
from overnight.store.tables import DataKey
from overnight.text import count
from overnight.workspace.git import git
from overnight_cli.client import ON_THE_SERVER, connected
from overnight_cli.stack.home import Home
from overnight_cli.stack.scratch import scratch_sandboxes
from overnight_cli.stack.temporal import DevServer
from overnight_cli.stack.worker import connect, serving
from overnight_cli.terminal import waiting

OLDEST_GIT = (2, 31)
_LEAST_FREE_BYTES = 1024**3


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str


async def diagnose(*, ask_model: bool) -> AsyncIterator[Finding]:
    """Each finding as it is made, since every server that is down takes its time to show it."""
    try:
        settings = load()
    except OvernightError as error:
        yield Finding("settings", False, error.message)
        return
    checks: dict[str, Callable[[Settings], Awaitable[str]]] = (
        {"server": _server}
        if settings.url
        else {
            "home": _home,
            "database": _database,
            "blobs": _blobs,
            **({"redis": _redis} if settings.redis_url else {}),
            "git": _git,
            "sandbox": _sandbox,
            "temporal": _temporal,
            "model": partial(_model, ask=ask_model),
            **({"weights": _weights, "trainer": _trainer} if settings.weights_base else {}),
            "forges": partial(_forges, ask=ask_model),
            **(
                {"sign-in": partial(_sign_in, ask=ask_model)} if settings.oidc_issuer or settings.oidc_client_id else {}
            ),
        }
    )
    for name, check in checks.items():
        with waiting() as show:
            show(f"Checking {name}")
            try:
                finding = Finding(name, True, await check(settings))
            except OvernightError as error:
                finding = Finding(name, False, error.message)
        yield finding


async def _server(settings: Settings) -> str:
    with connected(settings=settings) as client:
        accepts = f"{settings.url} accepts the key {client.json('GET', '/me')['apiKeyName']!r}"
        installation = client.json("GET", "/installation")
    if problem := installation.get("modelProblem"):
        raise InputError("invalid_model", f"{accepts}, but no run can start there. {problem} ({ON_THE_SERVER})")
    return f"{accepts}, and uses {installation['model']}"


async def _home(settings: Settings) -> str:
    free = shutil.disk_usage(Home(settings.home).folder).free
    if free < _LEAST_FREE_BYTES:
        raise InputError("disk_full", f"{settings.home} has under 1 GB free. Make room, or set OVERNIGHT_HOME.")
    return f"{settings.home}, {free / 1024**3:.0f} GB free"


async def _database(settings: Settings) -> str:
    Home(settings.home)
    database = Database.of(settings)
    try:
        if not await asyncio.to_thread(database.is_migrated):
            return (
                f"{database.name} opens; `overnight migrate`, or the embedded stack, will bring its tables up to date"
            )
        keys = await database.read(lambda session: session.exec(select(DataKey)).all())
        Keyring(database, settings).require_readable(keys)
    finally:
        database.close()
    return f"{database.name} opens, and the secret key fits"


async def _redis(settings: Settings) -> str:
    from overnight.store.redis_bus import RedisBus

    return f"{await RedisBus(settings.redis_url.get_secret_value() if settings.redis_url else '').check()} answers"


async def _blobs(settings: Settings) -> str:
    blobs = open_blobs(settings)
    await check_blobs(blobs)
    return f"{blobs.name} stores, lists and deletes"


async def _git(_: Settings) -> str:
    version = (await git(Path("/"), "version")).decode().strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise InputError("git_too_old", f"{version} is too old. Install {'.'.join(map(str, OLDEST_GIT))} or newer.")
    return version


async def _sandbox(settings: Settings) -> str:
    async with scratch_sandboxes(settings, with_hosts=False) as (sandboxes, _):
        await sandboxes.check()
    if settings.sandbox != "kubernetes":
        return f"{settings.sandbox} starts"
    confined = getattr(sandboxes, "is_confined", False)
    policy = "enforced" if confined else "NOT enforced, which OVERNIGHT_WAIVE_NETWORK_POLICY accepts"
    return f"a pod starts in {settings.sandbox_namespace} and reaches the egress proxy; NetworkPolicy is {policy}"


async def _temporal(settings: Settings) -> str:
    if settings.temporal_address:
        heard = await serving(await connect(settings, settings.temporal_address), TASK_QUEUE)
        return f"{settings.temporal_address} answers, and has lately heard from {count(len(heard), 'worker')}"
    program = await programs.provide(programs.TEMPORAL, settings.cache)
    with tempfile.TemporaryDirectory() as scratch:
        server = DevServer(program, Path(scratch, "temporal.db"), Home(settings.home).log.with_name("doctor.log"))
        try:
            await connect(settings, await server.start())
        finally:
            await server.stop()
    return f"{program} starts"


async def _with_stored_model(settings: Settings) -> Settings:
    Home(settings.home)
    async with platforms.connected(settings, embedded=True) as platform:
        with suppress(OvernightError):  # The check of the database says what is wrong with that.
            if await asyncio.to_thread(platform.database.is_migrated):
                await platform.refresh()
        return platform.settings


async def _model(settings: Settings, ask: bool) -> str:
    settings = await _with_stored_model(settings)
    check_jobs(settings)
    encoders_for(settings)
    names = dict.fromkeys(check_model(model_for(settings, purpose), settings) for purpose in CONVERSATIONS)
    return "; ".join([await _one_model(name, settings, ask) for name in names])


async def _one_model(name: str, settings: Settings, ask: bool) -> str:
    async with closing(await open_model(name, settings_of(name, settings))) as model:
        if ask and (problem := await probe_in_time(model)):
            raise InputError("invalid_model", problem)
        price = "" if model.cost_ceiling(1) is not None else "; its price is unknown, so runs are capped by tokens"
        return f"{name} {'calls tools' if ask else 'is set'}{price}"


async def _weights(settings: Settings) -> str:
    settings = await _with_stored_model(settings)
    await terms.server(settings).check()
    return f"{settings.weights_server} serves {terms.model(settings)}; adapters go in {settings.weights_folder}"


async def _trainer(settings: Settings) -> str:
    if not settings.temporal_address:
        terms.template(settings)
        await training.require_libraries(settings)
        return "the embedded stack trains, and has the libraries"
    if not (trainers := await serving(await connect(settings, settings.temporal_address), TRAINING_QUEUE)):
        raise InputError("no_trainer", f"Weights are on, and nothing serves the queue {TRAINING_QUEUE}. {NO_TRAINER}")
    return f"{TRAINING_QUEUE} is served by {', '.join(trainers)}"


async def _forges(settings: Settings, ask: bool) -> str:
    if bool(settings.gitea_url) != bool(settings.gitea_token):
        raise InputError("integration_not_connected", "Gitea needs both GITEA_URL and GITEA_TOKEN. Set the other.")
    Home(settings.home)
    async with platforms.connected(settings, embedded=True) as platform:
        forges, said = platform.forges, []
        is_migrated = await asyncio.to_thread(platform.database.is_migrated)
        for site in sites(settings):
            app = await forges.app(site) if is_migrated or settings.github_app_id else None
            if ask and app:
                async with closing(AppClient(site.api, app)) as client:
                    said.append(f"{site.address} knows the App {(await client.describe()).slug}")
            elif ask and site.has_token:
                await check_token(site)
                said.append(f"the token is known to {site.address}")
            elif app or site.has_token:
                said.append(f"{'an App' if app else 'a token'} is set for {site.address}")
    if said:
        return f"{', and '.join(said)}; each run checks its access first"
    return (
        "none, so runs publish branches only; for pull requests run `overnight github-app`, "
        "or set GITHUB_TOKEN, or GITEA_URL and GITEA_TOKEN"
    )


async def _sign_in(settings: Settings, ask: bool) -> str:
    from overnight_api.team import providers

    settings.require("sign-in through OIDC", "oidc_issuer", "oidc_client_id")
    provider = providers.oidc(settings)
    assert provider, "both of its settings are there"
    callback = f"{settings.public_url or 'SERVER'}/auth/oidc/callback"
    if ask:
        try:
            await provider.begin(callback)
        except providers.ProviderError as error:
            fix = "Check OVERNIGHT_OIDC_ISSUER. A private certificate authority goes in SSL_CERT_FILE."
            raise InputError("invalid_setting", f"{provider.address} is no usable provider ({error}). {fix}") from None
    return f"{provider.address} {'answers' if ask else 'is set'}; its client must allow the redirect to {callback}"
