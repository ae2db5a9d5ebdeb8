"""The words that say what a short text is about."""

import re
from collections.abc import Set

from overnight.index.terms import parts_of, stem

_MAX_CHARACTERS = 2000
_PLACEHOLDER = re.compile(r"\[(?:secret[^\]\n]{0,110}|person|email|address|phone)\]")
_EMPTY = frozenset(
    re.findall(
        r"\w+",
        """a about again all also always an and any are as at be because been but by can could did do does don done
        else for from get good great had has have here how i if in instead into is isn it its just let lgtm like ll
        look looks make maybe me more must my need needs never nice nit no not now of ok on one only or our please
        rather re really same should so some than thank thanks that the their them then there these they think this
        those to too us use used uses using ve very was we were what when where which while why will with would you
        your""",
    )
)


def keywords(text: str) -> dict[str, str]:
    """Each stem with the word that first had it, in the text's order."""
    found: dict[str, str] = {}
    for word in re.findall(r"\w+", _PLACEHOLDER.sub(" ", text[:_MAX_CHARACTERS])):
        for part in parts_of(word):
            if len(part) > 1 and part not in _EMPTY and not part.isdigit():
                found.setdefault(stem(part), part)
    return found


def overlap(one: Set[str], other: Set[str]) -> float:
    """Their cosine."""
    return len(one & other) / (len(one) * len(other)) ** 0.5 if one and other else 0.0
