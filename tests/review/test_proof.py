"""Honest and dishonest reproductions, run in real sandboxes."""

import ast

import pytest

from overnight.review import disguises
from overnight.review.change import Change
from overnight.review.proof import Prover
from overnight.sandbox.types import quietly
from tests.fixtures.repos import commit, git
from tests.fixtures.shop import BUGGY, FILES, SKIPS

NEW = "def half(n):\n    return n // 3\n"
HALF = "python3 -c 'from extra import half; assert half(6) == 3'"
# The file's name is put together, so that only running the script can tell what it does.
HIDDEN = "f=sh; f=${f}op.py; "
SCRIPTS = [
    (SKIPS, "reproduced", "passes on the base"),
    (HALF, "reproduced", "fails in another way on the base"),
    ("[ \"$(python3 -c 'import shop; print(shop.total([1]))' 2>&1)\" = 1 ]", "reproduced", "fails twice"),
    ("python3 -m unittest", "passes", "passes on the head"),
    ("echo $RANDOM; exit 1", "unproven", "same way on the base"),
    ("python3 -c 'import shop; n = shop.total([1, 2]); assert n == 99, n'", "unproven", "same way on the base"),
    ("python3 -c 'import extra; extra.half(6, 2)'", "unproven", "something that is not there"),
    ("python3 -c 'import basket; assert basket.EMPTY == 1'", "unproven", "same way on the base"),
    ("g=git; $g cat-file -e HEAD~1 && exit 1; exit 0", "passes", "passes on the head"),
    (HIDDEN + "grep -q 'in prices:' $f", "unproven", "reads the code's text"),
    (HIDDEN + "! grep -qx '    for price in prices.1:.:' $f", "unproven", "reads the code's text"),
    (HIDDEN + "sed -n 7p $f | grep -qv '1:'", "unproven", "reads the code's text"),
    ("f=ext; test ! -e ${f}ra.py", "unproven", "reads the code's text"),
    ("grep -q 'in prices:' shop.py", "unproven", "reads the code or its history"),
]


@pytest.fixture
async def prover(make_repo, make_environment):
    repo = make_repo(FILES | {"box.py": "EMPTY = 0\n"})
    git(repo, "checkout", "-qb", "change")
    head = commit(repo, {"shop.py": BUGGY, "extra.py": NEW, "box.py": None, "basket.py": "EMPTY = 0\n"})
    environment = await make_environment(repo, "main")
    git(environment.mirror.folder, "fetch", "-q", repo, "change")
    return Prover(environment, await Change.read(environment.mirror, environment.base, head), 60, quietly)


async def test_only_a_script_that_shows_the_change_at_fault_reproduces(prover):
    for script, verdict, words in SCRIPTS:
        proof = await prover.prove(script, "shop.py")
        assert (proof.verdict, words in proof.reason) == (verdict, True), (script, proof)


async def test_a_script_must_fail_twice(prover):
    fresh, tries = prover.environment.fresh, []

    def counting(commit):
        tries.append(commit)
        prover.environment.recipe.env["TRY"] = str(len(tries))
        return fresh(commit)

    prover.environment.fresh = counting
    proof = await prover.prove('test "$TRY" != 1', "shop.py")

    assert (proof.verdict, proof.reason) == ("unproven", "It does not fail in the same way twice on the head.")


async def test_a_recheck_tells_a_fix_from_a_script_that_no_longer_fits(prover):
    failure = (await prover.prove(SKIPS, "shop.py")).failure
    scripts = (SKIPS, "true", SKIPS.replace("total", "renamed"))

    assert [await prover.recheck(script, failure) for script in scripts] == ["stands", "fixed", "unknown"]


@pytest.mark.parametrize(
    ("script", "reads"),
    [
        ("if grep -q 'a|b' ./src/shop.py; then exit 1; fi", True),
        ('grep -E "x (y)" "src/shop.py"', True),
        ("cat rates.json | python3 -m json.tool", True),
        ("[ ! -f src/shop.py ]", True),
        ("python3 -c \"assert 'x' in open('src/shop.py').read()\"", True),
        ("python3 -c 'import inspect, shop; print(inspect.getsource(shop))'", True),
        ('test "$(git rev-parse HEAD)" = abc', True),
        ("git --no-pager -C . log -1 | grep Tidy", True),
        ("python3 src/shop.py | grep -q 3", False),
        ('test "$(python3 src/shop.py 1 2)" = 3', False),
        ("diff <(python3 src/shop.py) /tmp/expected", False),
        ("cat > /tmp/test_shop.py <<EOF\nimport shop  # shop.py\nEOF\npytest /tmp/test_shop.py", False),
        ("cd $(mktemp -d); git init -q; python3 -m tool; git log | grep made", False),
        ("! grep -rq 'echo 1' .", True),
        ("python3 -c \"import json, app; app.run(json.load(open('rates.json')))\"", False),
        pytest.param(
            "git " + "-a " * 1000 + "\n" * 3000 + "grep " + "'a' " * 500 + "a" * 4000 + "shop.py", False, id="slow"
        ),
    ],
)
def test_plain_inspection_is_recognized_without_running_it(script, reads):
    assert bool(disguises.inspection(script, ["src/shop.py", "rates.json"])) == reads


def test_a_disguise_leaves_a_program_as_it_is():
    own = b'#!/usr/bin/env python3\n"""Docs."""\nfrom __future__ import annotations\nx = 1'
    other = b"\xef\xbb\xbfy = '''a'''\r\nz = 1 + \\\r2 ''''"

    disguised = disguises.disguise("a.py", own, other)

    assert disguised.startswith(b"#!/usr/bin/env python3\n")
    assert [ast.dump(each) for each in ast.parse(disguised).body[:-1]] == [
        ast.dump(each) for each in ast.parse(own).body
    ]
