"""First use, signing in, and what each role is offered."""

import re

import httpx2
from playwright.sync_api import expect

from tests.browser.site import PHONE, PROBED
from tests.fakes.model import KEY, call, failure

SIGNED_OUT = r"401 .*/v1/me$"


def test_a_login_link_leads_through_the_checklist_to_the_demo(site, open_tab):
    site.make_unused()
    tab, environ = open_tab(), site.model.environ()
    link = site.stack.api.post("/v1/login-link").json()["url"]
    tab.page.goto(link)
    tab.shows("Welcome to Overnight")
    assert "#" not in tab.page.url
    tab.is_sound()

    tab.follow("Connect a model")
    tab.button("Connect a model").click()
    tab.page.get_by_label("Provider").select_option("openai-compatible")
    name = environ["OVERNIGHT_MODEL"].partition(":")[2]
    tab.fill({"Model's name": name, "API key": KEY, "Base URL": environ["OPENAI_BASE_URL"]})
    tab.fill({"Input price": 3, "Output price": 15})
    tab.page.get_by_label("It can see images").check()
    site.model.script(failure(401), PROBED)
    tab.expects(r"400 .*/model-connection$")
    tab.button("Try and save").click()
    expect(tab.page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    tab.is_sound()
    tab.button("Try and save").click()
    tab.shows("Connected here")
    expect(tab.region("Jobs")).to_contain_text(re.compile(f"Plan.*{name}.*ApplyNot set"))

    tab.follow("Agents")
    expect(tab.region("Get started")).to_contain_text(name)
    tab.button("Run the demo").click()
    tab.has_state("Verified")
    tab.shows("recorded replies")
    tab.follow("Agents")
    expect(tab.page.locator(".agent-row")).to_have_count(1)
    expect(tab.region("Get started")).to_contain_text("Start a first task")

    tab.expects(r"401 .*/auth/link$")
    tab.page.goto(link)
    expect(tab.page.get_by_role("alert")).to_contain_text("used")


def test_a_viewer_signs_in_with_oidc_and_only_reads_what_was_granted(site, oidc, tab, open_tab, calculator):
    site.script(call("ask", question="Which sign is right?"))
    run = site.submit("Fix add", calculator)
    oidc.add_user("stranger")
    oidc.add_user("auditor", groups=["viewers"])
    viewer = open_tab(viewport=PHONE, color_scheme="dark")
    viewer.expects(SIGNED_OUT)
    viewer.expects(r"404 .*/v1/agents/")

    viewer.visit("/")
    viewer.follow("Continue with single sign-on")
    oidc.sign_in_page(viewer.page, "stranger")
    viewer.shows("This account may not use Overnight")
    viewer.is_sound()

    viewer.visit(run.agent)
    viewer.follow("Continue with single sign-on")
    oidc.sign_in_page(viewer.page, "auditor")
    viewer.shows("There is no such agent")

    tab.visit("/settings/members")
    tab.button("Manage auditor@example.com").click()
    tab.page.get_by_role("menuitem", name="Change role and access").click()
    tab.page.get_by_role("dialog").get_by_label("Repositories").fill(str(calculator))
    tab.button("Save").click()
    expect(tab.button("Manage auditor@example.com")).to_be_focused()

    viewer.page.reload()
    viewer.shows("Which sign is right?")
    expect(viewer.page.locator("main").locator("button, textarea")).to_have_count(0)
    viewer.is_sound()
    viewer.follow("Agents")
    expect(viewer.page.get_by_role("listitem")).to_have_count(1)
    expect(viewer.page.get_by_label("Task")).to_have_count(0)
    viewer.is_sound()
    viewer.visit("/settings/members")
    viewer.shows("This page is for admins")

    tab.button("Manage auditor@example.com").click()
    tab.page.get_by_role("menuitem", name="Sign out everywhere").click()
    viewer.expects(r"401 .*/v1/")
    tab.button("Sign out").click()
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    # Its next request is refused: this one, unless a poll came first.
    viewer.page.keyboard.press("h")
    viewer.shows("Sign in to Overnight")


def test_an_admin_manages_keys_secrets_budgets_and_the_pause(site, tab, calculator):
    tab.visit("/settings/keys")
    tab.button("New key").click()
    tab.fill({"Name": "Nightly job"})
    tab.button("Create the key").click()
    key = tab.page.get_by_label("Key", exact=True).input_value()
    tab.button("Done").click()

    def status():
        return httpx2.get(f"{site.stack.url}/v1/me", auth=(key, ""), trust_env=False).status_code

    assert status() == 200
    tab.button("Revoke Nightly job").click()
    tab.button("Revoke").click()
    tab.shows("No API keys")
    assert status() == 401

    tab.follow("Secrets")
    tab.button("Set a secret").click()
    tab.fill({"Repository": calculator, "Name": "NPM_TOKEN", "Value": "dummy-secret-value"})
    tab.button("Save").click()
    expect(tab.region("Secrets")).to_contain_text("NPM_TOKEN")

    tab.follow("Budgets")
    tab.button("Set a budget").click()
    tab.fill({"Dollars a month": 500})
    tab.button("Save").click()
    tab.shows("of $500.00 this month")
    tab.button("Pause everything").click()
    tab.button("Pause").click()
    tab.shows("All agents are paused")
    tab.is_sound()
    tab.button("Resume all").click()
    expect(tab.button("Pause everything")).to_be_visible()

    tab.follow("Audit log")
    tab.shows("Nightly job")
    with tab.page.expect_download() as download:
        tab.page.get_by_role("link", name="CSV").click()
    exported = download.value.path().read_text()
    assert "NPM_TOKEN" in exported
    assert "dummy-secret-value" not in exported

    for link in tab.page.get_by_role("navigation", name="Settings").get_by_role("link").all():
        link.click()
        expect(link).to_have_attribute("aria-current", "page")
        tab.is_sound()

    # Their names come last, so that other tests find their own members on the first page.
    for number in range(20):
        site.stack.api.post("/v1/members", json={"name": f"z{number:02}@example.com"}).raise_for_status()
    everyone = site.stack.api.get("/v1/members", params={"limit": 100}).json()["items"]
    names = [re.compile(f"^{re.escape(member['name'])}") for member in everyone]
    tab.visit("/settings/members")
    rows = tab.region("Members").get_by_role("listitem")
    expect(rows).to_have_text(names[:20])
    tab.button("Show more").click()
    expect(rows).to_have_text(names)
    expect(tab.button("Show more")).to_have_count(0)
