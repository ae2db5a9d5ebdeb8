"""A run that is part of an evaluation."""

from playwright.sync_api import expect

from tests.browser.site import PHONE
from tests.fakes.model import turn
from tests.fixtures.calculator import BREAK, FILES, FINISH, TESTS
from tests.fixtures.repos import commit


def test_its_page_says_how_the_hidden_tests_came_out(site, tab, make_repo):
    repo = make_repo({"calc.py": FILES["calc.py"], ".overnight.toml": "setup = []\nchecks = []\n"})
    fix = commit(repo, {"test_calc.py": TESTS})
    site.script(turn(BREAK, FINISH))
    task = {"repo": str(repo), "base": f"{fix}^", "fix": fix, "statement": "Add.", "testCommand": "python3 -m unittest"}
    exam = site.stack.api.post("/v1/exams", json={"task": task}).raise_for_status().json()

    tab.visit(f"/agents/{exam['agentId']}")

    expect(tab.region("Evaluation")).to_contain_text("Hidden tests failed")
    expect(tab.region("Evaluation")).to_contain_text("Breaks 1 test")
    tab.follow("Changes")
    tab.shows("a * 3")
    tab.page.set_viewport_size(PHONE)
    tab.is_sound()
