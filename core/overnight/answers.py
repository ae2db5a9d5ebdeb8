"""A cap on what a model server, a forge or a sign-in provider sends, which the HTTP library would read without end."""

from collections.abc import AsyncIterator
from contextlib import aclosing

import httpx2

MAX_BYTES = 128 * 1024**2
MAX_LINE_BYTES = 32 * 1024**2
"""The SDKs copy an unfinished line of a stream again for each piece of it."""


class TooLargeError(httpx2.ReadError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"its answer is over {limit // 1024**2} MB")


async def cap(response: httpx2.Response) -> None:
    """A client's `response` hook. It counts after decompression, so it does that itself."""
    sent = httpx2.Response(response.status_code, headers=response.headers, stream=response.stream)
    response.stream = _Capped(sent)
    response.headers.pop("content-encoding", None)


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, sent: httpx2.Response) -> None:
        self._sent, self._pieces = sent, self._read(sent)

    def __aiter__(self) -> AsyncIterator[bytes]:
        """OpenAI's library asks a second time, for the rest, and only then can the connection be used again."""
        return self._pieces

    @staticmethod
    async def _read(sent: httpx2.Response) -> AsyncIterator[bytes]:
        size = line = 0
        async with aclosing(sent.aiter_bytes()) as pieces:
            async for piece in pieces:
                size, line = size + len(piece), 0 if b"\n" in piece else line + len(piece)
                if size > MAX_BYTES or line > MAX_LINE_BYTES:
                    raise TooLargeError(MAX_BYTES if size > MAX_BYTES else MAX_LINE_BYTES)
                yield piece

    async def aclose(self) -> None:
        await self._sent.aclose()
