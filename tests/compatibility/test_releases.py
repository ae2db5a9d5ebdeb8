"""What each release stored, and what it offered, holds in this version."""

import gzip
import hashlib
import subprocess
from pathlib import Path

import httpx2
import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from overnight import __version__
from overnight.runs.notices import hooks
from overnight.runs.platform import open_platform
from overnight.settings import load
from overnight_workflows.errand import ErrandWorkflow
from overnight_workflows.run import RunWorkflow
from overnight_workflows.schedule import ScheduleWorkflow
from tests.compatibility import files, story
from tests.compatibility.breaks import api_breaks, differences, input_breaks
from tests.compatibility.release import TIMELESS, move_to_postgresql, releases
from tests.fakes.model import call
from tests.fixtures.calculator import FINISH, branch_of
from tests.fixtures.conversation import Handle
from tests.fixtures.project import ProjectHandle, decide, work
from tests.fixtures.repos import git
from tests.fixtures.stack import ADMIN_KEY

LONG_RUNS = Path(__file__).parents[1] / "workflows" / "histories"


@pytest.fixture(params=releases(), ids=lambda release: release.folder.name)
def release(request):
    return request.param


def test_this_version_is_recorded():
    assert __version__ in [each.folder.name for each in releases()], "Run `python -m tests.compatibility.record`."


def test_routes_commands_settings_and_tools_still_take_and_give_what_they_did(release):
    from tests.compatibility import interfaces

    assert api_breaks(release.read("openapi.json.gz"), interfaces.openapi()) == []
    assert input_breaks(release.read("inputs.json"), interfaces.inputs()) == []


def test_settings_and_a_repositorys_file_mean_what_they_meant(release, tmp_path):
    release.make_home(tmp_path)

    assert list(differences(release.read("meanings.json", tmp_path), files.meanings(release, tmp_path))) == []


async def test_the_histories_of_all_workflows_replay(release):
    recorded = release.read("histories.json.gz")
    for path in LONG_RUNS.glob(f"{release.folder.name}-*.json.gz"):
        recorded[f"run: {path.name}"] = gzip.decompress(path.read_bytes()).decode()

    async def histories():
        for name, text in recorded.items():
            yield WorkflowHistory.from_json(name, text)

    assert {name.partition(":")[0] for name in recorded} == {"run", "errand", "schedule"}
    results = await Replayer(workflows=[RunWorkflow, ErrandWorkflow, ScheduleWorkflow]).replay_workflows(histories())
    assert results.replay_failures == {}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
async def test_a_home_migrates_and_reads_back_whole(release, database, tmp_path, request):
    from overnight_api.app import create_app

    release.make_home(tmp_path)
    environ = {"OVERNIGHT_HOME": str(tmp_path / "home")} | story.ENVIRON | TIMELESS
    if database == "postgresql":
        url = environ["OVERNIGHT_DATABASE_URL"] = request.getfixturevalue("database_url")
        move_to_postgresql(tmp_path / "home" / "overnight.db", url)
    recorded, names = release.read("answers.json.gz", tmp_path), release.read("names.json")
    checksums = names["blobs"]

    # With no worker, nothing moves on while it is read. The key is known only from the records.
    async with open_platform(load(environ)) as platform:
        transport = httpx2.ASGITransport(create_app(platform, lambda: True))
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        async with httpx2.AsyncClient(transport=transport, base_url=names["url"], headers=headers) as api:
            answers = {path: story.answer(await api.get(path)) for path in recorded}
        blobs = {key: await platform.blobs.get(key) for key in checksums}
        secrets = await platform.vault.of(story.SECRET["repository"])
        (hook,) = await platform.database.read(hooks.listed)
        target = await hooks.target_of(platform, hook)

    assert list(differences(recorded, answers)) == []
    assert {key: data if data is None else hashlib.sha256(data).hexdigest() for key, data in blobs.items()} == checksums
    assert (secrets.all, target.secret) == ({story.SECRET["name"]: story.SECRET["value"]}, story.WEBHOOK_SECRET)


def test_work_that_was_at_rest_goes_on_to_its_end(release, fresh, model_server, cast, tmp_path):
    release.make_home(tmp_path)
    names, repo = release.read("names.json"), tmp_path / "repo"
    cast["waiting"] = [FINISH]
    cast["paused"] = [call("bash", command="git status --short"), FINISH]
    cast["second"], cast["judge"] = [work("echo Adds. > NEWS")], [decide("done")]

    with fresh.with_env(model_server.environ(), story.ENVIRON, TIMELESS).up() as stack:
        # Its port may be another program's by now.
        stack.api.delete(f"/v1/webhooks/{names['webhook']}").raise_for_status()
        waiting, paused = Handle(stack, names["waiting"]), Handle(stack, names["paused"])
        project = ProjectHandle(stack.api, names["project"])
        project.post("resume").raise_for_status()
        waiting.steer("Yes, finish.").raise_for_status()
        stack.api.post(f"{paused.path}/resume").raise_for_status()
        ends = [project.until("done", "failed", "paused"), waiting.until("done"), paused.until("done", "paused")]

    assert [each.get("verification", {}).get("verdict") for each in ends] == ["verified"] * 3, ends
    branches = [ends[0]["branch"], *map(branch_of, ends[1:])]
    assert ["a + b" in git(repo, "show", f"{branch}:calc.py") for branch in branches] == [True] * 3
    assert (ends[0]["tasks"]["landed"], git(repo, "show", f"{branches[0]}:NEWS")) == (2, "Adds.")
    assert subprocess.check_output(["git", "-C", repo, "show", f"{branches[2]}:data.bin"]) == b"\0\xffkept"
    assert "Fix add (café, waiting)" in cast.heard["waiting"][0].text
    assert "Yes, finish." in cast.heard["waiting"][0].text
    assert "data.bin" in cast.heard["paused"][1].last_results[0]
