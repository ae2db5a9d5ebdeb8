"""One round of training, as an errand on the trainers' queue.

PyTorch runs in a process of its own. So the worker never loads it, can stop it, and gets the GPU's memory back.
"""

import asyncio
import json
import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import structlog
from sqlmodel import Session

import overnight
from overnight.errors import FencedError, InputError, OvernightError, UnavailableError
from overnight.learning import policy
from overnight.learning.exports import Talk
from overnight.runs import failures
from overnight.runs.learning import privacy, talks
from overnight.runs.learning.weights import archives, samples, terms
from overnight.runs.platform import Platform
from overnight.settings import Settings
from overnight.states import AdapterState
from overnight.store import errands, learning
from overnight.store.errands import Kind
from overnight.store.tables import Adapter, now
from overnight.text import from_output, headline
from overnight.tuning import orders
from overnight.tuning.orders import Json, Recipe

_CHECK_SECONDS = 2
_CLEARING_SECONDS = 300
_MOST_TAKES = 5
_FOLDER, _LOG = "training", "output.log"
_MISSING = "import sys, importlib.util as u; print(*(n for n in sys.argv[1:] if not u.find_spec(n)), sep=', ')"

log = structlog.get_logger(__name__)


async def require_libraries(settings: Settings) -> None:
    words = ("-c", _MISSING, *orders.LIBRARIES)
    process = await _python(settings, *words, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.DEVNULL)
    if (missing := from_output((await process.communicate())[0]).strip()) or process.returncode:
        lack = headline(missing, 100) if not process.returncode else "a working Python"
        raise InputError("trainer_unusable", f"The trainer lacks {lack}. {orders.INSTALL}")


async def perform(platform: Platform, id: str) -> None:
    await clear_leftovers(platform)
    if not (adapter := await platform.database.write(partial(_take, id=id))):
        return
    report, problem = dict[str, object](), None
    try:
        if adapter.takes > _MOST_TAKES:
            fix = "If it ran out of memory, lower OVERNIGHT_WEIGHTS_TOKENS, or give it more"
            raise OvernightError("training_failed", f"The trainer was interrupted {_MOST_TAKES} times. {fix}.")
        async with _folder(platform, id) as folder:
            masked = await _lay_out(platform, adapter, folder)
            if not await _train(platform, id, folder):
                return
            report = json.loads((folder / orders.REPORT).read_bytes()) | {"masked": masked}
            await platform.database.check_fence()
            await archives.store(platform.blobs, id, folder / orders.ADAPTER)
    except (UnavailableError, FencedError):
        raise
    except Exception as error:
        problem = failures.explain(error).message
    if not await platform.database.write(partial(_record, id=id, report=report, problem=problem)):
        await platform.blobs.delete(archives.key(id))


async def clear_leftovers(platform: Platform) -> None:
    """Removes the folders that killed trainers have left, with their conversations."""
    for left in list((platform.settings.home / _FOLDER).glob("*")):
        if not await platform.database.read(partial(_wanted, id=left.name)):
            await asyncio.to_thread(shutil.rmtree, left, ignore_errors=True)


async def keep_clearing(platform: Platform) -> None:
    """After `learn forget`, no further round may ever come."""
    while True:
        with suppress(UnavailableError):
            await clear_leftovers(platform)
        await asyncio.sleep(_CLEARING_SECONDS)


def _wanted(session: Session, id: str) -> Adapter | None:
    adapter = session.get(Adapter, id, populate_existing=True)
    is_wanted = adapter and adapter.state == AdapterState.TRAINING and learning.learner(session, adapter.repository)
    return adapter if is_wanted else None


def _take(session: Session, id: str) -> Adapter | None:
    if adapter := _wanted(session, id):
        adapter.taken_at, adapter.takes = now(), adapter.takes + 1
    return adapter


def _record(session: Session, id: str, report: Json, problem: str | None) -> bool:
    """Returns whether its files are wanted. An attempt that was given up for dead may have got here first."""
    if adapter := session.get(Adapter, id):
        learning.lock(session, adapter.repository)
    if wanted := _wanted(session, id):
        wanted.state = AdapterState.FAILED if problem else AdapterState.READY
        wanted.report, wanted.problem = report, problem
        errands.add(session, Kind.LEARN, wanted.repository)
    return adapter is not None and adapter.state == AdapterState.READY


