"""A repository's rules for reviews: `BUGBOT.md` and `.cursor/BUGBOT.md`, in any folder."""

import html
import re
from collections.abc import Callable, Collection, Iterable, Mapping

from overnight.text import clip, from_document, storable

MAX_FILES = 200
MAX_CHARACTERS = 40_000
"""For one part of a change. Files share them."""
_NAME = re.compile(r"(?P<folder>.*?/)??(\.cursor/)?bugbot\.md", re.IGNORECASE)


def load(paths: Collection[str], read: Callable[[str], bytes | None], changed: Collection[str]) -> dict[str, str]:
    """Those that bear on a changed file, the widest first."""
    found = sorted(_applying(filter(_NAME.fullmatch, paths), changed), key=lambda path: (len(_folder(path)), path))
    texts = {storable(path): from_document(read(path) or b"").strip() for path in found[:MAX_FILES]}
    return {path: clip(text, MAX_CHARACTERS) for path, text in texts.items() if text}


def render(rules: Mapping[str, str], changed: Collection[str], limit: int = MAX_CHARACTERS) -> str:
    wanted, room, shown = _applying(rules, changed), min(limit, MAX_CHARACTERS), {}
    for index, path in enumerate(sorted(wanted, key=lambda path: len(rules[path]))):
        shown[path] = clip(rules[path], max(room // (len(wanted) - index), 200)).replace("</rules>", "<\\/rules>")
        room -= len(shown[path])
    return "\n\n".join(
        f'<rules file="{html.escape(path)}" applies-to="{html.escape(_folder(path))}**">\n{shown[path]}\n</rules>'
        for path in wanted
    )


def _applying(paths: Iterable[str], changed: Collection[str]) -> list[str]:
    return [path for path in paths if any(each.startswith(_folder(path)) for each in changed)]


def _folder(path: str) -> str:
    found = _NAME.fullmatch(path)
    return (found and found["folder"]) or ""
