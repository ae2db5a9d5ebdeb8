"""What goes wrong. The first worker and the proxy are never killed, since a restart would hide a leak."""

import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from overnight.sandbox.kubernetes import pods

_KILLS = ("worker", "server", "temporal", "redis", "postgres")
MISHAPS = (*_KILLS, "frozen-worker", "pod", "all-pods", "full-homes", "full-blobs", "full-database")
_GAP, _DOWN, _LONG = (5, 30), (0, 25), (15, 90)
"""Seconds."""
SERVER_AT_RISK = 0.4
"""The part of the soak, from its start, in which the server may be killed."""


class Mishaps:
    def __init__(self, installation, say):
        self._installation, self._say = installation, say
        self.tally = Counter()

    def befall(self, kinds, seconds, seed):
        """Returns when the time is up and the last is over. Pods go at their own pace, so they overlap the rest."""
        apart = [kind for kind in kinds if "pod" in kind]
        with ThreadPoolExecutor(1) as pool:
            others = pool.submit(self._keep_on, apart, seconds, random.Random(seed + 0.5), 8)
            self._keep_on([kind for kind in kinds if kind not in apart], seconds, random.Random(seed), 1)
        others.result()

    def _keep_on(self, kinds, seconds, chance, slowness):
        began = time.monotonic()
        while kinds:
            for kind in chance.sample(kinds, len(kinds)):
                gap, length = slowness * chance.uniform(*_GAP), chance.uniform(*_DOWN if kind in _KILLS else _LONG)
                if (due := time.monotonic() - began + gap) > seconds:
                    kinds = ()
                    break
                time.sleep(gap)
                if kind != "server" or due < seconds * SERVER_AT_RISK:
                    self._say(kind if "pod" in kind else f"{kind} for {length:.0f} s")
                    self._way(kind, chance)(length)
        time.sleep(max(0, began + seconds - time.monotonic()))

    def _way(self, kind, chance):
        if kind in _KILLS:
            return partial(self._kill, kind)
        if kind == "frozen-worker":
            return self._freeze
        if "pod" in kind:
            return lambda _: self._delete_pods(chance.random() if kind == "pod" else None)
        return partial(self._fill, kind.removeprefix("full-"))

    def _kill(self, kind, seconds):
        ours = self._installation.ours
        part = ours.get("second worker" if kind == "worker" else kind) or getattr(self._installation, kind)
        part.kill()
        self.tally[f"kills of {kind}"] += 1
        time.sleep(seconds)
        part.start()

    def _freeze(self, seconds):
        """Temporal gives its work to the other, and it wakes believing that the work is still its own."""
        process = self._installation.ours["second worker"].process
        process.send_signal(signal.SIGSTOP)
        self.tally["freezes of a worker"] += 1
        time.sleep(seconds)
        process.send_signal(signal.SIGCONT)

    def _delete_pods(self, which):
        found = [each["metadata"] for each in self._installation.cluster("pods")]
        in_use = [each for each in found if pods.NAME in each["labels"]]
        doomed = found if which is None else in_use[int(which * len(in_use)) :][:1]
        if names := [each["name"] for each in doomed]:
            self._installation.kubectl("delete", "pods", *names, "--now", "--wait=false", "--ignore-not-found")
        self.tally["pods deleted in use"] += sum(each in in_use for each in doomed)

    def _fill(self, name, seconds):
        disk, postgres, until = self._installation.disks[name], self._installation.postgres, time.monotonic() + seconds
        while time.monotonic() < until:
            disk.fill()
            time.sleep(0.2)
        disk.free()
        self.tally.update({f"full disks under the {name}": 1, f"seconds of full {name}": round(seconds)})
        # It stops when it cannot write its log.
        if not postgres.is_up():
            postgres.start()
