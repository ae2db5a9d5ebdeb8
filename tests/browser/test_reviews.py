"""Reviews and their findings."""

from playwright.sync_api import expect

from tests.browser.site import PHONE
from tests.fakes.model import call, turn
from tests.fixtures.repos import commit, git
from tests.fixtures.shop import BUGGY, DONE, FILES, SHOP, TOTAL


def test_a_branch_is_reviewed_and_its_findings_are_dismissed_and_fixed(site, tab, make_repo):
    repo, page = make_repo(FILES), tab.page
    git(repo, "checkout", "-qb", "change")
    commit(repo, {"shop.py": BUGGY, "yarn.lock": "x\n"})
    markup = call("report", path="shop.py", line=19, title="<img src=x> rounds", body="<script>alert(1)</script>")
    site.script(turn(TOTAL, markup, DONE), turn(call("write", path="shop.py", content=SHOP), DONE))
    tab.visit("/reviews")

    tab.button("New review").click()
    tab.fill({"Repository or pull request": repo, "Head": "change"})
    tab.button("Review").click()

    tab.has_state("2 findings")
    for words in ("AssertionError: 2", "<script>alert(1)</script>", "Generated: yarn.lock"):
        tab.shows(words)
    tab.is_sound()
    page.get_by_role("article", name="<img src=x> rounds").get_by_role("button", name="Dismiss").click()
    tab.has_state("1 finding")
    tab.follow("Steps")
    tab.has_state("Reviewed")
    expect(page.get_by_label("Message", exact=True)).to_have_count(0)
    tab.follow("Findings")
    tab.button("Fix").click()
    tab.has_state("Verified")

    page.set_viewport_size(PHONE)
    tab.follow("Reviews")
    page.get_by_label("Only open").click()
    expect(tab.region("Findings").get_by_role("link")).to_have_text(["The first price is skipped"])
    tab.is_sound()
