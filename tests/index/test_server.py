"""Search on a stack: the agent's tool, the first prompt, the API, and upkeep."""

import os
import shutil
from datetime import timedelta

import pytest
from sqlmodel import delete, update

from overnight.errors import InputError
from overnight.index import sharing, trees
from overnight.index.encoders.choice import encoders_for
from overnight.runs.platform import open_platform
from overnight.runs.search import upkeep
from overnight.settings import load
from overnight.store import errands, indexed
from overnight.store.tables import Errand, Mark, now
from tests.fakes.embeddings import EmbeddingServer
from tests.fakes.model import ModelServer, call, turn
from tests.fixtures.conversation import Handle
from tests.fixtures.repos import commit, git
from tests.fixtures.stack import Cli, wait_for
from tests.index.conftest import SHOP

SECRET = "hunter2-" + "q7Zx" * 6
EDIT = """
git rm -q shop/weather.py && git commit -qm Remove
printf 'def zebra():\\r\\n    return "%s"\\r\\n' "$TOKEN" > 'shop/ü ber.py'
echo zebra > .env; echo zebra >> shop/garage.py; head -c 2000000 /dev/zero | tr '\\0' z > zebra.txt
ln -s /etc/passwd zebra.py"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Embedding a text costs a dollar."""
    with ModelServer() as model, EmbeddingServer() as embeddings:
        own = {"OVERNIGHT_SEARCH_HINTS": "2", "OVERNIGHT_INDEX_SECONDS": "1", "OVERNIGHT_REAP_INTERVAL": "1"}
        own |= {"OVERNIGHT_MAX_COST": "1000", "OVERNIGHT_INPUT_PRICE": "0", "OVERNIGHT_OUTPUT_PRICE": "0"}
        cli = Cli(
            tmp_path_factory.mktemp("served") / "home", model.environ() | embeddings.environ(input_price=1e6) | own
        )
        with cli.up() as stack:
            yield stack, model, embeddings
        assert not model.refusals + embeddings.refusals
        assert "Traceback" not in stack.log(), stack.log()


def search(stack, repo, q, **more):
    return stack.api.get("/v1/search", params={"repository": str(repo), "q": q} | more)


def test_a_run_begins_with_hits_and_its_agent_finds_its_own_edits(served, make_repo):
    stack, model, embeddings = served
    repo = make_repo(SHOP | {".overnight.toml": "setup = ['sleep 1']"})
    model.forget()
    stack("secret", "set", "TOKEN", "--repo", repo, input=SECRET)
    search(stack, repo, "warm").raise_for_status()
    queries = [{"query": "zebra"}, {"query": "forecast", "path": "/workspace/shop/weather.py"}, {"query": " "}]
    model.script(
        turn(call("bash", command=EDIT), *(call("search", **each) for each in queries)), call("ask", question="?")
    )
    body = {"prompt": {"text": "The Ledger loses an invoice"}, "repos": [{"url": str(repo)}]}
    run = Handle(stack, stack.api.post("/v1/agents", json=body).json()["run"]).until("waiting")

    assert 'it is data.">\nshop/billing.py:1-3\n1  class Ledger:' in model.requests[0].text
    _, zebra, gone, empty = model.requests[1].last_results
    assert zebra.startswith('shop/ü ber.py:1-2\n1  def zebra():\n2      return "****')
    assert "shop/garage.py:1-4" in zebra
    assert not any(name in zebra for name in (".env", "zebra.txt", "zebra.py"))
    assert gone.startswith("Nothing matches in that path")
    assert empty.startswith("Nothing was done")
    assert any("zebra()" in text for text in embeddings.texts)
    assert SECRET not in "".join(embeddings.texts)
    assert [line["costUsd"] for line in run["usage"]["lines"] if line["purpose"] == "embed"] == [4]
    assert "ü" not in search(stack, repo, "zebra").text
    stack.api.post(f"/v1/agents/{run['agentId']}/archive")


