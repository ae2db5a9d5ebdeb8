"""From a key or a session's token to who is asking, and how far they reach."""

from dataclasses import dataclass

from sqlmodel import Session, update

from overnight.runs.platform import Platform
from overnight.states import Role
from overnight.store import keys
from overnight.store.tables import ApiKey, Member, SignIn, now
from overnight.team import credentials, members
from overnight.team.reach import Reach


@dataclass(frozen=True)
class Principal:
    name: str
    role: Role
    reach: Reach
    key: ApiKey | None = None
    session: SignIn | None = None

    @property
    def member(self) -> Member | None:
        return self.reach.member

    @property
    def via(self) -> str:
        return f"key {self.key.id}" if self.key else "browser"


async def by_key(platform: Platform, token: str) -> Principal | None:
    def read(session: Session) -> tuple[ApiKey | None, Member | None]:
        key = keys.find(session, token)
        return key, session.get(Member, key.member_id) if key and key.member_id else None

    key, member = await platform.database.read(read)
    if not key or (member and not members.is_active(member)):
        return None
    if not member:
        return Principal(key.name, Role.ADMIN, Reach(platform, None), key)
    if not key.used_at or now() - key.used_at > keys.USE_PRECISION:
        used = update(ApiKey).filter_by(id=key.id).values(used_at=now())
        await platform.database.write(lambda session: session.exec(used))
    role = key.role if member.role.includes(key.role) else member.role
    return Principal(member.name, role, Reach(platform, member, key.repositories), key)


async def by_session(platform: Platform, token: str) -> Principal | None:
    def read(session: Session) -> Principal | None:
        if not (found := credentials.find_session(session, token)):
            return None
        member = session.get_one(Member, found.member_id)
        return (
            Principal(member.name, member.role, Reach(platform, member), session=found)
            if members.is_active(member)
            else None
        )

    return await platform.database.read(read)
