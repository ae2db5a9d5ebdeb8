"""Triage in the test's own process and without Temporal, so that a test says which errand or stage comes next."""

from contextlib import suppress

from sqlmodel import select

from overnight import dispatch
from overnight.contracts import Intent, Stage
from overnight.runs import attempts
from overnight.runs.submission import Caller
from overnight.runs.triaging import views
from overnight.states import Phase
from overnight.store import errands, threads, triage
from overnight.store.errands import Kind
from overnight.store.tables import Run, Triage
from overnight.threads import repositories
from overnight.threads.triage import asking

ANN = Caller("ann")


class Killed(BaseException):
    """Nothing catches it, so no record is written after it."""


class Desk:
    def __init__(self, platform, team, model):
        self.platform, self.team, self.model = platform, team, model
        self.read, self.write = platform.database.read, platform.database.write

    async def errands(self):
        """Until each has ended or been put off."""
        while names := await self.read(lambda session: errands.names(session, due=True)):
            await dispatch.perform(self.platform, names[0])

    async def retry(self):
        for name in await self.read(errands.names):
            await dispatch.perform(self.platform, name)
        await self.errands()

    async def runs(self):
        return await self.read(lambda session: session.exec(select(Run).order_by(Run.created_at)).all())

    async def step(self):
        """One stage of the oldest run that can go on. Returns whether there was one."""
        await self.errands()
        for run in await self.runs():
            if run.intent == Intent.PAUSE and run.phase != Phase.PAUSED:
                return await attempts.hold(self.platform, run.id)
            if run.intent != Intent.PAUSE and run.stage != Stage.DONE:
                stage = Stage.CLOSE if run.intent == Intent.CANCEL else run.stage
                return await attempts.perform(self.platform, run.id, stage)
        return None

    async def settle(self):
        while await self.step():
            pass

    async def settle_until_killed(self):
        with suppress(Killed):
            await self.settle()
            raise AssertionError("nothing was killed")

    async def look(self, number):
        """As a delivery would have it."""
        repository = await repositories.watch(self.platform, self.team.url)
        await self.write(lambda s: errands.add(s, Kind.LOOK, threads.thread(s, repository, number).id))
        await self.errands()

    async def say(self, number, text):
        self.team.comment(number, text)
        await self.look(number)

    async def ask(self, number, caller=ANN):
        await asking.for_issue(self.platform, caller, self.team.url, number)

    async def triage(self, number, said):
        self.model.script(said)
        await self.ask(number)
        await self.settle()
        return await self.view(number)

    async def view(self, number):
        return await self.read(lambda s: views.Triage.of(s, s.exec(select(Triage).filter_by(number=number)).one()))

    async def states(self):
        return await self.read(lambda session: list(session.exec(select(Triage.state).order_by(Triage.number))))

    async def deeds(self, number):
        return {each.value or each.deed: each.state for each in (await self.view(number)).actions}

    async def decide(self, number, change, *arguments):
        id = (await self.view(number)).id
        await self.write(lambda session: change(session, triage.get(session, id, lock=True), *arguments, ANN.name))

    def status(self, number):
        (text,) = [each.body for each in self.team.comments(number) if each.body.endswith("overnight:status -->")]
        return text
