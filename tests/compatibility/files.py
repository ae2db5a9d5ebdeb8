"""The files that people write, with every key, and what they are read as."""

import json
import tomllib
from contextlib import suppress

from pydantic_core import to_jsonable_python

from overnight.settings import Settings, load, revealed
from overnight.workspace import config
from overnight.workspace.recipe import ReviewTerms, TriageTerms
from overnight.workspace.sweep_config import OwnAnalyser, Plan, SweepConfig

_LOADERS = (config.load_recipe, config.load_review_terms, config.load_triage_terms, config.load_sweep_config)
_MODEL = "openai-compatible:example"


def settings_file(place):
    """A key with no default gets the first of these that it takes. `place` must hold `home/secret-key`."""
    examples = (
        *(True, 2048, 1.5),
        *("dummy-value-of-32-characters-000", "https://example.com", "example/name", "proxy.example.com:3128"),
        *("postgresql://example.com/db", "redis://example.com", "s3://example/blobs", f"{place}/home/secret-key"),
        *({_MODEL: {"context_window": 64000}}, {"pool": "agents"}, [{"key": "agents"}]),
        "-----BEGIN PRIVATE KEY-----\ndummy\n-----END PRIVATE KEY-----\n",
    )
    lines, given = [], {"home": f"{place}/home", "cache": f"{place}/cache"}
    by_ending = given | {"model": _MODEL, "address": "example.com:7233", "paths": ["/opt/tools"]}
    by_ending |= {"hosts": ["example.com"], "users": ["@example.com"], "groups": ["Platform Team"]}
    for key, field in Settings.model_fields.items():
        own = [value for ending, value in by_ending.items() if key.endswith(ending)]
        default = [] if key in given or field.default in (None, (), {}) else [to_jsonable_python(field.default)]
        for value in (*own, *default, *examples):
            with suppress(ValueError):
                read = revealed(getattr(Settings.model_validate(given | {key: value}), key))
                # Some take `true` as a number, and a number as text.
                if not isinstance(value, int) or (read, isinstance(read, bool)) == (value, isinstance(value, bool)):
                    lines.append(f"{key} = {_toml(value)}\n")
                    break
        else:
            raise ValueError(f"No example fits the setting {key}. Add one in {__name__}.")
    return "".join(lines)


def require_every_key(text):
    table = tomllib.loads(text)
    sweeps = table["sweeps"]
    parts = {ReviewTerms: table["review"], TriageTerms: table["triage"], SweepConfig: sweeps}
    parts |= {Plan: sweeps["schedules"][0], OwnAnalyser: sweeps["analysers"][0]}
    missing = {*config._KEYS} - table.keys()
    missing |= {key for model, part in parts.items() for key in model.model_fields if key not in part}
    assert not missing, f"Add {', '.join(missing)} to tests/compatibility/overnight.toml."


def meanings(release, place):
    """It leaves the settings in the home, which no stack could then start in."""
    (place / "home" / "settings.toml").write_text(release.read("settings.toml", place))
    settings = load({"OVERNIGHT_HOME": str(place / "home")})
    text = release.read("overnight.toml").encode()
    read = {loader.__name__: loader([config.FILE_NAME], lambda _: text) for loader in _LOADERS}
    return to_jsonable_python(read | {"settings": {key: revealed(value) for key, value in settings}})


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)
