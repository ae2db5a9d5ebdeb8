"""Webhooks and Slack messages that the installation sends."""

import hmac

from tests.fakes.model import call, turn
from tests.fixtures.stack import wait_for
from tests.threads.listener import PASSING, finish, write

SECRET = "a secret of at least 16 characters"


def test_notices_are_signed_retried_and_inert(ear, make_team, receiver):
    team, url = make_team("github", PASSING), f"http://{receiver.host}"
    slack = ear.stack.json("notify", "add", f"{url}/slack/dummy-token", "--slack")
    ear.model.script(call("ask", question="Which, <!channel>?"), turn(write("b.txt"), finish("Added <@U1>.")))
    receiver.statuses.extend([200, 503, 503])
    body = {"prompt": {"text": "Add b <!here> @all"}, "repos": [{"url": team.url}], "autoCreatePR": True}
    agent = ear.api.post("/v1/agents", json=body | {"webhook": {"url": f"{url}/own", "secret": SECRET}}).json()["agent"]

    wait_for(lambda: receiver.posts)
    ear.api.post(f"/v1/agents/{agent['id']}/runs", json={"prompt": {"text": "b"}, "delivery": "steer"})
    ear.after_runs(team, 1)
    (pull,) = team.pulls()
    team.merge(pull.number)
    wait_for(lambda: len(receiver.posts) == 6)
    ear.rest()

    first, again = [post for post in receiver.posts if post.path == "/own"]
    assert (first.body, first.headers["X-Webhook-ID"]) == (again.body, again.headers["X-Webhook-ID"])
    assert again.headers["X-Webhook-Signature"] == "sha256=" + hmac.digest(SECRET.encode(), again.body, "sha256").hex()
    assert again.json["target"] == {"branchName": pull.head, "prUrl": pull.url}
    assert [again.json[name] for name in ("event", "id", "status", "summary")] == [
        "statusChange",
        agent["id"],
        "FINISHED",
        "Added <@U1>.",
    ]
    messages = [post.json for post in receiver.posts if post.path != "/own"]
    title = "Add b &lt;!here&gt; @\u200ball"
    states = ["waiting for an answer", *[f"verified\n{pull.url}"] * 2, f"merged\n{pull.url}"]
    assert [message["text"] for message in messages] == [f"{title}: {state}" for state in states]
    marked_up = {
        block["text"]["text"] for each in messages for block in each["blocks"] if block["text"]["type"] == "mrkdwn"
    }
    assert marked_up == {f"<{pull.url}>"}
    listed = ear.stack("notify", "ls").stdout
    assert ("sent" in listed, "dummy-token" in listed) == (True, False)
    ear.api.delete(f"/v1/webhooks/{slack['id']}").raise_for_status()


def test_a_private_address_must_be_listed(stack, receiver):
    refused = stack.api.post("/v1/webhooks", json={"url": f"http://{receiver.host}/hook"}).json()["error"]

    assert (refused["code"], f"overnight allow {receiver.host}" in refused["message"]) == ("host_refused", True)
    assert stack.api.post("/v1/webhooks", json={"url": "file:///hook"}).status_code == 400


def test_a_host_that_the_settings_allow_cannot_be_removed(ear):
    assert "OVERNIGHT_ALLOWED_HOSTS" in ear.api.delete("/v1/hosts/127.0.0.1").json()["error"]["message"]
