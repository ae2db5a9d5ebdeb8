import asyncio
import json

import pytest

from overnight.agent.tools.base import ToolContext
from overnight.agent.tools.sketch import SKETCH
from overnight.redaction import Redactor
from overnight.settings import load
from overnight.store import queries
from overnight.store.database import Database
from overnight.store.ledger import Ledger
from overnight.store.tables import Agent, Budget, Run
from tests.fakes.model import failure, turn

FILE = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
FIXED = FILE.replace("a - b", "a + b")
CLEAR = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n# ... existing code ...\n"
UNCLEAR = "# ... existing code ...\n    return a + b\n# ... existing code ...\n"
SMALL, SPARE = "openai-compatible:small", "openai:gpt-4.1-mini"


@pytest.fixture
async def ledger(tmp_path, furnish):
    """Of a run that is in its last step."""
    database = Database(furnish(tmp_path))
    names = dict.fromkeys(["name", "created_by", "model", "repo_url", "base_commit", "branch"], "x")
    caps = {"max_steps": 1, "steps": 1, "max_cost_usd": 1, "max_tokens": 10**6, "max_hours": 1}
    for record in (
        Agent(id="agent", recipe={}, auto_create_pr=False, latest_run_id="run", **names),
        Run(id="run", agent_id="agent", prompt="x", checks=[], start_commit="x", **caps),
    ):
        await database.write(lambda session, record=record: session.add(record))
    yield await Ledger.claim(database, "run")
    database.close()


@pytest.fixture
def sketch(sandbox, ledger, model_server, tmp_path):
    """Returns the result's text, and the file afterwards."""

    async def use(text, *models, file=FILE, key=None, facts=None, secrets=None):
        environ = {"OVERNIGHT_APPLY_MODEL": ",".join(models), "OVERNIGHT_MODELS": json.dumps(facts or {})}
        settings = load(model_server.environ() | environ | {"OVERNIGHT_HOME": str(tmp_path)})
        if file is not None:
            await sandbox.write_file("calc.py", file.encode())
        keys.append(key or str(len(keys)))
        context = ToolContext(sandbox, ledger, keys[-1], bool(key), redactor=Redactor(secrets or {}), settings=settings)
        output = await SKETCH.call(context, {"path": "calc.py", "sketch": text, "intent": "Add"})
        assert output.is_error == output.text.startswith("calc.py was not changed")
        return output.text, (await sandbox.read_file("calc.py", limit=10**6)).decode()

    keys = []
    return use


async def notices(ledger):
    return [event.data["message"] for event in await ledger.database.read(lambda s: queries.events(s, "run", 0, 99))]


async def test_what_needs_no_model_or_may_not_reach_one_is_settled_without(sketch, model_server):
    assert await sketch(CLEAR, SMALL) == ("Edited calc.py.\nAt line 2: 1 added, 1 removed\n-    return a - b", FIXED)
    for said, text, models, file in (
        ("does not start with a line of the file. Put three", UNCLEAR, (), FILE),
        ("does not parse at `return a + (b`", CLEAR.replace("+ b", "+ (b"), (SMALL,), FILE),
        ("does not start with a line of the file. Put three", UNCLEAR, (SMALL,), FILE + "#" * 60_000),
        ("holds a secret", UNCLEAR, (SMALL,), f"{FILE}KEY = 'hunter2-hunter2'\n"),
    ):
        result, after = await sketch(text, *models, file=file, secrets={"KEY": "hunter2-hunter2"})
        assert (said in result, after) == (True, file), result
    assert model_server.requests == []


async def test_a_rewrite_is_drafted_by_the_original_charged_and_made_once(sketch, model_server, ledger):
    model_server.script(f"```python\n{FIXED}```")

    first = await sketch(UNCLEAR, SPARE, file="\ufeff" + FILE.replace("\n", "\r\n"), key="same")
    again = await sketch(UNCLEAR, SPARE, file=None, key="same")

    assert first[1] == again[1] == "\ufeff" + FIXED.replace("\n", "\r\n")
    (request,) = model_server.requests
    assert (request.body["prediction"]["content"], request.body["temperature"]) == (f"```\n{FILE}```", 0)
    assert UNCLEAR in request.text
    (line,) = ledger.run.cost_lines
    assert (line["purpose"], line["model"], line["total_tokens"]) == ("apply", SPARE, ledger.run.total_tokens)
    assert line["cost_usd"] == ledger.run.cost_usd > 0


async def test_a_bad_rewrite_is_refused_and_paid_for(sketch, model_server, ledger):
    broken = UNCLEAR.replace("+ b", "+ (b")
    for text, answer, said in (
        (UNCLEAR, turn(text=FIXED, stop="cut_off"), "was cut off"),
        (UNCLEAR, f"```\n{FIXED}", "was cut off"),
        (UNCLEAR, FIXED.partition("\n\n")[0], "drops or changes code that the sketch did not touch"),
        (UNCLEAR, FIXED * 100, "is far longer"),
        (broken, FIXED.replace("+ b", "+ (b"), "does not parse"),
    ):
        model_server.script(answer)
        result, after = await sketch(text, SMALL)
        assert (f"its rewrite {said}" in result, after) == (True, FILE), result
    assert ledger.run.cost_lines[0]["requests"] == 5


async def test_fallbacks_are_tried_in_order_and_without_a_draft_if_that_is_refused(sketch, model_server, ledger):
    model_server.script(failure(503), "No idea.", failure(400, "Unknown parameter: prediction"), FIXED)

    _, after = await sketch(UNCLEAR, SMALL, "openai-compatible:dim", SPARE)

    asked = [(request.body["model"], "prediction" in request.body) for request in model_server.requests]
    assert asked == [("small", True), ("dim", True), ("gpt-4.1-mini", True), ("gpt-4.1-mini", False)]
    assert (after, [SMALL in notice for notice in await notices(ledger)]) == (FIXED, [True])


async def test_the_apply_model_keeps_to_the_cap_and_the_budget(sketch, model_server, ledger):
    await ledger.database.write(lambda session: session.add(Budget(scope="installation", key="", monthly_usd=0.01)))

    for price in (1000, 1):
        result, after = await sketch(UNCLEAR, SMALL, facts={SMALL: {"input_price": 0, "output_price": price}})
        assert ("not available" in result, after) == (True, FILE)

    over_cap, over_budget = await notices(ledger)
    assert ("cap of $1.00" in over_cap, "monthly budget" in over_budget, model_server.requests) == (True, True, [])


async def test_a_file_that_changes_during_the_rewrite_is_left_alone(sketch, model_server, sandbox):
    loop = asyncio.get_running_loop()

    def meddle(_):
        asyncio.run_coroutine_threadsafe(sandbox.write_file("calc.py", b"newer\n"), loop).result()
        return FIXED

    model_server.script(meddle)
    result, after = await sketch(UNCLEAR, SMALL)

    assert ("meanwhile" in result, after) == (True, "newer\n")
