"""What keeps a stack's start short and its idling cheap."""

import asyncio
import gc
import subprocess
import sys
import types
from pathlib import Path

import pytest

from overnight.programs import TEMPORAL
from overnight_cli.stack import memory, temporal
from overnight_cli.stack.temporal import DevServer, through_its_loader
from tests.fixtures.servers import find_program


def test_a_program_run_through_its_loader_keeps_its_name_and_arguments(tmp_path):
    for _ in range(2):
        command = through_its_loader(Path("/bin/bash"), tmp_path / "bin")
    script = 'echo "$(< /proc/$$/comm)" "$0"; [[ ! /proc/$$/exe -ef /bin/bash ]]'

    assert subprocess.check_output([*command, "-c", script, "word"]) == b"bash word\n"


@pytest.mark.parametrize("content", [None, b"#!/bin/sh\n", b"\x7fELF\x02\x01", b"\x7fELF\x02\x01" + bytes(58)])
def test_a_program_that_names_no_loader_is_run_as_it_is(tmp_path, content):
    if content:
        (tmp_path / "program").write_bytes(content)

    assert through_its_loader(tmp_path / "program", tmp_path / "bin") == [tmp_path / "program"]


async def test_temporal_starts_where_its_loader_cannot_be_run(tmp_path, monkeypatch):
    monkeypatch.setattr(temporal, "through_its_loader", lambda *_: [Path("/bin/false")])
    server = DevServer(find_program(TEMPORAL), tmp_path / "temporal.db", tmp_path / "temporal.log")
    try:
        assert (await server.start()).startswith("127.0.0.1:")
    finally:
        await server.stop()


async def test_a_library_that_loads_late_is_left_out_of_collections_once(monkeypatch):
    monkeypatch.setattr(memory, "_SECONDS", 0)
    calls = []
    watched = types.SimpleNamespace(
        collect=lambda: calls.append("collect"), freeze=lambda: calls.append("freeze"), enable=gc.enable
    )
    monkeypatch.setattr(memory, "gc", watched)
    tidying = asyncio.create_task(memory.keep_tidy())
    while len(calls) < 3 and not tidying.done():
        await asyncio.sleep(0)
    for number in range(100):
        monkeypatch.setitem(sys.modules, f"late_library_{number}", gc)
    while len(calls) < 7 and not tidying.done():
        await asyncio.sleep(0)
    tidying.cancel()

    assert calls[:7] == ["freeze", "collect", "collect", "collect", "freeze", "collect", "collect"]
