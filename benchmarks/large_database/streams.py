"""Many streams at once: each stays open for a while, and then gets an event that another process has stored."""

import asyncio
import statistics
import time
import uuid
from contextlib import closing
from functools import partial

from overnight.runs.feed import HEARTBEAT_SECONDS
from overnight.store.database import Database
from overnight.store.ledger import Transaction
from overnight.store.redis_bus import RedisBus

_PATIENCE = 60
_CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND client_port IN ({})"


async def hold(side):
    runs = side.ask("SELECT id, latest_run_id, last_event FROM agent WHERE agent.group = 'working'")
    memory, word = side.server.memory_info().rss, uuid.uuid4().hex
    began = time.monotonic()
    streams = await asyncio.gather(*(_open(side.clients["admin"], *run) for run in runs))
    print(f"{len(streams)} streams opened at once in {time.monotonic() - began:.1f} s")

    began, used = time.monotonic(), sum(side.server.cpu_times()[:2])
    # The second follows the server's check that the key is still good.
    for _ in range(2):
        beats = await asyncio.gather(*(_arrival(reader, "event: heartbeat") for reader, _ in streams))
    share = (sum(side.server.cpu_times()[:2]) - used) / (time.monotonic() - began)
    print(f"open after {2 * HEARTBEAT_SECONDS} s: {sum(map(bool, beats))}, using {share:.0%} of a core")

    arrivals = asyncio.gather(*(_arrival(reader, word) for reader, _ in streams))
    stored = await _tell(side, [run_id for _, run_id, _ in runs], word)
    delays = sorted(1000 * (came - sent) for came, sent in zip(await arrivals, stored, strict=True) if came)
    print(f"got an event: {len(delays)}, of those stored in {stored[-1] - stored[0]:.1f} s")
    print(f"delay: median {statistics.median(delays):.0f} ms, longest {delays[-1]:.0f} ms")
    ports = ", ".join(str(each.laddr.port) for each in side.server.net_connections())
    print(f"the server's database connections: {side.ask(_CONNECTIONS.format(ports))[0][0]}")
    print(f"its memory: {memory / 2**20:.0f} MB before, {side.server.memory_info().rss / 2**20:.0f} MB with them")
    for _, writer in streams:
        writer.close()


async def _open(client, agent_id, run_id, after):
    """Over a bare socket, because a client's pool of 500 would take more of the machine than the server does."""
    reader, writer = await asyncio.open_connection(client.base_url.host, client.base_url.port)
    lines = [
        f"GET /v1/agents/{agent_id}/runs/{run_id}/stream HTTP/1.1",
        f"Host: {client.base_url.netloc.decode()}",
        f"Authorization: {client.headers['Authorization']}",
        f"Last-Event-ID: {after}",
    ]
    writer.write("\r\n".join([*lines, "", ""]).encode())
    assert await _arrival(reader, "event: status")
    return reader, writer


async def _arrival(reader, words):
    """When they came, or None."""
    try:
        await asyncio.wait_for(reader.readuntil(words.encode()), _PATIENCE)
    except (OSError, asyncio.IncompleteReadError):
        return None
    return time.monotonic()


async def _tell(side, run_ids, word):
    """As a worker does, one transaction after another. Returns when each began, so a delay includes the commit."""

    def emit(session, run_id):
        Transaction.on(session, run_id).emit("progress", text=word)

    bus, stored = RedisBus(side.redis_url), []
    carrying = asyncio.create_task(bus.run())
    with closing(Database(side.url, bus)) as database, bus.listen("connected") as listener:
        await listener.wait(_PATIENCE)
        for run_id in run_ids:
            stored.append(time.monotonic())
            await database.write(partial(emit, run_id=run_id))
        # The last notification is still to be sent.
        await asyncio.sleep(1)
    carrying.cancel()
    return stored
