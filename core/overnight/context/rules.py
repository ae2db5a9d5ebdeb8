"""A repository's instructions for coding agents, as the text that goes in the first prompt."""

import html
import posixpath
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from overnight.context import front_matter
from overnight.text import count, from_document, headline, storable

MOST_FILES = 200
MAX_CHARACTERS = 40_000
DEEPEST_IMPORT = 5

_LONGEST_READ = 1024 * 1024
_GUIDE = re.compile(r"(?P<folder>.*?/)??(agents\.md|(\.claude/)?claude\.md|\.cursorrules)", re.IGNORECASE)
_CURSOR_RULE = re.compile(r"(?=.*\.mdc?\Z)(?P<folder>.*?/)??\.cursor/rules/.+\.mdc?", re.IGNORECASE)
_CODE = re.compile(r"^ *(```|~~~).*?^ *\1|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |\S)+)")
_LISTING = "More rules are in these files. Read each before work that it bears on:"
_GAP = "\n\n"


class _Need(IntEnum):
    """In the order in which rules get room."""

    ALWAYS = 0
    IMPORTED = 1
    SCOPED = 2
    ON_REQUEST = 3


@dataclass(frozen=True)
class _Rule:
    path: str
    need: _Need
    scope: str = ""
    description: str = ""
    text: str = ""

    def section(self, room: int | None = None) -> str:
        """In full, or clipped to `room` characters, or empty if nothing of use would be left."""
        scope = f' applies-to="{html.escape(self.scope)}"' if self.scope else ""
        opening, closing = f'<rules file="{html.escape(self.path)}"{scope}>\n', "\n</rules>"
        text = self.text.replace("</rules>", "<\\/rules>")
        if room is None or len(opening + text + closing) <= room:
            return opening + text + closing
        closing = f"\n[Clipped here. Read {self.path} for the rest before you start.]{closing}"
        text = text[: max(room - len(opening + closing), 0)]
        if (cut := text.rfind("\n")) > len(text) // 2:
            text = text[:cut]
        return opening + text + closing if text else ""

    def entry(self) -> str:
        scope = f" (applies to {headline(self.scope, 200)})" if self.scope else ""
        about = headline(self.description or self.text.lstrip("# "), 300)
        return f"- {self.path}{scope}{f': {about}' if about else ''}"


