"""Pictures that come with a prompt."""

import asyncio
from collections.abc import Sequence

from overnight.agent.tools import pictures
from overnight.errors import InputError, TransientError
from overnight.runs.platform import Platform
from overnight.sandbox.outbound import download
from overnight.store.inbox import Enclosure

MAX_PICTURES = 5
MAX_BYTES = 15 * 1024 * 1024


async def enclose(platform: Platform, sources: Sequence[bytes | str]) -> Enclosure:
    """Each source is a picture's bytes, or its URL."""
    ready = []
    for number, source in enumerate(sources, 1):
        try:
            if isinstance(source, str):
                source = await download(source, await platform.allowed_hosts(), limit=MAX_BYTES)
            picture, _ = await asyncio.to_thread(pictures.prepare, source)
        except (ValueError, TransientError) as error:
            raise InputError("validation_error", f"Image {number} cannot be used: {str(error).rstrip('.')}.") from None
        ready.append((picture.media_type, picture.base64))
    return Enclosure(pictures=ready)
