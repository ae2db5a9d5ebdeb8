"""What a container engine's command prints."""

import os

import pytest

from overnight.sandbox.backends import open_sandboxes
from overnight.sandbox.owned import Record
from overnight.sandbox.types import Egress, SandboxUnreachableError
from overnight.store.blobs import open_blobs

# It may write no file of over 1 MB, and gets to its last line only if all 20 MB are taken from it.
NOISY = """#!/bin/bash
ulimit -f 1024
echo 'It began with this.' >&2
head -c 20M /dev/zero | tr '\\0' x >&2 && echo 'It ended with this.' >&2 && touch "$0.done"
"""


async def test_only_the_start_of_a_containers_standard_error_is_kept(settings, tmp_path):
    (stub := tmp_path / "docker").write_text(NOISY)
    stub.chmod(0o755)
    (records := settings.home / "sandboxes" / "containers").mkdir(parents=True)
    Record(egress=Egress(), env={}, epoch=0).save(records / "test.json")
    settings = settings.model_copy(update={"sandbox": "docker"})
    sandboxes = open_sandboxes(settings, None, open_blobs(settings), {"PATH": f"{tmp_path}:{os.defpath}"})

    with pytest.raises(SandboxUnreachableError, match="It began with this") as raised:
        await sandboxes.attach("test")

    assert ("It ended" in raised.value.message, (tmp_path / "docker.done").exists()) == (False, True)
