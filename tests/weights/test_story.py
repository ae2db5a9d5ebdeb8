"""A tiny cycle for real: sandboxes, Temporal, PyTorch and llama-server. The model is random, and says A or B."""

import json
import sqlite3
from contextlib import closing, suppress
from itertools import cycle

import httpx2
import psutil
import pytest

from benchmarks.weights.tasks import TEMPLATE
from overnight.errors import InputError
from overnight.models.lora_servers import open_server
from overnight.settings import load
from overnight_cli import diagnosis
from tests.fakes.interpreter import Interpreter
from tests.fixtures.calculator import FINISH
from tests.fixtures.llama import ONE_THREAD, llama_server, tools, with_pytorch
from tests.fixtures.repos import git
from tests.fixtures.stack import processes_of, wait_for
from tests.weights.gym import prompts

CHECK = "grep -qx A answer"


def sampling():
    """Leaning to B and to A by turns. So the base model is right every other time, and a trained one always."""
    leaning = cycle((-1.5, 1.5))

    def fields(is_summary):
        bias = [["A", 0 if is_summary else next(leaning)]]
        return {"grammar": 'root ::= "A" | "B"', "temperature": 0, "logit_bias": bias}

    return fields


async def check_that_the_server_computes_what_pytorch_did(folder, url, environ):
    server, expected = open_server("base", load(environ)), json.loads((folder / "expected.json").read_text())
    own = (folder / "served/models.ini").read_text()
    await server.add("overnight-probe", {name: (folder / "adapter" / name).read_bytes() for name in server.files})

    body = {"model": "overnight-probe", "prompt": expected["prompt"], "n_predict": 1, "n_probs": 20, "temperature": 0}
    answer = httpx2.post(f"{url}/completion", json=body | {"grammar": "root ::= [a-z]"}, timeout=120, trust_env=False)
    found = {each["id"]: each["logprob"] for each in answer.json()["completion_probabilities"][0]["top_logprobs"]}
    assert (len(found), found) == (20, pytest.approx({id: expected["scores"][id] for id in found}, abs=0.01))

    await server.remove("overnight-probe")
    assert (await server.has("overnight-probe"), (folder / "served/models.ini").read_text()) == (False, own)


# With a cold cache, it installs PyTorch and llama.cpp first.
@pytest.mark.timeout(900)
async def test_a_cycle_that_is_killed_trains_an_adapter_that_serves_the_next_runs(fresh, make_repo, tmp_path):
    with_pytorch("tests.weights.with_pytorch", tmp_path)
    (served := tmp_path / "served").mkdir()
    repo = make_repo({"notes.txt": f"Notes: none\n{'-' * 200}\n", ".overnight.toml": "setup = []\nchecks = []\n"})
    settings = {
        "MODEL": "openai-compatible:base",
        "SUMMARIZE_AT": 100,
        "REPAIR_ROUNDS": 0,
        "LEARN_MINIMUM": 4,
        "WEIGHTS_BASE": tmp_path / "base",
        "WEIGHTS_FOLDER": served,
        "WEIGHTS_TEMPLATE": TEMPLATE,
        "WEIGHTS_PYTHON": tools() / "python",
        "WEIGHTS_TASKS": 1,
        "WEIGHTS_HELD_OUT": 1,
        "WEIGHTS_GROUP": 2,
        "WEIGHTS_UPDATES": 1,
        "WEIGHTS_RANK": 4,
        "WEIGHTS_RATE": 0.03,
    }
    with llama_server(served, tmp_path / "base.gguf", TEMPLATE) as url, Interpreter(url, sampling()) as model:
        cli = fresh.with_env(model.environ(), ONE_THREAD, {f"OVERNIGHT_{k}": str(v) for k, v in settings.items()})
        await check_that_the_server_computes_what_pytorch_did(tmp_path, url, cli.environ)

        def listed(what):
            return cli.api.get(f"/v1/learning/{what}").json()["items"]

        def wait_until_none(rows):
            """Asking the API so often would cost as much as the runs do."""
            with closing(sqlite3.connect(cli.home / "overnight.db", timeout=60)) as records:
                wait_for(lambda: not records.execute(f"SELECT 1 FROM {rows}").fetchall())

        def work(*tasks):
            # With the same check on the same commit, they would count as one task.
            bodies = [
                {"repos": [{"url": str(repo)}], "checks": [f"{CHECK} # {each}"], "prompt": {"text": each}}
                for each in tasks
            ]
            made = [cli.api.post("/v1/agents", json=body).json()["run"] for body in bodies]
            paths = [f"/v1/agents/{run['agentId']}/runs/{run['id']}" for run in made]
            wait_until_none("run WHERE phase != 'done'")
            return [(run["verification"]["verdict"], run["weights"]) for run in (cli.api.get(p).json() for p in paths)]

        with cli.up():
            cli.api.put("/v1/learning", json={"repository": str(repo), "enabled": True})
            practice, held = prompts(False, "Which"), prompts(True, "Which")
            model.script(FINISH, FINISH)
            work(next(practice), next(held))
            before = work(next(practice), next(practice))
            assert sorted(verdict for verdict, _ in before) == ["failed", "verified"]
            assert before[0][1] == {"version": 0, "probability": 1}
            branches = git(repo, "branch")

            cli.api.post("/v1/learning/cycles")
            wait_for(lambda: list(cli.home.glob("training/*/output.log")))
            for process in processes_of(cli.home):
                with suppress(psutil.Error):
                    process.kill()

        with cli.up():
            wait_until_none("cycle WHERE finished_at IS NULL")
            temporal = {"OVERNIGHT_TEMPORAL_ADDRESS": cli.state()["temporal"]}
            assert "is served by overnight@" in await diagnosis._trainer(load(cli.environ | temporal))
            (ended,), rollouts = listed("cycles"), listed("rollouts")
            assert "Weights: Version 1 is on trial, with a share of 50%." in ended["notes"], (ended, rollouts)
            (version,) = listed("versions")
            # Two tries and two runs of real use, each with a letter and an ending for its summary and for its answer.
            # The template shows nothing of the run that only finished.
            assert (version["examples"], version["training"]["tokens"]) == (5, 16)
            assert sorted(each["signal"] for each in rollouts if not each["heldOut"]) == ["failed", "verified"]
            assert (len(rollouts), git(repo, "branch")) == (4, branches)

            cli.api.post(f"/v1/learning/versions/{version['id']}/promote")
            export = {"repository": str(repo), "what": "preferences"}
            adapter = version["training"]["adapter"]
            # It is the turn on which the base model says B.
            served_by = {"version": 1, "adapter": adapter, "probability": 1}
            assert work(next(held)) == [("verified", served_by)]
            assert {each.body["model"] for each in model.requests[-3:]} == {adapter}
            assert len(cli.api.get("/v1/agents").json()["items"]) == 5
            (pair,) = map(json.loads, cli.api.get("/v1/learning/export", params=export).text.splitlines())
            assert (pair["chosen_reward"], pair["rejected_reward"]) == (0.25, -0.25)
            assert not [each for each in psutil.Process(cli.server.pid).memory_maps() if "torch" in each.path]
    assert not model.refusals


async def test_doctor_says_when_nothing_serves_the_trainers_queue(stack):
    settings = load(stack.environ | {"OVERNIGHT_TEMPORAL_ADDRESS": stack.state()["temporal"]})

    with pytest.raises(InputError, match=r"nothing serves the queue overnight-training.*worker --trainer"):
        await diagnosis._trainer(settings)
