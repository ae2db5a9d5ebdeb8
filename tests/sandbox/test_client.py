"""A runner that has been taken over cannot hurt the platform."""

import asyncio
import socket
import struct

import pytest

from overnight.sandbox.client import Connection
from overnight.sandbox.runner import frames
from overnight.sandbox.types import FileError, SandboxUnreachableError


async def ask_runner_that_says(data):
    ours, theirs = socket.socketpair()
    with theirs:
        connection = Connection(*await asyncio.open_connection(sock=ours))
        theirs.sendall(data)
        try:
            return await connection.ask("attach")
        finally:
            connection.close(SandboxUnreachableError("closed", "closed"))


def framed(header):
    return struct.pack("!II", len(header), 0) + header


@pytest.mark.parametrize(
    "data",
    [struct.pack("!II", 2, 2**32 - 1), b"not a frame", framed(b"[]"), framed(b'{"number": []}'), framed(b"[" * 50_000)],
    ids=["huge", "junk", "list", "no number", "deep"],
)
async def test_what_is_not_a_frame_ends_the_connection(data):
    with pytest.raises(SandboxUnreachableError, match="broke the protocol"):
        await ask_runner_that_says(data)


async def test_a_reply_that_nobody_asked_for_is_dropped():
    data = frames.encode({"number": 7}, b"stray") + frames.encode({"number": 0}, b"mine")
    assert await ask_runner_that_says(data) == ({"number": 0}, b"mine")


async def test_an_error_is_given_a_known_code_and_made_printable():
    with pytest.raises(FileError) as raised:
        await ask_runner_that_says(frames.encode({"number": 0, "error": {}, "message": "\x1b[2J" + "x" * 9000}))
    assert raised.value.code == "os_error"
    assert raised.value.message.startswith("xxx")
    assert len(raised.value.message) < 2100
