"""Schemathesis against a new stack: python -m tests.team.fuzz FOLDER [EXAMPLES]. Give it a network of its own."""

import socket
import subprocess
import sys
from pathlib import Path

from tests.fixtures.conversation import Handle
from tests.fixtures.stack import ADMIN_KEY, Cli

CONFIGURATION = """
[parameters]
agentId = "{agentId}"
runId = "{id}"
follow = false

[[operations]]
include-operation-id = ["delete_agent", "archive_agent"]
parameters = {{ agentId = "none" }}
"""


def main(folder, examples="6"):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == [], "it has a way out"
    with Cli(Path(folder, "home"), {"OVERNIGHT_MODEL": "recorded:demo"}).up() as stack:
        run = Handle(stack, stack.api.post("/v1/demo").json()["run"]).until("done")
        # Or each accepted request would cost a run.
        stack.api.put("/v1/pause", json={"paused": True})
        Path(folder, "schemathesis.toml").write_text(CONFIGURATION.format_map(run))
        options = ["--checks", "not_a_server_error", "--max-examples", examples, "--generation-deterministic"]
        options += [
            "--phases",
            "fuzzing",
            "--max-redirects",
            "0",
            "--suppress-health-check",
            "all",
            "--warnings",
            "off",
        ]
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{stack.url}/openapi.json", *options]
        status = subprocess.run([*command, "-H", f"Authorization: Bearer {ADMIN_KEY}"], cwd=folder).returncode
    assert "Traceback" not in stack.log(), stack.log()
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
