"""A sandbox's pod: what is asked of the cluster, and what its status means."""

import hashlib
import hmac
import json
import platform
import time
import uuid
from dataclasses import dataclass
from typing import Any

from overnight.sandbox.containers import layout
from overnight.sandbox.types import SandboxGoneError
from overnight.settings import Settings
from overnight.text import headline

PORT = 7070
MAX_STATUS_CHARACTERS = 600
"""A sandbox can write its own last message, which the kubelet has already cut to 4 KB."""
KIT = "/opt/overnight/kit"
"""Where the platform's image has the kit."""
OURS = "app.kubernetes.io/name=overnight-sandbox"
NAME = "overnight/sandbox"
"""A label with the sandbox's name. It is set once, in place of `WARM`, and never changed."""
WARM = "overnight/warm"
ARCHITECTURE = "kubernetes.io/arch"
SHAPE = "overnight/shape"
EPOCH, SINCE, UID, EGRESS = "overnight/epoch", "overnight/since", "overnight/uid", "overnight/egress"

_IDLE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
IN_USE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}
"""An agent that waits for its model uses no processor, and an autoscaler would take it for idle."""
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError")
_RESTRICTED = {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}


@dataclass(frozen=True)
class Pod:
    data: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.data["metadata"]["name"])

    @property
    def uid(self) -> str:
        return str(self.data["metadata"]["uid"])

    @property
    def version(self) -> str:
        return str(self.data["metadata"]["resourceVersion"])

    def note(self, key: str) -> str:
        """A label or an annotation."""
        metadata = self.data["metadata"]
        return str(metadata.get("labels", {}).get(key) or metadata.get("annotations", {}).get(key, ""))

    @property
    def epoch(self) -> int:
        return int(self.note(EPOCH) or 0)

    @property
    def age(self) -> float:
        """Since it was given its sandbox, or else since it was made."""
        return time.time() - float(self.note(SINCE) or 0)

    @property
    def is_deleted(self) -> bool:
        return "deletionTimestamp" in self.data["metadata"]

    @property
    def address(self) -> str | None:
        """Once the runner has been started."""
        running = any("running" in each.get("state", {}) for each in self._status.get("containerStatuses", ()))
        return self._status.get("podIP") if running else None

    @property
    def ending(self) -> str | None:
        """Why it will never answer again, if that is so."""
        if self._status.get("reason") == "Evicted":
            said = _said(self._status)
            fix = "; raise OVERNIGHT_SANDBOX_DISK_MB" if "exceeds" in said or "exceeded" in said else ""
            return f"its pod was evicted ({said}){fix}"
        if disruption := self._disruption:
            return f"its pod was evicted ({disruption})"
        if self.is_deleted:
            return "its pod was deleted"
        if ended := self.termination:
            if ended.get("reason") == "OOMKilled":
                return "its pod ran out of memory; use less, or raise OVERNIGHT_SANDBOX_MEMORY_MB"
            return f"its pod ended with status {ended.get('exitCode')} ({_said(ended)})"
        return (
            f"its pod has ended ({_said(self._status)})"
            if self._status.get("phase") in ("Failed", "Succeeded")
            else None
        )

    def gone(self, name: str) -> SandboxGoneError:
        ending = self.ending or "its pod has ended"
        return SandboxGoneError(name, ending, exhausted="raise OVERNIGHT_SANDBOX_" in ending)

    @property
    def ended_by_itself(self) -> bool:
        """Not because of its node, or of anyone's wish."""
        ended = self.termination
        disturbed = self.is_deleted or self._disruption or self._status.get("reason")
        return ended is not None and ended.get("reason") != "ContainerStatusUnknown" and not disturbed

    @property
    def _disruption(self) -> str | None:
        for condition in self._status.get("conditions", ()):
            is_over = self.is_deleted or self._status.get("phase") == "Failed"
            if (condition["type"], condition["status"]) == ("DisruptionTarget", "True") and is_over:
                return _said(condition)
        return None

    @property
    def termination(self) -> dict[str, Any] | None:
        """Of the sandbox's container, or of the one before it if that failed."""
        ended = [each["state"]["terminated"] for each in self._containers if "terminated" in each.get("state", {})]
        return next((each for each in ended if each.get("exitCode")), None)

    @property
    def pull_failure(self) -> tuple[str, str] | None:
        """The image, and what the node says of it."""
        for each in self._containers:
            if (waiting := each.get("state", {}).get("waiting", {})).get("reason") in _PULL_FAILURES:
                return each["image"], _said(waiting)
        return None

    @property
    def delay(self) -> str:
        """Why it is not running yet."""
        for condition in self._status.get("conditions", ()):
            if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
                return f"no node can take its pod ({_said(condition)})"
        if failure := self.pull_failure:
            return f"the image {failure[0]} cannot be pulled yet"
        waiting = [each.get("state", {}).get("waiting", {}) for each in self._containers]
        return next(
            (_said(each) for each in waiting if each.get("message")), "its pod is starting, or pulling an image"
        )

    @property
    def _status(self) -> dict[str, Any]:
        return dict(self.data.get("status", {}))

    @property
    def _containers(self) -> list[dict[str, Any]]:
        return [*self._status.get("initContainerStatuses", ()), *self._status.get("containerStatuses", ())]


