"""The soak. It needs root, and exits 1 if anything was lost, repeated or left behind.

    .venv/bin/python -m benchmarks.soak [--minutes 30] [--seed 1]

The seed fixes the mishaps, their order and their lengths. With TEST_CLUSTER set to a folder, the cluster is kept.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.soak.image import sandbox_image
from benchmarks.soak.installation import PROGRAMS
from benchmarks.soak.mishaps import MISHAPS
from tests.cluster.node import Cluster, why_not
from tests.fakes.github import operations
from tests.fixtures.cluster import pod_environ
from tests.fixtures.servers import CACHE, find_program

# The full disks and every process end with these namespaces, however the soak ends. The shell collects orphans.
_APART = (
    "unshare",
    "--mount",
    "--ipc",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
    "sh",
    "-c",
    '"$@"; exit',
    "-",
)

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--minutes", type=float, default=30, help="of work under mishaps, without warming up and checking")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--only", nargs="+", choices=MISHAPS, default=list(MISHAPS), metavar="MISHAP", help="%(choices)s")
parser.add_argument("--keep", action="store_true", help="keep the logs even if all is well")
options = parser.parse_args()
if reason := why_not():
    parser.error(reason)

folder = Path(tempfile.mkdtemp(prefix="soak-"))
print(f"Working in {folder}, which is kept if the soak fails.", file=sys.stderr)
cluster = Cluster(Path(os.environ.get("TEST_CLUSTER") or folder / "cluster"))
try:
    cluster.start()
    # Nothing can be downloaded from the cluster's network.
    for program in PROGRAMS:
        find_program(program)
    operations()
    namespace = cluster.new_namespace("soak")
    environ = pod_environ(cluster, namespace) | {"OVERNIGHT_SANDBOX_IMAGE": sandbox_image(cluster)}
    environ |= {"HOME": str(Path.home()), "LANG": "C.UTF-8", "OVERNIGHT_CACHE": str(CACHE)}
    orders = json.dumps([str(folder), options.minutes, options.seed, options.only])
    with cluster.network():
        status = subprocess.call([*_APART, sys.executable, "-m", "benchmarks.soak.running", orders], env=environ)
    cluster.run("kubectl", "delete", "namespace", namespace, "--wait=false")
finally:
    if "TEST_CLUSTER" not in os.environ:
        cluster.remove()
if not status and not options.keep:
    shutil.rmtree(folder)
sys.exit(status)
