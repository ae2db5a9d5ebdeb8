"""The tool for search."""

import asyncio
from pathlib import Path
from typing import Annotated

import structlog
from pydantic import BaseModel, Field

from overnight.errors import OvernightError
from overnight.index import folders
from overnight.index.hits import Found, Hit, excerpt
from overnight.settings import Settings
from overnight.text import clip, storable
from overnight.workspace.location import is_remote
from overnight_cli.client import connected
from overnight_cli.commands.options import address_of

MOST_RESULTS = 50
_SHOWN_LINES = 12
_LONGEST_IN_A_URL = 3900

log = structlog.get_logger(__name__)


class Passage(BaseModel):
    path: str
    start_line: int
    end_line: int
    excerpt: str


class Results(BaseModel):
    results: list[Passage]
    notes: list[str]


class Code:
    def __init__(self, settings: Settings, repo: str) -> None:
        self._settings = settings
        self._repo = repo
        self._updates: dict[Path, asyncio.Task[None]] = {}

    async def search(
        self,
        query: Annotated[str, Field(description="A name, a question, a traceback or a whole issue.")],
        repo: Annotated[str | None, Field(max_length=4096, description="A folder in a repository, or a URL.")] = None,
        ref: Annotated[
            str | None, Field(max_length=255, description="A branch, tag or commit, such as an agent's.")
        ] = None,
        limit: Annotated[int, Field(ge=1, le=MOST_RESULTS)] = 10,
    ) -> Results:
        """Find code by words and by meaning, best first. In a folder, without `ref`, uncommitted edits are included."""
        address = address_of(repo or self._repo)
        if ref or is_remote(address):
            found = await asyncio.to_thread(self._ask_server, address, ref, query, limit)
        else:
            found = await folders.search(self._settings, folder := Path(address), query, limit)
            # Embedding may be paid for, and may send a whole folder away, so a model does not choose which.
            is_own = address == address_of(self._repo)
            if found.is_behind and is_own and (folder not in self._updates or self._updates[folder].done()):
                self._updates[folder] = asyncio.create_task(self._update(folder))
        passages = [
            Passage(
                path=storable(hit.path),
                start_line=hit.start_line,
                end_line=hit.end_line,
                excerpt=excerpt(hit, query, _SHOWN_LINES),
            )
            for hit in found.hits
        ]
        return Results(results=passages, notes=found.notes)

    def _ask_server(self, address: str, ref: str | None, query: str, limit: int) -> Found:
        asked = {"repository": address, "q": clip(query, _LONGEST_IN_A_URL), "limit": limit} | (
            {"ref": ref} if ref else {}
        )
        with connected(settings=self._settings) as client:
            answer = client.json("GET", "/search", params=asked)
        hits = [
            Hit(*(each[name] for name in ("path", "startLine", "endLine", "score", "text")))
            for each in answer["results"]
        ]
        return Found(hits, answer["notes"])

    async def _update(self, folder: Path) -> None:
        """Embeddings fill in behind, for as long as the editor stays."""
        try:
            failures = (await folders.update(self._settings, folder)).failures
        except OvernightError as error:
            failures = [error]
        for failure in failures:
            log.warning("embedding failed", reason=failure.message)
