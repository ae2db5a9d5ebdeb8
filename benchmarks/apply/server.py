"""What a draft saves through Overnight's own request, client and checks, on llama.cpp's server with one thread.

    .venv/bin/python -m benchmarks.apply.server RELEASES LLAMA_SERVER MODEL.gguf [--files 3] [--only PATH]…

The server's chat template turns the request into `copying_prompt`, so the model copies the file and its rewrite is
refused for leaving the sketch out. That takes as long as a true rewrite, but for the syntax check.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import httpx2
import psutil

from benchmarks.apply.cases import COPIED, cases, copying_prompt, likeness, prefill
from overnight.agent.editing.replacing import EditError
from overnight.agent.editing.rewriting import request_for, stopping_after
from overnight.agent.editing.sketches import Code, parse
from overnight.agent.tools.sketch import accept_rewrite
from overnight.closing import closing
from overnight.models.catalog import open_model, preload
from overnight.models.jobs import Purpose
from overnight.settings import load
from tests.fixtures.servers import free_port
from tests.fixtures.stack import wait_for

MODEL = "openai-compatible:local"


@dataclass
class Rewritten:
    text: str = ""
    verdict: str = "accepted"
    cpu: float = 0
    wall: float = 0
    acceptance: float = 0


@contextmanager
def serving(arguments: argparse.Namespace, prompt: str, speculation: str, log: Path) -> Iterator[tuple[str, int]]:
    """A new server for each request, so that none finds its prompt in a cache."""
    port, template = free_port(), log.with_suffix(".jinja")
    template.write_text(f"{{{{ {json.dumps(prompt, ensure_ascii=False)} }}}}")
    words = [arguments.server, "-m", arguments.model, "-t", 1, "-c", 4096, "-np", 1, "--port", port]
    words += ["--chat-template-file", template, "--reasoning-format", "none", "--spec-type", speculation]
    words += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    environ, url = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}, f"http://127.0.0.1:{port}"

    def is_up() -> bool:
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/health", trust_env=False).is_success
        return False

    with log.open("w") as out, subprocess.Popen(list(map(str, words)), stdout=out, stderr=out, env=environ) as server:
        try:
            wait_for(is_up, 60)
            yield f"{url}/v1", server.pid
        finally:
            server.terminate()


async def rewrite(arguments: argparse.Namespace, change, sketch: str, speculation: str, folder: Path) -> Rewritten:
    file, done, log = Code.of(change.before.text), Rewritten(), folder / "server.log"
    request = request_for(file, sketch, "", "")
    with serving(arguments, copying_prompt(request), speculation, log) as (url, pid):

        def used() -> float:
            return sum(psutil.Process(pid).cpu_times()[:2]) + time.process_time()

        settings = load({"OVERNIGHT_HOME": str(folder), "OPENAI_BASE_URL": url})
        cpu, wall = used(), time.perf_counter()
        try:
            async with closing(await open_model(MODEL, settings, Purpose.APPLY)) as model:
                reply = await model.reply(request, stopping_after(len(request.messages[0].text)))
            done.text = prefill(request) + reply.text
            parts = parse(sketch, file, lenient=True)
            accept_rewrite(str(change.path), change.before, file, parts, replace(reply, text=done.text))
        except EditError as error:
            done.verdict = error.message
        done.cpu, done.wall = used() - cpu, time.perf_counter() - wall
    done.acceptance = float([0, *re.findall(r"draft acceptance[^=]*= *([\d.]+)", log.read_text())][-1])
    return done


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("releases", "server", "model"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--files", type=int, default=3)
    parser.add_argument("--only", action="append", help="A path that `benchmarks.apply.drafts` could copy.")
    arguments, ratios = parser.parse_args(), []
    preload(load({"OVERNIGHT_MODEL": MODEL, "OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}))
    with tempfile.TemporaryDirectory() as folder:
        for change, sketch in cases(arguments.releases):
            if len(ratios) == arguments.files or (arguments.only and str(change.path) not in arguments.only):
                continue
            fast = await rewrite(arguments, change, sketch, "ngram-simple", Path(folder))
            if likeness(fast.text, change.before.text) < COPIED:
                print(f"{change.path}: cannot copy it; the rewrite {fast.verdict}", flush=True)
                continue
            plain = await rewrite(arguments, change, sketch, "none", Path(folder))
            ratios.append((plain.cpu / fast.cpu, plain.wall / fast.wall, fast.acceptance))
            said = f"same output {plain.text == fast.text}; {plain.cpu:.1f} s plain; the rewrite {fast.verdict}"
            print(f"{change.path}: {_shown(*ratios[-1])}; {said}", flush=True)
    print(f"Medians of {len(ratios)}: {_shown(*map(median, zip(*ratios, strict=True)))}")


def _shown(cpu: float, wall: float, acceptance: float) -> str:
    return f"ratio {cpu:.2f} by processor time, {wall:.2f} by the clock; acceptance {acceptance:.2f}"


if __name__ == "__main__":
    asyncio.run(main())
