"""From what maintainers keep saying to short rules. No model writes one: a rule is their own words."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from markdown_it import MarkdownIt

from overnight.context.foreign import inert, visible
from overnight.learning.words import keywords, overlap
from overnight.states import RuleKind
from overnight.text import headline

RECURS = 3
"""Pull requests."""
MAX_RULES = 30
MAX_CHARACTERS = 300
MAX_LESSONS = 1000
WINDOW, STRIKES = 10, 3
"""A rule retires when so many of its latest uses went against it."""
_ALIKE = 0.5
_SHARED = 2
_MOST_WORDS = 6
_PARSER = MarkdownIt("commonmark").disable("inline")
_ADDRESS = re.compile(r"^(?:@[\w\[\]-]+[\s,:]*|nit\b[\s:,-]*|dismiss(?:\s+fnd-\w+)*\b[\s:,.-]*)+", re.IGNORECASE)
_LINK = re.compile(r"!?\[([^\]\n]{0,300})\]\([^)\n]{0,2000}\)|<?https?://\S+")


@dataclass(frozen=True)
class Lesson:
    id: str
    kind: RuleKind
    pull: str
    path: str
    text: str
    """A review comment, or a dismissed finding's title."""
    reason: str = ""
    """What a maintainer answered to that finding."""

    @cached_property
    def stems(self) -> Set[str]:
        return keywords(self.text).keys()


@dataclass(frozen=True)
class Draft:
    kind: RuleKind
    text: str
    folder: str
    stems: list[str]
    """What its lessons share. They are its identity, whatever a person makes of its text."""
    lessons: list[Lesson]


def own_words(comment: str) -> str:
    """Without what it quotes, links to or hides, since anyone may have written that."""
    kept, quoted, previous = [], 0, ""
    for token in _PARSER.parse(visible(comment[:8000])):
        quoted += token.nesting if token.type.startswith("blockquote") else 0
        if token.type == "inline" and not quoted and previous == "paragraph_open":
            kept.append(_LINK.sub(lambda found: found[1] or "", token.content))
        previous = token.type
    return _ADDRESS.sub("", " ".join(" ".join(kept).split()))


def concerns(stems: Sequence[str], text: str) -> bool:
    """Whether a comment or a finding is about a rule's matter."""
    return len(keywords(text).keys() & stems) >= max(_SHARED, len(stems) * 2 / 3)


def draft(lessons: Sequence[Lesson]) -> list[Draft]:
    """The widest first. Each member is like its group's centre, so no chain of likenesses joins two matters."""
    lessons = lessons[-MAX_LESSONS:]
    near = {one.id: [other for other in lessons if _are_alike(one, other)] for one in lessons}
    drafts, taken = [], set[str]()
    for centre in sorted(lessons, key=lambda each: (-len(_pulls(near[each.id])), len(each.text), each.id)):
        group = [each for each in near[centre.id] if each.id not in taken]
        if centre.id in taken or len(_pulls(group)) < RECURS:
            continue
        counts = Counter(stem for each in group for stem in each.stems)
        stems = [stem for stem in centre.stems if counts[stem] > len(group) / 2][:_MOST_WORDS]
        if len(stems) >= _SHARED:
            taken.update(each.id for each in group)
            drafts.append(Draft(centre.kind, _wording(centre, group, stems), _folder(group), stems, group))
    return drafts


def has_stopped_helping(uses: Sequence[bool]) -> bool:
    """`uses`: oldest first."""
    return uses[-WINDOW:].count(False) >= STRIKES


def render(rules: Sequence[tuple[str, str]]) -> str:
    """Each is a folder and a text."""
    lines = (f"- {f'In {folder}/: ' * bool(folder)}{text}" for folder, text in rules)
    return re.sub(r"(?i)<(?=\s*/?\s*learned_rules)", "&lt;", inert("\n".join(lines)))


def _are_alike(one: Lesson, other: Lesson) -> bool:
    return (
        one.kind == other.kind and len(one.stems & other.stems) >= _SHARED and overlap(one.stems, other.stems) >= _ALIKE
    )


def _pulls(lessons: Sequence[Lesson]) -> set[str]:
    return {each.pull for each in lessons}


def _wording(centre: Lesson, group: Sequence[Lesson], stems: Sequence[str]) -> str:
    if centre.kind == RuleKind.ASK:
        whole = [each.text for each in group if each.stems >= set(stems)]
        # A question makes a poor rule, and the shortest has least that was about one pull request.
        return headline(min(whole, key=lambda text: ("?" in text, len(text))), MAX_CHARACTERS)
    # A title is a model's account of code that anyone may have written, so only the words that recur are kept.
    topic = " ".join(keywords(centre.text)[stem][:30] for stem in stems)
    reason = min((each.reason for each in group if keywords(each.reason)), key=len, default="")
    return headline(f"Do not report findings about “{topic}”: maintainers dismiss them. {reason}", MAX_CHARACTERS)


def _folder(group: Sequence[Lesson]) -> str:
    """The top folder, if all were said in one. A path is anyone's to choose, so only a plain one is used."""
    tops = {posixpath.dirname(each.path).partition("/")[0] for each in group}
    return top if len(tops) == 1 and re.fullmatch(r"[\w.-]{1,40}", top := tops.pop()) else ""
