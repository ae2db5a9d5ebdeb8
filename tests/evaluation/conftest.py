"""A history in which `add` is mended, with a test that the commit before does not have."""

import pytest

from tests.fixtures.calculator import FILES, TESTS
from tests.fixtures.repos import commit, git

BUGGY = FILES["calc.py"]
FIXED = BUGGY.replace("a - b", "b + a")
VISIBLE = TESTS.replace("    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n\n", "")
ADD, DOUBLE = "test_calc.CalcTest.test_add", "test_calc.CalcTest.test_double"


@pytest.fixture
def mended(make_repo):
    repo = make_repo(FILES | {"test_calc.py": VISIBLE})
    git(repo, "tag", "before")
    commit(repo, {"calc.py": FIXED, "test_calc.py": TESTS}, "Sums are wrong\n\nSigned-off-by: Ada <ada@example.com>")
    git(repo, "tag", "after")
    return repo
