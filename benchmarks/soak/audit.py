"""The checks that are about no one story. Each yields a sentence for each fault."""

from collections import Counter, defaultdict

from benchmarks.drill.witness import MARK
from benchmarks.soak.stories import read_events


def stored(installation, runs):
    """Each run's events, and one text in which every stored reply shows."""
    events, texts = {}, []
    for run in runs:
        path = f"/v1/agents/{run['agentId']}/runs/{run['id']}/stream"
        texts.append(installation.call("GET", path, params={"follow": False}).text)
        read_events(texts[-1].splitlines(), events.setdefault(run["id"], []))
    for agent in {run["agentId"] for run in runs}:
        texts.append(installation.call("GET", f"/v1/agents/{agent}/checkpoints", params={"limit": 100}).text)
    return events, "".join(texts)


def of_runs(runs, events, followed):
    numbers = defaultdict(list)
    for run in runs:
        numbers[run["agentId"]] += [number for number, *_ in events[run["id"]]]
        if run["status"] != "FINISHED" or "error" in run:
            yield f"{run['id']} is {run['status']}: {run.get('error') or run.get('pause') or run['phase']}"
        if (results := sum(kind == "result" for _, kind, _ in events[run["id"]])) != 1:
            yield f"{run['id']} has {results} results"
    for agent, found in numbers.items():
        if sorted(found) != list(range(1, len(found) + 1)):
            yield f"The events of {agent} have a gap or a repeat"
    yield from (f"The live stream of {id} is not what is stored" for id in followed if followed[id] != events.get(id))


def of_jobs(jobs, endings, stored_text):
    marks = set(MARK.findall(stored_text))
    for job in jobs:
        if (times := len(marks.intersection(endings.get(job, ())))) != 1:
            yield f"{job} was finished {times} times"


def of_deliveries(sent, received):
    times = Counter(each["id"] for each in received)
    yield from (f"The delivery {id} is recorded {times[id]} times" for id in sent if times[id] != 1)
    for each in received:
        if each["state"] not in ("handled", "ignored"):
            yield f"The delivery {each['id']} is {each['state']}: {each.get('outcome')}"


def of_log(name, text):
    if times := text.count("Traceback"):
        yield f"The {name} logged {times} tracebacks"
    if times := sum(not line.startswith("{") for line in text.splitlines()):
        yield f"The {name} logged {times} lines that are not JSON"


def of_story(name, facts):
    for what, (found, wanted) in facts.items():
        if found != wanted:
            yield f"{name}: {what}: {found}, not {wanted}"
