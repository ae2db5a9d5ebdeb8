"""A project, from its form to its receipt."""

from threading import Event

from playwright.sync_api import expect

from tests.browser.site import PHONE
from tests.fakes.model import call
from tests.fixtures.project import Cast, decide, once, plan, task, work

HOSTILE = "<img src=x> base"


def test_a_project_is_started_watched_and_answered(site, tab, make_repo):
    repo, page, go = make_repo({"README": "Empty.\n"}), tab.page, Event()
    site.connect_model()
    cast = Cast(site.model)
    cast["planner"] = [plan(task("base", title=HOSTILE), task("parts", after=["base"], area=True))]
    cast[HOSTILE] = [once(go.is_set, work("touch base", "<b>Made</b> it."))]
    cast["parts"] = [plan(task("one"))]
    cast["one"] = [work("cp base one")]
    cast["judge"] = [decide("ask", "Is <i>one</i> enough?"), decide("done", "Both are there.")]
    cast["planner"] = [call("finish", summary="Nothing to add.")]
    tasks, queue = tab.region("Tasks"), tab.region("Merge queue")

    tab.visit("/projects")
    tab.shows("No projects")
    tab.button("New project").click()
    tab.fill({"Goal": "Make two files", "Repository": repo, "Checks": "test -e one", "Budget ($)": 7, "Width": 2})
    tab.button("Start project").click()
    expect(tasks.get_by_role("button", name=HOSTILE)).to_contain_text("Working")
    expect(tasks.get_by_role("button", name="parts")).to_contain_text("Waiting")
    expect(tasks.locator("path.link")).to_have_count(1)
    expect(queue.get_by_role("link")).to_have_count(0)
    tab.shows("of $7.00")

    tab.region("Agents at work").get_by_role("link", name=HOSTILE).click()
    expect(page.get_by_label("Message", exact=True)).to_be_visible()
    tab.follow("Project")
    go.set()
    expect(tab.region("The project has a question")).to_contain_text("Is <i>one</i> enough?")
    expect(tasks.get_by_role("button", name="parts")).to_contain_text("Landed · 1 of 1")
    expect(queue).to_contain_text("Landed: parts/one")
    tab.is_sound()
    tab.visit("/")
    tab.region("Projects that need you").get_by_role("link").click()
    tab.fill({"Your answer": "It is."})
    tab.button("Answer").click()
    tab.has_state("Done")
    assert "It is." in cast.heard["judge"][1].text
    expect(tab.region("Result")).to_contain_text("Both are there.")
    expect(tab.button("Cancel project")).to_have_count(0)

    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    tasks.get_by_role("button", name="parts").click()
    expect(tasks.get_by_role("listitem")).to_contain_text("parts/one")
    tab.is_sound()
    tab.follow("Receipt")
    tab.shows("Verified")
    page.go_back()
    queue.get_by_role("button", name="base").click()
    expect(page.get_by_role("dialog", name=HOSTILE)).to_contain_text("<b>Made</b> it.")
    tab.follow("Worker")
    tab.shows("Read the receipt")
    expect(page.get_by_label("Message", exact=True)).to_have_count(0)
    expect(tab.button("Mark done")).to_have_count(0)
    tab.follow("Project")
    queue.get_by_role("link", name="Check of the whole branch").first.click()
    tab.follow("Timeline")
    expect(tab.region("Timeline").get_by_text("Batch", exact=True).first).to_be_visible()
