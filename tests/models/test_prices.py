import pytest

from overnight.models.prices import Prices
from overnight.models.types import Usage
from tests.fakes.model import call, turn
from tests.models.conftest import only

LS = call("bash", command="ls")


async def test_counts_do_not_overlap_and_the_last_request_is_read_from_the_cache(talk, model_server):
    model_server.script(LS, turn(LS, output_tokens=9))
    await talk.step(result="line\n" * 500)
    usage = (await talk.step()).usage
    first, second = model_server.requests
    assert (usage.cache_read_tokens, usage.context_tokens, usage.output_tokens) == (first.tokens, second.tokens, 9)


async def test_absent_counts_are_estimated(talk, model_server):
    model_server.script(LS, turn(text="word " * 800, usage=False))
    await talk.step(result="word " * 4000)
    usage = (await talk.step()).usage
    assert usage.context_tokens == pytest.approx(5000, rel=0.1)
    assert usage.output_tokens == pytest.approx(1000, rel=0.1)


@only("anthropic", "openai")
async def test_a_listed_model_has_a_window_and_a_cost_within_its_ceiling(talk, model_server):
    model_server.script(turn(LS, input_tokens=50_000, output_tokens=32_000))
    model = await talk.model()
    assert 0 < (await talk.step()).usage.cost_usd <= model.cost_ceiling(50_000)
    assert model.context_window >= 200_000


async def test_an_unlisted_models_cost_is_unknown_not_zero(talk, model_server, protocol):
    talk.environ["OVERNIGHT_MODEL"] = f"{protocol}:unheard-of"
    model_server.script(LS)
    model = await talk.model()
    assert ((await talk.step()).usage.cost_usd, model.cost_ceiling(1000), model.context_window) == (None, None, None)


async def test_settings_win_over_the_list(talk, model_server):
    await talk.restart(OVERNIGHT_INPUT_PRICE="100", OVERNIGHT_OUTPUT_PRICE="1000", OVERNIGHT_CONTEXT_WINDOW="8000")
    model_server.script(turn(LS, input_tokens=3, output_tokens=10))
    model = await talk.model()
    assert (await talk.step()).usage.cost_usd == pytest.approx(0.0103)
    assert (model.context_window, model.cost_ceiling(0)) == (8000, pytest.approx(2.0))


def test_each_kind_of_token_has_its_listed_price(settings):
    prices = Prices("anthropic", "claude-haiku-4-5", settings)
    kinds = ("input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens")
    assert [prices.cost(Usage(**{kind: 1_000_000})) for kind in kinds] == [1, 1.25, 0.1, 5]


@pytest.mark.parametrize(("cached_price", "cost"), [(None, 2), (0.5, 0.5), (0, 0)])
def test_cached_input_costs_as_much_as_input_unless_it_has_a_price(settings, cached_price, cost):
    priced = settings.model_copy(update={"input_price": 2, "output_price": 8, "cached_input_price": cached_price})
    assert Prices(None, "local", priced).cost(Usage(cache_read_tokens=1_000_000)) == cost
