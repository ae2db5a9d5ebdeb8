"""Working with agents, from the task to the fork."""

import io
import re
import threading

from PIL import Image
from playwright.sync_api import expect

from tests.browser.site import PHONE
from tests.fakes.model import call, stall, turn
from tests.fixtures.calculator import FINISH, FIX
from tests.fixtures.stack import wait_for

PASTE = """(box, bytes) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "bug.png", { type: "image/png" }));
    box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


def picture():
    Image.new("RGB", (30, 20), "teal").save(data := io.BytesIO(), "png")
    return list(data.getvalue())


def test_a_task_is_planned_steered_answered_reviewed_forked_and_cancelled(site, oidc, open_tab, calculator):
    steered = threading.Event()

    def after_the_message(_):
        steered.wait(120)
        return turn(call("bash", command="grep -n return calc.py"), text="Looking at **both** functions.")

    site.script(call("plan", steps=["Read calc.py", "Mend add"]), after_the_message)
    site.script(call("ask", question="Should `add` take floats?"), FIX, FINISH)
    oidc.add_user("maintainer", groups=["members"])
    site.stack.api.post("/v1/members", json={"name": "maintainer@example.com", "repositories": [str(calculator)]})
    tab = open_tab()
    page = tab.page
    tab.expects(r"401 .*/v1/me$")
    tab.visit("/")
    tab.follow("Continue with single sign-on")
    oidc.sign_in_page(page, "maintainer")

    tab.fill({"Task": "Make add add", "Repository": calculator, "Branch": "nowhere", "Budget ($)": 7})
    page.get_by_label("Task").evaluate(PASTE, picture())
    expect(page.get_by_alt_text("Attachment 1")).to_be_visible()
    page.get_by_label("Plan first").check()
    tab.follow("Insights")
    tab.follow("Agents")
    tab.expects(r"40\d .*/v1/agents$")
    tab.button("Start agent").click()
    expect(page.get_by_role("alert")).to_contain_text("nowhere")
    tab.fill({"Branch": "main"})
    tab.button("Start agent").click()

    expect(tab.region("The plan is ready for approval")).to_contain_text("Mend add")
    assert sum(len(message.pictures) for message in site.model.requests[-1].messages) == 1
    tab.shows("up to $7.00")
    asked = len(site.model.requests)
    tab.button("Approve the plan").click()
    site.model.wait_for_requests(asked + 1)
    tab.has_state("Working")
    tab.expects(r"net::ERR_.*/runs$")
    page.route("**/runs", lambda route: (route.fetch(), route.abort()), times=1)
    tab.fill({"Message": "Leave double alone"})
    tab.button("Send").click()
    tab.shows("The server did not answer")
    tab.say("Leave double alone")
    steered.set()

    expect(tab.region("The agent has a question")).to_contain_text("Should add take floats?")
    assert site.model.requests[-1].text.count("Leave double alone") == 1
    expect(page.locator(".reply strong")).to_have_text("both")
    page.get_by_text("grep -n return calc.py").click()
    expect(tab.region("Output")).to_contain_text("return a - b")
    tab.is_sound()
    tab.say("Yes, floats too")
    tab.has_state("Verified")
    assert "Yes, floats too" in site.model.requests[-1].text

    tab.follow("Read the receipt")
    expect(tab.region("Receipt")).to_contain_text(re.compile("passes with it.*test_add"))
    tab.is_sound()
    tab.follow("Usage")
    expect(page.get_by_role("img", name="Cost so far, from Step 1 to Step 5")).to_be_visible()
    expect(page.get_by_role("list", name="Cost by job")).to_contain_text(re.compile("Plan.*request.*Code.*requests"))
    tab.is_sound()

    tab.follow("Changes")
    expect(page.locator(".diff-code-insert")).to_have_text("    return a + b")
    expect(page.locator(".diff-code-insert .token.keyword")).to_have_text("return")
    tab.button("Comment on line 2").press("Enter")
    page.keyboard.type("Is this exact?")
    tab.shows("1 comment, not sent yet")
    page.keyboard.press("Control+Enter")
    expect(tab.button("Comment on line 2")).to_be_focused()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        tab.is_sound()
    site.script(call("ask", question="Exact to how many places?"))
    tab.button("Send to the agent").click()
    tab.has_state("Waiting for you")
    assert "calc.py:2\n> return a + b\nIs this exact?" in site.model.requests[-1].text
    expect(page.locator(".said", has_text="Is this exact?")).to_have_count(1)

    tab.follow("Checkpoints")
    tab.button("Correct").click()
    tab.fill({"Summary": "Only add was wrong."})
    page.mouse.click(2, 2)
    tab.button("Save").click()
    tab.shows("Corrected by maintainer@example.com")
    tab.is_sound()
    site.script(stall("Trying a table"))
    tab.button("Fork").click()
    tab.fill({"What should it do?": "Use a table instead"})
    tab.button("Start the fork").click()
    # The reply never ends, so this is text that was shown while it streamed.
    tab.shows("Trying a table")
    assert "Only add was wrong." in site.model.requests[-1].text

    tab.button("Pause").click()
    tab.has_state("Paused")
    site.script(stall("Trying again"))
    tab.button("Resume").click()
    tab.shows("Trying again")
    tab.button("Cancel run").click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel run").click()
    tab.has_state("Cancelled")
    tab.button("Mark done").click()
    tab.shows("This agent is marked done")
    tab.follow("Insights")
    tab.shows("Merge rate")
    tab.shows("Spending by job")
    tab.is_sound()


def test_the_timeline_goes_on_after_a_restart_without_a_gap_or_a_repeat(site, tab, calculator):
    def steps(first, last):
        return [turn(call("read", path="calc.py", limit=n), text=f"Step {n}.") for n in range(first, last + 1)]

    site.script(*steps(1, 40), stall())
    asked = len(site.model.requests)
    run = site.submit("Count", calculator)
    site.model.wait_for_requests(asked + 41, timeout=120)
    tab.visit(run.agent)
    replies = tab.page.locator(".reply")
    expect(replies.last).to_have_text("Step 40.")
    assert replies.count() < 40

    tab.expects("net::ERR_|503 ")
    with site.stopped():
        tab.shows("Reconnecting")
        # It stays away for more than a page of events.
        tab.page.context.set_offline(True)
        resumed = threading.Event()
        site.model.script(*steps(41, 77), lambda _: resumed.wait(120) and steps(78, 78)[0], *steps(79, 80), stall())
    wait_for(lambda: run.get()["usage"]["steps"] == 77)
    with tab.page.expect_response("**/stream") as stream:
        tab.page.context.set_offline(False)
    assert int(stream.value.request.headers["last-event-id"]) >= 3 * 77
    expect(replies.filter(has_text="Step 41.")).to_have_count(1)
    resumed.set()
    expect(replies.last).to_have_text("Step 80.")
    tab.button("Show earlier steps").click()
    expect(replies).to_have_text([f"Step {n}." for n in range(1, 81)])
    expect(tab.page.locator(".call")).to_have_count(80)
    expect(tab.page.get_by_text("Reconnecting")).to_have_count(0)


def test_markup_in_a_task_a_file_name_a_log_and_a_reply_stays_text(site, tab, make_repo):
    def markup(place):
        return f"<img src=x id={place} onerror=alert(1)>"

    name, log = f"{markup('file')}.html", f"echo '{markup('log')}'"
    repo = make_repo({".overnight.toml": f'setup = ["{log}"]\nchecks = ["{log}"]\n'})
    links = "[link](javascript:alert(1)) ![picture](http://127.0.0.1/picture.png)"
    links += '\n\n```sh class="backdrop" id="fence"\nls\n```'
    site.script(
        turn(call("write", path=name, content=markup("code")), text=f"{markup('reply')}\n\n<script>alert(1)</script>"),
        turn(call("bash", command=f"{log}; mkdir -p /tmp/artifacts; cp ./*.html /tmp/artifacts"), text=links),
        call("finish", summary=markup("summary"), friction=markup("friction")),
    )
    run = site.submit(markup("task"), repo)

    def stays_text(*places):
        for place in places:
            tab.shows(markup(place))
        made = tab.page.locator("main, [role=dialog]").locator("img, script, [onerror], a[href^=javascript], #fence")
        assert made.count() == 0

    run.until("done")
    tab.visit(run.agent)
    tab.page.locator("summary", has_text="mkdir").click()
    expect(tab.region("Output")).to_contain_text(markup("log"))
    tab.shows("<script>alert(1)</script>")
    tab.shows("[Image: picture]")
    stays_text("task", "reply", "file", "summary")
    tab.follow("Changes")
    stays_text("code", "file")
    tab.follow("Artifacts")
    expect(tab.page.locator(".artifacts")).to_contain_text(name)
    stays_text()
    tab.follow("Receipt")
    tab.button("setup.log").click()
    expect(tab.region("Log")).to_contain_text(markup("log"))
    stays_text()
    tab.page.keyboard.press("Escape")
    tab.follow("Agents")
    stays_text("task", "summary")
    tab.follow("Insights")
    stays_text("friction")


def test_the_list_works_by_keyboard_and_recovers_from_a_failure(site, tab, calculator):
    site.script(call("ask", question="Which one?"))
    site.submit("Tidy the 100% needle", calculator).until("waiting")
    page, keys = tab.page, tab.page.keyboard
    tab.expects(r"503 .*/overview")
    page.route("**/v1/overview*", lambda route: route.fulfill(status=503))
    tab.visit("/")
    tab.shows("Could not load the agents")
    tab.is_sound()
    page.unroute("**/v1/overview*")
    tab.button("Try again").press("Enter")
    expect(tab.region("Needs you")).to_contain_text("Which one?")
    tab.is_sound()

    keys.press("/")
    keys.type("100% needle")
    keys.press("Enter")
    expect(page).to_have_url(re.compile(r"\?q=100%25\+needle$"))
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("100% needle")
    expect(page.locator(".agent-row")).to_have_count(1)
    keys.press("j")
    keys.press("Enter")
    tab.has_state("Waiting for you")
    keys.press("c")
    expect(page.get_by_label("Message")).to_be_focused()
    keys.press("Escape")
    keys.press("4")
    tab.shows("No checkpoints yet")

    tab.button("Cancel run").press("Enter")
    for _ in range(4):
        keys.press("Tab")
        expect(page.get_by_role("dialog").locator(":focus")).to_have_count(1)
    keys.press("Escape")
    expect(tab.button("Cancel run")).to_be_focused()

    tab.button("Account").press("Enter")
    page.get_by_role("menuitemradio", name="Dark theme").press("Enter")
    page.set_viewport_size(PHONE)
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    tab.is_sound()
    tab.button("Account").press("Enter")
    page.get_by_role("menuitem", name="Keyboard shortcuts").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Search the agents")
