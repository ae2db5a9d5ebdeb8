"""One suite for the bus in a process and the bus through Redis, and what losing Redis does."""

import asyncio
import signal
import uuid
from types import SimpleNamespace

import pytest

from overnight.errors import InputError
from overnight.store import redis_bus
from overnight.store.bus import Bus
from overnight.store.redis_bus import RedisBus


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.fixture
async def join(redis):
    """Another process's bus."""
    tasks = []

    async def join_(url=redis.url):
        bus = RedisBus(url)
        tasks.append(asyncio.create_task(bus.run()))
        await until(lambda: bus.is_connected)
        return bus

    yield join_
    for task in tasks:
        task.cancel()
    assert all(isinstance(end, asyncio.CancelledError) for end in await asyncio.gather(*tasks, return_exceptions=True))


@pytest.fixture(params=["in process", "redis"])
async def ends(request, join):
    return (bus := Bus(), bus) if request.param == "in process" else (await join(), await join())


async def test_requests_are_counted_together_by_the_minute(ends, monkeypatch):
    clock, name = SimpleNamespace(time=lambda: 60), uuid.uuid4().hex
    monkeypatch.setattr("overnight.store.bus.time", clock)
    assert [await bus.count(name) for bus in (*ends, *ends)] == [1, 2, 3, 4]
    assert await ends[0].count(f"not {name}") == 1
    clock.time = lambda: 120
    assert [await bus.count(name) for bus in ends] == [1, 2]


async def test_every_listener_of_a_topic_is_told_and_no_other(ends):
    sender, receiver = ends
    with receiver.listen("a") as one, receiver.listen("a") as two, receiver.listen("b") as other:
        sender.notify("a")
        assert [await one.wait(60), await two.wait(60), await other.wait(0)] == [True, True, False]


async def test_news_between_two_waits_is_kept_once(ends):
    sender, receiver = ends
    with receiver.listen("a") as listener, receiver.listen("last") as last:
        for topic in ("a", "a", "last"):
            sender.notify(topic)
        await last.wait(60)
        assert [await listener.wait(60), await listener.wait(0)] == [True, False]


async def test_installations_that_share_a_server_do_not_wake_each_other(join, redis):
    sender, receiver, stranger = await join(), await join(), await join(redis.url.replace("/0", "/1"))
    with receiver.listen("a") as heard, stranger.listen("a") as unheard:
        sender.notify("a")
        assert [await heard.wait(60), await unheard.wait(0.2)] == [True, False]


async def test_listeners_poll_while_redis_is_down_and_hear_again_after(join, redis):
    sender, receiver = await join(), await join()
    with receiver.listen("a") as listener:
        redis.kill()
        assert [await listener.wait(60), await listener.wait(60)] == [True, True]
        redis.start()
        await until(lambda: sender.is_connected and receiver.is_connected)
        await listener.wait(0)
        sender.notify("a")
        assert await listener.wait(60)


async def test_a_redis_that_hangs_is_taken_for_down(join, redis, monkeypatch):
    monkeypatch.setattr(redis_bus, "_SILENCE_SECONDS", 0.3)
    bus = await join()
    with bus.listen("a") as listener:
        redis.process.send_signal(signal.SIGSTOP)
        assert (await listener.wait(60), bus.is_connected) == (True, False)


async def test_a_wrong_password_is_named_without_being_shown(redis):
    with pytest.raises(InputError, match="OVERNIGHT_REDIS_URL") as raised:
        await RedisBus(redis.url.replace("dummy-redis", "wrong")).check()
    assert "wrong-password" not in raised.value.message
