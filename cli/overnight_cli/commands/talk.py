"""Commands for talking to an agent."""

from typing import Annotated

import typer

from overnight_cli.commands.options import AsJson, Detach, Images, Mcp, RunId, prompt_of, servers_of, text_of
from overnight_cli.commands.start import act


def tell(
    run_id: RunId,
    message: Annotated[str, typer.Argument(help="`-` reads it from standard input.")],
    plan: Annotated[bool, typer.Option("--plan", help="For a follow-up: wait for a plan to be approved.")] = False,
    model: Annotated[str | None, typer.Option(help="For a follow-up: go on with another model.")] = None,
    image: Images = None,
    mcp: Mcp = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Steer a run, answer its question, or follow it up once it has ended."""
    from overnight_cli.client import Json, connected, path_of
    from overnight_cli.following import start_and_follow, until_it_rests
    from overnight_cli.terminal import note

    text = text_of(message, "message", 'overnight tell ID "Use the other API"')
    body: Json = {"prompt": prompt_of(text, image), **servers_of(mcp)}
    if plan or model or mcp:
        body |= {"mode": "plan" if plan else "agent", "model": {"id": model} if model else None}
    else:
        body["delivery"] = "steer"
    with connected(for_work=True) as client:
        agent = f"/agents/{client.find_run(run_id)['agentId']}"

        def latest() -> Json:
            return next(client.pages(f"{agent}/runs", 1))

        def start() -> tuple[Json, str]:
            before = latest()
            sent = client.once(f"{agent}/runs", body)
            if sent.keys() == {"delivery"}:
                note("The run is ending, so the message starts a follow-up.", "dim")
                until_it_rests(client, client.json("GET", path_of(before)), before["lastEventId"], lambda _: None)
            return latest(), before["lastEventId"]

        start_and_follow(client, start, detach=detach, as_json=as_json)


def approve(run_id: RunId, detach: Detach = False, as_json: AsJson = False) -> None:
    """Let a run carry its plan out. To ask for another plan, use `tell`."""
    act(run_id, "approve", None, detach=detach, as_json=as_json)
