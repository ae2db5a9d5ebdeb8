"""The test cluster, which every process of one pytest run shares."""

import ctypes
import hashlib
import json
import os
import random
import shutil
import socket
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.cluster import tools
from tests.cluster.images import Images
from tests.cluster.tools import TOOLS, once, run
from tests.fixtures.stack import wait_for

NODE_IP = "10.77.0.1"
_SCRIPT = Path(__file__).with_name("node.sh")
_MEMORY_FOR_FILES = 16 * 1024**3
_NETWORK_NAMESPACE = 0x40000000


def why_not():
    """Why no cluster can run on this machine, if none can."""
    if os.geteuid() != 0:
        return "the test cluster needs root"
    if not Path("/sys/fs/cgroup/memory").is_dir():
        return "the test cluster needs cgroup v1"
    return None if shutil.which("apt-get") else "the test cluster is made of Debian's packages"


class Cluster:
    def __init__(self, folder):
        self.folder, self.state = folder, folder / "state"
        self.images = Images(folder / "images")
        self._name = f"overnight-test-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
        self._host_network = os.open("/proc/thread-self/ns/net", os.O_RDONLY) if not why_not() else None
        self.environ = {
            "PATH": f"{TOOLS}/bin:{os.environ['PATH']}",
            "KUBECONFIG": str(self.state / "admin.kubeconfig"),
            "KUBECACHEDIR": str(self.state / "kubecache"),
            "DOCKER_HOST": f"unix://{self.state}/docker.sock",
            **dict.fromkeys(("DOCKER_CONFIG", "HELM_CACHE_HOME", "HELM_CONFIG_HOME"), str(self.state / "client")),
            # kubectl and helm would spend much of their short lives collecting garbage.
            "GOGC": "400",
            **dict.fromkeys(("no_proxy", "NO_PROXY"), "*"),
        }

    def start(self):
        tools.install()
        with once(TOOLS.with_name("test-cluster-folders")):
            self.folder.mkdir(parents=True, exist_ok=True)
            # Images are gigabytes of small files, which a disk takes minutes to copy and to delete.
            if psutil.virtual_memory().available > _MEMORY_FOR_FILES and not any(self.folder.iterdir()):
                run("mount", "-t", "tmpfs", "-o", f"size={_MEMORY_FOR_FILES}", "tmpfs", self.folder)
                (self.folder / "in-memory").touch()
        with once(self.folder / "started") as needed:
            if needed:
                self._script("down")
                self._script("up")

    def remove(self):
        if self.state.exists():
            self._script("down")
        if self.folder.is_mount():
            run("umount", "--lazy", self.folder)
        run("rm", "-rf", "--one-file-system", self.folder)

    def image(self, name, *, for_docker=False):
        """Build it and hand it to the node. Returns its reference."""
        with _network(f"/proc/self/fd/{self._host_network}"):
            reference = self.images.build(name)
        marker = self.state / "loaded" / f"{reference.partition('/')[2]}-{for_docker}"
        with once(marker) as needed:
            if needed:
                self.load(self.images.archive(name, reference), for_docker=for_docker)
        return reference

    def load(self, archive, *, for_docker):
        if for_docker:
            self.run("docker", "load", "--input", archive)
        else:
            self.on_node("ctr", "-n", "k8s.io", "images", "import", archive)

    def network(self):
        """Moves this thread, and what it starts meanwhile, to where pods and services can be reached."""
        return _network(f"/run/netns/{self._name}")

    def run(self, *command, **options):
        with self.network():
            return run(*command, env=os.environ | self.environ, **options)

    def on_node(self, *command):
        return self._script("run", *command)

    def get(self, *words):
        return json.loads(self.run("kubectl", "get", *words, "-o", "json"))

    def apply(self, *objects):
        self.run(
            "kubectl", "apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        )

    def new_namespace(self, prefix):
        name = f"{prefix}-{os.urandom(3).hex()}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        wait_for(lambda: self.get("serviceaccounts", "-n", name)["items"])
        return name

    def _script(self, *words):
        return run(
            _SCRIPT, *words, env=os.environ | {"TOOLS": str(TOOLS), "STATE": str(self.state), "NAME": self._name}
        )


def free_ports():
    """The first of two in a row. They are below those that the kernel hands out."""
    while True:
        port = 2 * random.SystemRandom().randrange(6000, 14000)
        with suppress(OSError), socket.create_server((NODE_IP, port)), socket.create_server((NODE_IP, port + 1)):
            return port


@contextmanager
def _network(path):
    def enter(namespace):
        assert ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _NETWORK_NAMESPACE) == 0, ctypes.get_errno()

    with Path("/proc/thread-self/ns/net").open() as before, Path(path).open() as wanted:
        enter(wanted)
        try:
            yield
        finally:
            enter(before)
