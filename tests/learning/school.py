"""A repository's records, written by the test, and the real cycle on them."""

from itertools import count

from sqlmodel import select

from overnight.runs.learning import briefing, cycle, speaking
from overnight.states import FindingState, Phase, ProposalState, Trade, VersionState
from overnight.store import learning
from overnight.store.tables import Agent, Event, Finding, Lesson, Proposal, Review, Run, Version

REPOSITORY = "forge.test/acme/shop"


def add_agent(session, id, trade=Trade.CODER, verdict=None, calls=(), **facts):
    names = dict.fromkeys(("name", "created_by", "model", "repo_url", "base_commit", "branch"), "x")
    agent = Agent(id=id, trade=trade, repository=REPOSITORY, recipe={}, auto_create_pr=True, **names, **facts)
    agent.latest_run_id, agent.last_event = f"run-{id}", len(calls) + 1
    caps = dict.fromkeys(("max_steps", "max_cost_usd", "max_tokens", "max_hours", "steps"), 1)
    run = Run(id=f"run-{id}", agent_id=id, prompt="", checks=[], start_commit="", phase=Phase.DONE, **caps)
    run.verdict = verdict
    events = [{"name": name, "status": "completed"} for name in calls]
    rows = [Event(agent_id=id, run_id=run.id, number=n, type="tool_call", data=data) for n, data in enumerate(events)]
    for row in (agent, run, *rows):
        session.add(row)
        session.flush()
    return agent


class School:
    def __init__(self, platform):
        self.platform, self.read, self.write = platform, platform.database.read, platform.database.write
        self._numbers = count()

    async def cycle(self):
        begun = await self.write(lambda session: cycle.begin(session, REPOSITORY, "request"))
        await cycle.run(self.platform, REPOSITORY)
        ended = await self.get(type(begun), begun.id)
        assert not ended.problem
        return ended

    async def get(self, table, id):
        return await self.read(lambda session: session.get(table, id))

    async def change(self, table, id, **values):
        await self.write(lambda session: session.get(table, id).sqlmodel_update(values))

    async def rows(self, table):
        return await self.read(lambda session: learning.rows(session, table, REPOSITORY))

    async def states(self):
        return [each.state for each in await self.rows(Version)]

    async def propose(self, fates):
        """A proposal for each rule, which meets that fate if it is shown. Returns the rules of those held back."""

        def record(session):
            rows = [self._proposal(rule) for rule, _ in fates]
            session.add_all(rows)
            speaking.screen_proposals(session, self.platform.settings, REPOSITORY)
            for row, (_, fate) in zip(rows, fates, strict=True):
                row.state = fate if row.state == ProposalState.PROPOSED else row.state
            return [row.title for row in rows if row.state == ProposalState.HELD]

        return await self.write(record)

    async def code(self, times, behave):
        """`behave` is given the rules in an agent's prompt, and says how it ends, and what it is told in review."""

        def record(session):
            for id in [f"bc-{next(self._numbers)}" for _ in range(times)]:
                given = briefing.brief(session, Agent(id=id, repository=REPOSITORY, model="x"), 0.5)
                facts = behave(given)
                said = facts.pop("said", None)
                add_agent(session, id, pull=id, **facts)
                if said:
                    session.add(Lesson(id=id, repository=REPOSITORY, pull=id, text=said))

        await self.write(record)

    async def find(self, title, **facts):
        """A posted finding, in a review of its own."""

        def record(session):
            id = add_agent(session, f"bc-{next(self._numbers)}", Trade.REVIEWER).id
            session.add(Review(id=id, series=id, terms={}, rules={}))
            session.flush()
            place = {"path": "a.py", "line": 1, "end_line": 1, "surroundings": [], "posted": True}
            session.add(Finding(id=f"fnd-{id}", series=id, review_id=id, title=title, body="", **place, **facts))
            return f"fnd-{id}"

        return await self.write(record)

    async def hold(self, title):
        """A finding that a mute policy keeps to itself."""
        mute = {"repository": REPOSITORY, "number": 1, "state": VersionState.LIVE, "content": {}, "examples": 0}
        await self.write(lambda session: session.merge(Version(id="ver-mute", **mute)))
        await self.screen(id := await self.find(title), posted=False)
        return id

    async def screen(self, id, **facts):
        """As when a review of its pull request ends, having found that out."""

        def record(session):
            series = session.get(Finding, id).sqlmodel_update(facts | {"state": FindingState.OPEN}).series
            speaking.screen_findings(session, self.platform.settings, REPOSITORY, Review(series=series, thread_id="1"))

        await self.write(record)

    async def proposals(self):
        return await self.read(lambda session: session.exec(select(Proposal)).all())

    def _proposal(self, rule):
        texts = {"source": "ruff", "title": rule, "detail": "", "sweep_id": ""}
        facts = {"spots": [{"rule": rule}], "paths": ["a.py"], "value": 1, "risk": 1}
        return Proposal(id=f"prop-{next(self._numbers)}", repository=REPOSITORY, **texts, **facts)
