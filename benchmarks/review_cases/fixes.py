"""Finds a bug's fix among everything else that changed in its file between two releases."""

import ast
import itertools
from difflib import SequenceMatcher

from benchmarks.review_cases import Refused
from benchmarks.review_cases.rewrites import Edit

MOST_HUNKS = 3
# Every set costs a run of the tests, so only those of the hunks nearest to the bug are tried.
NEAREST_HUNKS = 8


def find_fix(release):
    """The text of the bug's file with the fix, and the edit of that text which brings the bug back."""
    path = release.task["bug_file"]
    old, new = ((root / path).read_text().splitlines(keepends=True) for root in (release.before, release.after))
    if release.hidden_tests_pass({}):
        raise Refused("the hidden tests pass without a fix")
    hunks = sorted(_hunks(path, old, new), key=lambda hunk: min(abs(at - release.task["bug_line"]) for at, *_ in hunk))
    for size in range(1, MOST_HUNKS + 1):
        for chosen in itertools.combinations(hunks[:NEAREST_HUNKS], size):
            changes, fixed = sorted(itertools.chain(*chosen)), list(old)
            for start, end, lines in reversed(changes):
                fixed[start:end] = lines
            if release.hidden_tests_pass({path: "".join(fixed)}):
                first, last = changes[0][0], changes[-1][1]
                fixed_last = last + len(fixed) - len(old)
                start, end = (len("".join(fixed[:line]).encode()) for line in (first, fixed_last))
                return "".join(fixed), Edit(path, first, fixed_last - 1, ((start, end, "".join(old[first:last])),))
    raise Refused(f"no {MOST_HUNKS} hunks near the bug make the hidden tests pass")


def _hunks(path, old, new):
    """Hunks as git groups them, since a part of one may pass the tests and yet leave dead code.

    New comments and docstrings are left out: they explain the fix, so their removal would announce the bug.
    """
    prose = _prose(path, new)
    for group in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes():
        hunk = []
        for tag, start, end, new_start, new_end in group:
            code = [new[line] for line in range(new_start, new_end) if line not in prose]
            if tag == "delete" or (tag != "equal" and code):
                hunk.append((start, end, code))
        if hunk:
            yield hunk


def _prose(path, lines):
    python = path.endswith(".py")
    prose = {number for number, line in enumerate(lines) if line.lstrip().startswith("#" if python else "//")}
    for node in ast.walk(ast.parse("".join(lines))) if python else ():
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            prose.update(range(node.lineno - 1, node.end_lineno))
    return prose
