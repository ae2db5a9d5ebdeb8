"""The back end that the settings choose."""

import os
from collections.abc import Mapping

from overnight.sandbox.containers.archives import Archives
from overnight.sandbox.types import ListedHosts, Sandboxes
from overnight.settings import Settings
from overnight.store.blobs import Blobs


def open_sandboxes(
    settings: Settings, listed_hosts: ListedHosts, blobs: Blobs, environ: Mapping[str, str] = os.environ
) -> Sandboxes:
    """Starts nothing and writes no file. Only the chosen back end is imported."""

    async def all_listed_hosts() -> frozenset[str]:
        return frozenset(settings.allowed_hosts) | await listed_hosts()

    archives = Archives(blobs, settings.sandbox_disk_mb * 1024**2)
    match settings.sandbox:
        case "kubernetes":
            from overnight.sandbox.kubernetes.backend import Kubernetes

            return Kubernetes(settings, all_listed_hosts, dict(environ), archives)
        case "docker" | "podman":
            from overnight.sandbox.docker.backend import Docker

            return Docker(settings, all_listed_hosts, dict(environ), archives)
        case _:
            from overnight.sandbox.bubblewrap.backend import Bubblewrap

            return Bubblewrap(settings, all_listed_hosts, dict(environ))
