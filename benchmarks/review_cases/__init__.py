"""Changes for judging a code reviewer: half bring a real bug back among harmless edits, and half are only harmless.

    .venv/bin/python -m benchmarks.review_cases TASKS.jsonl OUT [--seed 1]

Each task names two releases, the file that was fixed between them and the tests that show it. It gives two
repositories with the same `main`, which has the fix, and a branch `change`. `OUT/cases.jsonl` says where the bugs are,
so a reviewer must not see it. The releases' build scripts and tests run on this machine, outside any sandbox.
"""


class Refused(Exception):
    """A task gives no pair of cases whose labels can be trusted."""
