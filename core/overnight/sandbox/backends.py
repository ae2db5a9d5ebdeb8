"""The back end that the settings choose."""

import os

from overnight.sandbox.bubblewrap.backend import Bubblewrap
from overnight.sandbox.types import ListedHosts, Sandboxes
from overnight.settings import Settings


def open_sandboxes(settings: Settings, listed_hosts: ListedHosts) -> Sandboxes:
    """Starts nothing and touches no file."""

    async def all_listed_hosts() -> frozenset[str]:
        return frozenset(settings.allowed_hosts) | await listed_hosts()

    return Bubblewrap(settings, all_listed_hosts, dict(os.environ))
