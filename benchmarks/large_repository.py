"""What a step that changes a file costs in a large repository, beside the same step in a small one.

    .venv/bin/python -m benchmarks.large_repository [--files 50000] [--steps 40]

Each step appends a line to another file. It is timed at the model's endpoint, so its snapshot is included.
"""

import argparse
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.small_runs import outcome, submit
from tests.fakes.model import ModelServer, call
from tests.fixtures.repos import git
from tests.fixtures.stack import Cli

SMALL = 100


def path_of(number):
    return f"src/package{number // 1000}/module{number // 20 % 50}/file{number}.txt"


def repository(folder, files):
    """Bare, which spares the time of a checkout."""
    git(folder.parent, "init", "-q", "--bare", "-b", "main", folder.name)
    lines = ["commit refs/heads/main", "committer A <a@example.org> 0 +0000", "data 5", "Files"]
    for number in range(files):
        lines += [f"M 100644 inline {path_of(number)}", "data <<END", f"File {number}.", "END"]
    subprocess.run(
        ["git", "-C", folder, "fast-import", "--quiet"], input="\n".join([*lines, ""]), text=True, check=True
    )
    return folder


def step_milliseconds(stack, server, repo, files, steps):
    asked, paths = len(server.requests), [path_of(step * files // steps) for step in range(steps)]
    server.script(*(call("bash", command=f"echo more >> {path}") for path in paths), call("finish", summary="Done."))
    run = outcome(stack, submit(stack, repo, "Append"))
    changed = git(repo, "diff", "--name-only", "main", run["git"]["branches"][0]["branch"])
    assert set(changed.split()) == set(paths), run
    return [(later.arrived - earlier.answered) * 1000 for earlier, later in pairwise(server.requests[asked:])]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--steps", type=int, default=40)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        # Building the search index happens once for a repository, and would run beside the steps.
        environ = server.environ() | {"OVERNIGHT_URL": "", "OVERNIGHT_SEARCH_HINTS": "0"}
        with Cli(Path(scratch, "home"), environ).up() as stack:
            medians = []
            for files in (SMALL, options.files):
                repo = repository(Path(scratch, f"repo{files}"), files)
                times = step_milliseconds(stack, server, repo, files, options.steps)
                medians.append(median(times))
                print(f"{files:,} files: median step {medians[-1]:.0f} ms, slowest {max(times):.0f} ms", flush=True)
    print(f"ratio of the medians: {medians[1] / medians[0]:.2f}")


if __name__ == "__main__":
    main()
