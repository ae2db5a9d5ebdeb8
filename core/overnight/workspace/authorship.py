"""Who the platform's commits are by, and the key that proves it."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from overnight import programs
from overnight.settings import Settings

SSH_KEYGEN = programs.Program("ssh-keygen", "openssh")


@dataclass(frozen=True)
class Author:
    name: str = "Overnight"
    email: str = "overnight@localhost"
    signing: tuple[str, ...] = field(default=(), repr=False)
    """Options for git."""

    @property
    def environ(self) -> dict[str, str]:
        fields = (("NAME", self.name), ("EMAIL", self.email))
        return {f"GIT_{role}_{name}": value for role in ("AUTHOR", "COMMITTER") for name, value in fields}


@asynccontextmanager
async def author(settings: Settings) -> AsyncIterator[Author]:
    if not settings.signing_key:
        yield Author(settings.commit_name, settings.commit_email)
        return
    program = await programs.provide(SSH_KEYGEN, settings.cache)
    # ssh-keygen takes only a file, and only one that no one else can read.
    with tempfile.TemporaryDirectory(dir=settings.home) as scratch:
        key = Path(scratch, "key")
        with os.fdopen(os.open(key, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.write(settings.signing_key.get_secret_value())
        options = ("gpg.format=ssh", f"gpg.ssh.program={program}", f"user.signingKey={key}")
        yield Author(settings.commit_name, settings.commit_email, tuple(w for each in options for w in ("-c", each)))
