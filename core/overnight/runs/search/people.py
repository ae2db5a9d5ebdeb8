"""A person's search of a repository, at a ref."""

import time

from overnight.errors import ForbiddenError
from overnight.index import query
from overnight.index.hits import Found
from overnight.runs import starting
from overnight.runs.platform import Platform
from overnight.runs.search import upkeep
from overnight.runs.search.meters import TeamMeter
from overnight.runs.submission import Caller, permitted
from overnight.store import indexed, queries

_FETCH_SECONDS = 30
"""A remote is asked for a ref no more often, however quickly people search."""


async def search(
    platform: Platform,
    caller: Caller,
    repo: str,
    ref: str | None,
    text: str,
    under: str,
    limit: int,
    *,
    may_begin: bool,
) -> tuple[str, Found]:
    """Also returns the commit that was searched. `may_begin`: they may cause a first fetch, and embedding."""
    query.check(text)
    settings = platform.settings.overridden(caller.overrides)
    location, library = await permitted(platform, settings, repo, caller), await platform.library()
    from overnight.index import trees
    from overnight.index.encoders.choice import encoders_for

    name, database = location.identity, platform.database
    if not (
        may_begin or await database.read(lambda s: bool(indexed.url_of(s, name)) or name in queries.repositories(s))
    ):
        raise ForbiddenError(
            "role_forbidden", "Nobody has used this repository here yet. A member must search it first."
        )
    encoders = encoders_for(settings, TeamMeter(database, name, caller.name), await upkeep.redactor_for(platform, name))
    await upkeep.sweep(platform)
    library.tips = {key: tip for key, tip in library.tips.items() if time.monotonic() - tip[0] < _FETCH_SECONDS}
    if tip := library.tips.get((location.url, ref)):
        commit = tip[1]
    else:
        commit = (await starting.find(platform, settings, location, starting.Source(ref))).commit
        # What a lent token fetched is not for other callers.
        if not (location.is_local or caller.overrides):
            library.tips[location.url, ref] = time.monotonic(), commit
    tree = await trees.of_commit(platform.mirrors.of(location.url).folder, commit)
    found = await library.of(location.identity).search(tree, text, encoders, limit=limit, under=under)
    if found.is_behind:
        platform.in_background(library.prepare(encoders))
    await platform.database.write(
        lambda session: indexed.note_use(session, location.identity, location.url, is_behind=found.is_behind)
    )
    return commit, found
