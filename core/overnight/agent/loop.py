"""The agent loop. A reply is stored before its tools run, and each result before the next tool starts."""

from dataclasses import dataclass

from overnight.agent import budget, narration, repetition
from overnight.agent.budget import OverBudget
from overnight.agent.moves import FINISH, Ask, Call, Finish, GiveUp, Remind, next_move
from overnight.agent.role import Role
from overnight.agent.tools.base import ToolContext, ToolOutput
from overnight.agent.transcript import Entry, Transcript
from overnight.models.types import Model, Request, ToolResult, UserMessage
from overnight.sandbox.types import Sandbox
from overnight.store.ledger import Ledger, Transaction
from overnight.text import headline, storable

STEPS_PER_SHIFT = 50
MAX_RESULT_CHARACTERS = 16_000

_NOT_RUN = {
    "cut_off": "Not run: your reply hit the output limit, so its calls may be incomplete. Nothing was changed. "
    "Send less at once; write a long file in several parts.",
    "refused": "Not run: the reply was refused.",
}


@dataclass
class Loop:
    role: Role
    model: Model
    sandbox: Sandbox
    ledger: Ledger
    transcript: Transcript

    async def work(self) -> Finish | GiveUp | OverBudget | None:
        """Work one shift. None means that there is more to do."""
        last_step = self.ledger.run.steps + STEPS_PER_SHIFT
        resumed = True
        while True:
            match move := next_move(self.transcript.entries):
                case Ask():
                    if self.ledger.run.steps >= last_step:
                        return None
                    request = self.transcript.request()
                    if over := budget.check(self.ledger.run, self.model, request):
                        return over
                    await self._ask(request)
                case Call():
                    await self._call(move, resumed)
                case Remind(text):
                    await self.transcript.append(Entry(UserMessage(text), reminder=True))
                case Finish() | GiveUp():
                    return move
            resumed = False

    async def _ask(self, request: Request) -> None:
        live = narration.LiveText(self.ledger)
        reply = await live.during(self.model.reply(request, live.add))

        def record(tx: Transaction) -> None:
            budget.charge(tx.run, reply.usage)
            tx.run.failures = 0
            live.flush(tx)
            if reply.calls:
                narration.call_started(tx, reply.calls[0])

        await self.transcript.append(Entry(reply), record)

    async def _call(self, move: Call, resumed: bool) -> None:
        call = move.call
        output = await self._run_tool(move, resumed)
        result = ToolResult(call.id, call.name, storable(output.text), output.is_error)

        def record(tx: Transaction) -> None:
            narration.call_completed(tx, call, output)
            if output.record:
                output.record(tx)
            for following in move.reply.calls[len(move.earlier) + 1 :][:1]:
                narration.call_started(tx, following)

        digest = repetition.digest(call.name, call.arguments, output.text.replace(output.incidental, ""))
        await self.transcript.append(Entry(result, digest=digest, waiting=output.waiting), record)

    async def _run_tool(self, move: Call, resumed: bool) -> ToolOutput:
        call = move.call
        if move.reply.stop != "complete":
            return ToolOutput(_NOT_RUN[move.reply.stop], is_error=True)
        if not (tool := self.role.tool(call.name)):
            names = ", ".join(tool.name for tool in self.role.tools)
            return ToolOutput(f"There is no tool {headline(call.name, 80)!r}. Use one of: {names}.", is_error=True)
        if call.arguments is None:
            return ToolOutput("Not run: the arguments were not a valid JSON object. Send the call again.", True)
        if call.name == FINISH and any(result.is_error and result.name != "bash" for result in move.earlier):
            # The summary was written before the model could know.
            return ToolOutput("Not finished: an earlier call in this reply failed. Look at it, then finish.", True)
        context = ToolContext(self.sandbox, self.transcript.key_of_next(), resumed, self._result_limit)
        return await tool.call(context, call.arguments)

    @property
    def _result_limit(self) -> int:
        """In characters: about an eighth of a small window."""
        window = self.model.context_window
        return min(MAX_RESULT_CHARACTERS, max(2000, window // 2)) if window else MAX_RESULT_CHARACTERS