@asynccontextmanager
async def _folder(platform: Platform, id: str) -> AsyncIterator[Path]:
    path = platform.settings.home / _FOLDER / id
    await asyncio.to_thread(shutil.rmtree, path, ignore_errors=True)
    path.mkdir(mode=0o700, parents=True)
    try:
        yield path
    finally:
        await asyncio.to_thread(shutil.rmtree, path, ignore_errors=True)


async def _lay_out(platform: Platform, adapter: Adapter, folder: Path) -> int:
    """Returns how many replies are masked."""
    settings = platform.settings
    recipe = Recipe(
        adapter.base,
        settings.weights_rank,
        settings.weights_rate,
        settings.weights_updates,
        settings.weights_tokens,
        terms.template(settings),
        seed=int(policy.draw(adapter.id) * 2**31),
        needs_gguf=settings.weights_server == "llama.cpp",
        goes_on=adapter.round < settings.weights_rounds,
    )
    (folder / orders.RECIPE).write_text(json.dumps(asdict(recipe)))
    # Another Python finds our code here, without the libraries that are installed beside it.
    (folder / "overnight").symlink_to(Path(overnight.__file__).parent)
    if adapter.parent:
        (folder / orders.PARENT).mkdir()
        files = await archives.load(platform.blobs, adapter.parent, orders.PEFT_FILES, [orders.OPTIMIZER_FILE])
        for name, data in files.items():
            await asyncio.to_thread((folder / orders.PARENT / name).write_bytes, data)
    scrubber = await privacy.scrubber(platform, adapter.repository)
    masked = 0
    with (folder / orders.SAMPLES).open("w") as file:

        def write(said: list[Talk], advantage: float) -> int:
            conversations, masked = samples.conversations(said, scrubber)
            print(json.dumps(vars(orders.Sample(advantage, conversations))), file=file)
            return masked

        for agent_id, advantage in adapter.advantages.items():
            said = await platform.database.read(partial(talks.read, agent_id=agent_id))
            masked += await asyncio.to_thread(write, said, advantage)
    return masked


async def _train(platform: Platform, id: str, folder: Path) -> bool:
    """Returns False if it was called off."""
    # Python would otherwise not look in the working folder.
    environ = {name: value for name, value in os.environ.items() if name != "PYTHONSAFEPATH"}
    with (folder / _LOG).open("wb") as output:
        streams = {"stdin": asyncio.subprocess.PIPE, "stdout": output, "stderr": output}
        process = await _python(platform.settings, "-m", "overnight.tuning", cwd=folder, env=environ, **streams)
    ending, clock = asyncio.ensure_future(process.wait()), asyncio.get_running_loop().time
    deadline = clock() + platform.settings.weights_hours * 3600
    try:
        while not (await asyncio.wait([ending], timeout=_CHECK_SECONDS))[0]:
            if clock() > deadline:
                slow = "Training took longer than OVERNIGHT_WEIGHTS_HOURS. Raise that, or use a GPU."
                raise OvernightError("training_failed", slow)
            # Hours of work must not be lost because the database was away for a moment.
            with suppress(UnavailableError):
                if not await platform.database.read(partial(_wanted, id=id)):
                    return False
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await ending
    if (folder / orders.PROBLEM).exists():
        raise OvernightError("training_failed", (folder / orders.PROBLEM).read_text("utf-8"))
    if not (folder / orders.REPORT).exists():
        log.error("training failed", output=from_output((folder / _LOG).read_bytes()[-8000:]))
        killed = "It was killed, as when memory runs out. Lower OVERNIGHT_WEIGHTS_TOKENS, or give the trainer more."
        cause = killed if process.returncode == -9 else "The trainer's log has its output."
        raise OvernightError("training_failed", f"The training process ended with status {process.returncode}. {cause}")
    return True


async def _python(settings: Settings, *words: str, **options: Any) -> asyncio.subprocess.Process:
    python = settings.weights_python or sys.executable
    try:
        return await asyncio.create_subprocess_exec(python, *words, **options)
    except OSError as error:
        fix = "OVERNIGHT_WEIGHTS_PYTHON must be the path of a Python on the trainer"
        raise InputError("trainer_unusable", f"{python} does not start: {error.strerror}. {fix}.") from None
