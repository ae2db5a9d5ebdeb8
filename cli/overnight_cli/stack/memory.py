"""Keeps a worker's memory level over days.

Python seldom looks for old cycles among so many library objects, and glibc keeps the holes that prompts leave.
"""

import asyncio
import ctypes
import gc
from typing import NoReturn

_SECONDS = 15


async def keep_tidy() -> NoReturn:
    trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)
    # What is loaded by now stays, and leaving it out makes each collection short.
    gc.freeze()
    while True:
        await asyncio.sleep(_SECONDS)
        gc.collect()
        trim(0)
