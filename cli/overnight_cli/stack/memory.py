"""Keeps a worker's memory level over days.

Python seldom looks for old cycles among so many library objects, and glibc keeps the holes that prompts leave.
"""

import asyncio
import ctypes
import gc
import sys
from typing import NoReturn

_SECONDS = 15
_MODULES_OF_A_LIBRARY = 100


async def keep_tidy() -> NoReturn:
    trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)
    # What is loaded by now stays, and leaving it out makes each collection short.
    gc.freeze()
    loaded = len(sys.modules)
    while True:
        await asyncio.sleep(_SECONDS)
        gc.enable()
        gc.collect()
        # Providers' libraries load later. Cycles that are in use now are never freed, so this must happen only rarely.
        if len(sys.modules) >= loaded + _MODULES_OF_A_LIBRARY:
            gc.freeze()
            loaded = len(sys.modules)
        trim(0)
