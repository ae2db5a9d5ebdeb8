"""Files that an agent leaves for people, such as screenshots. They are evidence, and no part of the change."""

import hashlib
import os
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from urllib.parse import quote

from sqlmodel import Session, col, select

from overnight.errors import NotFoundError
from overnight.forge.markdown import inline_code
from overnight.runs.job import Job
from overnight.runs.platform import Platform
from overnight.sandbox.types import ARTIFACTS, FileError, Sandbox
from overnight.store.ledger import Transaction
from overnight.store.tables import Artifact
from overnight.text import printable

MAX_FILES = 50
MAX_BYTES = 20 * 1024**2
LINK_SECONDS = 15 * 60
IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
_MOST_SHOWN = 10
_MAX_PATH_CHARACTERS = 200
_LISTING = f"""
cd {ARTIFACTS} 2> /dev/null || exit 0
shopt -s globstar nullglob
for path in **; do if [[ -f $path && ! -L $path ]]; then printf '%s\\0' "$path"; fi; done
"""


def folder(agent_id: str) -> str:
    return f"artifacts/{agent_id}"


async def collect(job: Job, sandbox: Sandbox) -> None:
    listing = await sandbox.run(_LISTING, timeout=60)
    names = os.fsdecode(listing.head).split("\0")[:-1]
    rows, left_out = [], names[MAX_FILES:]
    for name in names[:MAX_FILES]:
        try:
            data = job.ledger.redactor.blank(await sandbox.read_file(f"{ARTIFACTS}/{name}", limit=MAX_BYTES))
        except FileError:
            left_out.append(name)
            continue
        path, checksum = f"artifacts/{' '.join(printable(name).split())}", hashlib.sha256(data).hexdigest()
        if len(path) > _MAX_PATH_CHARACTERS:
            left_out.append(name)
            continue
        await job.platform.blobs.put(f"{folder(job.agent.id)}/{checksum}", data)
        rows.append(Artifact(agent_id=job.agent.id, path=path, run_id=job.run.id, sha256=checksum, size=len(data)))

    def record(tx: Transaction) -> None:
        for row in rows:
            tx.session.merge(row)
        if left_out:
            limits = f"{MAX_FILES} files of {MAX_BYTES // 1024**2} MB, with names of {_MAX_PATH_CHARACTERS} characters"
            example = printable(left_out[0])[:100]
            message = f"Artifacts left out: {len(left_out)}, such as {example}. A run keeps {limits}."
            tx.emit("notice", code="artifacts_left_out", message=message)

    if names:
        await job.ledger.write(record)


def of_agent(session: Session, agent_id: str) -> Sequence[Artifact]:
    return session.exec(select(Artifact).filter_by(agent_id=agent_id).order_by(col(Artifact.path))).all()


async def link(platform: Platform, base_url: str, artifact: Artifact, seconds: float | None) -> tuple[str, datetime]:
    """An address that needs no key. Without `seconds`, it works until the agent expires."""
    expires = int(time.time() + seconds) if seconds else 0
    # The name's ending decides how the file is served, so it is signed too.
    signed = f"{artifact.agent_id}/{artifact.sha256}/{expires}/{artifact.path.rpartition('/')[2]}"
    signature = await platform.keyring.sign(signed)
    return f"{base_url.rstrip('/')}/artifacts/{signature}/{quote(signed)}", datetime.fromtimestamp(expires, UTC)


async def follow(platform: Platform, signature: str, signed: str) -> bytes:
    if await platform.keyring.has_signed(signed, signature):
        agent_id, checksum, expires, _ = signed.split("/")
        data = await platform.blobs.get(f"{folder(agent_id)}/{checksum}")
        if data is not None and not 0 < int(expires) < time.time():
            return data
    raise NotFoundError(
        "artifact_not_found", "This link is wrong or has expired. `overnight artifacts` makes new ones."
    )


async def evidence(job: Job) -> str:
    """Markdown for the pull request."""
    found = await job.platform.database.read(lambda session: of_agent(session, job.agent.id))
    if not found:
        return ""
    lines = ["**Evidence from the agent** (the platform has not checked it)"]
    base_url = job.settings.public_url
    for artifact in sorted(found, key=lambda each: each.run_id != job.run.id)[:_MOST_SHOWN]:
        name = inline_code(artifact.path.removeprefix("artifacts/"))
        if not base_url:
            lines.append(name)
            continue
        url = (await link(job.platform, base_url, artifact, None))[0]
        lines.append(f"{name}\n![Screenshot]({url})" if media_type(artifact.path) else f"{name}: [download]({url})")
    if not base_url or len(found) > _MOST_SHOWN:
        lines.append(f"To get them all: {inline_code(f'overnight artifacts {job.agent.id} --save .')}")
    return "\n\n".join(lines)


def media_type(path: str) -> str | None:
    """Only for pictures that can run no script."""
    return IMAGE_TYPES.get(f".{path.rpartition('.')[2].lower()}")
