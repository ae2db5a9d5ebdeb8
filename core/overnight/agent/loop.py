"""The agent loop. A reply is stored before its tools run, and each result, with its snapshot, before the next tool."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from overnight import metrics, tracing
from overnight.agent import budget, narration, repetition
from overnight.agent.allowance import OverBudget
from overnight.agent.moves import FINISH, Ask, Call, Finish, GiveUp, Remind, next_move
from overnight.agent.role import AgentRole
from overnight.agent.tools.base import ToolContext, ToolOutput
from overnight.agent.transcript import Entry, Transcript
from overnight.agent.window import Window
from overnight.context.briefing import context_part, pictures_of
from overnight.context.parts import Part
from overnight.index.hits import Search
from overnight.models.types import Model, ToolResult, UserMessage
from overnight.sandbox.types import Sandbox
from overnight.settings import Settings
from overnight.store import inbox
from overnight.store.ledger import Ledger, Transaction
from overnight.text import headline, storable
from overnight.workspace.recorder import Record, Recorder

STEPS_PER_SHIFT = 50

_NOT_RUN = {
    "cut_off": "Not run: your reply hit the output limit, so its calls may be incomplete. Nothing was changed. "
    "Send less at once; write a long file in several parts.",
    "refused": "Not run: the reply was refused.",
}
_STALLING = (
    "For {steps} steps you have changed no file and finished no step of your plan. "
    "If you are stuck, take another approach, use `ask`, or call `finish` and say what is in the way."
)


@dataclass(frozen=True)
class Full:
    """The conversation needs a summary."""


@dataclass(frozen=True)
class Waiting:
    """Only a person can let it go on."""


Ending = Finish | GiveUp | OverBudget | Full | Waiting


@dataclass
class Loop:
    role: AgentRole
    model: Model
    window: Window
    sandbox: Sandbox | None
    recorder: Recorder | None
    ledger: Ledger
    transcript: Transcript
    settings: Settings
    search: Search

    async def work(self, must_leave: Callable[[], bool] = lambda: False) -> Ending | None:
        """Work one shift. None means that there is more to do."""
        last_step = self.ledger.run.steps + STEPS_PER_SHIFT
        resumed = True
        while True:
            match move := next_move(self.transcript.entries, self.transcript.earlier_footprints):
                case Call():
                    await self._call(move, resumed)
                case _ if self.ledger.run.waiting_for:
                    return Waiting()
                case Remind(text) if not self.ledger.agent.unread:
                    await self.transcript.append(Entry(UserMessage(text), reminder=True))
                case Finish() | GiveUp() if not self.ledger.agent.unread:
                    return move
                case _ if self.window.is_full(self.transcript):
                    return Full()
                case _ if self.ledger.run.steps >= last_step or must_leave():
                    return None
                case Ask() | Remind() | Finish() | GiveUp():
                    await self._pass_on_news()
                    if over := await self._ask():
                        return over
            resumed = False

    async def _pass_on_news(self) -> None:
        agent = self.ledger.agent
        if notices := agent.notices:

            def forget(tx: Transaction) -> None:
                tx.agent.notices = [notice for notice in tx.agent.notices if notice not in notices]

            await self.transcript.append(Entry(UserMessage("\n\n".join(notices)), reminder=True), forget)
        if self.ledger.agent.unread:
            inputs = await self.ledger.database.read(lambda session: inbox.unread(session, agent.id))
            parts = [
                part
                for given in inputs
                for part in (context_part(given, self.window.context_characters), Part("message", given.text))
            ]
            text = "".join(part.render() for part in parts if part.text).rstrip("\n")
            entry = Entry(UserMessage(text, pictures=pictures_of(inputs)))
            await self.transcript.append(entry, lambda tx: inbox.mark_read(tx, inputs))

    async def _ask(self) -> OverBudget | None:
        run, request = self.ledger.run, self.transcript.request()
        if (stalled := run.steps - run.progress_step) >= self.settings.stall_steps:
            cause = f"For {stalled:,} steps the agent has changed no file and finished no step of its plan."
            return OverBudget("no_progress", cause, "Send it a message, or resume it as it is.")
        if over := await budget.check(self.ledger, self.model, request):
            return over
        live = narration.LiveText(self.ledger)
        async with budget.charging_waste(self.model, self.ledger):
            with tracing.span("model request"), metrics.MODEL_REQUESTS.time():
                reply = await live.during(self.model.reply(request, live.add))

        def record(tx: Transaction) -> None:
            budget.charge(tx, self.model.line, reply.usage, is_step=True)
            tx.run.failures = tx.run.overflows = 0
            if tx.run.steps - tx.run.progress_step == self.settings.stall_steps // 2:
                tx.tell_model(_STALLING.format(steps=self.settings.stall_steps // 2))
            live.flush(tx)
            if reply.calls:
                narration.call_started(tx, reply.calls[0])

        await self.transcript.append(Entry(reply), record)
        return None

    async def _call(self, move: Call, resumed: bool) -> None:
        output = await self._run_tool(move, resumed)
        tool = self.role.tool(move.call.name)
        snapshot = await self.recorder.capture() if self.recorder and tool and tool.effect != "none" else None
        await _answer(self.transcript, move, output, snapshot, self.recorder.tree if self.recorder else "")

    async def _run_tool(self, move: Call, resumed: bool) -> ToolOutput:
        call, run = move.call, self.ledger.run
        if move.reply.stop != "complete":
            return ToolOutput(_NOT_RUN[move.reply.stop], is_error=True)
        if not (tool := self.role.tool(call.name)):
            names = ", ".join(tool.name for tool in self.role.tools)
            text = f"There is no tool {headline(call.name, 80)!r}. Use one of: {names}."
            return ToolOutput(text, is_error=True, is_broken=True)
        if call.arguments is None:
            text = "Not run: the arguments were not a valid JSON object. Send the call again."
            return ToolOutput(text, is_error=True, is_broken=True)
        if call.name == FINISH and any(result.is_error and result.name != "bash" for result in move.earlier):
            # The summary was written before the model could know.
            return ToolOutput("Not finished: an earlier call in this reply failed. Look at it, then finish.", True)
        if run.planning and tool.effect == "writes":
            return ToolOutput("Not run: nothing may change until your plan is approved. Send it with `plan`.", True)
        # After a restore from a backup, a sandbox may know another call by the same place.
        key = f"{self.transcript.key_of_next()}-{call.id}"
        context = ToolContext(
            self.sandbox,
            self.ledger,
            key,
            resumed,
            self.window.result_characters,
            self.model.sees_images,
            self.ledger.redactor,
            self.settings,
            self.search,
        )
        with tracing.span(f"tool {tool.name}"):
            output = await tool.call(context, call.arguments)
        return replace(output, text=self.ledger.redactor.text(output.text))


async def abandon_call(transcript: Transcript, move: Call, reason: str, along_with: Record | None = None) -> None:
    """Give a call its result without running it."""
    await _answer(transcript, move, ToolOutput(reason, is_error=True), along_with, "")


async def _answer(transcript: Transcript, move: Call, output: ToolOutput, extra: Record | None, files: str) -> None:
    call = move.call

    def record(tx: Transaction) -> None:
        narration.call_completed(tx, call, output)
        for change in filter(None, (output.record, extra)):
            change(tx)
        for following in move.reply.calls[len(move.earlier) + 1 :][:1]:
            narration.call_started(tx, following)

    # The same command with the same output is no loop while it keeps changing files.
    seen = output.text.replace(output.incidental, "") + (output.picture.base64 if output.picture else "")
    digest = repetition.digest(call.name, call.arguments, seen, files)
    result = ToolResult(call.id, call.name, storable(output.text), output.is_error, picture=output.picture)
    await transcript.append(Entry(result, digest=digest, waiting=output.waiting), record)
