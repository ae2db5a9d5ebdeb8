"""Who a forge's user is to us, and whether they may start work."""

from overnight.forge.base import Forge
from overnight.forge.types import Person
from overnight.runs.platform import Platform
from overnight.states import Role
from overnight.store.tables import Member
from overnight.team import members
from overnight.threads.visit import Visit


async def objection(visit: Visit, person: Person) -> str | None:
    return await objection_on(visit.platform, visit.forge, person)


async def objection_on(platform: Platform, forge: Forge, person: Person) -> str | None:
    if await forge.access(person.login) != "write":
        return f"{person.login} may not write to the repository."
    if (member := await _member(platform, forge, person)) and not (
        members.is_active(member) and member.role.includes(Role.MEMBER)
    ):
        return f"{person.login} is a viewer in Overnight, or is disabled."
    return None


async def name_of(visit: Visit, person: Person) -> str:
    """So that one budget holds a person, wherever they ask."""
    member = await _member(visit.platform, visit.forge, person)
    return member.name if member else f"{visit.forge.name}:{person.login}".lower()


async def _member(platform: Platform, forge: Forge, person: Person) -> Member | None:
    return await platform.database.read(lambda s: members.on_forge(s, forge.name.lower(), forge.site, person))
