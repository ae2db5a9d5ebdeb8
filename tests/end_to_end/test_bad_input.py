"""Each mistake exits 2 with its cause and its fix, before any model is called."""

import json
import os
import socket

import httpx2
import pytest

from overnight.errors import InputError
from overnight.settings import load
from overnight_cli import client, diagnosis
from tests.fixtures.repos import git


@pytest.fixture
def refused(overnight, model_server):
    def attempt(*words, cli=overnight):
        done = cli(*words, "--json", status=2)
        error = json.loads(done.stdout)["error"]
        assert error["message"] in done.stderr
        assert not model_server.requests
        return error["message"]

    return attempt


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["  \n"], "task is empty"),
        (["Fix", "--ref", "nope"], "no branch, tag or commit 'nope'. Start from one of its branches, such as: main"),
        (["Fix", "--ref=--output=x"], "no branch, tag or commit"),
        (["Fix", "--check", " "], "must be a shell command"),
        (["Fix", "--model", "gpt"], "anthropic:NAME"),
        (["Fix", "--max-cost", "-1"], "greater than 0"),
        (["Fix", "--max-steps", "many"], "--max-steps"),
        (["Fix", "--frobnicate"], "--frobnicate"),
        (["Fix", "twice"], "See `overnight run --help`."),
    ],
)
def test_wrong_arguments(refused, calculator, words, expected):
    assert expected in refused("run", "--repo", calculator, *words)


@pytest.mark.parametrize("command", ["cancel", "project cancel"])
def test_an_empty_id_does_not_stand_for_the_latest(refused, command):
    assert "id is empty" in refused(*command.split(), "")


def test_a_repository_that_does_not_answer(refused):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}/app.git"
        assert "Check that the server is up" in refused("run", "Fix", "--repo", url)


def test_what_is_not_a_repository(refused, tmp_path):
    assert "There is no folder" in refused("run", "Fix", "--repo", tmp_path / "missing")
    assert "git init" in refused("run", "Fix", "--repo", tmp_path)
    assert "https, ssh or git URL" in refused("run", "Fix", "--repo", "ftp://example.com/a/b")
    git(tmp_path, "init", "-q")
    assert "no commits. Make a first commit" in refused("run", "Fix", "--repo", tmp_path)


def test_a_token_in_the_address_is_refused_without_being_repeated(refused):
    message = refused("run", "Fix", "--repo", "http://me:hunter2@127.0.0.1/a/b.git")

    assert "GITHUB_TOKEN" in message
    assert "hunter2" not in message


def test_broken_toml(refused, make_repo):
    message = refused("run", "Fix", "--repo", make_repo({".overnight.toml": "\nchecks = [oops\n"}))

    assert ".overnight.toml" in message
    assert "line 2" in message


def test_no_model_or_no_key(refused, stack, calculator):
    assert "Set OVERNIGHT_MODEL" in refused("run", "Fix", "--repo", calculator, cli=stack)
    keyless = stack.with_env(OVERNIGHT_MODEL="anthropic:any")
    assert "ANTHROPIC_API_KEY" in refused("run", "Fix", "--repo", calculator, cli=keyless)


def test_a_wrong_setting(refused, overnight):
    assert "OVERNIGHT_MAX_STEPS" in refused("ls", cli=overnight.with_env(OVERNIGHT_MAX_STEPS="lots"))


def test_an_unknown_run(refused):
    assert "overnight ls" in refused("cancel", "nothing")


def test_a_server_that_refuses_the_key(refused, stack):
    remote = stack.with_env(OVERNIGHT_URL=stack.url)

    assert "OVERNIGHT_API_KEY" in refused("ls", cli=remote)
    assert "not known" in refused("ls", cli=remote.with_env(OVERNIGHT_API_KEY="wrong"))


def test_a_server_without_a_model_says_that_the_shell_cannot_give_it_one(refused, overnight, calculator):
    remote = overnight.with_env(OVERNIGHT_URL=overnight.state()["url"])
    remote = remote.with_env(OVERNIGHT_API_KEY=(overnight.home / "api-key").read_text())

    assert "not of this shell" in refused("run", "Fix", "--repo", calculator, cli=remote)
    assert "no run can start there. No model is set" in remote("doctor", status=2).stdout


@pytest.mark.parametrize(
    ("status", "said"), [(308, "redirects to https://a.example. "), (413, "this size"), (503, "A proxy got no answer")]
)
def test_what_a_proxy_answers_is_explained(status, said):
    request = httpx2.Request("GET", "http://a.example/v1/runs")
    answer = httpx2.Response(status, headers={"Location": "https://a.example/v1/runs"}, text="<html>", request=request)

    with pytest.raises(InputError, match=said):
        client._checked(answer)


async def test_doctor_counts_temporals_workers_and_names_a_missing_namespace(stack):
    settings = load(stack.environ | {"OVERNIGHT_TEMPORAL_ADDRESS": stack.state()["temporal"]})

    assert "heard from 1 worker" in await diagnosis._temporal(settings)
    with pytest.raises(InputError, match="namespace create -n absent"):
        await diagnosis._temporal(settings.model_copy(update={"temporal_namespace": "absent"}))


def test_a_sandbox_that_cannot_start_is_never_done_without(refused, fresh, model_server, calculator, tmp_path):
    stub = tmp_path / "bin" / "bwrap"
    stub.parent.mkdir()
    stub.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n")
    stub.chmod(0o755)
    broken = fresh.with_env(model_server.environ(), PATH=f"{stub.parent}:{os.environ['PATH']}")

    assert "Permission denied" in refused("run", "Fix", "--repo", calculator, cli=broken)
    assert "Permission denied" in refused("up", cli=broken)
    findings = broken.json("doctor", "--offline", status=2)["checks"]
    assert [finding["name"] for finding in findings if not finding["ok"]] == ["sandbox"]
