"""The logs of a run's set-up and checks."""

from overnight.errors import NotFoundError
from overnight.runs.platform import Platform


async def names(platform: Platform, run_id: str) -> list[str]:
    return await platform.blobs.names(logs_folder(run_id))


async def read(platform: Platform, run_id: str, name: str) -> bytes:
    known = await names(platform, run_id)
    if name in known and (data := await platform.blobs.get(f"{logs_folder(run_id)}/{name}")) is not None:
        return data
    raise NotFoundError("log_not_found", f"The run has no log {name!r}. It has: {', '.join(known) or 'none yet'}.")


def logs_folder(run_id: str) -> str:
    return f"logs/{run_id}"
