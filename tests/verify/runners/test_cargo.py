import asyncio
import os

import pytest

from overnight.programs import Program, provide
from overnight.settings import load
from overnight.verify.receipt import Counts

pytestmark = pytest.mark.asyncio(loop_scope="module")

FILES = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"',
    "src/lib.rs": """
        /// ```
        /// calc::add();
        /// ```
        pub fn add() {}
        #[test] #[should_panic] fn good() { panic!() }
        #[test] fn bad() { println!("test fake ... ok"); panic!() }
        #[test] #[ignore = "later"] fn skip() {}
    """,
}


@pytest.fixture(scope="module")
def programs():
    cargo = asyncio.run(provide(Program("cargo", "rust"), load(os.environ).cache))
    return [cargo.parent]


async def test_cargo(check):
    run = await check("cargo test --no-fail-fast --color always", FILES)
    assert run.tests == {
        "calc (src/lib.rs) good": "passed",
        "calc (src/lib.rs) bad": "failed",
        "calc (src/lib.rs) skip": "skipped",
        "calc (doc) src/lib.rs - add": "passed",
    }, run.log
    assert run.complete

    stopped = await check("cargo test -q")
    assert (stopped.tests, stopped.counts, stopped.complete) == (None, Counts(passed=1, failed=1, skipped=1), False)
