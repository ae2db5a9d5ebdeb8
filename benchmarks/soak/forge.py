"""GitHub on a bad day."""

import random
import threading
from collections import Counter
from dataclasses import replace

from tests.fakes.github import GitHub, operations
from tests.fakes.github.records import next_id

ERRORS, LIMITS, LOST_ANSWERS, LATE, TWICE = 0.015, 0.003, 0.15, 0.25, 0.2
_LATEST_SECONDS = 15
_JSON = {"Content-Type": "application/json"}


class UnreliableGitHub(GitHub):
    def __init__(self, folder, seed):
        folder.mkdir()
        super().__init__(folder, operations())
        self.page_size, self.is_unreliable, self.tally = 100, False, Counter()
        self._chance = random.Random(seed)

    def answer(self, request):
        if self._befalls("5xx", ERRORS):
            return self._chance.choice((500, 502, 503)), _JSON, b'{"message": "Server Error"}'
        if request.path.startswith("/api/") and self._befalls("rate limits", LIMITS):
            return 403, _JSON | {"retry-after": "3"}, b'{"message": "You have exceeded a secondary rate limit."}'
        reply = super().answer(request)
        self.requests.clear()
        is_write = request.method != "GET" and ("/repos/" in request.path or request.path.endswith("receive-pack"))
        if is_write and self._befalls("writes done, and their answers lost", LOST_ANSWERS):
            return self._chance.choice((None, (502, _JSON, b'{"message": "Server Error"}')))
        return reply

    def _post(self, delivery):
        if self._befalls("deliveries sent twice", TWICE):
            self._post_late(replace(delivery, id=next_id("delivery"), redelivery=True))
        if self._befalls("deliveries held back", LATE):
            self._post_late(delivery)
        else:
            super()._post(delivery)

    def _post_late(self, delivery):
        threading.Timer(self._chance.uniform(1, _LATEST_SECONDS), super()._post, [delivery]).start()

    def _befalls(self, what, share):
        if befalls := self.is_unreliable and self._chance.random() < share:
            self.tally[what] += 1
        return befalls
