"""Signed webhooks, each sent once from a thread of its own, and the log of their deliveries."""

import hmac
import http.client
import json
import queue
import threading
import time
import uuid
from contextlib import closing
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from tests.fakes.github import shapes
from tests.fakes.github.access import APP_EVENTS
from tests.fakes.github.description import complete_payload
from tests.fakes.github.records import Hook, find, id_field, next_id, timestamp

TIMEOUT = 10
UNREACHED = (502, "failed to connect to host")


@dataclass(eq=False)
class Delivery:
    event: str
    action: str | None
    payload: dict = field(repr=False)
    hook: Hook = field(repr=False)
    target: tuple
    """The kind and the id of what the hook belongs to."""
    guid: str = field(default_factory=lambda: str(uuid.uuid4()))
    id: int = id_field("delivery")
    redelivery: bool = False
    status_code: int | None = None
    """None until it has been tried."""
    status: str = "pending"
    delivered_at: str = ""
    duration: float = 0

    @property
    def succeeded(self):
        return self.status == "OK"


class Webhooks:
    def __init__(self):
        super().__init__()
        self.deliveries = []
        self.drop_deliveries = False
        """While set, what happens is logged as a failed delivery and not sent."""
        self._outbox = queue.Queue()

    def add_hook(self, repo, url, secret, by):
        """A repository's own, for all events."""
        repo.hooks.append(Hook(url, secret, ["*"]))
        self._ping(repo.hooks[-1], ("repository", repo.id), repository=shapes.repository(repo), sender=shapes.user(by))

    def wait_for_deliveries(self):
        """Until all that has happened so far has been tried."""
        self._outbox.join()

    def apps_list_webhook_deliveries(self, query, **_):
        tried = [delivery for delivery in self.deliveries if delivery.hook is self.app.hook and delivery.status_code]
        if "status" in query:
            tried = [delivery for delivery in tried if delivery.succeeded == (query["status"] == "success")]
        return 200, [
            vars(delivery)
            | {f"{name}_id": delivery.payload.get(name, {}).get("id") for name in ("installation", "repository")}
            for delivery in reversed(tried)
        ]

    def apps_redeliver_webhook_delivery(self, delivery_id, **_):
        first = find(self.deliveries, id=int(delivery_id), hook=self.app.hook)
        self._post(replace(first, id=next_id("delivery"), redelivery=True, status_code=None, status="pending"))
        return 202, {}

    def _emit(self, event, action, repo, by, /, **objects):
        values = ({"action": action} if action else {}) | objects | {"sender": shapes.user(by)}
        if repo:
            values |= {"repository": shapes.repository(repo), "organization": shapes.account(repo.owner)}
            for hook in repo.hooks:
                self._announce(event, values, hook, ("repository", repo.id))
        if self._app_hears(event, repo):
            brief = {"installation": {"id": self.app.installation.id, "node_id": f"I_{self.app.installation.id}"}}
            self._announce(event, brief | values, self.app.hook, ("integration", self.app.id))

    def _app_hears(self, event, repo):
        app = self.app
        if event in APP_EVENTS:
            return True
        if not app or not app.reaches(repo) or app.installation.suspended_at:
            return False
        # An App that may write checks is subscribed to them without asking.
        return event in app.hook.events or (event.startswith("check_") and app.permissions.get("checks") == "write")

    def _ping(self, hook, target, **objects):
        kind = "App" if target[0] == "integration" else "Repository"
        config = {"url": hook.url, "content_type": "json"}
        shape = {"id": hook.id, "type": kind, "active": True, "events": hook.events, "config": config}
        self._announce("ping", {"zen": "Say what happened.", "hook_id": hook.id, "hook": shape} | objects, hook, target)

    def _announce(self, event, values, hook, target):
        if hook.url and hook.active:
            payload, problems = complete_payload(event, values)
            self.violations += problems
            self._post(Delivery(event, values.get("action"), payload, hook, target))

    def _post(self, delivery):
        delivery.delivered_at = timestamp()
        self.deliveries.append(delivery)
        # Tests name public addresses too, and nothing may leave the machine.
        if self.drop_deliveries or urlsplit(delivery.hook.url).hostname != "127.0.0.1":
            delivery.status_code, delivery.status = UNREACHED
        else:
            self._outbox.put(delivery)

    def _start_sending(self):
        threading.Thread(target=self._send_all, daemon=True).start()

    def _stop_sending(self):
        self._outbox.put(None)

    def _send_all(self):
        while delivery := self._outbox.get():
            began = time.monotonic()
            code, delivery.status = _send(delivery)
            delivery.duration, delivery.status_code = round(time.monotonic() - began, 2), code
            self._outbox.task_done()
        self._outbox.task_done()


def _send(delivery):
    hook, body = delivery.hook, json.dumps(delivery.payload, ensure_ascii=False, separators=(",", ":"))
    body = body.encode(errors="replace")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "GitHub-Hookshot/0000000",
        "X-GitHub-Event": delivery.event,
        "X-GitHub-Delivery": delivery.guid,
        "X-GitHub-Hook-ID": hook.id,
        "X-GitHub-Hook-Installation-Target-Type": delivery.target[0],
        "X-GitHub-Hook-Installation-Target-ID": delivery.target[1],
    }
    if hook.secret:
        for name, digest in (("X-Hub-Signature", "sha1"), ("X-Hub-Signature-256", "sha256")):
            headers[name] = f"{digest}={hmac.new(hook.secret.encode(), body, digest).hexdigest()}"
    url = urlsplit(hook.url or "")
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", url.port or 0, timeout=TIMEOUT)) as connection:
            connection.request("POST", f"{url.path or '/'}?{url.query}".rstrip("?"), body, headers)
            code = connection.getresponse().status
    except TimeoutError:
        return 504, "timed out"
    except (OSError, http.client.HTTPException):
        return UNREACHED
    return code, "OK" if 200 <= code < 300 else f"Invalid HTTP Response: {code}"
