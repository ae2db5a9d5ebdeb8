import os

import pytest

from overnight.errors import InputError
from overnight.index.encoders.choice import DEFAULT_EMBEDDER
from overnight.settings import load
from tests.fakes import networks
from tests.fakes.embeddings import KEY
from tests.fakes.model import failure
from tests.index.conftest import SHOP

MANY = {f"notes/{number}.txt": f"note {'x' * number}" for number in range(1, 300)}
RIVALS = {f"{name}.txt": "rain " * (9 - place) + name for place, name in enumerate(["hail", "snow", "fog", "car"])}


@pytest.mark.parametrize("kind", ["endpoint", "static", "local"])
async def test_an_embedder_finds_what_no_word_would(local, make_repo, embeddings, tmp_path, kind):
    repo = make_repo(SHOP)
    without = await local.search(repo, "halt the automobile")
    own = {"OVERNIGHT_EMBED_MODEL": f"{kind}:{networks.embedder(tmp_path / 'model')}"}
    local.environ |= embeddings.environ() if kind == "endpoint" else own
    done, found = await local.update(repo), await local.search(repo, "halt the automobile")

    assert (without.hits, without.notes) == (
        [],
        ["Searched by words only. OVERNIGHT_EMBED_MODEL turns embeddings off."],
    )
    assert (done.chunks_embedded, done.failures) == (3, [])
    assert (found.hits[0].path, found.has_words) == ("shop/garage.py", False)
    assert (await local.paths(repo, "money"))[0] == "shop/billing.py"


async def test_an_endpoint_is_sent_no_key_that_a_file_holds(local, make_repo, embeddings):
    key = "a-key-of-the-installation-0123"
    local.environ |= embeddings.environ() | {"ANTHROPIC_API_KEY": key}
    await local.update(make_repo({"notes.txt": f"Use {key} for now."}))

    assert ("for now" in str(embeddings.texts), key in str(embeddings.texts)) == (True, False)


async def test_the_default_model_is_downloaded_by_index_and_never_by_search(local, make_repo):
    repo, real = make_repo(SHOP), DEFAULT_EMBEDDER.replace("static:", "local:")
    del local.environ["OVERNIGHT_EMBED_MODEL"]
    before = await local.search(repo, "forecast")

    assert (before.hits[0].path, before.is_behind) == ("shop/weather.py", True)
    assert not load(local.environ).cache.exists()
    # Its table would take a quarter of a minute, so here the same files are run as they are.
    local.environ |= {"OVERNIGHT_EMBED_MODEL": real, "OVERNIGHT_CACHE": str(load(os.environ).cache)}
    assert (await local.update(repo)).embedder == real
    assert (await local.paths(repo, "will it be sunny tomorrow"))[0] == "shop/weather.py"


async def test_words_come_at_once_and_embeddings_go_on_from_where_they_failed(local, make_repo, embeddings):
    local.environ |= embeddings.environ()
    repo = make_repo(SHOP | MANY)
    early = await local.search(repo, "forecast")
    assert (early.hits[0].path, early.is_behind, embeddings.texts) == ("shop/weather.py", True, [])
    assert "has embedded 0% of the code" in early.notes[0]

    embeddings.answers += [None] * 8 + [(503, "Down."), *[None] * 8, *[(429, "Slow down.")] * 2]
    failed, done = await local.update(repo), await local.update(repo)

    assert (failed.embedder, failed.failures[0].code, done.failures) == (None, "model_unavailable", [])
    assert len(embeddings.texts) == len(set(embeddings.texts)) == 2 * len(SHOP | MANY)
    assert (await local.search(repo, "forecast")).notes == []


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((401, f"Wrong key {KEY}"), "refused the key (HTTP 401). Check OPENAI_API_KEY"),
        ((400, f"No such model for {KEY}"), "No such model for [key]"),
        ((200, "<html>"), "did not answer with a vector for each text"),
        ((200, {"data": []}), "did not answer with a vector for each text"),
        ((200, {"data": [{"embedding": [float("nan")] * 128}]}), "did not answer with a vector for each text"),
        ((200, {"data": [{"embedding": [1, 2]}]}), "overnight index --rebuild"),
    ],
)
async def test_a_failing_endpoint_leaves_search_by_words_and_says_why(local, make_repo, embeddings, answer, said):
    local.environ |= embeddings.environ()
    await local.update(repo := make_repo({"a.txt": "rain", "b.txt": "—" * 3000}))
    embeddings.answers.append(answer)
    found = await local.search(repo, "rain")

    assert [hit.path for hit in found.hits] == ["a.txt"]
    assert found.notes[0].startswith("Searched by words only.")
    assert said in found.notes[0]


