"""The triage inbox in a browser. It is here because this stack has forges."""

from playwright.sync_api import expect

from tests.browser.site import PHONE, Tab
from tests.fakes.model import turn
from tests.fixtures.stack import wait_for
from tests.fixtures.triage import verdict
from tests.threads.listener import UNCHECKED


def test_a_backlog_is_triaged_corrected_accepted_and_undone(ear, make_team, dashboard, browser):
    team, tab = make_team("github", UNCHECKED), Tab(browser, ear.stack.url)
    team.make_labels("bug", "docs")
    number, page = team.open_issue("<img src=x> breaks", "<script>alert(1)</script>"), tab.page
    ear.model.script(turn(verdict(labels=["bug"])))
    page.goto(ear.api.post("/v1/login-link").json()["url"])

    tab.follow("Triage")
    tab.button("Triage issues").click()
    tab.fill({"Repository or issue": team.url})
    tab.button("Triage").click()
    tab.follow("<img src=x> breaks")
    tab.has_state("Suggested")
    for words in ("<script>alert(1)</script>", "Priority: high", "See its priority.", "90% sure"):
        tab.shows(words)

    tab.button("Correct").click()
    tab.fill({"Labels": "docs"})
    tab.button("Save").click()
    tab.shows("Labels: docs")
    expect(tab.region("Judgements").get_by_text("A person corrected it.")).to_have_count(1)
    tab.button("Accept").click()
    tab.button("Apply").click()
    wait_for(lambda: team.markings(number) == (["docs"], []))
    page.set_viewport_size(PHONE)
    tab.is_sound()
    tab.button("Undo all").click()
    wait_for(lambda: team.markings(number) == ([], []))
    tab.follow("Triage")
    tab.shows("Dismissed")
    tab.is_sound()
    page.context.close()
    assert not tab.errors
