"""A run's searches: its agent's, and the one for its first prompt. The index's libraries are loaded on first use."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace

import structlog

from overnight.errors import InputError, OvernightError
from overnight.index.hits import Found, listing
from overnight.models.metering import Meter
from overnight.runs.job import Job
from overnight.runs.platform import Platform
from overnight.runs.search.meters import RunMeter, TeamMeter
from overnight.sandbox.types import Sandbox
from overnight.store import inbox, indexed

_PATIENCE_SECONDS = 0.25
_SEARCH_SECONDS = 120
_TASK_CHARACTERS = 20_000
_HINT_LINES = 3
_HINT_CHARACTERS = 500
_TAG = re.compile(r"(?m)^</?\w[^>\n]*>$")

log = structlog.get_logger(__name__)


async def search(job: Job, sandbox: Sandbox | None, query: str, under: str, limit: int) -> Found:
    library = await job.platform.library()
    from overnight.index import overlay, trees
    from overnight.index.encoders.choice import Encoders, encoders_for

    try:
        encoders = encoders_for(job.settings, RunMeter(job.ledger), job.ledger.redactor)
    except InputError as error:
        # The agent could do nothing about it.
        log.warning("an agent searches by words only", reason=error.message)
        encoders = Encoders()
    start = await trees.of_commit(job.mirror.folder, job.run.start_commit)
    tree = await overlay.with_edits(sandbox, start, job.ledger.redactor) if sandbox else start
    tree = tree.ruled_by(await trees.of_commit(job.mirror.folder, job.trusted_commit))
    index = library.of(job.agent.repository)
    # It goes on, so that a later search finds the index ready.
    searching = job.platform.in_background(index.search(tree, query, encoders, limit=limit, under=under))
    if not (await asyncio.wait([searching], timeout=_SEARCH_SECONDS))[0]:
        raise OvernightError("index_behind", "The index is still being built.")
    found = searching.result()
    if found.is_behind:
        job.platform.in_background(library.prepare(encoders))
    # The errand embeds with the server's model, and not with one that the run's shell named.
    await _note_use(job, is_behind=found.is_behind and job.settings.embed_model == job.platform.settings.embed_model)
    return found


async def preload_hints(platform: Platform) -> None:
    """Load what a server's first run would wait for. Downloads nothing, and asks no model that costs money."""
    if not platform.settings.search_hints:
        return
    await platform.library()
    from overnight.index.encoders.choice import encoders_for
    from overnight.index.encoders.static import StaticEmbedder

    # The first search meets the same fault, and reports it.
    with suppress(OvernightError):
        for embedder in encoders_for(platform.settings).embedders[:1]:
            if isinstance(embedder, StaticEmbedder) and embedder.is_ready():
                await embedder.embed(["word"], Meter())


def begin_hints(job: Job) -> asyncio.Task[str] | None:
    """Beside set-up. It goes on if the run does not wait for it, so that the agent's first search finds an index."""
    return job.platform.in_background(_hints(job)) if job.settings.search_hints else None


async def hints(begun: asyncio.Task[str] | None) -> str:
    with suppress(TimeoutError):
        return await asyncio.wait_for(asyncio.shield(begun), _PATIENCE_SECONDS) if begun else ""
    return ""


async def _hints(job: Job) -> str:
    try:
        library, count = await job.platform.library(), job.settings.search_hints
        from overnight.index import trees
        from overnight.index.encoders.choice import encoders_for

        # It may outlive the attempt, after which nothing can be charged to the run.
        meter = TeamMeter(job.platform.database, job.agent.repository, job.run.started_by)
        encoders = replace(encoders_for(job.settings, meter, job.ledger.redactor), rerankers=())
        task = job.ledger.redactor.text(await _task(job))[:_TASK_CHARACTERS]
        tree = await trees.of_commit(job.mirror.folder, job.run.start_commit)
        tree = tree.ruled_by(await trees.of_commit(job.mirror.folder, job.trusted_commit))
        found = await library.of(job.agent.repository).search(tree, task, encoders, limit=count)
        await _note_use(job, is_behind=False)
        hits = found.hits if found.has_words else []
        return listing(hits, task, _HINT_LINES, count * _HINT_CHARACTERS, job.ledger.redactor.text)
    except Exception as error:
        log.warning("the first prompt goes without search results", error=repr(error))
        return ""


async def _task(job: Job) -> str:
    """A request on a forge may be only "fix this", so the issue that came with it goes first."""
    inputs = await job.platform.database.read(lambda session: inbox.unread(session, job.agent.id))
    background = [_TAG.sub("", each.context)[: _TASK_CHARACTERS // 2] for each in inputs]
    return "\n".join([*background, job.run.prompt]).strip()


async def _note_use(job: Job, *, is_behind: bool) -> None:
    repository, url = job.agent.repository, job.agent.repo_url
    await job.platform.database.write(lambda session: indexed.note_use(session, repository, url, is_behind=is_behind))