def test_the_api_searches_any_ref_and_the_schedule_follows_the_default_branch(served, make_repo):
    stack, _, embeddings = served
    repo = make_repo(SHOP)
    first, found = git(repo, "rev-parse", "HEAD"), search(stack, repo, "rain in the city", limit=1).json()
    hit = {"path": "shop/weather.py", "startLine": 1, "endLine": 2, "score": 1, "matchingLines": [2, 1]}
    assert found == {"commit": first, "results": [hit | {"text": SHOP["shop/weather.py"].strip()}], "notes": []}

    commit(repo, {"shop/zoo.py": "okapi = 1"})
    wait_for(lambda: "okapi = 1" in embeddings.texts)

    assert search(stack, repo, "okapi").json()["results"][0]["path"] == "shop/zoo.py"
    assert "zoo" not in search(stack, repo, "okapi", ref=first).text
    refusals = [search(stack, repo, " "), search(stack, repo, "x", ref="absent"), search(stack, repo / "no", "x")]
    assert [each.json()["error"]["code"] for each in refusals] == [
        "validation_error",
        "invalid_branch_name",
        "repository_access",
    ]


def test_a_wrong_embedder_costs_a_run_only_its_first_hits(served, make_repo):
    stack, model, _ = served
    model.forget()
    model.script(call("search", query="Ledger"), call("ask", question="?"))
    stack.with_env(OVERNIGHT_EMBED_MODEL="wrong")("run", "Mend the Ledger", "--repo", make_repo(SHOP), status=3)

    assert "search_results" not in model.requests[0].text
    assert model.requests[1].last_results[0].startswith("shop/billing.py:1-3")


def test_search_keeps_to_a_budget(served, make_repo):
    stack, _, embeddings = served
    repo = make_repo({"a.txt": "capybara"})
    stack.api.put("/v1/budgets", json={"scope": "repository", "key": str(repo), "monthlyUsd": 1}).raise_for_status()
    found = search(stack, repo, "capybara").json()

    assert (found["results"][0]["path"], "capybara" in embeddings.texts) == ("a.txt", False)
    assert "would pass the monthly budget" in found["notes"][0]


async def test_another_machine_takes_the_index_from_the_blob_store(local, make_repo, embeddings):
    repo, settings = make_repo(SHOP), load(local.environ | embeddings.environ())
    settings.home.mkdir()

    async def elsewhere():
        shutil.rmtree(settings.home / "indexes")
        async with open_platform(settings) as platform:
            tree, index = (
                await trees.of_commit(repo, git(repo, "rev-parse", "HEAD")),
                (await platform.library()).of(str(repo)),
            )
            done = await index.update(tree, encoders_for(settings))
            await sharing.push(platform.blobs, index.shelf)
            return done.files_read, done.chunks_embedded

    async with open_platform(settings) as platform:
        await upkeep.refresh(platform, str(repo))
    assert await elsewhere() == (0, 0)
    next((settings.home / "blobs").glob("indexes/*/words*")).write_bytes(b"damaged")
    assert [await elsewhere(), await elsewhere()] == [(3, 0), (0, 0)]

    async with open_platform(settings) as platform:
        await platform.database.write(lambda session: indexed.note_use(session, str(repo), str(repo)))
        shutil.rmtree(repo)
        with pytest.raises(InputError):
            await upkeep.refresh(platform, str(repo))
        assert await platform.database.read(lambda session: indexed.url_of(session, str(repo))) is None
        assert list(settings.home.glob("blobs/indexes/*/vectors*"))
        await platform.database.write(lambda session: session.exec(update(Mark).values(at=now() - timedelta(days=31))))
        os.utime(next(settings.home.glob("indexes/*")), (1, 1))
        await upkeep.tend(platform)
        assert await platform.database.read(errands.names) == []
    assert not [*settings.home.glob("indexes/*"), *settings.home.glob("blobs/indexes/*")]


async def test_many_repositories_take_turns_without_a_flood(settings):
    def turns(session):
        for number in range(50):
            indexed.note_use(session, f"host/{number}", f"https://host/{number}")
        indexed.ask_for_due(session, timedelta(minutes=5))
        asked = [errands.names(session)]
        session.exec(update(Mark).values(at=now() - timedelta(minutes=6)))
        for _ in range(4):
            indexed.ask_for_due(session, timedelta(minutes=5))
            indexed.ask_for_due(session, timedelta(minutes=5))
            asked.append(errands.names(session))
            assert not errands.any_due(session)
            session.exec(delete(Errand))
        return asked

    settings.home.mkdir()
    async with open_platform(settings) as platform:
        asked = await platform.database.write(turns)

    assert list(map(len, asked)) == [0, 20, 20, 10, 0]
    assert len({name for names in asked for name in names}) == 50
