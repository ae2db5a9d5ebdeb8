"""What only pods do, on a real cluster whose namespace enforces the restricted Pod Security profile."""

import asyncio
import json
import socket
from contextlib import suppress

import pytest

from overnight.errors import InputError
from overnight.sandbox.kubernetes import pods, tickets
from overnight.sandbox.kubernetes.gateway import Gateway
from overnight.sandbox.runner import frames
from overnight.sandbox.types import Egress, FencedError, FileError, SandboxGoneError, SandboxUnreachableError
from tests.cluster.node import NODE_IP, free_ports
from tests.fixtures.cluster import SANDBOX_KEY
from tests.fixtures.sandbox import ON_THE_CLUSTER
from tests.sandbox.shell import output, until_exists

pytestmark = list(ON_THE_CLUSTER)
COLD = {"sandbox_warm_pool": 0}


@pytest.fixture
def backend():
    return "kubernetes"


@pytest.fixture
def find(cluster, sandbox_namespace):
    def find_(selector=f"{pods.NAME}=test", namespace=sandbox_namespace):
        found = cluster.get("pods", "-n", namespace, "-l", selector)["items"]
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    return find_


async def until(condition):
    async with asyncio.timeout(120):
        while not (result := await asyncio.to_thread(condition)):
            await asyncio.sleep(0.3)
    return result


async def warm_pod(sandboxes, find, namespace):
    await sandboxes.tend()
    return (await until(lambda: [p for p in find(pods.WARM, namespace) if pods.Pod(p).address]))[0]


async def test_another_worker_takes_over_a_running_command(open_backend, sandboxes, sandbox):
    command = "echo ran >> count; until [ -e go ]; do sleep 0.01; done; cat count"
    first = asyncio.create_task(sandbox.run(command, timeout=120, id="one"))
    await until_exists(sandbox, "count")

    taken = await open_backend().attach("test", epoch=1)
    with pytest.raises(FencedError):
        await first
    await sandboxes.close()
    assert (await asyncio.gather(output(taken, command, id="one"), output(taken, "touch go")))[0] == "ran"


async def test_the_runner_answers_only_its_own_token(open_backend, sandbox, find):
    (pod,) = find()
    own, digest = pods.token(SANDBOX_KEY.encode(), pod["metadata"]["name"]), pod["spec"]["containers"][0]["command"][-1]
    answers = []
    for token in (own, pods.token(SANDBOX_KEY.encode(), "another-pod"), bytes.fromhex(digest)):
        with socket.create_connection((pod["status"]["podIP"], pods.PORT), timeout=60) as link:
            link.sendall(token + frames.encode({"number": 0, "op": "hello"}))
            answers.append(b"")
            with suppress(ConnectionResetError):
                answers[-1] = link.recv(1000)
    assert [b"configured" in answer for answer in answers] == [True, False, False]
    assert own.hex() not in json.dumps(pod)
    with pytest.raises(SandboxGoneError, match="another OVERNIGHT_SANDBOX_KEY"):
        await open_backend({"OVERNIGHT_SANDBOX_KEY": "x" * 32}).attach("test")


async def test_the_gateway_serves_no_one_without_a_true_ticket(open_backend, origin):
    port = free_ports()

    async def ask(ticket):
        reader, writer = await asyncio.open_connection(NODE_IP, port)
        writer.write(f"{ticket}\nGET http://{origin.address}/ HTTP/1.1\r\nHost: a\r\n\r\n".encode())
        with suppress(ConnectionResetError):
            return await reader.read()

    def ticket(key):
        return tickets.issue(key, "test", Egress(), frozenset({origin.address}))

    async with Gateway(b"right", {}).listening(NODE_IP, port):
        answers = [await ask(given) for given in ("", "junk.junk", ticket(b"wrong"), ticket(b"right"))]
    assert [b"hello" in (answer or b"") for answer in answers] == [False, False, False, True]


async def test_a_pod_deleted_under_a_command_is_gone_even_if_its_name_comes_back(sandboxes, sandbox, find, cluster):
    (pod,) = find()
    running = asyncio.create_task(sandbox.run("touch begun; sleep 999", timeout=999))
    await until_exists(sandbox, "begun")
    metadata = {key: pod["metadata"][key] for key in ("name", "namespace", "labels", "annotations")}
    await asyncio.to_thread(cluster.run, "kubectl", "delete", "pod", "-n", metadata["namespace"], metadata["name"])
    with pytest.raises(SandboxGoneError, match="its pod was deleted"):
        await running

    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]})
    with pytest.raises(SandboxGoneError, match="replaced by another"):
        await sandboxes.attach("test")


async def test_an_api_that_does_not_answer_is_not_a_lost_pod(open_backend, sandboxes, sandbox, cluster, tmp_path):
    await output(sandbox, "touch work")
    elsewhere = (cluster.state / "admin.kubeconfig").read_text().replace(":6443", ":9")
    (tmp_path / "kubeconfig").write_text(elsewhere)
    cut_off = open_backend({"KUBECONFIG": str(tmp_path / "kubeconfig")})
    cut_off.destroy = sandboxes.destroy
    with pytest.raises(SandboxUnreachableError, match="Kubernetes API does not answer"):
        await cut_off.attach("test")
    assert await output(await sandboxes.attach("test"), "ls") == "work"


