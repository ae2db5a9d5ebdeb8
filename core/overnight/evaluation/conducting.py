"""Working through an evaluation: a few exams at once, within a budget, and never one that is already done."""

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

from overnight.errors import REPOSITORY_FAULTS, InputError, OvernightError
from overnight.evaluation.results import CHECK, SCORED, Entry, ExamResult, Journal
from overnight.evaluation.tasks import MAX_NAMES, HiddenTask

UNFINISHED_IN_A_ROW = 3
_SECONDS_PER_LOOK = 0.15


class Server(Protocol):
    """The API. The core cannot import its client."""

    def start(self, task: HiddenTask, key: str, *, check_only: bool, max_cost: float | None) -> ExamResult:
        """A key that was used before gives the same exam."""

    def look(self, exam: ExamResult) -> ExamResult: ...

    def cancel(self, exam: ExamResult) -> ExamResult:
        """Returns once it has ended."""


class _Sitting(NamedTuple):
    task: HiddenTask
    repeat: int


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
    _running: list[tuple[_Sitting, ExamResult]] = field(default_factory=list)
    _unfinished: int = 0

    def score(self, tasks: Sequence[HiddenTask], repeats: int) -> None:
        """Every task has its first run before any has its second, so a stop leaves a fair sample."""
        done = {(each.digest, each.repeat) for each in self.journal.entries if each.outcome in SCORED}
        wanted = (_Sitting(task, repeat) for repeat in range(1, repeats + 1) for task in tasks)
        self._hold(deque(each for each in wanted if (each.task.digest, each.repeat) not in done))

    def check(self, tasks: Sequence[HiddenTask]) -> None:
        sound = self._checked("sound")
        self._hold(deque(_Sitting(task, CHECK) for task in tasks if task.digest not in sound))

    def sift(self, candidates: Sequence[HiddenTask], wanted: int) -> list[HiddenTask]:
        """The first that are sound, with what their trials found."""

        def has_room() -> bool:
            sound = self._checked("sound")
            return sum(task.digest in sound for task in candidates) + len(self._running) < wanted

        known = self._checked("sound", "broken")
        self._hold(deque(_Sitting(task, CHECK) for task in candidates if task.digest not in known), has_room)
        sound = self._checked("sound")
        return [_completed(task, sound[task.digest]) for task in candidates if task.digest in sound][:wanted]

    def _checked(self, *outcomes: str) -> dict[str, Entry]:
        return {each.digest: each for each in self.journal.entries if each.repeat == CHECK and each.outcome in outcomes}

    def _hold(self, waiting: deque[_Sitting], has_room: Callable[[], bool] = lambda: True) -> None:
        tries, earlier = Counter((each.digest, each.repeat) for each in self.journal.entries), len(self.journal.entries)
        try:
            while True:
                while waiting and not self.stopped and len(self._running) < self.jobs and has_room():
                    task, repeat = waiting[0]
                    if any(
                        each.digest == task.digest and each.outcome == "broken"
                        for each in self.journal.entries[earlier:]
                    ):
                        waiting.popleft()
                    elif repeat == CHECK or self._can_afford():
                        self._start(waiting.popleft(), tries[task.digest, repeat])
                    else:
                        break
                if not self._running:
                    break
                self._collect()
            self.stopped = self.stopped if waiting or self._unfinished else None
        except KeyboardInterrupt:
            self.stopped = "It was interrupted."
        finally:
            with suppress(OvernightError):
                for sitting, exam in list(self._running):
                    self._record(sitting, self.server.cancel(exam))

    def _left(self, budget: float) -> float:
        """A run that is under way counts with all that it may spend."""
        spent = sum(each.cost_usd for each in self.journal.entries)
        return budget - spent - sum(exam.max_cost_usd for _, exam in self._running)

    def _can_afford(self) -> bool:
        if self.budget is None:
            return True
        left = self._left(self.budget)
        if any(each.unpriced for each in self.journal.entries):
            fix = "Set OVERNIGHT_INPUT_PRICE and OVERNIGHT_OUTPUT_PRICE, or use --max-tokens in place of --budget"
            self.stopped = f"The model's price is unknown, so the budget cannot be kept. {fix}."
        elif left <= 0 and not self._running:
            self.stopped = self._spent_message
        # Others may yet leave it enough for a whole run.
        return not self.stopped and (left >= (self.max_cost or 0) or not self._running)

    @property
    def _spent_message(self) -> str:
        return f"The budget of ${self.budget:g} pays for no more."

    def _start(self, sitting: _Sitting, tries: int) -> None:
        task, repeat = sitting
        cap = self.max_cost
        if self.budget is not None and repeat != CHECK:
            cap = min(cap or self.budget, self._left(self.budget))
        # So that an exam which a killed command left running is found again, and not paid for twice.
        key = f"{self.journal.heading.evaluation}/{task.digest}/{repeat}/{tries}"
        start = partial(self.server.start, task, key, check_only=repeat == CHECK, max_cost=cap)
        try:
            self._running.append((sitting, start()))
        except KeyboardInterrupt:
            # The server may have taken it, and only its id lets us cancel it.
            with suppress(OvernightError):
                self._running.append((sitting, start()))
            raise
        except InputError as error:
            if not error.code.startswith(REPOSITORY_FAULTS):
                raise
            self._record(sitting, ExamResult(outcome="broken", reason=error.message))

    def _collect(self) -> None:
        for sitting, exam in list(self._running):
            time.sleep(_SECONDS_PER_LOOK)
            if (result := self.server.look(exam)).outcome == "unfinished":
                # It may be paused, and would spend again when the cause is lifted.
                result = self.server.cancel(exam).model_copy(update={"reason": result.reason})
            if result.outcome != "running":
                self._record(sitting, result)

    def _record(self, sitting: _Sitting, result: ExamResult) -> None:
        if result.limit == "cost_limit" and self.budget is not None and result.max_cost_usd < (self.max_cost or 0):
            result = result.model_copy(update={"outcome": "unfinished", "reason": "The budget ran out."})
            self.stopped = self._spent_message
        if result.outcome != "broken":
            self._unfinished = self._unfinished + 1 if result.outcome == "unfinished" else 0
        if self._unfinished >= UNFINISHED_IN_A_ROW:
            self.stopped = self.stopped or f"{UNFINISHED_IN_A_ROW} runs in a row did not finish. {result.reason}"
        task, repeat = sitting
        self._running = [each for each in self._running if each[0] is not sitting]
        self.journal.add(entry := Entry(**dict(result), task=task.id or "", digest=task.digest, repeat=repeat))
        self.on_result(entry)


def _completed(task: HiddenTask, trial: Entry) -> HiddenTask:
    return task.changed(test_command=trial.test_command, fail_to_pass=trial.fail_to_pass[:MAX_NAMES])
