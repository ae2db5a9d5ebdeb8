"""The chart, installed on the test cluster with its trial servers."""

import base64
import json
import os
from contextlib import suppress

import httpx2

from tests.cluster.images import ROOT
from tests.fixtures.stack import wait_for

CHART = ROOT / "helm"
_SMALL = {"requests": {"cpu": "10m", "memory": "32Mi"}}


class Release:
    def __init__(self, cluster, secrets, values):
        self.cluster = cluster
        self.namespace = cluster.new_namespace("release")
        self.sandboxes = f"{self.namespace}-overnight-sandboxes"
        self._values = {
            "image": cluster.image("overnight"),
            "existingSecret": "credentials",
            "trial": {"enabled": True, "image": cluster.image("overnight-trial"), "resources": _SMALL},
            "networkPolicy": {"waive": True},
            "api": {"replicas": 1, "resources": _SMALL},
            "worker": {"resources": _SMALL},
            "proxy": {"replicas": 1, "resources": _SMALL},
        } | values
        self._values["env"] = {"OVERNIGHT_EMBED_MODEL": "none", "OVERNIGHT_SEARCH_HINTS": "0"} | values.get("env", {})
        metadata = {"name": "credentials", "namespace": self.namespace}
        cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": secrets})

    def install(self, *words):
        """Or upgrade."""
        options = ("-n", self.namespace, "--values", "-", "--wait", "--timeout", "8m", *words)
        try:
            self.cluster.run(
                "helm", "upgrade", "--install", "overnight", CHART, *options, input=json.dumps(self._values)
            )
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.kubectl('get', 'pods')}\n{self.logs()[-20_000:]}") from None
        self.url = f"http://{self.cluster.get('service', 'overnight-api', '-n', self.namespace)['spec']['clusterIP']}"
        keys = self.cluster.get("secret", "overnight-keys", "-n", self.namespace)["data"]
        self.key = base64.b64decode(keys["OVERNIGHT_API_KEY"]).decode()
        headers = {"Authorization": f"Bearer {self.key}", "Connection": "close"}
        self.api = httpx2.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
        wait_for(lambda: self.get("/healthz"))

    def provide_volumes(self, count):
        """This cluster has no provisioner."""
        for name in (f"volume-{os.urandom(4).hex()}" for _ in range(count)):
            (folder := self.cluster.state / "var-lib" / name).mkdir()
            folder.chmod(0o777)
            spec = {
                "capacity": {"storage": "10Gi"},
                "accessModes": ["ReadWriteOnce"],
                "hostPath": {"path": f"/var/lib/{name}"},
            }
            self.cluster.apply(
                {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
            )

    def get(self, path):
        """None while it is unavailable."""
        with suppress(httpx2.TransportError):
            return reply.json() if (reply := self.api.get(path, timeout=20)).is_success else None

    def kubectl(self, *words, **options):
        return self.cluster.run("kubectl", "-n", self.namespace, *words, **options)

    def kill(self, *pods):
        """kubectl's own wait can miss that a pod has gone when its successor has the same name, and then never ends."""

        def identities():
            return {pod["metadata"]["uid"]: pod for pod in self.cluster.get("pods", "-n", self.namespace)["items"]}

        killed = {uid for uid, pod in identities().items() if pod["metadata"]["name"] in pods}
        assert len(killed) == len(pods)
        self.kubectl("delete", "pods", *pods, "--now", "--wait=false")
        wait_for(lambda: killed.isdisjoint(identities()), 120)

    def in_worker(self, script):
        """In one that is not being replaced."""
        pod = next(pod for pod in self.pods("worker") if "deletionTimestamp" not in pod["metadata"])
        return self.kubectl("exec", pod["metadata"]["name"], "--", "sh", "-ec", script)

    def pods(self, component):
        return self.cluster.get("pods", "-n", self.namespace, "-l", f"app.kubernetes.io/component={component}")["items"]

    def sandbox_pods(self, selector="overnight/sandbox"):
        return self.cluster.get("pods", "-n", self.sandboxes, "-l", selector)["items"]

    def logs(self):
        selector = "app.kubernetes.io/name=overnight"
        return self.kubectl("logs", "-l", selector, "--tail=-1", "--prefix", "--ignore-errors", check=False)

    def remove(self):
        self.cluster.run("helm", "uninstall", "overnight", "-n", self.namespace, check=False)
        self.kubectl("delete", "pods", "--all", "--now", "--wait=false")
        self.cluster.run("kubectl", "delete", "namespace", self.namespace, "--wait=false")
