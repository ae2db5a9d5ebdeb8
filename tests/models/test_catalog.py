import subprocess
import sys

import pytest

from overnight.errors import InputError
from overnight.models import catalog
from overnight.models.catalog import check_model
from overnight.settings import load

EVERYTHING = {"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o", "OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}


@pytest.fixture
def check(tmp_path):
    return lambda name, environ: check_model(name, load(environ | {"OVERNIGHT_HOME": str(tmp_path)}))


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("anthropic:claude-sonnet-5-5", "anthropic:claude-sonnet-5-5"),
        (' "OpenAI: gpt-6.1-sol"\r\n', "openai:gpt-6.1-sol"),
        ("openai_compatible:hf.co/Org/Model:Q4_K_M", "openai-compatible:hf.co/Org/Model:Q4_K_M"),
    ],
)
def test_a_name_is_normalised(check, written, normal):
    assert check(written, EVERYTHING) == normal


def test_a_compatible_server_needs_no_key(check):
    assert check("openai-compatible:x", {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}) == "openai-compatible:x"


@pytest.mark.parametrize(
    ("name", "environ", "words"),
    [
        (None, {}, "No model is set. Set OVERNIGHT_MODEL to anthropic:NAME .* openai:NAME .* openai-compatible:NAME"),
        ("  ", {}, "No model is set"),
        ("gpt-6.1-sol", EVERYTHING, "known provider"),
        ("ollama:llama3", EVERYTHING, "known provider.*openai-compatible:NAME"),
        ("openai:", EVERYTHING, "no name"),
        ("openai:a\0b", EVERYTHING, "one line"),
        ("openai:" + "x" * 200, EVERYTHING, "at most 200"),
        ("anthropic:x", {"OPENAI_API_KEY": "o"}, "need ANTHROPIC_API_KEY"),
        ("openai:x", {"ANTHROPIC_API_KEY": "a"}, "need OPENAI_API_KEY"),
        ("openai-compatible:x", {"OPENAI_API_KEY": "o"}, "need OPENAI_BASE_URL"),
        ("openai-compatible:x", {"OPENAI_BASE_URL": "http://127.0.0.1:PORT/v1"}, "OPENAI_BASE_URL has a wrong"),
        ("openai:x", EVERYTHING | {"OVERNIGHT_INPUT_PRICE": "1"}, "OVERNIGHT_OUTPUT_PRICE"),
        ("recorded:nothing", {}, "no recording"),
    ],
)
def test_an_unusable_model_is_refused_with_the_fix(check, name, environ, words):
    with pytest.raises(InputError, match=words) as raised:
        check(name, environ)
    assert raised.value.code == "invalid_model"


def test_preloading_leaves_a_broken_connection_for_a_run_to_report(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    given = {"OVERNIGHT_HOME": str(tmp_path), "OVERNIGHT_MODEL": "openai:any", "OPENAI_API_KEY": "dummy"}

    assert catalog.preload(load(given)) is None


def test_only_the_provider_in_use_is_imported_and_only_on_demand():
    program = """
import sys
from overnight.models.catalog import preload
from overnight.settings import load
for name in ("", "wrong", "openai-compatible:x"):
    preload(load({"OVERNIGHT_MODEL": name, "OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}))
    print(sorted({"anthropic", "openai", "pydantic_ai"} & sys.modules.keys()))
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert output.splitlines() == ["[]", "[]", "['openai', 'pydantic_ai']"]
