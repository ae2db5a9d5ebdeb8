"""Record this version for all later ones to be tested against: `python -m tests.compatibility.record`."""

import argparse
import asyncio
import hashlib
import re
import shutil
import socket
import sys
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from temporalio.client import Client

import tests.conftest  # noqa: F401  It puts the developer's own keys out of reach.
from overnight import __version__
from overnight.runs.platform import open_platform
from overnight.settings import load
from overnight.store.keyring import KEY_FILE
from tests.compatibility import files, interfaces, story
from tests.compatibility.release import RELEASES, TIMELESS, Release
from tests.fakes.model import ModelServer
from tests.fixtures.project import Cast
from tests.fixtures.receiver import receiving
from tests.fixtures.stack import Cli


def record(release, place):
    (place / "home").mkdir()
    (place / "home" / KEY_FILE).write_text("dummy-secret-key-that-guards-nothing\n")
    with ModelServer() as model, receiving() as receiver:
        cli = Cli(place / "home", model.environ() | story.ENVIRON | TIMELESS)
        with cli.up():
            names = story.tell(cli, Cast(model), receiver, place / "repo") | {"url": cli.url}
            histories = asyncio.run(_histories(cli.state()["temporal"], names["schedule"]))
            asked = story.questions(cli.api, names)
            answers = {path: story.answer(cli.api.get(path)) for path in asked}
        assert not model.refusals, model.refusals
    assert not (failed := {path: each for path, each in answers.items() if each["status"] != 200}), failed
    blobs = asyncio.run(_opened_blobs(place))
    release.keep_home(place)
    release.write("names.json", names | {"blobs": {k: hashlib.sha256(data).hexdigest() for k, data in blobs.items()}})
    release.write("answers.json.gz", answers, place)
    release.write("histories.json.gz", histories)
    release.write("openapi.json.gz", interfaces.openapi())
    release.write("inputs.json", interfaces.inputs())
    release.write("settings.toml", files.settings_file(place), place)
    release.write("overnight.toml", Path(__file__).with_name("overnight.toml").read_text())
    files.require_every_key(release.read("overnight.toml"))
    release.write("meanings.json", files.meanings(release, place), place)
    texts = {path.name: str(release.read(path.name)) for path in release.folder.iterdir()}
    _require_neutral(texts | {key: _inflated(data) for key, data in blobs.items()}, place)


async def _histories(address, schedule):
    """The shortest of each shape, once all work has come to rest."""
    client = await Client.connect(address)
    await client.get_schedule_handle(schedule).trigger()
    for _ in range(120):
        executions = [each async for each in client.list_workflows()]
        if all(each.close_time for each in executions) and "schedule" in {each.workflow_type for each in executions}:
            break
        await asyncio.sleep(0.5)
    else:
        raise TimeoutError(f"Still open: {[each.id for each in executions if not each.close_time]}")
    shapes = {}
    for execution in sorted(executions, key=lambda each: -each.history_length):
        history = await client.get_workflow_handle(execution.id, run_id=execution.run_id).fetch_history()
        steps = {event.activity_task_scheduled_event_attributes.activity_type.name for event in history.events}
        steps |= {"timer" for event in history.events if event.HasField("timer_started_event_attributes")}
        shape = " ".join([f"{execution.workflow_type}:", *sorted(steps - {""})])
        shapes[shape] = re.sub(rf"@{re.escape(socket.gethostname())}\b", "@host", history.to_json())
    return dict(sorted(shapes.items()))


async def _opened_blobs(place):
    folder = place / "home" / "blobs"
    keys = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    async with open_platform(load({"OVERNIGHT_HOME": str(place / "home")})) as platform:
        return {key: await platform.blobs.get(key) for key in keys}


def _inflated(data):
    """With whatever zlib streams it holds, as git's packs do."""
    parts = [data]
    for start in re.finditer(rb"x[\x01\x5e\x9c\xda]", data):
        with suppress(zlib.error):
            parts.append(zlib.decompressobj().decompress(data[start.start() :]))
    return b"\n".join(parts).decode(errors="replace")


def _require_neutral(texts, place):
    own = (place.name, f"{Path.home()}/", sys.prefix, str(Path(__file__).parents[2]), f"@{socket.gethostname()}")
    found = [f"{name} holds {word}" for name, text in texts.items() for word in own if word in text]
    assert not found, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="only for a version that has not been released")
    folder = RELEASES / __version__
    if not parser.parse_args().replace and folder.exists():
        parser.error(f"{__version__} is recorded. Raise the version, or, if it was never released, add --replace.")
    with tempfile.TemporaryDirectory() as place, tempfile.TemporaryDirectory() as draft:
        record(Release(Path(draft, "release")), Path(place).resolve())
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(Path(draft, "release"), folder)
    print(f"Recorded {sum(path.stat().st_size for path in folder.iterdir()) // 1000} KB in {folder}.")


if __name__ == "__main__":
    main()
