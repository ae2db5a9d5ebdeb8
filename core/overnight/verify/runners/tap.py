"""The Test Anything Protocol: flat, with subtests, or as tape writes it."""

import re
from dataclasses import dataclass, field

from overnight.verify.runners.findings import Findings, Namesakes
from overnight.verify.runners.types import Outcome

_LINE = re.compile(
    r"^(?:(?P<version>TAP version \d+)|1\.\.(?P<plan>\d{1,9})(?: #.*)?|(?P<bail>Bail out!.*)"
    r"|(?P<indent>(?:    ){0,20})(?:(?P<result>ok|not ok) \d+(?: -)?(?P<title> .*)?|# (?P<comment>.*)))$",
    re.MULTILINE,
)
_DIRECTIVE = re.compile(r" # (?:(skip|todo)\b|time=)", re.IGNORECASE)


@dataclass
class _Stream:
    found: Findings
    ids: Namesakes
    plan: int | None = None
    points: int = 0
    heading: str | None = None
    """The test that tape's assertions belong to. Their own text often holds values, so it is no id."""
    parents: list[str] = field(default_factory=list)

    def comment(self, text: str, depth: int) -> None:
        if text.startswith("Subtest: "):
            self.parents[depth:] = [text.removeprefix("Subtest: ")]
        elif not depth and not self.parents and self.plan is None:
            self.heading = self.ids.id(text.removeprefix("SKIP ").removeprefix("TODO "))
            if text.startswith("SKIP "):
                self.found.add(self.heading, "skipped")

    def point(self, ok: bool, title: str, depth: int) -> None:
        name, *directive = _DIRECTIVE.split(title, maxsplit=1)
        outcome: Outcome = "skipped" if directive and directive[0] else "passed" if ok else "failed"
        self.points += not depth
        if self.heading and not self.parents:
            self.found.add(self.heading, outcome)
        else:
            self.found.add(self.ids.id(" > ".join([*self.parents[:depth], name.strip() or "unnamed"])), outcome)

    @property
    def whole(self) -> bool:
        return self.plan == self.points


def read(text: str, found: Findings) -> None:
    ids = Namesakes()
    stream: _Stream | None = None
    for line in _LINE.finditer(text):
        depth = len(line["indent"] or "") // 4
        # Without a version line, as from Bats, only a plan that a result follows shows that this is TAP.
        opens = line["plan"] and text.startswith(("ok 1", "not ok 1"), line.end() + 1)
        if line["version"] or opens:
            if stream and (stream.points or line["version"]):
                found.complete &= stream.whole
            stream = _Stream(found, ids)
            found.named = True
        if stream:
            _follow(stream, line, depth)
    if stream:
        found.complete &= stream.whole


def _follow(stream: _Stream, line: re.Match[str], depth: int) -> None:
    if line["plan"]:
        stream.plan = int(line["plan"])
    elif line["bail"]:
        stream.found.complete = False
    elif line["comment"]:
        stream.comment(line["comment"], depth)
    elif line["result"]:
        stream.point(line["result"] == "ok", line["title"] or "", depth)
