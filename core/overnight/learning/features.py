"""What a policy knows of a finding, a triage or a proposal, and what it believes before any feedback."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from overnight.learning.policy import Weights
from overnight.learning.words import keywords, overlap
from overnight.states import Severity, Skill

PRIORS: dict[Skill, Weights] = {
    Skill.FINDINGS: {
        "any": 0.4,
        "reproduced": 0.3,
        "severity:low": -0.1,
        "severity:high": 0.1,
        "severity:critical": 0.2,
    },
    # With no model behind it, a duplicate breaks even if it is recent, half alike, and well ahead of the next match.
    Skill.TRIAGE: {"original": 0.3, "confidence": 0.4, "lead": 0.8, "likeness": 0.2},
    Skill.PROPOSALS: {"any": 0.4, "worth": 0.2},
}
"""At the default rewards they hold back no finding or proposal, so none is hidden until people have answered."""
_MOST_NAMES = 12
_VERSION = re.compile(r"(?<![\d.])\d+(?:\.\d+)+")
_QUARTER = 90
"""Days. An original that is so old counts half."""


@dataclass(frozen=True)
class Twin:
    """The earlier issue that triage takes for the original."""

    title: str
    likeness: float
    runner_up: float
    """The likeness of the best other one."""
    days: float


def is_severe(severity: Severity, *, reproduced: bool) -> bool:
    return reproduced and severity.reaches(Severity.HIGH)


def of_finding(
    title: str, path: str, severity: Severity, *, reproduced: bool, has_suggestion: bool
) -> dict[str, float]:
    facts = {"any": 1.0, f"severity:{severity}": 1, "reproduced": reproduced, "suggestion": has_suggestion}
    return _present(facts | _places([path]) | _some("word", keywords(title)))


def of_triage(title: str, judgements: Mapping[str, Mapping[str, Any]], twin: Twin | None) -> dict[str, float]:
    def value(name: str) -> Any:
        return judgements.get(name, {}).get("value")

    confidence = min((judgements[name]["confidence"] for name in ("labels", "duplicate_of") if value(name)), default=0)
    facts = {"confidence": confidence, "questions": bool(value("missing"))}
    facts |= _some("kind", filter(None, [value("kind")])) | _some("label", value("labels") or ())
    if not twin:
        return _present(facts | {"original": 1})
    return _present(facts | {"duplicate": 1} | _signs(title, twin))


def _signs(title: str, twin: Twin) -> dict[str, float]:
    """Each grows with the likeness, since none of them means much for two issues that have little in common."""
    # An upgrade or a backport reads like the one before it, and is other work.
    if set(_VERSION.findall(title)) != set(_VERSION.findall(twin.title)):
        return {"other_version": twin.likeness}
    return {
        "likeness": twin.likeness**2,
        # Issues from one template are all alike, and then none of them leads.
        "lead": max(twin.likeness - twin.runner_up, 0) / (1 + max(twin.days, 0) / _QUARTER),
        "title": twin.likeness * overlap(keywords(title).keys(), keywords(twin.title).keys()),
    }


def of_proposal(source: str, rules: Sequence[str], paths: Sequence[str], worth: float) -> dict[str, float]:
    facts = {"any": 1.0, f"source:{source}": 1, "worth": worth / (1 + worth)}
    return _present(facts | _some("rule", rules) | _places(paths))


def _places(paths: Sequence[str]) -> dict[str, float]:
    files = list(map(PurePosixPath, paths))
    folders = ("/".join(each.parts[:-1][:2]) for each in files)
    return _some("folder", folders) | _some("type", (each.suffix for each in files))


def _some(prefix: str, names: Iterable[str]) -> dict[str, float]:
    """Together they have length 1, so that many weigh no more than one."""
    distinct = list(dict.fromkeys(name[:100] for name in names))[:_MOST_NAMES]
    return {f"{prefix}:{name}": len(distinct) ** -0.5 for name in distinct}


def _present(facts: Mapping[str, float]) -> dict[str, float]:
    return {name: round(float(value), 4) for name, value in facts.items() if value}
