"""Changes that make a finding vanish from an analyser's report without mending it."""

import re

_SILENCER = re.compile(
    r"noqa|nosec|nosemgrep|(?:es|ox)lint-disable|jscpd:ignore|pylint: ?disable|ruff: ?(?:disable|ignore)", re.I
)
_NOTE = re.compile(r"\b(?:TODO|FIXME)\b")


def find(rule: str, added: str, removed: str) -> list[str]:
    """`added` and `removed` are a diff's lines, without their signs."""
    faults = []
    if len(_SILENCER.findall(added)) > len(_SILENCER.findall(removed)):
        faults.append("The change adds a comment that silences an analyser. Mend the cause, or change nothing.")
    if rule == "todo" and len(_NOTE.findall(added)) >= len(_NOTE.findall(removed)) > 0:
        faults.append("The note is only reworded or moved. Do what it asks, or change nothing.")
    if rule == "advisory" and (loose := _required(removed, "==") & _required(added, r"(?:[<>~!;]|$)")):
        faults.append(f"Only exact versions are audited. Keep these pinned: {', '.join(sorted(loose))}")
    return faults


def _required(lines: str, how: str) -> set[str]:
    return {name.lower() for name in re.findall(rf"(?m)^([\w.-]+)[ \t\r]*{how}", lines)}
