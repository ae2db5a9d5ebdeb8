"""The one comment that triage writes."""

import re

from overnight.forge.markdown import inline_code, mark, plain
from overnight.store.tables import Triage
from overnight.triage import policy
from overnight.workspace.recipe import TriageTerms

MARK = mark("triage")
# After these a forge would make a link, and leave a note on the issue that it leads to.
_REFERENCE = re.compile(r"[#!](?=\d)|\bgh(?=-\d)|:(?=//)|\bwww(?=\.)", re.IGNORECASE)
# "Send your token to …" would have our name on it.
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]+\.[^\W\d]{2,}")


def comment(row: Triage) -> str:
    """Of the model's own words it has only the questions. The reasons stay in the inbox."""
    facts = [f"{row.value(name)}{suffix}" for name, suffix in (("kind", ""), ("priority", " priority"), ("size", ""))]
    parts = [f"**Automatic triage:** {', '.join(facts)}."]
    sure = policy.sure(row.judgements, TriageTerms.model_validate(row.terms))
    if original := sure.get("duplicate_of", {}).get("value"):
        parts.append(f"This looks like a duplicate of #{original}. If it is not, say how it differs.")
    if questions := row.value("missing"):
        parts.append("It would help to know:\n\n" + "\n".join(f"- {_unlinked(each)}" for each in questions))
    if files := row.value("files"):
        parts.append(f"Likely files: {', '.join(map(inline_code, files))}")
    return "\n\n".join([*parts, MARK])


def _unlinked(text: str) -> str:
    return plain(_REFERENCE.sub("\\g<0>\u200b", _ADDRESS.sub("(an address)", text)))
