"""Routes for reading the audit log."""

import csv
import io
import json
from collections.abc import AsyncIterator
from datetime import datetime
from functools import partial
from typing import Any, Literal

from fastapi import Request
from fastapi.responses import StreamingResponse

from overnight.schema import Schema
from overnight.store import audit
from overnight_api import auditing
from overnight_api.auth import ThePlatform
from overnight_api.routing import admin_router
from overnight_api.schemas import Items, PageLimit, items_of

_BATCH = 1000
_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}

router = admin_router("audit")


class Entry(Schema):
    id: str
    at: datetime
    actor: str
    via: str
    action: str
    target: str
    allowed: bool
    details: dict[str, Any]
    address: str | None


@router.get("/audit")
async def list_audit(
    platform: ThePlatform, limit: PageLimit = 20, cursor: str | None = None, actor: str | None = None
) -> Items[Entry]:
    """Newest first."""
    page = await platform.database.read(lambda session: audit.page(session, limit, cursor, actor))
    return items_of(page, lambda row: Entry(**row.model_dump()))


@router.get(
    "/audit/export",
    response_class=StreamingResponse,
    responses={200: {"content": {kind: {} for kind in _TYPES.values()}}},
)
async def export_audit(
    request: Request, platform: ThePlatform, format: Literal["csv", "jsonl"] = "csv"
) -> StreamingResponse:
    """All of it, newest first."""

    async def lines() -> AsyncIterator[str]:
        yield _as_csv(list(Entry.model_fields)) if format == "csv" else ""
        cursor, more = None, True
        while more:
            page = await platform.database.read(partial(audit.page, limit=_BATCH, cursor=cursor))
            entries = [Entry(**row.model_dump()).model_dump(mode="json") for row in page.items]
            yield "".join(
                _as_csv(list(each.values())) if format == "csv" else json.dumps(each) + "\n" for each in entries
            )
            cursor, more = page.next_cursor, page.next_cursor is not None

    auditing.note(request, format=format)
    headers = {"Content-Disposition": f'attachment; filename="audit.{format}"'}
    return StreamingResponse(lines(), headers=headers, media_type=_TYPES[format])


def _as_csv(values: list[Any]) -> str:
    cells = ["" if each is None else each if isinstance(each, str) else json.dumps(each) for each in values]
    line = io.StringIO()
    # A spreadsheet would run these as formulas.
    csv.writer(line).writerow(f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell for cell in cells)
    return line.getvalue()
