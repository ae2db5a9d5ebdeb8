"""Working through an evaluation: a few exams at once, within a budget, and never one that is already done."""

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from overnight.errors import REPOSITORY_FAULTS, InputError, OvernightError
from overnight.evaluation.results import CHECK, SCORED, UNREACHABLE, Entry, ExamResult, Journal
from overnight.evaluation.tasks import MAX_NAMES, HiddenTask

UNFINISHED_IN_A_ROW = 3
_SHORTEST_REST, _LONGEST_REST = 0.1, 1.0
_OUTAGES = (UNREACHABLE, "forge_unavailable")
_KNOWN_AT_THE_START = ("agent_id", "run_id", "max_cost_usd")
_INTERRUPTED = "It was interrupted."


class Server(Protocol):
    """The API. The core cannot import its client."""

    def start(self, task: HiddenTask, key: str, *, check_only: bool, max_cost: float | None) -> ExamResult:
        """A key that was used before gives the same exam."""

    def look(self, exam: ExamResult) -> ExamResult: ...

    def cancel(self, exam: ExamResult) -> ExamResult:
        """Returns once it has ended."""


@dataclass
class Conductor:
    server: Server
    journal: Journal
    jobs: int
    max_cost: float | None
    """Of one run. With a budget, it must be given."""
    budget: float | None
    on_result: Callable[[Entry], None]
    stopped: str | None = None
    """Why some exams were not held."""
    _running: list[Entry] = field(default_factory=list)
    _unfinished: int = 0
    _rest: float = _SHORTEST_REST
    _refusal: OvernightError | None = None

    def recover(self) -> None:
        """Wait for the exams that a killed command left. The budget pays even for those no longer wanted."""
        last = {(each.digest, each.repeat): each for each in self.journal.entries}
        self._running = [each for each in last.values() if each.outcome == "running"]
        self._hold(deque())
        # What stopped those may be long past.
        self._unfinished, self.stopped = 0, self.stopped if self.stopped == _INTERRUPTED else None

    def score(self, tasks: Sequence[HiddenTask], repeats: int) -> None:
        """Every task has its first run before any has its second, so a stop leaves a fair sample."""
        done = {(each.digest, each.repeat) for each in self.journal.latest() if each.outcome in SCORED}
        wanted = ((task, repeat) for repeat in range(1, repeats + 1) for task in tasks)
        self._hold(deque((task, repeat) for task, repeat in wanted if (task.digest, repeat) not in done))

    def check(self, tasks: Sequence[HiddenTask]) -> None:
        sound = self._checked("sound")
        self._hold(deque((task, CHECK) for task in tasks if task.digest not in sound))

    def sift(self, candidates: Sequence[HiddenTask], wanted: int) -> list[HiddenTask]:
        """The first that are sound, with what their trials found."""

        def has_room() -> bool:
            sound = self._checked("sound")
            return sum(task.digest in sound for task in candidates) + len(self._running) < wanted

        known = self._checked("sound", "broken")
        self._hold(deque((task, CHECK) for task in candidates if task.digest not in known), has_room)
        sound = self._checked("sound")
        return [_completed(task, sound[task.digest]) for task in candidates if task.digest in sound][:wanted]

    def _checked(self, *outcomes: str) -> dict[str, Entry]:
        return {each.digest: each for each in self.journal.latest(checks=True) if each.outcome in outcomes}

    def _hold(self, waiting: deque[tuple[HiddenTask, int]], has_room: Callable[[], bool] = lambda: True) -> None:
        """Only Ctrl-C cancels runs. After an error, the next command collects them."""
        entries, earlier, stopped = self.journal.entries, len(self.journal.entries), self.stopped
        tries = Counter((each.digest, each.repeat) for each in entries if each.outcome != "running")
        try:
            for exam in self._running:
                self.on_result(exam.model_copy(update={"reason": "An earlier command started it."}))
            while True:
                while waiting and not self.stopped and len(self._running) < self.jobs and has_room():
                    task, repeat = waiting[0]
                    if any(each.digest == task.digest and each.outcome == "broken" for each in entries[earlier:]):
                        waiting.popleft()
                    elif repeat == CHECK or self._can_afford():
                        self._start(task, repeat, tries[task.digest, repeat])
                        waiting.popleft()
                    else:
                        break
                if not self._running:
                    break
                self._collect()
            self.stopped = self.stopped if waiting or self._unfinished else stopped
        except KeyboardInterrupt:
            self.stopped = _INTERRUPTED
            with suppress(OvernightError):
                for exam in list(self._running):
                    self._record(exam, self.server.cancel(exam))
        if self._refusal:
            raise self._refusal

    def _left(self, budget: float) -> float:
        """A run that is under way counts with all that it may spend."""
        spent = sum(each.cost_usd for each in self.journal.entries)
        return budget - spent - sum(exam.max_cost_usd for exam in self._running if exam.repeat != CHECK)

    def _can_afford(self) -> bool:
        if self.budget is None:
            return True
        left = self._left(self.budget)
        if any(each.unpriced for each in self.journal.entries):
            fix = "In a new --out, set OVERNIGHT_INPUT_PRICE and OVERNIGHT_OUTPUT_PRICE, or use --max-tokens instead"
            self.stopped = f"The model's price is unknown, so the budget cannot be kept. {fix}."
        elif left <= 0 and not self._running:
            self.stopped = self._spent_message
        # Others may yet leave it enough for a whole run.
        return not self.stopped and (left >= (self.max_cost or 0) or not self._running)

    @property
    def _spent_message(self) -> str:
        return f"The budget of ${self.budget:g} pays for no more."

    def _start(self, task: HiddenTask, repeat: int, tries: int) -> None:
        cap = self.max_cost
        if self.budget is not None and repeat != CHECK:
            cap = min(cap or self.budget, self._left(self.budget))
        # So that an exam is not paid for twice if the command ends before it has heard of it.
        key = f"{self.journal.heading.evaluation}/{task.digest}/{repeat}/{tries}"
        short = cap != self.max_cost
        sitting = Entry(outcome="running", task=task.id or "", digest=task.digest, repeat=repeat, short_of_budget=short)

        def start() -> None:
            exam = self.server.start(task, key, check_only=repeat == CHECK, max_cost=cap)
            entry = sitting.model_copy(update={name: getattr(exam, name) for name in _KNOWN_AT_THE_START})
            if entry not in self._running:
                self._running.append(entry)
                self.journal.add(entry)

        try:
            start()
        except KeyboardInterrupt:
            # The server may have taken it, and only its id lets us cancel it.
            with suppress(OvernightError):
                start()
            raise
        except OvernightError as error:
            if error.code in _OUTAGES:
                self._record(sitting, ExamResult(outcome="unfinished", reason=error.message))
            elif error.code.startswith(REPOSITORY_FAULTS):
                self._record(sitting, ExamResult(outcome="broken", reason=error.message))
            else:
                # The runs that are under way are paid for, so they end first.
                self.stopped = f"Task {task.id}: {error.message}"
                self._refusal = type(error)(error.code, self.stopped)

    def _collect(self) -> None:
        for exam in list(self._running):
            time.sleep(self._rest)
            self._rest = min(self._rest * 1.2, _LONGEST_REST)
            if (result := self._look(exam)).outcome != "running":
                self._record(exam, result)

    def _look(self, exam: Entry) -> ExamResult:
        try:
            if (result := self.server.look(exam)).outcome != "unfinished":
                return result
            # It may be paused, and would spend again when the cause is lifted.
            ended = self.server.cancel(exam)
            return ended.model_copy(update={"reason": result.reason}) if ended.outcome == "unfinished" else ended
        except InputError as error:
            if error.code == "rate_limit_exceeded":
                return exam
            if error.code not in ("agent_not_found", "agent_expired"):
                raise
            return ExamResult(outcome="unfinished", reason="The run was deleted, or is on another server.")

    def _record(self, sitting: Entry, result: ExamResult) -> None:
        if result.limit == "cost_limit" and sitting.short_of_budget:
            result = result.model_copy(update={"outcome": "unfinished", "reason": "The budget ran out."})
            self.stopped = self.stopped or (self._spent_message if self.budget else None)
        if result.outcome != "broken":
            self._unfinished = self._unfinished + 1 if result.outcome == "unfinished" else 0
        if self._unfinished >= UNFINISHED_IN_A_ROW:
            self.stopped = self.stopped or f"{UNFINISHED_IN_A_ROW} runs in a row did not finish. {result.reason}"
        self._running, self._rest = [each for each in self._running if each is not sitting], _SHORTEST_REST
        self.journal.add(entry := sitting.model_copy(update=dict(result)))
        self.on_result(entry)


def _completed(task: HiddenTask, trial: Entry) -> HiddenTask:
    return task.changed(test_command=trial.test_command, fail_to_pass=trial.fail_to_pass[:MAX_NAMES])
