"""Searching all of an agent's conversations. It scans them in SQL, so steps pay nothing for an index."""

import json
import math
import re
from collections.abc import Mapping

from sqlalchemy import ColumnElement, case, literal, or_
from sqlmodel import Session, col, func, select

from overnight.agent.transcript import decode
from overnight.models.types import Message, Reply, ToolCall, ToolResult
from overnight.store import tables
from overnight.text import headline

MAX_HITS = 8
MAX_TERMS = 16
EXCERPT_CHARACTERS = 700
_CANDIDATES = 200
_OWN_TOOL = "recall"


def search(session: Session, agent_id: str, query: str) -> list[str]:
    """Excerpts, best first: rare words count most, the whole phrase more, and newer breaks a tie."""
    phrase = query.strip().strip("\"'`")
    terms = list(dict.fromkeys([phrase, *re.findall(r"\w+", phrase)]))[:MAX_TERMS] if phrase else []
    if not terms:
        return []
    table = tables.Message
    own = col(table.agent_id) == agent_id
    matches = [case((_contains(term), 1), else_=0) for term in terms]
    total, *found_in = session.execute(select(func.count()).add_columns(*map(func.sum, matches)).where(own)).one()
    weights = {term: math.log(1 + total / count) for term, count in zip(terms, found_in, strict=True) if count}
    score = sum((match * weights.get(term, 0.0) for term, match in zip(terms, matches, strict=True)), literal(0.0))
    order = (score.desc(), col(table.conversation).desc(), col(table.position).desc())
    rows = session.exec(select(table).where(own, score > 0).order_by(*order).limit(_CANDIDATES))

    # A stored body also holds JSON's own words and the provider's, so the text has the last say.
    scored = [(_excerpt(_text(decode(row.body).message), weights), row) for row in rows]
    best: dict[str, tables.Message] = {}
    for (worth, excerpt), row in sorted(scored, key=lambda each: -each[0][0]):
        if worth and len(best) < MAX_HITS:
            best.setdefault(excerpt, row)
    return [f"{_heading(session, row)}\n{excerpt}" for excerpt, row in best.items()]


def entry(session: Session, agent_id: str, conversation: int, position: int) -> str | None:
    row = session.get(tables.Message, (agent_id, conversation, position))
    return f"{_heading(session, row)}\n{_text(decode(row.body).message)}" if row else None


def describe(call: ToolCall, limit: int) -> str:
    """One line."""
    arguments = call.arguments or {}
    main = arguments.get("command") or arguments.get("path") or next(iter(arguments.values()), "")
    return headline(" ".join(f"{call.name}: {main}".split()), limit)


def _contains(term: str) -> ColumnElement[bool]:
    # SQLite ignores case only in ASCII.
    forms = {term.lower()} if term.isascii() else {term, term.lower(), term.upper(), term.capitalize()}
    stored = (json.dumps(form, ensure_ascii=False)[1:-1] for form in forms)
    return or_(*(col(tables.Message.body).ilike(_pattern(form), escape="/") for form in stored))


def _pattern(text: str) -> str:
    return "%" + re.sub(r"[/%_]", r"/\g<0>", text) + "%"


def _text(message: Message) -> str:
    """Earlier searches are left out: they would match every repeat of themselves."""
    if isinstance(message, Reply):
        calls = [call for call in message.calls if call.name != _OWN_TOOL]
        lines = [f"{call.name} {name}: {value}" for call in calls for name, value in (call.arguments or {}).items()]
        return "\n".join([message.text, *lines]).strip()
    return "" if isinstance(message, ToolResult) and message.name == _OWN_TOOL else message.text


def _excerpt(text: str, weights: Mapping[str, float]) -> tuple[float, str]:
    """How well a text matches, and its part around the rarest match."""
    # A pattern that ignores case would compare a term anew at each character.
    folded = _folded(text)
    found = {term: place for term in weights if (place := folded.find(_folded(term))) >= 0}
    if not found:
        return 0, ""
    start = max(found[max(found, key=weights.__getitem__)] - EXCERPT_CHARACTERS // 3, 0)
    end = start + EXCERPT_CHARACTERS
    excerpt = ("…" if start else "") + text[start:end].strip() + ("…" if end < len(text) else "")
    return sum(weights[term] for term in found), excerpt


def _folded(text: str) -> str:
    """In one case, with every character in its place, though the capital of `ß` is `SS`."""
    if text.isascii():
        return text.upper()
    lower = {ord(each): each.lower()[0] for each in set(text)}
    return text.translate({code: each.upper() if len(each.upper()) == 1 else each for code, each in lower.items()})


def _heading(session: Session, row: tables.Message) -> str:
    message = decode(row.body).message
    place = f"#{row.conversation}.{row.position}"
    if not isinstance(message, ToolResult):
        return f"{place} ({'you' if isinstance(message, Reply) else 'said to you'})"
    for position in reversed(range(row.position)):
        earlier = decode(session.get_one(tables.Message, (row.agent_id, row.conversation, position)).body).message
        if isinstance(earlier, Reply):
            calls = [describe(call, 120) for call in earlier.calls if call.id == message.call_id]
            return f"{place} (result of {''.join(calls)})"
    return place
