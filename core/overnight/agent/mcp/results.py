"""A tool's result as text, and at most one picture."""

import base64
import json

from overnight.agent.mcp.link import Json
from overnight.agent.tools import pictures
from overnight.models.types import Picture


def read(result: Json, *, sees_images: bool) -> tuple[str, Picture | None]:
    """Takes whatever JSON a server sent."""
    content = result.get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    parts: list[str] = []
    picture, tried = None, False
    for block in blocks:
        if block.get("type") != "image":
            parts.append(_text(block))
        elif not sees_images:
            parts.append("[An image. This model is not set up to see images.]")
        elif tried:
            parts.append("[Another image. Only the first is shown: ask for one at a time.]")
        else:
            (picture, note), tried = _picture(block), True
            parts.append(note)
    # A server that sends both repeats the one in the other.
    if result.get("structuredContent") is not None and not any(block.get("type") == "text" for block in blocks):
        parts.append(json.dumps(result["structuredContent"], ensure_ascii=False))
    text = "\n".join(parts)
    return text if text.strip() else "[No output.]", picture


def _text(block: Json) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "resource", "resource": {"uri": str(uri), "text": str(text)}}:
            return f"[{uri}]\n{text}"
        case {"type": "resource", "resource": {"uri": str(uri)}}:
            return f"[{uri} is binary and cannot be shown.]"
        case {"type": "resource_link", "uri": str(uri)}:
            return f"[A link to {uri}] {block.get('description') or block.get('name') or ''}".strip()
        case {"type": "audio"}:
            return "[A sound, which cannot be played.]"
    return "[Content of a kind that cannot be shown.]"


def _picture(block: Json) -> tuple[Picture | None, str]:
    try:
        data = base64.b64decode(str(block.get("data")))
    except ValueError:
        data = b""
    try:
        picture, size = pictures.prepare(data)
    except ValueError as error:
        return None, f"[An image that cannot be shown: {error}.]"
    return picture, f"[An image of {size}.]"
