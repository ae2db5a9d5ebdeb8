"""A repository's template for pull requests."""

import re
from collections.abc import Collection

from overnight.text import clip, from_document
from overnight.workspace.mirror import Read

MAX_CHARACTERS = 6000
_FOLDERS = (".github/", ".gitea/", "", "docs/")
_NAME = re.compile(r"(?P<folder>(?:[^/]+/)?)pull_request_template(?:\.md|\.txt)?", re.IGNORECASE)


def load_template(paths: Collection[str], read: Read) -> str:
    found = {match["folder"].lower(): path for path in paths if (match := _NAME.fullmatch(path))}
    path = next((found[folder] for folder in _FOLDERS if folder in found), None)
    return clip(from_document(read(path) or b"").strip(), MAX_CHARACTERS) if path else ""
