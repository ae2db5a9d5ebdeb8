"""Opting in, rules and versions."""

from playwright.sync_api import expect
from sqlmodel import Session, create_engine

from overnight.store.tables import Lesson
from tests.browser.site import PHONE
from tests.fixtures.stack import wait_for


def test_a_repository_opts_in_and_its_rule_is_promoted_edited_and_deleted(site, tab, make_repo):
    repo, engine = make_repo({"docs/a": ""}), create_engine(f"sqlite:///{site.stack.home}/overnight.db")
    tab.page.set_viewport_size(PHONE)
    tab.visit("/insights/learning")
    tab.button("Opt a repository in").click()
    tab.expects("v1/learning$")
    tab.fill({"Repository": repo.parent / "mistyped"})
    tab.button("Opt in").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("mistyped")
    tab.fill({"Repository": repo / "docs"})
    tab.button("Opt in").click()
    with Session(engine) as session:
        session.add_all(Lesson(id=n, repository=str(repo), pull=n, text="No <img src=x> tags") for n in "abc")
        session.commit()
    engine.dispose()

    tab.button("Run a cycle").click()
    wait_for(lambda: "finishedAt" in site.stack.api.get("/v1/learning/cycles").text)
    tab.follow("Versions")
    tab.button("Promote").click()
    tab.shows("A person promoted it.")
    tab.follow("Rules")
    tab.shows("No <img src=x> tags")
    tab.button("Edit").click()
    tab.fill({"Rule": "Give images a caption.", "Folder": "web/"})
    tab.button("Save").click()
    expect(tab.region("Learned rules")).to_contain_text("in web/ · No use yet")
    tab.is_sound()

    tab.follow("Learning")
    tab.page.get_by_role("button", name="Delete what").click()
    tab.button("Delete").click()
    tab.shows("Learning is off.")
    tab.is_sound()