async def test_texts_are_cut_to_fit_a_small_window(local, make_repo, embeddings):
    local.environ |= embeddings.environ()
    embeddings.window = 1000

    assert (await local.update(make_repo({"a.txt": "größe " * 900}))).failures == []
    assert 500 <= max(len(text.encode()) for text in embeddings.texts) <= 1000


async def test_the_next_embedder_stands_in_for_one_that_fails(local, make_repo, embeddings, tmp_path):
    local.environ |= embeddings.environ()
    local.environ["OVERNIGHT_EMBED_MODEL"] = f"static:{tmp_path}/absent, {local.environ['OVERNIGHT_EMBED_MODEL']}"
    done = await local.update(repo := make_repo(SHOP))

    assert (done.embedder, "It needs tokenizer.json" in done.failures[0].message) == (
        "openai-compatible:embedder",
        True,
    )
    assert (await local.paths(repo, "automobile"))[0] == "shop/garage.py"


async def test_a_cross_encoder_lifts_the_passage_that_it_prefers(local, make_repo, tmp_path):
    repo = make_repo(RIVALS)
    assert await local.paths(repo, "rain") == list(RIVALS)
    local.environ["OVERNIGHT_RERANK_MODEL"] = f"local:{networks.cross_encoder(tmp_path / 'model', 'car')}"

    assert await local.paths(repo, "rain", limit=2) == ["hail.txt", "car.txt"]


async def test_a_chat_model_reranks_and_its_failures_change_nothing(local, make_repo, model_server):
    repo, environ = make_repo(RIVALS), model_server.environ()
    local.environ |= environ | {"OVERNIGHT_RERANK_MODEL": environ["OVERNIGHT_MODEL"]}
    model_server.script("4, 4, 99, 3", "I like them all.", failure(500))
    ranked, *failed = [await local.search(repo, "rain") for _ in range(3)]

    assert [hit.path for hit in ranked.hits] == ["hail.txt", "car.txt", "fog.txt", "snow.txt"]
    assert [hit.score for hit in ranked.hits] == [hit.score for hit in failed[0].hits]
    assert "[4] car.txt\nrain" in model_server.requests[0].text
    for found in failed:
        assert ([hit.path for hit in found.hits], found.notes[-1][:13]) == (list(RIVALS), "Not reranked.")


@pytest.mark.parametrize(
    ("setting", "value", "said"),
    [
        ("EMBED", "minilm", "Set it to static:MODEL, local:MODEL"),
        ("EMBED", "anthropic:claude", "Set it to static:MODEL"),
        ("EMBED", "static:../up", "OWNER/NAME"),
        ("EMBED", "openai:text-embedding-3-small", "need OPENAI_API_KEY"),
        ("RERANK", "static:a/b", "Set it to local:MODEL, anthropic:NAME"),
    ],
)
async def test_a_wrong_model_is_refused_with_the_fix(local, tmp_path, setting, value, said):
    local.environ |= {f"OVERNIGHT_{setting}_MODEL": value}

    with pytest.raises(InputError, match=f"OVERNIGHT_{setting}_MODEL.*{said}"):
        await local.search(tmp_path, "rain")
