"""Run in a worker with a run's id: prints its snapshots and logs, and the shared results of set-up, in the clear."""

import asyncio
import subprocess
import sys
import zlib
from contextlib import suppress

from overnight.runs.platform import connected
from overnight.settings import load


def inflated(pack):
    for start in range(len(pack)):
        with suppress(zlib.error):
            yield zlib.decompressobj().decompress(pack[start:])


async def contents(blobs, folder):
    return [await blobs.get(f"{folder}/{name}") for name in await blobs.names(folder)]


async def main(run_id):
    async with connected(load(), embedded=False) as platform:
        found = await contents(platform.blobs, f"logs/{run_id}")
        found += [data for pack in await contents(platform.blobs, f"snapshots/{run_id}") for data in inflated(pack)]
        for image in await platform.blobs.names("images"):
            archive = b"".join(await contents(platform.blobs, f"image-parts/{image}"))
            found.append(subprocess.check_output(["/opt/overnight/kit/runtime/bin/zstd", "-d"], input=archive))
    print(b"\n".join(found).replace(b"\0", b"").decode("ascii", errors="ignore"))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
