"""The soak is too long for the suite. This shows that each of its checks can fail."""

import copy

import pytest

from benchmarks.soak import audit, levels
from benchmarks.soak.stories import read_events

EVENTS = [(1, "phase", "{}"), (2, "tool_call", "{}"), (3, "result", "{}")]
RUN = {"id": "run", "agentId": "agent", "status": "FINISHED", "phase": "done"}
PROCESS = {"memory, MB": 100, "open files": 20, "threads": 20, "children": 0, "database connections": 5}
LEVELS = {name: dict(PROCESS) for name in levels.SPARED} | {
    "all": {"pods": 2, "running workflows": 0, "temporary files": 0},
    "disk": {"largest home, KB": 100, "the forge's repositories, KB": 100},
}


@pytest.mark.parametrize(
    ("run", "stored", "followed", "words"),
    [
        (RUN, EVENTS, EVENTS, []),
        (RUN | {"error": "push_refused"}, EVENTS, EVENTS, ["push_refused"]),
        (RUN | {"status": "RUNNING", "phase": "working"}, EVENTS[:2], EVENTS[:2], ["is RUNNING", "0 results"]),
        (RUN, EVENTS[::2], EVENTS[::2], ["a gap"]),
        (RUN, EVENTS, [EVENTS[0], *EVENTS], ["live stream"]),
    ],
)
def test_a_run_must_end_once_with_all_its_events(run, stored, followed, words):
    faults = list(audit.of_runs([run], {"run": stored}, {"run": followed}))

    assert all(each in fault for each, fault in zip(words, faults, strict=True))


def test_an_event_that_is_cut_off_does_not_count():
    lines = ["event: phase", "data: {}", "id: 1", "", "event: heartbeat", "data: {}", "", "event: result", "id: 2"]

    assert (read_events(lines, events := []), events) == (False, EVENTS[:1])


def test_a_job_a_delivery_and_a_comment_must_each_be_there_once():
    endings = {"once": ["mark-1-end", "mark-2-end"], "twice": ["mark-3-end", "mark-4-end"]}
    received = [{"id": "good", "state": "handled"}, {"id": "stuck", "state": "queued"}]

    assert [
        *audit.of_jobs(["never", "once", "twice"], endings, "mark-2-end mark-3-end mark-4-end"),
        *audit.of_deliveries(["good", "stuck", "lost"], received),
        *audit.of_story("A triage", {"labels": (["bug"], ["bug"]), "comments": ([True, True], [True])}),
        *audit.of_log("worker", '{"event": "ready"}\nTraceback'),
    ] == [
        "never was finished 0 times",
        "twice was finished 2 times",
        "The delivery lost is recorded 0 times",
        "The delivery stuck is queued: None",
        "A triage: comments: [True, True], not [True]",
        "The worker logged 1 tracebacks",
        "The worker logged 1 lines that are not JSON",
    ]


def test_each_level_can_be_too_high():
    assert not list(levels.faults(LEVELS, LEVELS))
    for part, name in [(each, level) for each in (*levels.SPARED, "all") for level in LEVELS[each]]:
        after = copy.deepcopy(LEVELS)
        after[part][name] += 20 if after[part][name] > 5 else 6
        assert [name in fault for fault in levels.faults(LEVELS, after)] == [True]
    assert list(levels.faults(LEVELS, LEVELS | {"disk": LEVELS["disk"] | {"largest home, KB": 101}}))
