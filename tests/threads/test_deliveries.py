"""The webhook routes themselves."""

import hmac
import json
import random
import uuid
from urllib.parse import urlencode

import pytest

from overnight.threads.deliveries import MAX_BYTES, is_signed
from tests.fixtures.npm import webhook_examples
from tests.threads.listener import GITEA_SECRET, UNCHECKED, finish


def deliver(ear, event, body, id=None, secret=None, **headers):
    signature = hmac.digest((secret or ear.github.app.hook.secret).encode(), body, "sha256").hex()
    given = {
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": id or str(uuid.uuid4()),
        "X-Hub-Signature-256": f"sha256={signature}",
    }
    return ear.api.post("/webhooks/github", content=body, headers=given | {"Authorization": ""} | headers)


def test_githubs_published_signature_is_accepted():
    header = {"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}

    assert is_signed(b"Hello, World!", header, ["another", "It's a Secret to Everybody"])
    assert not is_signed(b"Hello, World?", header, ["It's a Secret to Everybody"])


@pytest.mark.parametrize("signature", ["", "sha256=", "sha256=" + "0" * 64, "sha256=é".encode("latin-1"), "sha1=00"])
def test_a_wrong_signature_is_refused_and_nothing_is_stored(ear, signature):
    reply = deliver(ear, "ping", b"{}", "unsigned", **{"X-Hub-Signature-256": signature})

    assert (reply.status_code, ear.api.get("/v1/deliveries/unsigned").status_code) == (401, 404)


def test_a_form_and_odd_json_are_stored_and_other_bodies_are_refused(ear):
    payload = {"zen": "a+b & c = 🎉 \0 \ud800", "repository": "not an object"}
    form = deliver(ear, "ping", urlencode({"payload": json.dumps(payload)}).encode()).json()["id"]
    bare = hmac.digest(GITEA_SECRET.encode(), b"{}", "sha256").hex()
    gitea = ear.api.post(
        "/webhooks/gitea", content=b"payload=%7B%7D", headers={"X-Gitea-Event": "wiki", "X-Gitea-Signature": bare}
    )
    ear.rest()

    stored = ear.api.get(f"/v1/deliveries/{form}").json()
    assert (stored["payload"]["zen"], stored["state"], gitea.status_code) == ("a+b & c = 🎉 \0 ?", "ignored", 202)
    for body in (b"", b"[]", b"\xff", b"{", b"[" * 100_000):
        assert deliver(ear, "ping", body).status_code == 400
    assert deliver(ear, "", b"{}").status_code == 400
    assert deliver(ear, "push", b'{"a": "%b"}' % (b"x" * 20_000_000)).status_code == 202
    assert deliver(ear, "push", b" " * (MAX_BYTES + 1)).status_code == 413


def test_every_published_example_twice_and_shuffled_starts_work_once(ear, make_team):
    """They are sent as they are, and again as if they were about an issue that holds one request."""
    team, github = make_team("github", UNCHECKED), ear.github
    github.drop_deliveries = True
    issue = team.open_issue("A question", "")
    comment = team.comment(issue, "@overnight does it work?")
    ear.model.script(finish("Yes."))
    here = {"repository": {"id": team.repo.id, "full_name": team.repo.full_name}}
    words = {"id": comment, "body": "@overnight does it work?", "number": issue}
    examples = webhook_examples()
    aimed = [
        (event, payload | here | {name: payload[name] | words for name in ("issue", "comment") if name in payload})
        for event, payload in examples
        if event in ("issues", "issue_comment")
    ]
    sent = [(event, json.dumps(payload).encode(), str(uuid.uuid4())) for event, payload in examples + aimed] * 2
    random.Random(5).shuffle(sent)

    replies = [deliver(ear, *each) for each in sent]
    ear.after_runs(team, 1)

    assert len(examples) > 300
    assert {reply.status_code for reply in replies} == {202}
    assert sum(not reply.json()["duplicate"] for reply in replies) == len(sent) // 2
    assert (len(ear.model.requests), len(team.comments(issue))) == (1, 2)
    failed = ear.api.get("/v1/deliveries", params={"state": "failed", "limit": 100}).json()["items"]
    assert {each["outcome"][:22] for each in failed} == {"Overnight cannot reach"}
