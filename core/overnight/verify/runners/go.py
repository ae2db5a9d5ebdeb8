"""`go test`, made verbose so that it names the tests that pass."""

import re

from pydantic import BaseModel, ValidationError

from overnight.verify.runners.findings import Findings
from overnight.verify.runners.types import Outcome

# A test's line is not anchored: it follows whatever the test printed without a newline.
_LINE = re.compile(
    r"=== RUN   (?P<started>\S+)$|--- (?P<result>PASS|FAIL|SKIP): (?P<test>\S+) \([\d.]+s\)$|^(?P<last>PASS|FAIL)$"
    r"|^(?P<status>ok  |FAIL|\?   )\t(?P<package>\S+)(?P<rest>\t[\d.]+s.*|\t\(cached\).*|[\t ]\[.*\])$",
    re.MULTILINE,
)
_JSON = re.compile(r'^\{"Time":(?=.*"Action":"output").*\}$', re.MULTILINE)
_OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


class _Event(BaseModel):
    Package: str
    Output: str


def prelude() -> list[str]:
    # The variable would hide what `go env -w` saved. Plain `-v` would make `go build` talk too.
    file = '"${GOENV:-$HOME/.config/go/env}"'
    return [
        f"if [[ -z ${{GOFLAGS-}} && -r {file} ]]; then GOFLAGS=$(sed -n 's/^GOFLAGS=//p' {file} 2>/dev/null); fi",
        'export GOFLAGS="${GOFLAGS-} -test.v=true"',
    ]


def read(text: str, found: Findings) -> None:
    _read_text(_JSON.sub("", text), found)
    packages: dict[str, list[str]] = {}
    for line in _JSON.findall(text):
        try:
            event = _Event.model_validate_json(line)
        except ValidationError:
            continue
        packages.setdefault(event.Package, []).append(event.Output)
    for output in packages.values():
        _read_text("".join(output), found)


def _read_text(text: str, found: Findings) -> None:
    tests: dict[str, Outcome | None] = {}
    ended = False
    for line in _LINE.finditer(text):
        if line["started"]:
            tests.setdefault(line["started"], None)
            ended = False
        elif line["result"]:
            if tests.get(line["test"]) != "failed":
                tests[line["test"]] = _OUTCOMES[line["result"]]
        elif line["last"]:
            ended = True
        else:
            _add_package(line, tests, ended, found)
            tests, ended = {}, False
    if tests:
        found.complete = False


def _add_package(line: re.Match[str], tests: dict[str, Outcome | None], ended: bool, found: Findings) -> None:
    found.named = True
    for name, outcome in tests.items():
        if outcome:
            found.add(f"{line['package']}.{name}", outcome)
    if line["status"] == "FAIL" and "failed" not in tests.values():
        found.add(line["package"], "failed", unloaded=True)
    ran = not line["rest"][1:].startswith("[")
    if ran and not (ended and all(tests.values())):
        found.complete = False
