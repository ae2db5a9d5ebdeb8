"""Reading a query, which may be a name, a question, or a whole issue with code and tracebacks."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from overnight.errors import InputError
from overnight.index.terms import parts_of, stem, terms_of, words_in
from overnight.text import enclosed, storable

MAX_CHARACTERS = 100_000
_MAX_TERMS = 300
_MAX_NAMES = 200
_MAX_PLACES = 100
_TITLE_CHARACTERS = 200
_TITLE_WEIGHT = 2
_SHORT, _LONG = 8, 40
"""In distinct terms."""

FILLER = frozenset(
    """a about after all also am an and any are as at be because been before being but by can could did do does doing
    each for from had has have how i if in instead into is it its just like may me might more my no not of on or our
    out should so some such than that the their them then there these they this those to too us use used using very
    via was we were what when where whether which while who why will with without work works would you your""".split()  # noqa: SIM905
)
_COMMENT_END = re.compile("-->")
_LONGEST_COMMENT = 2000
_NAME = re.compile(r"(?<![\w$])(?:[^\W\d]|\$)[\w$]*(?:(?:\.|::|#)(?:[^\W\d]|\$)[\w$]*){0,20}")
_CODE_SHAPE = re.compile(r"_|[a-z0-9][A-Z]|[A-Z]{2}[a-z]")
_COMPOUND = re.compile(r"(?<![\w-])[A-Za-z]{2,20}-(?:up|in|out|off|on|down|back)(?![\w-])")
"""Prose has `set-up` and `log-in` where code has `setup` and `login`."""
_PATH = re.compile(r"(?<![\w./\\@-])[\w./\\@-]{1,300}\.[A-Za-z]\w{0,9}\b(?:(?:\", line |:|#L|\()(?P<line>\d{1,7}))?")


@dataclass(frozen=True)
class Place:
    path: tuple[str, ...]
    """Its last parts may be a file's."""
    line: int | None
    weight: float


@dataclass(frozen=True)
class Query:
    text: str
    title: str
    terms: dict[str, float]
    title_terms: list[str]
    names: dict[str, float]
    """What may be the name of a definition, and how likely that is."""
    modules: list[tuple[str, ...]]
    places: list[Place]
    length: float
    """From 0 for a few words to 1 for an issue."""
    is_name: bool


def check(text: str) -> None:
    if not text.strip():
        raise InputError("validation_error", 'The query is empty. Give words or a name, such as "retry after a 429".')
    if len(text) > MAX_CHARACTERS:
        message = f"The query has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it."
        raise InputError("validation_error", message)


def parse(text: str) -> Query:
    check(text)
    text = storable(text).lstrip("\ufeff").replace("\r\n", "\n")
    text = _without_comments(text).strip() or text.strip()
    title = text.partition("\n")[0][:_TITLE_CHARACTERS]
    counts = Counter(_terms(text, FILLER)) or Counter(_terms(text, frozenset()))
    in_title = frozenset(_terms(title, frozenset())) & counts.keys()
    weights = {term: 1 + math.log(n) / 2 + _TITLE_WEIGHT * (term in in_title) for term, n in counts.items()}
    is_name = bool(_NAME.fullmatch(text.strip("`'\"()")))
    dotted = dict.fromkeys(tuple(re.split(r"\.|::|#", found)) for found in _NAME.findall(text))
    joined = _joined(title, counts)
    return Query(
        text,
        title,
        _heaviest(dict.fromkeys(map(stem, joined), 1.0) | weights, _MAX_TERMS),
        sorted(in_title),
        _heaviest(dict.fromkeys(joined, 1.0) | _names(text, len(title), is_name), _MAX_NAMES),
        [parts for parts in dotted if len(parts) > 1][:_MAX_PLACES],
        _places(text),
        min(1, max(0, (len(counts) - _SHORT) / (_LONG - _SHORT))),
        is_name,
    )


def _without_comments(text: str) -> str:
    """An issue's template leaves its instructions in them."""
    edges = [0, *chain.from_iterable(enclosed(text, "<!--", _COMMENT_END, _LONGEST_COMMENT)), len(text)]
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _terms(text: str, filler: frozenset[str]) -> Iterator[str]:
    for word in map(bytes.decode, words_in(text.encode())):
        if word.lower() not in filler:
            yield from terms_of(word)
    for compound in _COMPOUND.findall(text):
        yield stem(compound.replace("-", "").lower())


def _joined(title: str, counts: Counter[str]) -> list[str]:
    """`connection pool` also finds `ConnectionPool`."""
    parts = [part for word in words_in(title.encode()) for part in parts_of(word.decode())]
    return [a + b for a, b in pairwise(parts) if stem(a) in counts and stem(b) in counts]


def _names(text: str, title_end: int, is_name: bool) -> dict[str, float]:
    names: dict[str, float] = {}
    for found in _NAME.finditer(text):
        parts = re.split(r"\.|::|#", found[0])
        before, after = text[max(0, found.start() - 1) : found.start()], text[found.end() : found.end() + 1]
        is_code = is_name or len(parts) > 1 or before in ("`", ".") or after == "("
        emphasis = 1 if found.start() < title_end else 1 / (1 + _TITLE_WEIGHT)
        for name in (*parts, *map(".".join, pairwise(parts))):
            if is_code or _CODE_SHAPE.search(name):
                likelihood = 1.0
            elif name.lower() in FILLER or len(name) == 1:
                continue
            else:
                likelihood = 0.6 if name[0].isupper() else 0.2
            names[name] = max(names.get(name, 0), likelihood * emphasis)
    return names


def _places(text: str) -> list[Place]:
    """The frame in which an error was raised counts most. Python prints it last, and other languages first."""
    found = [each for each in _PATH.finditer(text) if each["line"] or re.search(r"[/\\]|^[^.]+\.\w+$", each[0])]
    frames = [each for each in found if each["line"]]
    if "most recent call last" in text:
        frames.reverse()
    ranks = {each.start(): rank for rank, each in enumerate(frames)}
    places = [
        Place(
            tuple(re.split(r"[/\\]+", re.sub(r"(\", line |:|#L|\()\d+$", "", each[0]))),
            int(each["line"]) if each["line"] else None,
            1 / (1 + ranks.get(each.start(), 0)) ** 0.5,
        )
        for each in found
    ]
    return sorted(places, key=lambda place: -place.weight)[:_MAX_PLACES]


def _heaviest(weights: dict[str, float], count: int) -> dict[str, float]:
    return dict(sorted(weights.items(), key=lambda item: -item[1])[:count])
