"""What of a model's answer counts, and what may be done about it unasked. The model is assumed to obey the issue."""

from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from overnight.states import Deed
from overnight.text import headline, storable
from overnight.triage.types import MAX_FILES, MAX_LABELS, MAX_QUESTIONS, Assessment, Similar
from overnight.workspace.recipe import TriageTerms

Judgements = Mapping[str, Mapping[str, Any]]
Act = tuple[Deed, str]

CLOSING_LIKENESS = 0.5
"""So that a model's word alone closes nothing."""
_SENTENCE_CHARACTERS = 300


def usable_labels(existing: Mapping[str, str], terms: TriageTerms, own_label: str) -> dict[str, str]:
    """Our own label starts a coding agent, so no pattern covers it."""
    return {
        name: about
        for name, about in existing.items()
        if name.lower() != own_label.lower() and (not terms.labels or _is_listed(name, terms))
    }


def vet(
    said: Assessment, labels: Collection[str], similar: Sequence[Similar], paths: Collection[str]
) -> dict[str, dict[str, Any]]:
    """Without labels, issues and files that it was not offered."""
    judged = {name: each for name, each in said.model_dump(mode="json").items() if each}
    for each in judged.values():
        each["reason"] = _sentence(each["reason"])
    if said.labels:
        known = {name.lower(): name for name in labels}
        judged["labels"]["value"] = _some([known.get(name.strip().lower()) for name in said.labels.value], MAX_LABELS)
    if said.files:
        named = [path.strip().removeprefix("./") for path in said.files.value]
        judged["files"]["value"] = _some([storable(path) for path in named if path in paths], MAX_FILES)
    if said.missing:
        judged["missing"]["value"] = _some(list(map(_sentence, said.missing.value)), MAX_QUESTIONS)
    if said.duplicate_of and said.duplicate_of.value not in (None, *(each.number for each in similar)):
        del judged["duplicate_of"]
    return judged


def acts(judgements: Judgements, deeds: Collection[Deed]) -> list[Act]:
    """What those deeds come to for this issue."""
    value = {name: each["value"] for name, each in judgements.items()}
    owner, closes = value.get("owner") or "", Deed.CLOSE in deeds and bool(value.get("duplicate_of"))
    possible = [(Deed.LABEL, name) for name in value.get("labels", ())]
    # A team cannot be assigned, and nor can a name from the history.
    possible += [(Deed.ASSIGN, owner[1:])] * (owner.startswith("@") and "/" not in owner)
    # Nobody's issue is closed without a word.
    last = [(Deed.COMMENT, "")] * (Deed.COMMENT in deeds or closes) + [(Deed.CLOSE, "")] * closes
    return [each for each in possible if each[0] in deeds] + last


def sure(judgements: Judgements, terms: TriageTerms) -> Judgements:
    return {name: each for name, each in judgements.items() if each["confidence"] >= terms.confidence}


def unasked(
    judgements: Judgements, terms: TriageTerms, ceiling: Collection[Deed], similar: Sequence[Similar], *, trusted: bool
) -> list[Act]:
    certain = sure(judgements, terms)
    target = judgements.get("duplicate_of", {}).get("value")
    is_twin = any(each.number == target and each.is_open and each.likeness >= CLOSING_LIKENESS for each in similar)
    may = {
        Deed.LABEL: "labels" in certain,
        # By naming files, a stranger could choose whom we call on.
        Deed.ASSIGN: "owner" in certain and trusted,
        Deed.COMMENT: True,
        Deed.CLOSE: "duplicate_of" in certain and is_twin and Deed.COMMENT in ceiling,
    }
    chosen = acts(judgements, [deed for deed in terms.apply if deed in ceiling and may[deed]])
    return [(deed, value) for deed, value in chosen if deed != Deed.LABEL or _is_listed(value, terms)]


def _is_listed(label: str, terms: TriageTerms) -> bool:
    return any(fnmatchcase(label.lower(), pattern.lower().replace("[", "[[]")) for pattern in terms.labels)


def _some(values: Sequence[str | None], limit: int) -> list[str]:
    return list(dict.fromkeys(filter(None, values)))[:limit]


def _sentence(text: str) -> str:
    return headline(" ".join(text.split()), _SENTENCE_CHARACTERS)
