"""Files of cases, cases from history, and scores."""

import json

import pytest

from overnight.errors import InputError
from overnight.review import cases, history
from overnight.review.cases import Case, Seen
from tests.fixtures.repos import commit, git
from tests.fixtures.shop import BUGGY, FILES, SHOP

CASE = {"repo": "app", "base": "main", "head": "change", "bugs": [{"path": "./a.py", "line": 10, "endLine": 12}]}


@pytest.mark.parametrize(
    "data",
    [
        json.dumps(CASE).encode(),
        f"\r\n{json.dumps(CASE)}\r\n\r\n".encode("utf-16"),
        json.dumps([{key.upper(): value for key, value in CASE.items()}], indent=2).encode("utf-8-sig"),
    ],
)
def test_cases_are_read_however_they_were_saved(data, tmp_path):
    (tmp_path / "cases").write_bytes(data)

    (case,) = cases.load(tmp_path / "cases")

    assert (case.id, case.repo, case.bugs[0].path, case.bugs[0].end_line) == ("1", str(tmp_path / "app"), "a.py", 12)


@pytest.mark.parametrize(
    ("second", "words"), [("{", "line 2 is not JSON"), ('{"repo": "a"}', "line 2: `base`"), ("3", "line 2: not an")]
)
def test_a_wrong_case_is_named(second, words, tmp_path):
    (tmp_path / "cases").write_text(f"{json.dumps(CASE)}\n{second}\n")

    with pytest.raises(InputError, match=words):
        cases.load(tmp_path / "cases")


def test_a_bug_makes_only_one_finding_right():
    buggy, clean = Case.model_validate(CASE), Case.model_validate(CASE | {"bugs": []})
    near, far = Seen("a.py", 15, 15, True), Seen("a.py", 16, 16, True)

    score = cases.score([(buggy, [near, near]), (buggy, [far]), (clean, [near])])

    assert (score.precision, score.recall, score.on_clean_changes) == (1 / 4, 1 / 2, 1)


async def test_history_gives_the_commit_that_wrote_what_a_fix_changed(make_repo):
    repo = make_repo(FILES)
    with pytest.raises(InputError, match="was mended by"):
        await history.mine(repo, 10)
    culprit = commit(repo, {"shop.py": SHOP.replace("in prices:", "in prices[1:]:")}, "Tidy")
    commit(repo, {"shop.py": None, "store.py": "import os\n" + BUGGY}, "Rename")
    commit(repo, {"store.py": "import os\n" + BUGGY.replace("[1:]", "")}, "Fix the total")
    harmless = commit(repo, {"cart.py": "EMPTY = 0\n"}, "Fix a typo")

    found = await history.mine(repo, 10)

    assert [(case.head, [(bug.path, bug.line) for bug in case.bugs]) for case in found] == [
        (culprit, [("shop.py", 7)]),
        (harmless, []),
    ]
    assert git(repo, "status", "--porcelain") == ""