def _said(status: dict[str, Any]) -> str:
    said = status.get("message") or status.get("reason") or "no reason given"
    return headline(said, MAX_STATUS_CHARACTERS).rstrip(". ")


def token(key: bytes, pod_name: str) -> bytes:
    """Opens one pod. The pod itself is told only its digest."""
    return hmac.digest(key, f"runner {pod_name}".encode(), "sha256")


def opens_with(pod: Pod, key: bytes) -> bool:
    return _digest(key, pod.name) in pod.data["spec"]["containers"][0].get("command", ())


def shape(settings: Settings, key: bytes, image: str) -> str:
    """The same for pods that can stand in for each other."""
    facts = (_spec(settings, image, _digest(key, "")), settings.sandbox_pod_labels, settings.sandbox_pod_annotations)
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def manifest(
    settings: Settings, key: bytes, image: str, labels: dict[str, str], notes: dict[str, str]
) -> dict[str, Any]:
    name = f"sandbox-{uuid.uuid4().hex[:12]}"
    metadata = {
        "name": name,
        "labels": {
            **settings.sandbox_pod_labels,
            **dict([OURS.split("=")]),
            SHAPE: shape(settings, key, image),
            **labels,
        },
        "annotations": {**_IDLE, **settings.sandbox_pod_annotations, SINCE: str(time.time()), **notes},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": _spec(settings, image, _digest(key, name))}


def node_selector(settings: Settings) -> dict[str, str]:
    """The kit, and what set-up compiled, run on one kind of processor."""
    return {
        ARCHITECTURE: "arm64" if platform.machine() in ("arm64", "aarch64") else "amd64"
    } | settings.sandbox_node_selector


def pointer(kind: str, key: str) -> str:
    """To a label or an annotation, in a JSON patch."""
    return f"/metadata/{kind}/{key.replace('/', '~1')}"


def _digest(key: bytes, pod_name: str) -> str:
    return hashlib.sha256(token(key, pod_name)).hexdigest()


def _spec(settings: Settings, image: str, digest: str) -> dict[str, Any]:
    memory = settings.sandbox_memory_mb + layout.MEMORY_FOR_THE_RUNNER_MB
    disk = f"{settings.sandbox_disk_mb}Mi"
    resources = {
        "limits": {"cpu": str(settings.sandbox_cpus), "memory": f"{memory}Mi", "ephemeral-storage": disk},
        "requests": {
            "cpu": str(min(settings.sandbox_cpu_request, settings.sandbox_cpus)),
            "memory": f"{min(settings.sandbox_memory_request_mb, memory)}Mi",
            "ephemeral-storage": f"{min(1024, settings.sandbox_disk_mb)}Mi",
        },
    }
    common = {
        "securityContext": _RESTRICTED,
        "resources": resources,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    # Folders that the sandbox's own user made, since git distrusts a repository in anyone else's.
    mounts = [
        {"name": "files", "subPath": part, "mountPath": place, "readOnly": part in layout.READ_ONLY}
        for part, place in (layout.READ_ONLY | layout.WRITABLE).items()
    ]
    spec = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "hostname": "sandbox",
        # The proxy resolves names. Asking the cluster's DNS would be a way out for data.
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["127.0.0.1"]},
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": layout.USER,
            "runAsGroup": layout.USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [
            {"name": "files", "emptyDir": {"sizeLimit": disk}},
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
        ],
        "initContainers": [
            common
            | {
                "name": "kit",
                "image": settings.sandbox_kit_image,
                "imagePullPolicy": settings.sandbox_kit_pull_policy,
                "command": ["/bin/sh", "-c", f"cp -R {KIT}/* /files"],
                "volumeMounts": [{"name": "files", "mountPath": "/files"}],
            }
        ],
        "containers": [
            common
            | {
                "name": "sandbox",
                "image": image,
                "command": layout.runner_command("port", str(PORT), digest),
                "workingDir": "/",
                "ports": [{"name": "runner", "containerPort": PORT}],
                "volumeMounts": [*mounts, {"name": "shm", "mountPath": "/dev/shm"}],
            }
        ],
        "runtimeClassName": settings.sandbox_runtime_class,
        "nodeSelector": node_selector(settings),
        "tolerations": list(settings.sandbox_tolerations),
        "imagePullSecrets": [{"name": name} for name in settings.sandbox_pull_secrets],
    }
    return {field: value for field, value in spec.items() if value not in (None, [], {})}
