"""Kubernetes sandboxes beside plain Kubernetes, on the test cluster. It needs root.

    .venv/bin/python -m benchmarks.pods [REPOSITORY...]

Each repository is set up twice, as in `benchmarks.setup_cache`, with the result kept in S3.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from kubernetes import client, config, stream, watch

from benchmarks.setup_cache import measure
from overnight import logs
from overnight.closing import closing
from overnight.programs import TEMPORAL
from overnight.sandbox.backends import open_sandboxes
from overnight.sandbox.kubernetes import pods
from overnight.sandbox.kubernetes.gateway import Gateway
from overnight.sandbox.types import Egress
from overnight.settings import load
from overnight.store.blobs import open_blobs
from tests.cluster.node import NODE_IP, Cluster, free_ports
from tests.fixtures.cluster import SANDBOX_KEY, pod_environ
from tests.fixtures.s3 import SEAWEEDFS, place_in, serve_s3
from tests.fixtures.servers import find_program
from tests.fixtures.stack import wait_for

ROUNDS, COMMANDS = 15, 100


@contextmanager
def gateway(cluster):
    """It listens on the cluster's network and connects from the host's, where the package registries are."""
    loop = asyncio.new_event_loop()
    with cluster.network():
        port = free_ports()
        listening = Gateway(SANDBOX_KEY.encode(), dict(os.environ)).listening(NODE_IP, port)
        loop.run_until_complete(listening.__aenter__())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield f"{NODE_IP}:{port}"
    asyncio.run_coroutine_threadsafe(listening.__aexit__(None, None, None), loop).result()


def bare_pod(core, namespace, image, name):
    """Seconds from create to ready, for the least that the namespace's profile allows."""
    context = {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}}
    context |= {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    container = {"name": "bare", "image": image, "command": ["sleep", "9999"], "securityContext": context}
    spec = {"containers": [container], "automountServiceAccountToken": False, "terminationGracePeriodSeconds": 0}
    began = time.monotonic()
    core.create_namespaced_pod(namespace, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    for event in watch.Watch().stream(core.list_namespaced_pod, namespace, field_selector=f"metadata.name={name}"):
        if any((each.type, each.status) == ("Ready", "True") for each in event["object"].status.conditions or ()):
            return time.monotonic() - began
    raise AssertionError("the watch ended")


async def timed(work):
    began = time.monotonic()
    await work
    return time.monotonic() - began


async def beside_kubernetes(cluster, environ):
    async def no_hosts():
        return frozenset()

    async def start(name):
        sandbox = await sandboxes.create(name, egress=Egress(), env={})
        assert (await sandbox.run("true", timeout=60)).ok
        return sandbox

    def is_settled():
        found = cluster.get("pods", "-n", namespace)["items"]
        return all(pods.Pod(pod).address and not pods.Pod(pod).is_deleted for pod in found)

    def new_exec():
        options = {"command": ["bash", "-c", "echo done"], "stdout": True, "stderr": True}
        assert stream.stream(core.connect_get_namespaced_pod_exec, "bare", namespace, **options) == "done\n"

    settings, times = load(environ), {name: [] for name in ("bare", "warm", "cold", "exec", "command")}
    namespace, core = settings.sandbox_namespace, client.CoreV1Api(config.new_client_from_config(environ["KUBECONFIG"]))
    for kind, pool in (("warm", 1), ("cold", 0)):
        chosen = settings.model_copy(update={"sandbox_warm_pool": pool})
        async with closing(open_sandboxes(chosen, no_hosts, open_blobs(chosen), environ)) as sandboxes:
            for number in range(ROUNDS):
                await sandboxes.tend()
                await asyncio.to_thread(wait_for, is_settled)
                times[kind].append(await timed(start("one")))
                await sandboxes.destroy("one")
                if kind == "warm":
                    await asyncio.to_thread(wait_for, is_settled)
                    times["bare"].append(bare_pod(core, namespace, settings.sandbox_image, f"bare-{number}"))
                    core.delete_namespaced_pod(f"bare-{number}", namespace)
            if kind == "cold":
                sandbox = await start("one")
                bare_pod(core, namespace, settings.sandbox_image, "bare")
                for _ in range(COMMANDS):
                    times["command"].append(await timed(sandbox.run("echo done", timeout=60)))
                    times["exec"].append(await timed(asyncio.to_thread(new_exec)))
                await sandboxes.destroy("one")
    median = {name: statistics.median(seconds) * 1000 for name, seconds in times.items()}
    for ours, theirs in (("command", "exec"), ("warm", "bare"), ("cold", "bare")):
        print(f"{ours} {median[ours]:.1f} ms, {theirs} {median[theirs]:.1f} ms: {median[ours] / median[theirs]:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="*", type=Path)
    repositories = parser.parse_args().repositories
    logs.configure(load().model_copy(update={"log_level": "warning"}))
    with tempfile.TemporaryDirectory() as scratch:
        cluster = Cluster(Path(os.environ.get("TEST_CLUSTER") or f"{scratch}/cluster"))
        try:
            cluster.start()
            for program in (SEAWEEDFS, TEMPORAL):
                find_program(program)
            image = cluster.image("overnight-sandbox-node" if repositories else "debian")
            environ = pod_environ(cluster, cluster.new_namespace("benchmark")) | {"OVERNIGHT_SANDBOX_IMAGE": image}
            with gateway(cluster) as address, cluster.network():
                environ |= {"OVERNIGHT_EGRESS_PROXY": address}
                asyncio.run(beside_kubernetes(cluster, os.environ | environ | {"OVERNIGHT_HOME": f"{scratch}/home"}))
                with serve_s3(Path(scratch)) as endpoint:
                    measure(repositories, environ | place_in(endpoint))
        finally:
            if "TEST_CLUSTER" not in os.environ:
                cluster.remove()


if __name__ == "__main__":
    main()