def load_rules(paths: Collection[str], read: Callable[[str], bytes | None], *, limit: int = MAX_CHARACTERS) -> str:
    """At most `limit` characters, and "" if there are no rules. `paths` are a commit's files."""
    rules = list(_distinct(_gather(paths, read)))
    in_full = [rule.section() for rule in rules if rule.need < _Need.ON_REQUEST]
    text = _GAP.join(filter(None, [*in_full, _listing([rule for rule in rules if rule.need == _Need.ON_REQUEST])]))
    if len(text) > limit:
        # Whatever is left out must at least be named.
        sections = _sections(rules, limit - min(len(_listing(rules)), limit // 5))
        shown = [sections[rule.path] for rule in rules if rule.path in sections]
        room = limit - sum(len(section + _GAP) for section in shown)
        left_out = [rule for rule in rules if rule.path not in sections]
        text = _GAP.join(filter(None, [*shown, _listing(left_out, room)]))
    return storable(text[:limit])


def _gather(paths: Collection[str], read: Callable[[str], bytes | None]) -> Iterator[_Rule]:
    known = set(paths)
    found = sorted(filter(None, map(_recognize, known)), key=_reading_order)
    pending = deque((rule, 0) for rule in found)
    seen = {rule.path for rule in found if not rule.scope}
    for _ in range(MOST_FILES):
        if not pending:
            return
        rule, depth = pending.popleft()
        text = from_document((read(rule.path) or b"")[:_LONGEST_READ]).strip()
        if "\u2400" in text and depth:
            continue
        rule = _with_front_matter(rule, text) if _CURSOR_RULE.fullmatch(rule.path) else replace(rule, text=text)
        if rule.text or rule.description:
            yield rule
        if depth or posixpath.basename(rule.path).lower() == "claude.md":
            imports = [path for path in _imports(rule) if path in known and path not in seen]
            seen.update(imports)
            need = max(rule.need, _Need.IMPORTED)
            if depth < DEEPEST_IMPORT:
                pending.extend((_Rule(path, need, rule.scope), depth + 1) for path in imports)
            else:
                yield from (_Rule(path, _Need.ON_REQUEST, rule.scope) for path in imports)
    yield from (replace(rule, need=_Need.ON_REQUEST) for rule, _ in pending)


def _recognize(path: str) -> _Rule | None:
    found = _CURSOR_RULE.fullmatch(path) or _GUIDE.fullmatch(path)
    if found is None or "node_modules" in path.split("/"):
        return None
    return _Rule(path, _Need.SCOPED, found["folder"] + "**") if found["folder"] else _Rule(path, _Need.ALWAYS)


def _reading_order(rule: _Rule) -> tuple[int, bool, str, str]:
    return rule.scope.count("/"), rule.path.startswith("."), rule.path.lower(), rule.path


def _with_front_matter(rule: _Rule, text: str) -> _Rule:
    fields, body = front_matter.split(text)
    rule = replace(rule, text=body.strip(), description=front_matter.as_text(fields.get("description", [])))
    if not fields or front_matter.as_flag(fields.get("alwaysapply", [])):
        return replace(rule, text=rule.text or rule.description)
    if globs := ", ".join(front_matter.as_list(fields.get("globs", []))):
        scope = f"{globs} within {rule.scope}" if rule.scope else globs
        return replace(rule, need=_Need.SCOPED, scope=scope, text=rule.text or rule.description)
    return replace(rule, need=_Need.ON_REQUEST)


def _imports(rule: _Rule) -> list[str]:
    names = (name.rstrip(".,;:!?)*").replace("\\ ", " ") for name in _IMPORT.findall(_CODE.sub("", rule.text)))
    folder = posixpath.dirname(rule.path)
    return list(dict.fromkeys(posixpath.normpath(posixpath.join(folder, name.replace("\\", "/"))) for name in names))


def _distinct(rules: Iterator[_Rule]) -> Iterator[_Rule]:
    """In order of need, without those whose file or text is already given for the same files or for all."""
    paths: set[str] = set()
    texts: set[tuple[str, str]] = set()
    for rule in sorted(rules, key=lambda rule: rule.need):
        if rule.path not in paths and not (rule.text and {("", rule.text), (rule.scope, rule.text)} & texts):
            yield rule
        paths.add(rule.path)
        texts.add((rule.scope, rule.text))


def _sections(rules: list[_Rule], room: int) -> dict[str, str]:
    """Rules that always apply share the room, so a long one cannot crowd out a short one. Others fit or stay out."""
    sections = {}
    always = sorted((rule for rule in rules if rule.need == _Need.ALWAYS), key=lambda rule: len(rule.section()))
    optional = [rule for rule in rules if _Need.ALWAYS < rule.need < _Need.ON_REQUEST]
    for index, rule in enumerate(always + optional):
        section = rule.section(room // (len(always) - index) - len(_GAP) if index < len(always) else None)
        if section and len(section + _GAP) <= room:
            sections[rule.path] = section
            room -= len(section + _GAP)
    return sections


def _listing(rules: list[_Rule], room: int | None = None) -> str:
    lines = [_LISTING, *(rule.entry() for rule in rules)]
    if not rules or room is None or len("\n".join(lines)) <= room:
        return "\n".join(lines) if rules else ""

    def remainder(number: int) -> str:
        return f"[{count(number, 'more rule file')} not listed: look for AGENTS.md, CLAUDE.md and .cursor/rules.]"

    room -= len(remainder(len(rules)))
    kept = []
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            break
        kept.append(line)
    return "\n".join([*kept, remainder(len(rules) - len(kept[1:]))])
