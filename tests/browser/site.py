"""The stack that the browser visits, and a page that keeps count of what goes wrong in it."""

import itertools
import re
from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect

from tests.fakes.model import KEY, ModelServer, call
from tests.fixtures.browser import axe
from tests.fixtures.conversation import Handle
from tests.fixtures.servers import free_port
from tests.fixtures.stack import Cli, wait_for

PATIENCE_MS = 90_000
PHONE = {"width": 390, "height": 800}
PROBED = call("ready", word="overnight")

expect.set_options(timeout=PATIENCE_MS)


class Site:
    def __init__(self, folder, oidc):
        self.model = ModelServer()
        self._homes = (folder / f"home{number}" for number in itertools.count())
        self._port, self._running = free_port(), ExitStack()
        groups = {f"OVERNIGHT_OIDC_{role.upper()}_GROUPS": f"{role}s" for role in ("admin", "member", "viewer")}
        # A test moves faster than any person.
        self._environ = oidc.environ() | groups | {"OVERNIGHT_RATE_LIMIT": "0"}

    def __enter__(self):
        self.model.__enter__()
        self._begin()
        return self

    def __exit__(self, *_):
        self._running.close()
        self.model.__exit__()

    def make_unused(self):
        """Costs nothing when the test that needs it comes first, as it does unless tests are shuffled."""
        installation = self.stack.api.get("/v1/installation").json()
        if installation["hasAgents"] or "model" in installation:
            self._running.close()
            self._begin()

    @contextmanager
    def stopped(self):
        self._running.close()
        try:
            yield
        finally:
            self._start()

    def owner_cookies(self):
        if not self._cookies:
            token = self.stack.api.post("/v1/login-link").json()["url"].partition("#")[2]
            cookies = self.stack.api.post("/auth/link", json={"token": token}).raise_for_status().cookies
            self._cookies = [{"name": name, "value": value, "url": self.stack.url} for name, value in cookies.items()]
            self.stack.api.cookies.clear()
        return {"cookies": self._cookies}

    def connect_model(self):
        if "model" not in self.stack.api.get("/v1/installation").json():
            environ = self.model.environ()
            self.model.script(PROBED)
            connection = {"model": environ["OVERNIGHT_MODEL"], "baseUrl": environ["OPENAI_BASE_URL"], "apiKey": KEY}
            prices = {"inputPrice": 3, "outputPrice": 15, "seesImages": True}
            self.stack.api.put("/v1/model-connection", json=connection | prices).raise_for_status()

    def script(self, *turns):
        self.connect_model()
        self.model.script(*turns)

    def submit(self, task, repo, **more):
        body = {"prompt": {"text": task}, "repos": [{"url": str(repo)}], **more}
        return Handle(self.stack, self.stack.api.post("/v1/agents", json=body).raise_for_status().json()["run"])

    def settle(self):
        """No run of one test may take the next one's replies."""
        self.stack.api.put("/v1/pause", json={"paused": False})
        for project in self.stack.api.get("/v1/projects").json()["items"]:
            self.stack.api.post(f"/v1/projects/{project['id']}/cancel")
        for run in self.stack.api.get("/v1/runs", params={"active": True}).json()["items"]:
            self.stack.api.post(f"{Handle(self.stack, run).path}/cancel")
        wait_for(lambda: not self.stack.api.get("/v1/runs", params={"active": True}).json()["items"])

    def _begin(self):
        self.stack, self._cookies = Cli(next(self._homes), self._environ), None
        self._start()

    def _start(self):
        self._running.enter_context(self.stack.up("--port", self._port))


class Tab:
    def __init__(self, browser, url, **options):
        # Without motion, a browser that has no GPU does not paint a spinner sixty times a second.
        context = browser.new_context(base_url=url, reduced_motion="reduce", **options)
        context.set_default_timeout(PATIENCE_MS)
        self.page, self.errors, self._expected = context.new_page(), [], []
        # The browser reports what the content security policy refuses in the console too.
        self.page.on("console", self._on_console)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))

    def expects(self, pattern):
        """A failed request that is part of the test, by its message and address."""
        self._expected.append(pattern)

    def visit(self, path):
        self.page.goto(path.removeprefix("/v1"))
        self.loaded()

    def loaded(self):
        self.page.wait_for_function("() => document.querySelector('main > *') && !document.querySelector('.skeleton')")

    def button(self, name):
        """In the open dialog if there is one, since that hides the rest of the page."""
        return self.page.get_by_role("button", name=name, exact=True)

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def fill(self, values):
        for label, value in values.items():
            self.page.get_by_label(label, exact=True).fill(str(value))

    def say(self, text):
        box = self.page.get_by_label("Message", exact=True)
        box.fill(text)
        box.press("Control+Enter")
        expect(box).to_have_value("")

    def shows(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def has_state(self, state):
        expect(self.page.get_by_role("status", name="State")).to_have_text(state)

    def is_sound(self):
        """axe finds nothing serious, and nothing sticks out sideways."""
        self.loaded()
        assert axe(self.page) == []
        boxes = "[...document.querySelectorAll('html, .top nav, main, .panel, .backdrop')]"
        assert not self.page.evaluate(f"() => {boxes}.some((box) => box.scrollWidth > box.clientWidth)")

    def _on_console(self, message):
        text = f"{message.text} {message.location['url']}"
        if message.type == "error" and not any(re.search(pattern, text) for pattern in self._expected):
            self.errors.append(text)
