import pytest
from pydantic import SecretStr

from overnight.errors import InputError, UnavailableError
from overnight.runs.platform import connected, migrate
from overnight.store.tables import Stored

OLD, NEW = "dummy-old-key-" + "o" * 20, "dummy-new-key-" + "n" * 20
REPOSITORY = "example.com/team/project"


@pytest.fixture(params=["sqlite", "postgresql"])
def with_key(request, settings):
    settings.home.mkdir()
    url = SecretStr(request.getfixturevalue("database_url")) if request.param == "postgresql" else None
    update = {"database_url": url}
    return lambda key: connected(
        settings.model_copy(update=update | {"secret_key": key and SecretStr(key)}), embedded=True
    )


async def fill(platform):
    await migrate(platform)
    await platform.blobs.put("a/blob", b"plain words")
    await platform.vault.put(REPOSITORY, "TOKEN", "dummy-token", setup_only=False, by="me")


@pytest.mark.parametrize("old", [OLD, None], ids=["given", "the home's own"])
async def test_after_a_rotation_the_new_key_alone_opens_everything_and_the_old_nothing(with_key, settings, old):
    async with with_key(old) as platform:
        await fill(platform)
    async with with_key(f"{NEW},{OLD}") as platform:
        assert await migrate(platform) == 1
    old = old or (settings.home / "secret-key").read_text()
    (settings.home / "secret-key").unlink(missing_ok=True)

    async with with_key(NEW) as platform:
        assert await migrate(platform) == 0
        assert await platform.blobs.get("a/blob") == b"plain words"
        assert (await platform.vault.of(REPOSITORY)).everywhere == {"TOKEN": "dummy-token"}
    async with with_key(old) as platform:
        with pytest.raises(InputError, match="OVERNIGHT_SECRET_KEY does not open"):
            await migrate(platform)


async def test_a_rotation_moves_the_keys_of_other_services_too(with_key):
    async with with_key(OLD) as platform:
        await migrate(platform)
        row = Stored(name="any", sealed=await platform.keyring.seal(b"dummy-key", "any"))
        await platform.database.write(lambda session: session.add(row))
    async with with_key(f"{NEW},{OLD}") as platform:
        assert [await migrate(platform), await migrate(platform)] == [1, 0]
        sealed = await platform.database.read(lambda session: session.get(Stored, "any").sealed)
        assert await platform.keyring.unseal(sealed, "any") == b"dummy-key"


async def test_a_process_with_only_the_old_key_waits_and_takes_nothing_for_damaged(with_key):
    async with with_key(OLD) as behind, with_key(f"{NEW},{OLD}") as ahead:
        await fill(behind)
        await ahead.blobs.put("a/later", b"later")
        await behind.blobs.put("a/meanwhile", b"meanwhile")
        assert await ahead.blobs.get("a/meanwhile") == b"meanwhile"
        with pytest.raises(UnavailableError, match="newest"):
            await behind.blobs.get("a/later")


async def test_a_lost_key_file_is_reported_and_not_replaced(with_key, settings):
    async with with_key(None) as platform:
        await fill(platform)
    assert (settings.home / "secret-key").stat().st_mode & 0o777 == 0o600
    (settings.home / "secret-key").unlink()
    async with with_key(None) as platform:
        with pytest.raises(InputError, match="secret-key does not open"):
            await migrate(platform)
    assert not (settings.home / "secret-key").exists()


async def test_a_blob_is_unreadable_at_rest_and_void_if_changed_or_moved(with_key):
    async with with_key(OLD) as platform:
        await fill(platform)
        sealed = await platform.blobs.raw.get("a/blob")
        assert b"plain" not in sealed
        await platform.blobs.raw.put("a/moved", sealed)
        assert await platform.blobs.get("a/moved") is None
        for changed in (sealed + b"x", sealed[:-1], b"", sealed[:3] + bytes([sealed[3] ^ 1]) + sealed[4:]):
            await platform.blobs.raw.put("a/blob", changed)
            assert await platform.blobs.get("a/blob") is None
