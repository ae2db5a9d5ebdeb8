"""Which repositories a person may use: those that an admin granted, and those that their forge account may write to."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import count

from sqlmodel import Session, select

from overnight.closing import closing
from overnight.errors import InputError, OvernightError, TransientError
from overnight.forge.hosts import sites
from overnight.runs.platform import Platform
from overnight.states import Role
from overnight.store import queries
from overnight.store.database import upsert
from overnight.store.tables import ForgeAccess, Member, now
from overnight.team import members
from overnight.workspace.location import locate

FRESH = timedelta(minutes=10)
DURING_AN_OUTAGE = timedelta(hours=1)
_AT_ONCE = 8
MOST_QUESTIONS = 100
"""To a forge, for one member in `FRESH`, about repositories that are merely listed."""
# No dot segments or escapes, with which git would read another repository out of an address than we do.
_SEGMENT = re.compile(r"(?!\.+$)[\w.~-]+", re.ASCII)


def pattern(text: str) -> str:
    """A grant in its normal form: a repository, `HOST/OWNER/*`, or `*` for all that are not folders."""
    text = text.strip()
    if text == "*":
        return text
    if text.endswith("/*") and not text.startswith("/"):
        return identity(text.removesuffix("*") + "any").removesuffix("any") + "*"
    if "*" in text:
        raise InputError("validation_error", "A grant is a repository, HOST/OWNER/* or *.")
    return identity(text)


def identity(text: str) -> str:
    """Of an address, or of what is an identity already."""
    is_bare = re.fullmatch(r"[\w.-]+(:\d{1,5})?/[^:\s]+", text.strip())
    return locate(f"https://{text.strip()}" if is_bare else text).identity


def matches(patterns: Iterable[str], repository: str) -> bool:
    host, *path = repository.split("/")
    is_plain = bool(host) and all(map(_SEGMENT.fullmatch, path))
    return any(
        each == repository or (is_plain and each.endswith("*") and repository.startswith(each[:-1]))
        for each in patterns
    )


@dataclass(frozen=True)
class Reach:
    platform: Platform
    member: Member | None
    """None for a key that the server was started with."""
    scope: Sequence[str] | None = None
    """A key's, which only narrows."""

    @property
    def is_whole(self) -> bool:
        return self.scope is None and (self.member is None or self.member.role == Role.ADMIN)

    async def has(self, repository: str) -> bool:
        return self.is_whole or bool(await self.among([repository]))

    async def used(self) -> set[str] | None:
        """Those that have had agents. None: no limit."""
        return None if self.is_whole else await self.among(await self.platform.database.read(queries.repositories))

    async def among(self, repositories: Iterable[str], *, sparingly: bool = False) -> set[str]:
        """`sparingly`: leaving some out is better than using up the forge's rate limit."""
        asked, member = {each for each in repositories if self.scope is None or matches(self.scope, each)}, self.member
        if member is None or member.role == Role.ADMIN:
            return asked
        granted = {each for each in asked if matches(member.repositories, each)}
        return granted | (
            await _writable(self.platform, member, asked - granted, sparingly) if asked - granted else set()
        )


async def _writable(platform: Platform, member: Member, repositories: set[str], sparingly: bool) -> set[str]:
    def read(session: Session) -> tuple[dict[str, tuple[str, str, int | None]], dict[str, ForgeAccess]]:
        accounts: dict[str, tuple[str, str, int | None]] = {}
        linked = members.github_account(session, member)
        for site in sites(platform.settings):
            prefix = pattern(f"{site.address}/*").removesuffix("*")
            if site.kind == "gitea" and member.gitea_login:
                accounts[prefix] = (site.address, member.gitea_login, None)
            elif linked and linked.login and linked.provider == site.address:
                accounts[prefix] = (site.address, linked.login, int(linked.subject))
        known = session.exec(select(ForgeAccess).filter_by(member_id=member.id)) if accounts else ()
        return accounts, {row.repository: row for row in known}

    accounts, known = await platform.database.read(read)
    room, asked = asyncio.Semaphore(_AT_ONCE), count(sum(now() - row.checked_at < FRESH for row in known.values()))

    async def may_write(repository: str) -> bool:
        if not (prefix := next((each for each in accounts if matches([f"{each}*"], repository)), None)):
            return False
        if (last := known.get(repository)) and now() - last.checked_at < FRESH:
            return last.may_write
        if sparingly and next(asked) >= MOST_QUESTIONS:
            return False
        address, login, user_id = accounts[prefix]
        try:
            async with room:
                answer = await _ask(platform, f"{address}/{repository.removeprefix(prefix)}", login, user_id)
        except TransientError:
            return bool(last and last.may_write and now() - last.checked_at < DURING_AN_OUTAGE)
        row = ForgeAccess(member_id=member.id, repository=repository, may_write=answer)
        await platform.database.write(lambda session: upsert(session, row))
        return answer

    ordered = sorted(repositories)
    return {each for each, yes in zip(ordered, await asyncio.gather(*map(may_write, ordered)), strict=True) if yes}


async def _ask(platform: Platform, url: str, login: str, user_id: int | None) -> bool:
    try:
        if not (forge := await platform.forges.open(url)):
            return False
        async with closing(forge):
            return await forge.access(login, user_id) == "write"
    except TransientError:
        raise
    except OvernightError:
        return False
