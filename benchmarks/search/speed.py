"""How long indexing and searching take, beside BM25 and ripgrep, and how they grow.

    python -m benchmarks.search.speed LOCALISATION.jsonl --keep FOLDER [--rounds 3] [--times 10]

The source is sympy's, and the issues in the file are its queries. Contenders take turns, and figures are medians.
CPU time includes child processes.
"""

import argparse
import asyncio
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.search import baselines, releases
from overnight.index import folders, trees
from overnight.index.encoders.choice import Encoders, encoders_for
from overnight.settings import load

RELEASE = ("sympy", "1.11.1")
EDITED = "sympy/core/add.py"
_ISSUES = 15

_taken: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)


@contextmanager
def timed(name: str):
    def cpu() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    wall, used = time.perf_counter(), cpu()
    yield
    _taken[name].append((time.perf_counter() - wall, cpu() - used))


def report(*names: str, beside: str) -> None:
    def middle(name: str) -> list[float]:
        return [median(each) for each in zip(*_taken[name], strict=True)]

    print(f"\n{'':52}{'wall, ms':>10}{'CPU, ms':>10}{'wall ×':>9}{'CPU ×':>9}")  # noqa: RUF001
    for name in (beside, *names):
        (wall, cpu), (their_wall, their_cpu) = middle(name), middle(beside)
        print(
            f"{name:52}{wall * 1000:10.0f}{cpu * 1000:10.0f}{wall / their_wall:9.3f}{cpu / their_cpu:9.3f}", flush=True
        )


def command(home: str, *words: object) -> float:
    """Returns its peak memory in MB, which a small parent reads so that ours is not counted."""
    parent = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    parent += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    whole = [sys.executable, "-S", "-c", parent, sys.executable, "-m", "overnight_cli", *map(str, words), "--json"]
    return (
        int(subprocess.run(whole, env=os.environ | {"OVERNIGHT_HOME": home}, capture_output=True, check=True).stdout)
        / 1024
    )


@contextmanager
def edited(folder: Path):
    original = (folder / EDITED).read_bytes()
    (folder / EDITED).write_bytes(original + f"\n\ndef added_{time.time_ns()}(x):\n    return x\n".encode())
    try:
        yield
    finally:
        (folder / EDITED).write_bytes(original)


async def build(folder: Path, home: str) -> None:
    settings = load(os.environ | {"OVERNIGHT_HOME": home})
    encoders = encoders_for(settings)
    with timed("BM25 indexes"):
        baselines.Bm25(folder)
    with timed("full build"):
        with timed("searchable"):
            index, tree = await folders.open_folder(settings, folder)
            await index.search(tree, "simplify", Encoders())
        assert not (await index.update(tree, encoders)).failures
    for _ in range(3):
        with edited(folder), timed("one file changed"):
            assert (await index.update(await trees.of_work_tree(folder), encoders)).files_read == 1
    with tempfile.TemporaryDirectory() as other:
        with timed("full build, the whole command"):
            command(other, "index", "--repo", folder)
        with edited(folder), timed("one file changed, the whole command"):
            command(other, "index", "--repo", folder)


async def ask(folder: Path, home: str, kind: str, queries: list[str]) -> None:
    settings = load(os.environ | {"OVERNIGHT_HOME": home})
    encoders, (index, tree) = encoders_for(settings), await folders.open_folder(settings, folder)
    head = subprocess.run(["git", "-C", folder, "rev-parse", "HEAD"], capture_output=True, text=True).stdout.strip()
    await index.search(tree, "warm", encoders)
    for query in queries:
        words = baselines.keywords(query)
        with timed(f"{kind}: ripgrep, one word"):
            baselines.ripgrep(folder, "-n", "-F", words[0])
        with timed(f"{kind}: a commit, with snippets"):
            assert not (await index.search(await trees.of_commit(folder, head), query, encoders)).is_behind
        with timed(f"{kind}: a work tree, with snippets"):
            await index.search(await trees.of_work_tree(folder), query, encoders)
        with timed(f"{kind}: the whole command"):
            command(home, "search", "--repo", folder, f" {query}")
    ways = ("a commit, with snippets", "a work tree, with snippets", "the whole command")
    report(*(f"{kind}: {way}" for way in ways), beside=f"{kind}: ripgrep, one word")


def multiplied(folder: Path, times: int) -> Path:
    """Each copy has its own long words, so that nothing is shared and the vocabulary grows too."""
    large = folder.with_name(f"{folder.name}-times-{times}")
    if not (large / ".git").exists():
        for file in (each for each in folder.rglob("*") if each.is_file() and ".git" not in each.parts):
            for copy in range(times):
                target = large / f"copy{copy}" / file.relative_to(folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(
                    re.sub(rb"(?<=[a-z]{8})[a-z]", b"%c" % (ord("a") + copy), file.read_bytes()) + b"\n" * copy
                )
        releases.commit_all(large)
    return large


def grow(folder: Path, times: int, query: str) -> None:
    for size, source in ((1, folder), (times, multiplied(folder, times))):
        with tempfile.TemporaryDirectory() as home:
            with timed(f"index, size {size}"):
                memory = command(home, "index", "--repo", source)
            for _ in range(3):
                with timed(f"search, size {size}"):
                    searching = command(home, "search", query, "--repo", source)
            stored = sum(each.stat().st_size for each in Path(home).glob("indexes/*/*")) / 1024**2
            print(f"size {size}: peak MB {memory:.0f} to index and {searching:.0f} to search; {stored:.0f} MB stored")
    for name in ("index", "search"):
        report(f"{name}, size {times}", beside=f"{name}, size 1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("issues", type=Path)
    parser.add_argument("--keep", type=Path, required=True, help="where releases are kept")
    parser.add_argument("--rounds", type=int, default=3, help="0 measures only growth")
    parser.add_argument("--times", type=int, default=10, help="1 leaves growth out")
    given = parser.parse_args()
    folder = releases.repository(given.keep / "repos", *RELEASE)
    rows = map(json.loads, given.issues.read_text().splitlines())
    issues = [row["query"] for row in rows if row["package"] == RELEASE[0]][:_ISSUES]
    titles = [issue.partition("\n")[0] for issue in issues]
    asyncio.run(encoders_for(load()).embedders[0].prepare())
    for left in reversed(range(given.rounds)):
        with tempfile.TemporaryDirectory() as home:
            asyncio.run(build(folder, home))
            if not left:
                report("searchable", "full build", beside="BM25 indexes")
                report("one file changed", beside="full build")
                report("one file changed, the whole command", beside="full build, the whole command")
                asyncio.run(ask(folder, home, "titles", titles))
                asyncio.run(ask(folder, home, "whole issues", issues))
    if given.times > 1:
        grow(folder, given.times, titles[0])


if __name__ == "__main__":
    main()
