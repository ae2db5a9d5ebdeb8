import json

import pytest

from overnight.closing import closing
from overnight.errors import InputError
from overnight.models.catalog import check_jobs, open_model, settings_of
from overnight.models.jobs import Purpose, model_for, models_for
from overnight.models.types import Request, UserMessage
from overnight.settings import load
from overnight.store.spending import add_up
from tests.fakes.model import ModelServer


@pytest.fixture
def given(tmp_path):
    def settings(environ=(), **keys):
        variables = {f"OVERNIGHT_{key.upper()}": value for key, value in keys.items()}
        return load(dict(environ) | variables | {"OVERNIGHT_HOME": str(tmp_path)})

    return settings


def test_the_default_and_the_shared_fallbacks_take_only_the_jobs_that_are_conversations(given):
    settings = given(model="a:main", fallback_model="a:spare, a:last", review_model="a:keen,a:last", apply_model="a:s")

    assert {purpose.value: models_for(settings, purpose) for purpose in Purpose} == {
        "code": ("a:main", "a:spare", "a:last"),
        "plan": ("a:main", "a:spare", "a:last"),
        "review": ("a:keen", "a:last", "a:spare"),
        "triage": ("a:main", "a:spare", "a:last"),
        "apply": ("a:s",),
        "rerank": (),
        "embed": (),
    }


def test_the_code_model_plans_and_stands_in_for_a_missing_default(given):
    both, alone = given(model="a:main", code_model="a:coder"), given(code_model="a:coder")

    assert [model_for(both, Purpose.PLAN), model_for(both, Purpose.REVIEW)] == ["a:coder", "a:main"]
    assert [model_for(alone, Purpose.REVIEW), model_for(alone, Purpose.APPLY)] == ["a:coder", None]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"plan_model": "recorded:demo,gpt"}, "OVERNIGHT_PLAN_MODEL is wrong. The model `gpt`"),
        ({"apply_model": "openai:small"}, "OVERNIGHT_APPLY_MODEL is wrong.*OPENAI_API_KEY"),
        ({"code_model": "a,b,c,d,e,f"}, "OVERNIGHT_CODE_MODEL is wrong.*at most 5"),
        ({"models": "{"}, "OVERNIGHT_MODELS is wrong: must be JSON"),
        ({"models": '{"openai:a": {"price": 1}}'}, "OVERNIGHT_MODELS is wrong at openai:a, price"),
        ({"apply_model": "openai:a", "models": '{"openai:a": {"api_key": "k", "input_price": 1}}'}, "partly set"),
    ],
)
def test_a_wrong_setting_is_named(given, keys, said):
    with pytest.raises(InputError, match=said):
        check_jobs(given(**keys))


async def test_each_model_has_its_own_server_key_window_and_prices(given, model_server):
    async def ask(name):
        async with closing(await open_model(name, settings_of(name, settings))) as model:
            reply = await model.reply(Request("", [], [UserMessage("Hello")], ""), lambda *_: None)
            return model.context_window, reply.usage.cost_usd

    with ModelServer() as other:
        other.key = None
        facts = {"base_url": f"{other.url}/v1", "context_window": 4096, "input_price": 0, "output_price": 0}
        models = json.dumps({"OpenAI-compatible:small": facts})
        settings = given(
            model_server.environ(), context_window="9000", input_price="0", output_price="1e6", models=models
        )
        other.script("Hi")
        model_server.script("Hi", "Hi")

        answers = [await ask(f"openai-compatible:{name}") for name in ("scripted", "small", "undescribed")]

    assert answers == [(9000, 1), (4096, 0), (None, None)]
    assert "authorization" not in other.requests[0].headers


def test_a_models_key_is_lent_and_redacted(given):
    key = "key-of-the-small-model-0123"
    shell = given(models=json.dumps({"openai:small": {"api_key": key}}))

    lent = given().overridden(json.loads(json.dumps(shell.overrides())))

    assert list(lent.credentials().values()) == [key]
    assert key not in repr(lent)


def test_lines_add_up_and_one_unknown_cost_spoils_only_its_own():
    def line(purpose, cost, requests=1):
        return {"purpose": purpose, "model": "m", "requests": requests, "total_tokens": 5 * requests, "cost_usd": cost}

    lines = [line("code", 1), line("apply", None), line("code", 2), line("apply", 1)]

    assert add_up(lines) == [line("code", 3, 2), line("apply", None, 2)]
