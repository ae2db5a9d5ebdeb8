"""The analysers that come with Overnight, and what their findings are worth.

None reads a repository's own settings for it: those could run code, and a change could edit them to hide its finding.
"""

from dataclasses import dataclass

from overnight.sandbox.types import HOME
from overnight.states import Share
from overnight.sweeps import reports, sarif
from overnight.sweeps.reports import Reader
from overnight.workspace.sweep_config import OwnAnalyser, SweepConfig

TOOLS = f"{HOME}/analysers"
REPORT = "/tmp/overnight-report"
OWN = " (SARIF)"
"""Ends the name of a repository's own analyser."""


@dataclass(frozen=True)
class Kit:
    """Programs that are installed once, without any repository, and shared by all."""

    name: str
    install: str


@dataclass(frozen=True)
class Analyser:
    name: str
    scout: Share
    kit: Kit | None
    """None: it runs where the repository is set up."""
    files: str
    """A pattern. It runs only if some path matches."""
    command: str
    read: Reader
    title: str
    """With `{path}`, `{rule}` and `{message}`."""
    advice: str
    value: float
    risk: float
    together: int = 1
    """How many findings of one rule in one file make one proposal."""
    by_churn: bool = False
    online: bool = False
    worst_status: int = 0
    """The highest exit status with which its report is whole."""


def _pip(packages: str) -> str:
    return f"python3 -m pip install -q --no-compile --disable-pip-version-check --target {TOOLS} {packages}"


_GENERAL = Kit("general", _pip("ruff==0.17.8 vulture==2.16 detect-secrets==1.5.0 jscpd==5.4.2"))
_AUDIT = Kit("audit", _pip("pip-audit==2.10.1"))
_NODE = Kit("node", f"npm install --ignore-scripts --no-audit --no-fund --prefix {TOOLS} oxlint@1.99.0")
_PYTHON, _SCRIPT = r"\.py$", r"\.[cm]?[jt]sx?$"
_RUFF = "ruff check --isolated --no-cache --no-respect-gitignore --exit-zero --output-format sarif --select"
_OXLINT = "oxlint --no-ignore --disable-nested-config -c /tmp/oxlintrc.json -f sarif"
# A parameter that is not used still documents a callback.
_ONLY_UNUSED_VARIABLES = '{"no-unused-vars": ["warn", {"args": "none", "caughtErrors": "none"}]}'
_MEND = "Mend each at its cause, and keep the behaviour as it is."
_HARDEN = "If other people's input can reach it, make it safe and add a test. If it cannot, change nothing and say why."
_SPLIT = "Make it simpler, as by moving coherent parts into well-named helpers. Keep the behaviour exactly as it is."
_UPGRADE = "Move to the nearest version that has the fix, update the lock file, and mend what that breaks."


def _module(name: str) -> str:
    """With `-m`, a file of that name in the repository would run in its place."""
    start = f"import runpy, sys; sys.path[0] = '{TOOLS}'; runpy.run_module('{name}', run_name='__main__')"
    return f'python3 -c "{start}"'


def _oxlint(options: str = "", rules: str = "{}") -> str:
    return f"echo '{{\"rules\": {rules}}}' >/tmp/oxlintrc.json; {_OXLINT} {options} ."


