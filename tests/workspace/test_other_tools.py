"""Cursor's and development containers' files, services, and writing a recipe down."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overnight.errors import InputError
from overnight.workspace.config import load_recipe
from overnight.workspace.drafting import as_toml
from overnight.workspace.recipe import Check, Recipe, Service

CURSOR, DEVCONTAINER, OURS = ".cursor/environment.json", ".devcontainer/devcontainer.json", ".overnight.toml"
FROM_CURSOR = """{
  // Comments are allowed.
  "image": "node:22", "install": "npm ci", "start": "redis-server \\ud83d\\ude80", "user": "ubuntu",
  "terminals": [{"name": "Dev Server", "command": "npm run dev"}, [{"command": "npm run watch"}]],
  "egressAllowlist": ["API.example.com", "*"]
}"""


def recipe_of(files, encoding="utf-8"):
    return load_recipe(files, lambda path: files[path].encode(encoding) if path in files else None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cursors_file_is_read_however_it_was_saved(encoding):
    recipe = recipe_of({CURSOR: FROM_CURSOR.replace("\n", "\r\n")}, encoding)
    assert (recipe.image, recipe.setup, recipe.hosts) == ("node:22", ("npm ci",), ("api.example.com",))
    assert [(each.name, each.command, each.kind) for each in recipe.services] == [
        ("start", "redis-server \N{ROCKET}", "start"),
        ("dev-server", "npm run dev", "terminal"),
        ("terminal-2", "npm run watch", "terminal"),
    ]


@pytest.mark.parametrize(
    ("install", "depends"),
    [
        ("corepack enable && pnpm install --frozen-lockfile", ["web/package.json"]),
        ("pip install -U pip; pip install -r ./deps/test.txt -e .", ["web/package.json", "deps/test.txt"]),
        ("npm ci && npm run build", ["web/package.json", "deps/test.txt", "app.js"]),
        ("npm ci" + " --a" * 60 + " b", ["web/package.json", "deps/test.txt", "app.js"]),
        ("pip install .", ["web/package.json", "deps/test.txt", "app.js"]),
    ],
)
def test_only_a_plain_install_is_known_not_to_depend_on_the_source(install, depends):
    recipe = recipe_of({CURSOR: json.dumps({"install": install})})
    assert recipe.inputs_among(["web/package.json", "deps/test.txt", "app.js"]) == depends


def test_a_containers_commands_follow_the_detected_set_up_and_cursors_replace_it():
    project = {"requirements.txt": "six"}
    detected = recipe_of(project).setup
    assert recipe_of(project | {DEVCONTAINER: '{"postCreateCommand": "touch"}'}).setup == (*detected, "touch")
    assert recipe_of(project | {CURSOR: '{"install": "touch"}'}).setup == ("touch",)


@pytest.mark.parametrize("path", [DEVCONTAINER, ".devcontainer.json", ".devcontainer/python/devcontainer.json"])
def test_a_development_container_is_read(path):
    text = """{
      /* With trailing commas. */ "image": "python:3.13",
      "postCreateCommand": {"a": "make -C ${containerWorkspaceFolder}", "b": ["echo", "two words; $HOME"]},
      "onCreateCommand": "first", "postStartCommand": "serve",
      "containerEnv": {"PRICE": "$5", "PATH": "${containerEnv:PATH}:/a", "DEBUG": true, "HOME": "/home/vscode"},
      "remoteEnv": {"PATH": "/b:${containerEnv:PATH}",
        "KEY": "${localEnv:HOME:none}", "GONE": null, "T": "${localEnv:T}",},
    }"""
    recipe = recipe_of({path: text})
    assert recipe.setup == ("first", "make -C /workspace", "echo 'two words; $HOME'")
    assert recipe.env == {"PRICE": "$$5", "PATH": "/b:${PATH}:/a", "DEBUG": "true", "KEY": "none"}
    assert (recipe.image, recipe.services[0].command, recipe.notices) == ("python:3.13", "serve", ())


def test_ours_goes_before_cursors_which_goes_before_a_containers_key_by_key():
    container = json.dumps({"image": "third", "postCreateCommand": "third", "containerEnv": {"A": "3", "B": "3"}})
    recipe = recipe_of(
        {DEVCONTAINER: container, CURSOR: FROM_CURSOR, OURS: 'setup = "first"\nservices = []\n[env]\nA = "1"'}
    )
    assert (recipe.setup, recipe.setup_detected, recipe.image) == (("first",), False, "node:22")
    assert (recipe.services, recipe.env) == ((), {"A": "1", "B": "3"})


def test_another_tools_path_keeps_what_a_detected_set_up_installs():
    container = json.dumps({"remoteEnv": {"PATH": "${containerEnv:PATH}:/extra"}})
    alone = recipe_of({"requirements.txt": "six"}).env["PATH"]
    assert recipe_of({"requirements.txt": "six", DEVCONTAINER: container}).env["PATH"] == f"{alone}:/extra"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"install": "a",\n oops}', "line 2"),
        ("[]", "one JSON object"),
        ("[" * 5000, "nested too deeply"),
        (" " * 70_000, "over 64 KB"),
        ('{"install": ["a"]}', "`install` must be text"),
        ('{"install": "a\\u0000"}', "`install` must be text"),
        ('{"image": "--privileged"}', "must name a container image"),
        ('{"build": {"dockerfile": "Dockerfile"}}', "Dockerfiles are not built"),
    ],
    ids=range(8),
)
def test_what_cannot_be_used_is_said_and_the_task_is_not_refused(text, said):
    recipe = recipe_of({CURSOR: text})
    assert (recipe.setup, len(recipe.notices)) == ((), 1)
    assert said in recipe.notices[0]
    assert recipe_of({CURSOR: text, OURS: 'image = "a"\nsetup = []'}).notices == ()


@pytest.mark.parametrize(
    "text", ['[services.db]\ncommand = "up"', '[[services]]\nname = "db"\nCommand = "up"', 'services = {db = "up"}']
)
def test_a_service_may_be_written_in_three_ways(text):
    assert recipe_of({OURS: text}).services == (Service(name="db", command="up"),)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('services = "up"', "must be tables"),
        ('[services.db]\nready = "up"', "no command for `db`"),
        ('[services.db]\ncommand = "up"\ntimeout = 0', "line 3: `timeout`"),
        ('[services.db]\ncommand = "up"\nchecks = ["a"]', "Move it above"),
        ('[services.db]\ncommand = "up"\nport = 1', "command, ready, timeout"),
        ('[services."../x"]\ncommand = "up"', "letters, digits"),
        ('image = "a b"', "container image"),
    ],
)
def test_a_mistake_in_our_own_file_is_refused(text, said):
    with pytest.raises(InputError, match=said):
        recipe_of({OURS: text})


@given(st.lists(st.text(st.characters(codec="utf-8") | st.sampled_from("'\"\n\\"), min_size=1), max_size=3))
def test_any_command_reads_back_as_it_was_written(commands):
    recipe = Recipe(setup=commands, checks=[Check(command=each, source="detected") for each in commands])
    assert tomllib.loads(as_toml(recipe)) == {"setup": commands, "checks": commands}
