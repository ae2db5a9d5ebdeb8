"""The repository, and the model for all roles. It answers from the request alone, so kills do not confuse it.

Task N appends the line N to a module. A module's tasks depend on each other, and the check sees their order.
"""

import re
import time
from dataclasses import dataclass, field

from tests.fakes.model import call, turn
from tests.fixtures.conversation import asks_for_summary
from tests.fixtures.project import decide, who_asks

CHECK = "awk -f check.awk modules/* CHANGES"
_CHECK = """\
/^(<<<<<<<|=======|>>>>>>>|broken)/ { print FILENAME ": " $0; bad = 1 }
/^port / && ports[$2]++ { print "port " $2 " is taken twice"; bad = 1 }
FNR == 1 { last = -1 }
/^[0-9]+$/ { if ($1 <= last) { print FILENAME ": " $1 " is out of order"; bad = 1 }; last = $1 }
END { exit bad }
"""
_MODULES, _MODULES_IN_AN_AREA, _PLANNED_AT_ONCE = 64, 16, 100


@dataclass(frozen=True)
class Script:
    tasks: int
    delay: float = 0
    density: int = 48
    """In each run of so many tasks, two conflict, two clash, and one needs a repair. One in five runs has a dud."""
    first_work: list = field(default_factory=list)
    """When a worker first asked. Planning takes as long at any width, so rates leave it out."""

    @property
    def files(self):
        modules = {f"modules/{number:02}": "start\n" for number in range(min(_MODULES, self.tasks))}
        return {".overnight.toml": f"checks = ['{CHECK}']\n", "check.awk": _CHECK, "CHANGES": "start\n", **modules}

    @property
    def goal_check(self):
        return f"test $(cat modules/* | grep -c '^[0-9]') = {self.tasks}"

    def respond(self, request):
        who = who_asks(request)
        if who.startswith("Task ") and not self.first_work:
            self.first_work.append(time.time())
        time.sleep(self.delay)
        if asks_for_summary(request):
            return "The graph has all that was planned."
        if who == "judge":
            return decide("go_on") if request.last_results else decide("done")
        if who == "planner":
            areas = range(-(-min(_MODULES, self.tasks) // _MODULES_IN_AN_AREA))
            steps = [{"id": f"area-{number}", "title": f"Area {number}", "area": True} for number in areas]
            return turn(call("plan", steps=steps), call("finish", summary="Split into areas."))
        if who.startswith("area-"):
            return self._plan(int(who.removeprefix("area-")), request)
        return self._work(int(who.removeprefix("Task ")), request)

    def _plan(self, area, request):
        last = max((at for at, message in enumerate(request.messages) if message.role == "assistant"), default=0)
        news = "".join(message.text for message in request.messages[last:] if message.role == "user")
        if failed := re.findall(r"The task `area-\d+/t(\d+)` has failed", news):
            steps = [self._step(int(number)) | {"body": "Take the other way."} for number in dict.fromkeys(failed)]
            return turn(call("plan", steps=steps), call("finish", summary="Rewrote them."))
        if request.last_results:
            return call("finish", summary="Planned.")
        own = [self._step(n) for n in range(self.tasks) if n % _MODULES // _MODULES_IN_AN_AREA == area]
        calls = [call("plan", steps=own[at : at + _PLANNED_AT_ONCE]) for at in range(0, len(own), _PLANNED_AT_ONCE)]
        return turn(*calls, call("finish", summary="Planned."))

    def _step(self, number):
        after = [f"t{number - _MODULES}"] if number >= _MODULES else []
        return {"id": f"t{number}", "title": f"Task {number}", "body": f"Add the line {number}.", "after": after}

    def _work(self, number, request):
        """Four steps: read, change, look, finish."""
        module, last = f"modules/{number % _MODULES:02}", request.messages[-1]
        said = last.text if last.role == "tool" else ""
        if "is there" in said:
            return call("finish", summary=f"Added {number}.")
        if "has been changed" in said:
            return call("bash", command=f"git status --short; grep -qx {number} {module} && echo it is there")
        if len(request.messages) == 1:
            return call("read", path=module)
        return call("bash", command=f"{self._change(number, module, request.text)}; echo it has been changed")

    def _change(self, number, module, heard):
        run, place = divmod(number, self.density)
        is_dud = place == 5 and run % 5 == 0 and "Take the other way." not in heard
        needs_repair = place == 4 and "it did not pass" not in heard
        port = number + self.tasks if "is taken twice" in heard else run
        lines = [(module, number)]
        lines += [("CHANGES", f"task {number}")] * (place in (0, 1))
        lines += [(module, f"port {port}")] * (place in (2, 3))
        lines += [(module, "broken")] * (is_dud or needs_repair)
        mend = f"sed -i -E '/^([<=>]{{7}}|broken)/d' CHANGES {module}"
        mend += f"; sed -i '/^port {run}$/d' {module}" * (place in (2, 3))
        return "; ".join([mend, *(f"grep -qx '{line}' {path} || echo '{line}' >> {path}" for path, line in lines)])
