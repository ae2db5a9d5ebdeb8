"""How long a run takes to prepare, the first time and when the result of set-up is reused.

    .venv/bin/python -m benchmarks.setup_cache REPOSITORY...

The second run starts from the same commit, and the third from a later one. Set-up needs the package registries.
"""

import argparse
import tempfile
import time
from pathlib import Path

from tests.fakes.model import ModelServer, call
from tests.fixtures.conversation import Handle
from tests.fixtures.repos import commit, git
from tests.fixtures.stack import Cli


def seconds_to_first_request(stack, server, repo):
    asked, began = len(server.requests), time.monotonic()
    body = {"prompt": {"text": "Do nothing"}, "repos": [{"url": str(repo)}]}
    run = Handle(stack, stack.api.post("/v1/agents", json=body).raise_for_status().json()["run"])
    server.wait_for_requests(asked + 1, timeout=3600)
    run.until("done")
    assert "Set-up failed" not in server.requests[asked].text, server.requests[asked].text
    return server.requests[asked].arrived - began


def measure(sources, environ):
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        server.respond_with(lambda _: call("finish", summary="Nothing."))
        with Cli(Path(scratch, "home"), server.environ() | environ | {"OVERNIGHT_URL": ""}).up() as stack:
            for number, source in enumerate(sources):
                repo = Path(scratch, str(number))
                git(scratch, "clone", "-q", str(source.resolve()), str(repo))
                first, same = (seconds_to_first_request(stack, server, repo) for _ in range(2))
                commit(repo, {"unrelated.txt": "x"})
                later = seconds_to_first_request(stack, server, repo)
                print(f"{source}: first {first:.1f} s; same commit {same / first:.2f}x; later {later / first:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path)
    measure(parser.parse_args().repositories, {})


if __name__ == "__main__":
    main()
