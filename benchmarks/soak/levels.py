"""What an idle installation holds, as the system, the cluster, Temporal and the bucket see it."""

import asyncio
import os
import re
import time
from contextlib import suppress

import boto3
import psutil
from temporalio.client import Client

from overnight.index.shelf import MAX_SMALL_PACKS
from overnight.sandbox.kubernetes import pods
from tests.fixtures.stack import wait_for

SPARED = ("server", "proxy", "first worker")
# Pools of threads and connections fill to their bounds only when there is call for it. All else must return exactly.
_SLACK = {"threads": 12, "open files": 12}
_MEMORY = 1.15
_BOUNDS = {"database connections": 10, "index packs": 6 * (MAX_SMALL_PACKS + 1)}
"""The product's own. The index of each of the six repositories keeps its packs open."""
_MIRRORS = 3
_SETTLING_SECONDS = 330
"""More than the longest back-off."""
_TIDYING_SECONDS = 35
"""Two rounds of the reaper and of a worker's garbage collection."""
_OF_AN_AGENT = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-")
_SCRATCH = ("*/tmp/*", "*/home/tmp*", "*/home/mirrors/**/tmp*", "*/home/mirrors/**/.tmp*", "*/home/mirrors/**/*.lock")


def settle(installation):
    """What has not ended in the time shows in the levels."""
    with suppress(AssertionError):
        wait_for(lambda: not (workflows(installation) or time.sleep(3) or workflows(installation)), _SETTLING_SECONDS)
    time.sleep(_TIDYING_SECONDS)


def measure(installation, forge_folder):
    levels = {}
    for name in SPARED:
        process = psutil.Process(installation.ours[name].process.pid)
        links = [each for each in process.net_connections() if each.raddr]
        packs = sum("/indexes/" in each.path for each in process.open_files())
        levels[name] = {
            "memory, MB": round(process.memory_info().rss / 1e6),
            "open files": process.num_fds() - packs,
            "index packs": packs,
            "threads": process.num_threads(),
            "children": len(process.children(recursive=True)),
            "database connections": sum(each.raddr.port == installation.postgres.port for each in links),
        }
    found, homes = installation.cluster("pods"), installation.disks["homes"].folder
    levels["all"] = {
        "pods in use": sum(pods.WARM not in each["metadata"]["labels"] for each in found),
        "pods": len(found),
        "secrets": len(installation.cluster("secrets")),
        "running workflows": len(workflows(installation)),
        "processes": len(psutil.pids()) - len(installation.postgres.processes()),
        "temporary files": sum(len(list(homes.glob(pattern))) for pattern in _SCRATCH),
    }
    levels["disk"] = {
        "largest home, KB": max(map(_kilobytes, homes.iterdir())),
        "the forge's repositories, KB": sum(map(_kilobytes, forge_folder.glob("*.git"))),
    }
    return levels


def faults(before, after):
    for part in (*SPARED, "all"):
        for name, now in after[part].items():
            then = before[part][name]
            most = _BOUNDS | {"memory, MB": then * _MEMORY}
            if now > most.get(name, then + _SLACK.get(name, 0)) or (name == "pods" and now < then):
                yield f"{part}: {name} went from {then} to {now}"
    # A mirror is a copy of a repository, and those have grown.
    home, forge = (after["disk"][name] - before["disk"][name] for name in after["disk"])
    if home > _MIRRORS * forge:
        yield f"A home grew by {home} KB, and the repositories by only {forge} KB"


def workflows(installation):
    async def running():
        client = await Client.connect(f"127.0.0.1:{installation.temporal.port}")
        return [each.id async for each in client.list_workflows('ExecutionStatus = "Running"')]

    return asyncio.run(running())


def blobs(installation):
    """The names of those that belong to an agent, a run or a project, and of those that are shared."""
    s3 = installation.s3
    bucket, _, prefix = s3["OVERNIGHT_BLOB_URL"].removeprefix("s3://").partition("/")
    keys = {name.lower(): value for name, value in s3.items() if name.startswith("AWS_")}
    client = boto3.resource("s3", endpoint_url=s3["OVERNIGHT_BLOB_ENDPOINT"], **keys)
    names = [each.key.partition("/")[2] for each in client.Bucket(bucket).objects.filter(Prefix=prefix)]
    owned = list(filter(_OF_AN_AGENT.search, names))
    return owned, sorted(set(names) - set(owned))


def _kilobytes(folder):
    return sum(os.lstat(path).st_blocks for path in folder.rglob("*") if path.is_file()) // 2
