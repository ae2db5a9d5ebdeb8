"""The task of `summaries` through the product: runs in sandboxes, one cycle, and the promoted adapter on llama-server.

    .venv/bin/python -m benchmarks.weights.cycle FOLDER [--tasks 6] [--rounds 3] [--after 12]

The model cannot call tools, so `Interpreter` reads the notes for it and writes its answer to a file. Then two more
candidates, which are trained to give up and to ask, are put before the gates.
"""

import argparse
import asyncio
import time
from pathlib import Path

from benchmarks.weights.tasks import ANSWER_TOKENS, MODEL, SUMMARY_TOKENS, TEMPLATE, Task, tasks
from overnight.runs.learning.weights import archives
from overnight.runs.platform import connected
from overnight.settings import load
from overnight.states import AdapterState, Skill
from overnight.store.tables import Adapter, Version
from tests.fakes.interpreter import Interpreter
from tests.fixtures.llama import ONE_THREAD, llama_server, tools, with_pytorch
from tests.fixtures.repos import commit, git
from tests.fixtures.stack import Cli, wait_for


def sampling(is_summary: bool) -> dict:
    return {"max_tokens": SUMMARY_TOKENS if is_summary else ANSWER_TOKENS}


def work(cli: Cli, repo: Path, given: list[Task], first: int) -> list[dict]:
    paths = []
    for number, task in enumerate(given, first):
        ref = commit(repo, {"notes.txt": f"Notes: {task.notes}\n{'-' * 200}\n"})
        check = f"grep -qw {task.answer} answer && ! grep -qwE '{'|'.join(task.others)}' answer"
        body = {"prompt": {"text": f"{task.question}\nTask {number}."}, "checks": [check]}
        run = cli.api.post("/v1/agents", json=body | {"repos": [{"url": str(repo), "startingRef": ref}]}).json()["run"]
        paths.append(f"/v1/agents/{run['agentId']}/runs/{run['id']}")
    wait_for(lambda: all(cli.api.get(path).json()["phase"] == "done" for path in paths), 3600)
    runs = [cli.api.get(path).json() for path in paths]
    solved = sum(run["verification"]["verdict"] == "verified" for run in runs)
    print(f"{solved} of {len(runs)} verified, served by {runs[0]['weights']}", flush=True)
    return runs


def learn(cli: Cli) -> dict:
    began = time.monotonic()
    cli.api.post("/v1/learning/cycles")
    wait_for(lambda: "finishedAt" in cli.api.get("/v1/learning/cycles").json()["items"][0], 7200)
    print(f"The cycle took {time.monotonic() - began:.0f} s.", cli("learn", "status").stdout, sep="\n")
    print(cli("learn", "versions").stdout, flush=True)
    return cli.api.get("/v1/learning/versions").json()["items"][0]


async def plant(cli: Cli, repo: Path, folder: Path, number: int, parent: str) -> None:
    """A candidate that no cycle would have trained."""
    id, own = f"overnight-{folder.name}", {"repository": str(repo)}
    content = {"adapter": id, "base": MODEL, "rounds": 0, "tokens": 0, "left_out": 0, "masked": 0, "parent": parent}
    version = Version(id=f"ver-{number}", skill=Skill.WEIGHTS, number=number, content=content, examples=0, **own)
    adapter = Adapter(id=id, cycle_id="", round=1, parent=None, base=MODEL, batch="", state=AdapterState.READY, **own)
    async with connected(load(cli.environ), embedded=True) as platform:
        await archives.store(platform.blobs, id, folder)
        await platform.database.write(lambda session: session.add_all([version, adapter]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="A new one.")
    for name, default in {"tasks": 6, "rounds": 3, "after": 12}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    for each in (served := folder / "served", repo := folder / "repo"):
        each.mkdir(parents=True)
    with_pytorch("tests.weights.models", MODEL, folder / "base.gguf")
    git(repo, "init", "-q", "-b", "main")
    commit(repo, {".overnight.toml": "setup = []\nchecks = []\n"})
    settings = {"MODEL": "openai-compatible:base", "SUMMARIZE_AT": 100, "REPAIR_ROUNDS": 0, "MAX_ACTIVE_RUNS": 10}
    settings |= {"EMBED_MODEL": "none", "SEARCH_HINTS": 0}
    weights = {"BASE": MODEL, "FOLDER": served, "TEMPLATE": TEMPLATE, "PYTHON": tools() / "python"}
    weights |= {"TASKS": arguments.tasks, "ROUNDS": arguments.rounds, "GROUP": 4, "RANK": 8, "RATE": 1e-3, "UPDATES": 1}
    weights |= {"HELD_OUT": 1}
    settings |= {f"WEIGHTS_{name}": value for name, value in weights.items()}
    variables = {f"OVERNIGHT_{name}": str(value) for name, value in settings.items()}
    with (
        llama_server(served, folder / "base.gguf", TEMPLATE, "parallel = 8") as url,
        Interpreter(url, sampling) as model,
        Cli(folder / "home").with_env(model.environ(), ONE_THREAD, variables).up() as cli,
    ):
        cli("learn", "on", "--repo", repo)
        work(cli, repo, tasks("training", 20), 0)
        version = learn(cli)
        cli("learn", "promote", version["id"])
        work(cli, repo, tasks("development", arguments.after), 100)
        for number, (name, answer) in enumerate({"worse": "I do not know.", "asking": "Which one?"}.items(), 2):
            with_pytorch("benchmarks.weights.habit", folder / name, answer)
            asyncio.run(plant(cli, repo, folder / name, number, version["training"]["adapter"]))
            learn(cli)
    assert not model.refusals, model.refusals


if __name__ == "__main__":
    main()
