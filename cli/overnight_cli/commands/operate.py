"""Commands about the installation."""

import os
from contextlib import ExitStack
from typing import Annotated
from urllib.parse import quote

import typer

from overnight.errors import InputError
from overnight_cli.commands.options import AsJson
from overnight_cli.terminal import note, say, say_json, waiting


def up(
    port: Annotated[int, typer.Option(min=0, max=65535, show_default="a free one")] = 0,
    host: Annotated[str, typer.Option(help="Other machines need a TLS proxy in front.")] = "127.0.0.1",
    metrics_port: Annotated[int | None, typer.Option(min=1, max=65535, help="Serve /metrics there.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run the whole stack in the foreground."""
    import asyncio

    from overnight.settings import load
    from overnight_cli.stack.home import Home, State

    settings = load()
    home = Home(settings.home)
    with home.lease():
        lock = home.elect()
    if not lock:
        other = home.state()
        where = f" (process {other.pid}, {other.url})" if other and other.url else ""
        raise InputError(
            "stack_running", f"Overnight is already running in {home.folder}{where}. Stop it, or set OVERNIGHT_HOME."
        )

    with lock, ExitStack() as starting:
        show = starting.enter_context(waiting())
        show(State.progress)
        from overnight_cli.stack.supervisor import Supervisor

        def on_change(state: State) -> None:
            if not state.ready:
                return show(state.progress)
            starting.close()
            note(f"Overnight is ready at {state.url}\nSign in, once, with {supervisor.login_link}")
            note(f"`overnight login` makes another link. An API key is in {home.key_file}\nCtrl-C stops it.")
            return say_json({"url": state.url, "apiKeyFile": str(home.key_file)}) if as_json else None

        supervisor = Supervisor(settings, home, State(os.getpid(), exits_when_idle=False), on_change)
        asyncio.run(supervisor.serve(host, port, metrics_port))


def doctor(
    offline: Annotated[bool, typer.Option("--offline", help="Ask no model, forge or identity provider.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check everything that a run needs, and name each fix."""
    import asyncio

    from overnight_cli.diagnosis import Finding, diagnose

    findings: list[Finding] = []

    async def look() -> None:
        async for found in diagnose(ask_model=not offline):
            findings.append(found)
            if not as_json:
                say(f"{'✓' if found.ok else '✗'} {found.name:<9} {found.detail}", None if found.ok else "red")

    asyncio.run(look())
    healthy = all(finding.ok for finding in findings)
    if as_json:
        say_json({"ok": healthy, "checks": [vars(finding) for finding in findings]})
    raise SystemExit(0 if healthy else 2)


def allow(
    host: Annotated[str | None, typer.Argument(help="A name, `*.example.com` or `host:port`. None: list them.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the host off the list.")] = False,
    as_json: AsJson = False,
) -> None:
    """Let sandboxes reach a host, from now on."""
    from overnight_cli.client import connected

    with connected() as client:
        if host and remove:
            client.json("DELETE", f"/hosts/{quote(host, safe='')}")
        elif host is not None:
            client.json("POST", "/hosts", {"host": host})
        listed = client.json("GET", "/hosts")
    if as_json:
        return say_json(listed)
    return say("Allowed hosts: " + (", ".join(item["host"] for item in listed["items"]) or "none"))