SECRETS = Analyser(
    name="detect-secrets",
    scout=Share.SECURITY,
    kit=_GENERAL,
    files="",
    command=f"{_module('detect_secrets')} scan --no-verify --disable-plugin HexHighEntropyString "
    "--disable-plugin Base64HighEntropyString --disable-plugin IPPublicDetector",
    read=reports.secrets,
    title="A secret is committed in {path}",
    advice="Revoke it and issue another, then take it out. No pull request is opened, since its diff would show it.",
    value=10,
    risk=1,
    together=100,
)
_BUILT_IN = (
    Analyser(
        *("ruff", Share.TECH_DEBT, _GENERAL, _PYTHON),
        f"{_RUFF} F401,F541,F601,F632,F811,F841,E711,E722,W605,B006,B012,B904 .",
        *(reports.lint, "Fix {rule} in {path}", _MEND),
        value=1.5,
        risk=1,
        together=10,
    ),
    Analyser(
        *("oxlint", Share.TECH_DEBT, _NODE, _SCRIPT, _oxlint(rules=_ONLY_UNUSED_VARIABLES)),
        *(reports.lint, "Fix {rule} in {path}", _MEND),
        value=2,
        risk=1,
        together=10,
        worst_status=1,
    ),
    Analyser(
        *("vulture", Share.TECH_DEBT, _GENERAL, _PYTHON, f"{_module('vulture')} --config /dev/null ."),
        *(reports.dead_code, "Remove dead code from {path}"),
        "Remove it, unless it is reached in a way that the analyser cannot see. Then change nothing and say how.",
        value=3,
        risk=1.5,
        together=5,
        worst_status=3,
    ),
    Analyser(
        *("jscpd", Share.TECH_DEBT, _GENERAL, f"{_PYTHON}|{_SCRIPT}"),
        "echo '{}' >/tmp/jscpd.json; jscpd -c /tmp/jscpd.json -f python,javascript,typescript,jsx,tsx -k 100 -l 10 "
        "-r sarif -o /tmp/jscpd . >&2 && cat /tmp/jscpd/*.sarif",
        *(reports.outside_tests, "Share the code that is repeated in {path}"),
        "Let both places use one piece of code, if they do the same thing for the same reason.",
        value=2,
        risk=3,
        by_churn=True,
    ),
    Analyser(
        *("ruff complexity", Share.TECH_DEBT, _GENERAL, _PYTHON),
        f"{_RUFF} C901 --config lint.mccabe.max-complexity=15 .",
        *(reports.complexity, "Simplify {path}: {message}", _SPLIT),
        value=1.5,
        risk=4,
        by_churn=True,
    ),
    Analyser(
        *("oxlint complexity", Share.TECH_DEBT, _NODE, _SCRIPT, _oxlint("-A all -W complexity")),
        *(reports.complexity, "Simplify {path}: {message}", _SPLIT),
        value=1.2,
        risk=4,
        by_churn=True,
        worst_status=1,
    ),
    Analyser(
        *("old TODOs", Share.TECH_DEBT, _GENERAL, ""),
        r"""git grep -InzE '(#|//|/\*|^\s*\*)\s*(TODO|FIXME)\b' | head -200 |
        while IFS= read -rd '' path && IFS= read -rd '' line && read -r _; do
            echo "path $path"; git blame --line-porcelain -L "$line,$line" -- "$path"
        done""",
        *(reports.todos, "Resolve in {path}: {message}"),
        "Do what it asks, or remove it if the code shows it to be done. If it needs a decision, change nothing.",
        value=1,
        risk=3,
    ),
    Analyser(
        *("ruff security", Share.SECURITY, _GENERAL, _PYTHON),
        # Not the rules about passwords, whose messages quote them.
        f"{_RUFF} S102,S113,S202,S301,S306,S307,S323,S324,S501,S506,S602,S605,S608,S701 .",
        *(reports.outside_tests, "Fix {rule} in {path}: {message}", _HARDEN),
        value=4,
        risk=2,
        together=5,
    ),
    Analyser(
        *("oxlint security", Share.SECURITY, _NODE, _SCRIPT),
        _oxlint("--react-plugin -A all -W no-eval -W no-implied-eval -W no-new-func -W no-script-url -W no-danger"),
        *(reports.outside_tests, "Fix {rule} in {path}", _HARDEN),
        value=5,
        risk=2,
        together=5,
        worst_status=1,
    ),
    Analyser(
        *("pip-audit", Share.SECURITY, _AUDIT, r"(^|/)requirements[^/]*\.txt$"),
        # Resolving an open range would run packages' own code, so only exact pins are looked up.
        f"""git ls-files ':(glob)**/requirements*.txt' | head -20 | while read -r path; do
            grep -oE '^[A-Za-z0-9._-]+==[A-Za-z0-9.!+]+' "$path" | sort -ut= -k1,1 >/tmp/pins.txt
            [ -s /tmp/pins.txt ] || continue
            echo "$path"; {_module("pip_audit")} -r /tmp/pins.txt --no-deps --disable-pip -f json --progress-spinner off
        done""",
        *(reports.pip_audit, "Upgrade: {message}", _UPGRADE),
        value=7,
        risk=2,
        online=True,
        worst_status=1,
    ),
    Analyser(
        *("npm audit", Share.SECURITY, _NODE, r"^package-lock\.json$"),
        "mkdir /tmp/audit && cp package.json package-lock.json /tmp/audit && cd /tmp/audit && "
        "npm audit --json --package-lock-only",
        *(reports.npm_audit, "Upgrade: {message}", _UPGRADE),
        value=5,
        risk=2,
        online=True,
        worst_status=1,
    ),
)


def available(config: SweepConfig) -> list[Analyser]:
    return [*_BUILT_IN, *map(_own, config.analysers)]


def _own(given: OwnAnalyser) -> Analyser:
    return Analyser(
        *(given.name + OWN, Share(given.scout), None, "", given.command, sarif.read),
        *("Fix {rule} in {path}", "Mend each at its cause."),
        value=3,
        risk=2,
        together=10,
        worst_status=125,
    )
