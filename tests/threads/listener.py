"""A stack that listens to forges, as its tests see it."""

import sqlite3
from contextlib import closing

import psycopg

from tests.fakes.model import call, turn
from tests.fixtures.stack import wait_for

STATUS = "<!-- overnight:status -->"
GITEA_SECRET = "the secret of Gitea's webhook"
UNCHECKED = {".overnight.toml": "setup = []\nchecks = []\n", "a.txt": "a\n"}
PASSING = UNCHECKED | {".overnight.toml": 'setup = []\nchecks = "test -e a.txt"\n'}


def finish(summary="Done.", **more):
    return call("finish", summary=summary, **more)


def write(path, content="x\n"):
    return call("write", path=path, content=content)


def ask(ear, team, *turns):
    """Have an issue turned into a pull request."""
    ear.model.script(*(turns or [turn(write("b.txt"), finish())]))
    team.open_issue("Add b", "@overnight add b")
    ear.after_runs(team, 1)
    return team.pulls()[0]


class Listener:
    def __init__(self, stack, model):
        self.stack, self.api, self.model = stack, stack.api, model

    def agents(self, team):
        """Oldest first."""
        listed = self.api.get("/v1/agents", params={"limit": 100, "repository": team.url}).json()["items"]
        return [agent for agent in reversed(listed) if agent["repos"][0]["url"] == team.url]

    def runs(self, team):
        paths = [f"/v1/agents/{agent['id']}/runs" for agent in self.agents(team)]
        return [run for path in paths for run in reversed(self.api.get(path, params={"limit": 100}).json()["items"])]

    def after_runs(self, team, count):
        """The last of `count` runs, once they and all that they set off have ended."""
        wait_for(lambda: len(runs := self.runs(team)) >= count and runs[-1]["phase"] == "done", 90)
        self.rest()
        runs = self.runs(team)
        assert len(runs) == count, [(run["phase"], run.get("result"), run.get("error")) for run in runs]
        return runs[-1]

    def reviews(self, team):
        """Oldest first."""
        return self.api.get("/v1/reviews", params={"limit": 100, "repository": team.url}).json()["items"][::-1]

    def after_reviews(self, team, count):
        """The last of `count` reviews, once they have ended and are posted."""
        wait_for(lambda: len(found := self.reviews(team)) >= count and found[-1]["conclusion"] != "running", 90)
        last = self.reviews(team)[-1]
        path = f"/v1/agents/{last['id']}/runs/{last['runId']}"
        wait_for(lambda: self.api.get(path).json()["phase"] in ("done", "paused"))
        self.rest()
        found = self.reviews(team)
        assert len(found) == count, [each["conclusion"] for each in found]
        return found[-1]

    def rest(self):
        """Until no delivery or errand is waiting its turn."""
        query = (
            "select (select count(*) from errand where not waiting or failures > 0) "
            "+ (select count(*) from delivery where state in ('new', 'queued'))"
        )
        url, file = self.stack.environ.get("OVERNIGHT_DATABASE_URL"), self.stack.home / "overnight.db"
        with closing(psycopg.connect(url, autocommit=True) if url else sqlite3.connect(file, timeout=30)) as database:
            wait_for(lambda: database.execute(query).fetchone() == (0,))

    def deliveries(self, team):
        listed = self.api.get("/v1/deliveries", params={"limit": 100}).json()["items"]
        return [each for each in listed if team.url.endswith(f"/{each.get('repository')}.git")]

    def outcome(self, team, act, event):
        """The delivery of that kind which `act` causes, once it has been dealt with."""
        before = {each["id"] for each in self.deliveries(team)}
        act()

        def settled():
            new = [each for each in self.deliveries(team) if each["id"] not in before and each["event"] == event]
            return new and "outcome" in new[-1] and new[-1]

        return wait_for(settled)

    def status(self, team, number, words):
        """The thread's one status comment, once it says `words`."""
        wait_for(lambda: any(STATUS in each.body and words in each.body for each in team.comments(number)), 60)
        (comment,) = [each for each in team.comments(number) if each.body.endswith(STATUS)]
        return comment

    @property
    def said(self):
        """To the model, in its latest request."""
        return self.model.requests[-1].text
