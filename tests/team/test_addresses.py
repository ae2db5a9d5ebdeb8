"""Whose address a request counts as."""

import asyncio
import socket

import httpx2
import pytest
from starlette.responses import Response

from overnight_cli.stack import serving


@pytest.mark.parametrize(("trusted", "seen"), [("127.0.0.0/24", "192.0.2.7"), ("192.0.2.0/24", "127.0.0.1")])
async def test_only_a_listed_proxy_is_believed_on_a_listener_of_both_families(monkeypatch, trusted, seen):
    async def app(scope, receive, send):
        await Response(scope["client"][0])(scope, receive, send)

    monkeypatch.setenv("FORWARDED_ALLOW_IPS", trusted)
    both = {"family": socket.AF_INET6, "dualstack_ipv6": True} if socket.has_dualstack_ipv6() else {}
    with socket.create_server(("::ffff:127.0.0.1" if both else "127.0.0.1", 0), **both) as listener:
        server = asyncio.create_task(serving.serve_http(app, listener))
        async with httpx2.AsyncClient(headers={"X-Forwarded-For": "192.0.2.7"}, trust_env=False) as client:
            answer = await client.get(f"http://127.0.0.1:{listener.getsockname()[1]}")
        server.cancel()
        await asyncio.wait([server])

    assert answer.text == seen
