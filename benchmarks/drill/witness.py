"""The drill's model, and a record of what happened that lies outside everything that is killed.

Every reply has a mark of its own, and its command reports that mark here before it does anything else.
"""

import itertools
import re
import threading
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.fakes.model import call
from tests.fixtures.conversation import asks_for_summary

STEPS = 8
FILES = {".overnight.toml": f"setup = ['sleep 0.2']\nchecks = ['sleep 0.2; test $(ls steps | wc -l) = {STEPS}']\n"}
MARK = re.compile(r"mark-\d+-end")
_COMMAND = """\
exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}
printf 'GET http://{address}/{mark} HTTP/1.0\\r\\n\\r\\n' >&3
grep -q ' 204 ' <&3 && {work}"""
_STEP = 'mkdir -p steps && echo {mark} > steps/{step} && sleep 0.2 && seq 300 && echo "did {step} {mark}"'


class Witness:
    def __init__(self):
        self.commands = Counter()
        """How often each mark's command was started."""
        self.replies = defaultdict(list)
        """The marks that were given in answer to each point of a conversation."""
        self.finished = defaultdict(dict)
        """For each task, the mark of each step whose result the model has seen."""
        self.setbacks = []
        self._numbers = itertools.count()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.commands = self.commands
        self.address = f"127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def respond(self, request):
        """Goes by the request alone, as a model does: a step that it does not see finished, it does again."""
        task = re.search(r"Drill \d+", request.text)[0]
        seen = {int(step): mark for step, mark in re.findall(rf"did (\d+) ({MARK.pattern})", request.text)}
        self.see(task, seen)
        said = "".join(m.text + str(m.calls) for m in request.messages if m.role != "tool")
        mark = self.mark((task, *MARK.findall(said)[-1:]))
        if asks_for_summary(request):
            return "".join(f"did {step} {earlier}\n" for step, earlier in seen.items()) + mark
        if len(seen) == STEPS:
            return call("finish", summary=mark)
        return call("bash", command=self.reported(mark, _STEP.format(mark=mark, step=len(seen))))

    def see(self, task, steps):
        if not self.finished[task].items() <= steps.items():
            self.setbacks.append(f"{task} had finished {self.finished[task]}, and then {steps}")
        self.finished[task] |= steps

    def mark(self, point):
        """A new one, for the reply to that point of a conversation."""
        self.replies[point].append(mark := f"mark-{next(self._numbers)}-end")
        return mark

    def reported(self, mark, work):
        return _COMMAND.format(address=self.address, mark=mark, work=work)

    def faults(self, stored_text):
        """`stored_text`: all events and checkpoints, in which every stored reply shows."""
        stored = {*MARK.findall(stored_text), *self.commands}
        asked_again = [mark for marks in self.replies.values() for mark in marks[:-1] if mark in stored]
        return [
            *(f"A finished step was lost: {setback}" for setback in self.setbacks),
            *(f"The command {mark} ran {times} times" for mark, times in self.commands.items() if times > 1),
            *(f"The reply {mark} was stored, and requested again" for mark in asked_again),
        ]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.commands[MARK.search(self.path)[0]] += 1
        self.send_response(204)
        self.end_headers()