async def test_a_pod_that_stays_pending_is_one_pod_with_a_reason_until_its_deadline(open_backend, find):
    nowhere = {"sandbox_node_selector": {"gpu": "none"}, **COLD}
    sandboxes, seen = open_backend(**nowhere), set()
    for epoch in (1, 2):
        said = asyncio.Queue()
        attempt = asyncio.create_task(
            sandboxes.create("test", egress=Egress(), env={}, epoch=epoch, on_progress=said.put)
        )
        while "is starting" in (reason := await said.get()):
            pass
        assert "no node can take its pod (0/1 nodes are available: 1 node(s) didn't match" in reason
        attempt.cancel()
        seen |= {pod["metadata"]["uid"] for pod in find()}
    with pytest.raises(InputError, match=r"No sandbox started within 1 s: no node can take.*START_TIMEOUT"):
        await open_backend(sandbox_start_timeout=1, **nowhere).create("test", egress=Egress(), env={}, epoch=3)
    assert (len(seen), find()) == (1, [])


async def test_a_full_quota_is_waited_for_and_a_wrong_runtime_class_is_named(open_backend, cluster):
    namespace = cluster.new_namespace("full")
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "quota", "namespace": namespace}}
    cluster.apply(quota | {"spec": {"hard": {"pods": "0"}}})
    await until(lambda: cluster.get("quota", "quota", "-n", namespace)["status"])
    said = asyncio.Queue()
    sandboxes = open_backend(sandbox_namespace=namespace, **COLD)
    waiting = asyncio.create_task(sandboxes.create("test", egress=Egress(), env={}, on_progress=said.put))
    assert "quota has no room" in await said.get()
    cluster.apply(quota | {"spec": {"hard": {"pods": "5"}}})
    assert await output(await waiting, "echo started") == "started"

    with pytest.raises(InputError, match='RuntimeClass "gvisor" not found'):
        await open_backend(sandbox_runtime_class="gvisor", **COLD).create("test", egress=Egress(), env={})


async def test_a_pod_over_its_disk_limit_is_evicted_and_says_so(sandbox_with):
    sandbox = await sandbox_with(sandbox_disk_mb=128, **COLD)
    with pytest.raises(SandboxGoneError, match=r"evicted .*128Mi.*OVERNIGHT_SANDBOX_DISK_MB"):
        await sandbox.run("head -c 150M /dev/zero > big; sleep 999", timeout=240)


async def test_a_pod_that_the_kernel_kills_for_memory_says_so(open_backend):
    """Files in memory belong to no process, so the runner cannot end a command first."""

    async def fill():
        # A runner that is out of memory may drop its connection before it is killed, or see its command killed first.
        while True:
            with suppress(SandboxUnreachableError, FileError):
                await (await sandboxes.attach("test")).run("exec cat /dev/zero >> /dev/shm/full", timeout=120)

    sandboxes = open_backend(sandbox_memory_mb=64, **COLD)
    await sandboxes.create("test", egress=Egress(), env={})
    with pytest.raises(SandboxGoneError, match=r"ran out of memory.*OVERNIGHT_SANDBOX_MEMORY_MB") as raised:
        await fill()
    assert raised.value.exhausted


async def test_a_warm_pod_serves_one_sandbox_and_the_pool_is_filled_again(open_backend, find, cluster):
    options = {"sandbox_namespace": (namespace := cluster.new_namespace("pool")), "sandbox_warm_pool": 1}
    workers = [open_backend(**options) for _ in range(2)]
    warm = (await warm_pod(workers[0], find, namespace))["metadata"]["uid"]

    made = await asyncio.gather(
        *(each.create(f"s{n}", egress=Egress(), env={"N": str(n)}) for n, each in enumerate(workers))
    )
    used = [pod["metadata"]["uid"] for pod in find(pods.NAME, namespace)]
    assert ([await output(each, "echo $N") for each in made], len(used), used.count(warm)) == (["0", "1"], 2, 1)

    await workers[0].destroy("")
    for worker in workers:
        await worker.close()
    await workers[0].tend()
    (spare,) = find(pods.OURS, namespace)
    assert spare["metadata"]["uid"] not in used
    cluster.run("kubectl", "delete", "namespace", namespace, "--wait=false")


async def test_sandboxes_start_only_where_network_policy_is_enforced_or_waived(open_backend, find, cluster):
    namespace = cluster.new_namespace("policy")
    sandboxes = open_backend(sandbox_namespace=namespace, sandbox_warm_pool=1, waive_network_policy=False)
    with pytest.raises(InputError, match=r"does not enforce.*networkPolicy\.waive"):
        await sandboxes.create("test", egress=Egress(), env={})
    assert await sandboxes.names() == set()

    # What a network plugin makes of the chart's policy, for the pod that the next probe will get.
    address = (await warm_pod(sandboxes, find, namespace))["status"]["podIP"]
    proxy_port = sandboxes._settings.egress_proxy.rpartition(":")[2]
    rule = ("INPUT", "-s", address, "-p", "tcp", "--syn", "!", "--dport", proxy_port, "-j", "DROP")
    cluster.on_node("iptables", "-I", *rule)
    try:
        sandbox = await sandboxes.create("test", egress=Egress(), env={})
    finally:
        cluster.on_node("iptables", "-D", *rule)
    assert (sandboxes.is_confined, await output(sandbox, "echo started")) == (True, "started")
    await sandboxes.close()
    cluster.run("kubectl", "delete", "namespace", namespace, "--wait=false")
