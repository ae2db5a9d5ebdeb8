"""The model for every role, on a bad day. It goes by the request alone, and each reply has a mark of its own."""

import random
import re
import time
from collections import Counter, defaultdict

from benchmarks.drill.witness import MARK, Witness
from benchmarks.project.script import Script
from tests.fakes.model import call, failure, stall, turn
from tests.fakes.model.script import Call
from tests.fixtures import shop
from tests.fixtures.conversation import asks_for_summary
from tests.fixtures.project import who_asks
from tests.fixtures.triage import verdict

STEPS = 4
PROJECT = Script(tasks=2)
"""Its tasks conflict."""
ERRORS = 0.12
_ERRORS = {
    "429": failure(429, retry_after=2),
    "500": failure(500),
    "529": failure(529, "Overloaded", code="overloaded_error"),
    "errors within a stream": failure(529, "Overloaded", code="overloaded_error", mid_stream=True),
    "cut streams": stall("So far", hang_up=True),
}
_LONGEST_THOUGHT = 2


class Model(Witness):
    def __init__(self, seed):
        super().__init__()
        self.is_unreliable, self.tally = False, Counter()
        self.project = None
        """The job of the project that is under way."""
        self.endings = defaultdict(list)
        """For each job but a project, the marks of the replies that finish it."""
        self._chance = random.Random(seed)

    def respond(self, request):
        if self.is_unreliable and self._chance.random() < ERRORS:
            self.tally[kind := self._chance.choice(list(_ERRORS))] += 1
            return _ERRORS[kind]
        job, play = self._role(request)
        said = "".join(each.text + str(each.calls) for each in request.messages if each.role != "tool")
        mark = self.mark((job, *sorted(MARK.findall(said), key=lambda each: int(each.split("-")[1]))[-1:]))
        reply = play(request, job, mark)
        time.sleep(self._chance.uniform(0, _LONGEST_THOUGHT) * self.is_unreliable)
        if isinstance(reply, str):
            return f"{reply}\n{mark}"
        calls = (reply,) if isinstance(reply, Call) else reply.calls
        if calls[-1].name == "finish" and play != self._in_project:
            self.endings[job].append(mark)
        # A call's id is in the events once the reply is stored. Its text would be there even if it never was.
        return turn(*(each.with_id(f"{mark}_{number}") for number, each in enumerate(calls)))

    def _role(self, request):
        if (who := who_asks(request)) != request.body["model"]:
            return f"{self.project}, {who}", self._in_project
        if found := re.search(r"- debt(\d+)\.py:\d+: `os` imported", request.text):
            return f"Job {found[1]}", self._mend
        # A request may quote earlier jobs, and never later ones.
        job = f"Job {max(map(int, re.findall('Job ([0-9]+)', request.text)))}"
        return (
            job,
            self._review if "report" in request.tools else self._code if "bash" in request.tools else self._triage,
        )

    def _code(self, request, job, mark):
        folder = folder_of(job)
        seen = {int(step): each for step, each in re.findall(rf"did {folder}/(\d+) ({MARK.pattern})", request.text)}
        self.see(job, seen)
        if asks_for_summary(request):
            return "".join(f"did {folder}/{step} {earlier}\n" for step, earlier in seen.items())
        if len(seen) == STEPS:
            return call("finish", summary=f"{job} is done.")
        path = f"{folder}/{len(seen)}"
        work = f'mkdir -p {folder} && echo {mark} > {path} && sleep 1 && seq 1000 && echo "did {path} {mark}"'
        return call("bash", command=self.reported(mark, work))

    def _review(self, request, *_):
        return shop.DONE if request.last_results else turn(shop.TOTAL, shop.DISCOUNT)

    def _triage(self, request, *_):
        said = verdict(labels=["bug"], files=["shop.py"], missing=["Which version?"])
        return said if request.last_results else call("read", path="shop.py")

    def _mend(self, request, job, mark):
        if "it is mended" in "".join(request.last_results):
            return call("finish", summary="Mended.")
        work = f"sed -i '/^import os/d' debt{job.split()[1]}.py && echo it is mended"
        return call("bash", command=self.reported(mark, work))

    def _in_project(self, request, *_):
        return PROJECT.respond(request)


def folder_of(job):
    return f"steps/{job.split()[1]}"
