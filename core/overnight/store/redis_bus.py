"""The bus across processes. Redis only hurries listeners: while it is down they read SQL every second instead."""

import asyncio
import uuid
from contextlib import suppress
from typing import NoReturn

import structlog
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from overnight.errors import InputError
from overnight.store.bus import Bus

POLL_SECONDS = 1
_SILENCE_SECONDS = 5

log = structlog.get_logger(__name__)


class RedisBus(Bus):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url
        self._id = uuid.uuid4().hex
        self._unsent: set[str] = set()
        self._has_unsent = asyncio.Event()
        self._redis: Redis | None = None
        self.is_connected = False

    async def count(self, name: str) -> int:
        own = await super().count(name)
        if self.is_connected and self._redis:
            key = f"overnight:rate:{self._minute}:{name}"
            with suppress(RedisError, OSError):
                async with asyncio.timeout(POLL_SECONDS):
                    both = self._redis.pipeline()
                    both.incr(key)
                    both.expire(key, 120)
                    shared, _ = await both.execute()
                return max(int(shared), own)
        return own

    def notify(self, topic: str) -> None:
        super().notify(topic)
        if self.is_connected:
            self._unsent.add(topic)
            self._has_unsent.set()

    async def run(self) -> NoReturn:
        reported = False
        while True:
            try:
                await self._exchange()
            except (RedisError, OSError) as error:
                if self.is_connected or not reported:
                    log.warning("redis is unavailable; reading the database instead", error=str(error))
                reported, self.is_connected = True, False
            self._wake_all()
            await asyncio.sleep(POLL_SECONDS)

    async def check(self) -> str:
        """Returns where it is."""
        try:
            async with self._connect() as redis:
                await redis.publish(_channel(redis), self._id)
                return "{host}:{port}".format_map({"port": 6379} | redis.connection_pool.connection_kwargs)
        except (RedisError, OSError, ValueError) as error:
            message = f"Redis cannot be used: {str(error).rstrip('.')}. Check OVERNIGHT_REDIS_URL."
            raise InputError("redis_unusable", message) from None

    async def _exchange(self) -> None:
        async with self._connect() as redis, redis.pubsub() as subscription:
            self._redis = redis
            await subscription.subscribe(_channel(redis))
            sending = asyncio.create_task(self._send(redis))
            try:
                # Our own messages come back too, so silence means that the connection is dead.
                while message := await subscription.get_message(timeout=3 * _SILENCE_SECONDS):
                    if sending.done():
                        sending.result()
                    if message["type"] == "subscribe":
                        self.is_connected = True
                        self._wake_all()
                    elif message["type"] == "message":
                        sender, *topics = message["data"].decode(errors="replace").split(" ")
                        for topic in topics if sender != self._id else ():
                            super().notify(topic)
            finally:
                sending.cancel()
                await asyncio.gather(sending, return_exceptions=True)
        raise TimeoutError("it has gone silent")

    async def _send(self, redis: Redis) -> NoReturn:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SILENCE_SECONDS):
                    await self._has_unsent.wait()
            self._has_unsent.clear()
            topics, self._unsent = self._unsent, set()
            await redis.publish(_channel(redis), " ".join([self._id, *topics]))

    def _wake_all(self) -> None:
        for topic in self._listeners:
            super().notify(topic)

    def _connect(self) -> Redis:
        # Reconnecting behind our back would hide that messages were missed.
        seconds = _SILENCE_SECONDS
        redis: Redis = Redis.from_url(
            self._url, socket_connect_timeout=seconds, socket_timeout=seconds, retry=Retry(NoBackoff(), 0)
        )
        return redis


def _channel(redis: Redis) -> str:
    """Channels ignore the database's number, by which installations share a server."""
    return f"overnight:{redis.connection_pool.connection_kwargs.get('db', 0)}"
