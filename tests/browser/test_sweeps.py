"""Schedules, proposals and spending."""

from playwright.sync_api import expect

from tests.browser.site import PHONE
from tests.fakes.model import call, turn
from tests.threads.listener import PASSING, finish


def test_a_schedule_is_made_and_run_and_its_proposal_is_dismissed(site, tab, make_repo):
    repo, page = make_repo(PASSING), tab.page
    idea = call("propose", path="a.txt", line=1, title="<img src=x> is missing", body="<b>Add it.</b>", check="false")
    site.script(turn(idea, finish(), output_tokens=1000))
    tab.expects("schedules/preview")
    tab.visit("/sweeps")

    tab.button("New schedule").click()
    tab.fill({"Repository": repo, "Cron": "61 * * * *", "Also look for": "What is missing"})
    expect(page.get_by_role("status", name="Next times")).to_contain_text("bad minute")
    tab.fill({"Cron": "0 0 29 2 *", "Time zone": "Asia/Tokyo"})
    expect(page.get_by_role("status", name="Next times")).to_contain_text("Feb 29")
    for scout in ("Security", "Tech debt", "Bugs"):
        page.get_by_role("checkbox", name=scout).uncheck()
    tab.button("Save").click()
    tab.follow("Spend")
    tab.button("Change").click()
    tab.fill({"Dollars a month": 50, "Bugs (%)": 20, "Reserve (%)": 11})
    page.get_by_label("Each proposal waits for approval").check()
    tab.button("Save").click()
    tab.shows("Reserve, 11%")

    page.set_viewport_size(PHONE)
    tab.follow("Schedules")
    tab.button("Run now").click()
    tab.shows("Proposals are waiting for approval.")
    tab.is_sound()
    tab.follow("Proposals")
    page.get_by_text("Findings").click()
    tab.shows("<b>Add it.</b>")
    tab.button("Dismiss").click()
    expect(tab.region("Proposals").get_by_role("listitem")).to_contain_text("Dismissed")
    tab.is_sound()
    tab.follow("Spend")
    tab.shows("of $6.00 · 100% of what was spent")
    tab.is_sound()
