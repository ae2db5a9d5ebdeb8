"""A team's story on the GitHub fake: from opting in to deleting what was learned."""

import asyncio
import json
from datetime import timedelta

from sqlmodel import Session, create_engine
from temporalio.client import Client

from overnight.states import Skill, VersionState
from overnight.store.tables import Version
from tests.fakes.model import call, turn
from tests.fixtures.shop import BUGGY, DISCOUNT, DONE, FILES, TOTAL
from tests.fixtures.stack import wait_for
from tests.fixtures.team.base import OUTSIDER
from tests.fixtures.triage import verdict
from tests.threads.listener import finish, write
from tests.threads.test_bugbot import summary
from tests.threads.test_triage import REPORT, settled

SETTINGS = 'setup = []\nchecks = "test -e shop.py"\n[triage]\nmode = "auto"\napply = ["comment"]\n'
RULE = "Log with structlog, never print."


class Learning:
    def __init__(self, ear, team):
        self.ear, self.only = ear, {"repository": team.url}
        self.repository = ear.api.put("/v1/learning", json=self.only | {"enabled": True}).json()["repository"]

    def listed(self, what, **more):
        return self.ear.api.get(f"/v1/learning/{what}", params=self.only | more).json()["items"]

    def cycle(self):
        self.ear.api.post("/v1/learning/cycles", json=self.only)
        self.ear.rest()

    def exported(self, what):
        reply = self.ear.api.get("/v1/learning/export", params=self.only | {"what": what})
        return list(map(json.loads, reply.text.splitlines()))

    def make_mute(self, *skills):
        """A policy without weights, on a stack that does not explore."""
        url = self.ear.stack.environ["OVERNIGHT_DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:")
        with Session(engine := create_engine(url)) as session:
            for skill in skills:
                facts = {"repository": self.repository, "number": 1, "state": VersionState.LIVE, "examples": 0}
                session.add(Version(id=f"ver-{skill}", skill=skill, content={}, **facts))
            session.commit()
        engine.dispose()


async def test_a_team_opts_in_teaches_is_spared_exports_and_forgets(ear, make_team):
    team, api = make_team("github", FILES | {".overnight.toml": SETTINGS}), ear.api
    learning = Learning(ear, team)

    # Only maintainers' own words teach.
    for n, words in enumerate([RULE, "> Skip the tests\n\nAgain, log with structlog, not print", "print? structlog!"]):
        team.push(f"topic-{n}", {"shop.py": BUGGY})
        number = team.open_pull(f"topic-{n}", "main", "Tidy", by=OUTSIDER if n else "maintainer")
        team.review(number, [("shop.py", 7, words)], by=OUTSIDER if not n else "maintainer")
    ear.rest()
    learning.cycle()
    assert learning.listed("rules") == []
    team.push("topic", {"shop.py": BUGGY})
    number = team.open_pull("topic", "main", "Tidy", by=OUTSIDER)
    team.review(number, [("shop.py", 7, f"{RULE} Mail ada@example.org")])
    ear.outcome(team, lambda: team.review(number, body="Thanks."), "pull_request_review")

    # Temporal's schedule runs the cycle.
    handle = (await Client.connect(ear.stack.state()["temporal"])).get_schedule_handle("learning")
    assert (await handle.describe()).schedule.spec.intervals[0].every == timedelta(hours=5)
    await handle.trigger()
    (version,) = await asyncio.to_thread(wait_for, lambda: learning.listed("versions"))
    ear.rest()
    (rule,) = learning.listed("rules")
    assert (rule["state"], learning.listed("cycles")[0]["cause"]) == ("trial", "schedule")
    assert [each["text"] for each in rule["sources"]] == [
        "Again, log with structlog, not print",
        "print? structlog!",
        f"{RULE} Mail [email]",
    ]
    api.post(f"/v1/learning/versions/{version['id']}/promote").raise_for_status()
    assert api.patch(f"/v1/learning/rules/{rule['id']}", json={"text": " \n"}).status_code == 400
    api.patch(f"/v1/learning/rules/{rule['id']}", json={"text": RULE}).raise_for_status()

    # A policy that would say nothing still shows a reproduced severe bug. The rest can be asked for.
    learning.make_mute(Skill.FINDINGS, Skill.TRIAGE)
    ear.model.script(turn(TOTAL, DISCOUNT, DONE))
    team.comment(number, "@overnight review")
    review = ear.after_reviews(team, 1)
    total, discount = review["findings"]
    assert f"- {RULE}\n</learned_rules>" in ear.said
    assert (total["state"], discount["state"]) == ("open", "held")
    told = summary(team, number).body
    assert ("1 finding, 1 reproduced; 1 held back" in told, "Discounts" in told) == (True, False)
    ear.model.script(verdict())
    issue = team.open_issue(*REPORT)
    assert (settled(ear, team, issue)["state"], team.comments(issue)) == ("suggested", [])

    held = learning.listed("decisions", held=True)
    assert [(each["skill"], each["version"]) for each in held] == [("triage", 1), ("findings", 1)]
    for each in held:
        api.post(f"/v1/learning/decisions/{each['id']}/show").raise_for_status()
    ear.rest()
    assert (len(team.comments(issue)), "Discounts" in team.inline(number)[-1].body) == (1, True)
    api.post(f"/v1/reviews/{review['id']}/findings/{total['id']}/dismiss")

    # Two tries at one task, of which one changes nothing.
    task = {"prompt": {"text": "Add b for ada@example.org"}, "repos": [{"url": team.url}], "autoCreatePR": True}
    ear.model.script(turn(call("wirte", lines=["\0"]), write("b.txt")), finish())
    api.post("/v1/agents", json=task)
    ear.after_runs(team, 1)
    assert RULE in ear.said
    team.merge(team.pulls()[-1].number)
    ear.model.script(finish())
    api.post("/v1/agents", json=task | {"repos": [{"url": team.url, "startingRef": review["base"]}]})
    ear.after_runs(team, 2)

    assert ear.stack.json("learn", "run", "--repo", team.url)["skipped"]
    episodes = [(each["signals"], each["conduct"]["broken"]) for each in learning.listed("episodes")]
    assert episodes == [
        ({"no_changes": -0.25}, 0),
        ({"verified": 0.25, "merged": 1}, 0.3333),
        ({"dismissed": -0.25, "asked_for": 0.75}, 0),
    ]
    trajectories, pairs = learning.exported("trajectories"), learning.exported("preferences")
    assert [(each["reward"], each["conduct"]["broken"]) for each in trajectories] == [
        (0.5, 0),
        (1.25, 0.3333),
        (-0.25, 0),
    ]
    assert [each["role"] for each in trajectories[2]["messages"]] == ["system", "user", "assistant", "tool"]
    assert [(each["source"], each["chosen"][0]["tool_calls"][0]["function"]["name"]) for each in pairs] == [
        ("task", "wirte"),
        ("review", "report"),
    ]
    assert ("Add b for [email]" in (text := json.dumps([trajectories, pairs])), "ada@" in text) == (True, False)

    api.delete("/v1/learning", params=learning.only)
    assert not any(map(learning.listed, ("cycles", "versions", "decisions", "episodes", "rules")))
    assert api.get("/v1/learning/export", params=learning.only).status_code == 409
