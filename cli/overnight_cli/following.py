"""Watching a run until it ends or pauses."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from overnight.errors import InputError
from overnight.states import RESTING
from overnight_cli import report
from overnight_cli.client import Client, Event, Json, path_of
from overnight_cli.terminal import note
from overnight_cli.timeline import Timeline


def until_it_rests(client: Client, run: Json, after: str | None, on_event: Callable[[Event], None]) -> Json:
    """Returns the run once it is done, paused or waiting."""
    client.be_patient()
    for event in client.events(run, after=after):
        after = event.id or after
        on_event(event)
        # A pause in the log may be long over, so the record decides.
        may_rest = event.type == "status" or event.data.get("phase") in RESTING
        if may_rest and client.json("GET", path_of(run))["phase"] in RESTING:
            for rest in client.events(run, after=after, follow=False):
                on_event(rest)
            break
    return client.json("GET", path_of(run))


def start_and_follow(
    client: Client, start: Callable[[], tuple[Json, str | None]], *, detach: bool, as_json: bool
) -> NoReturn:
    """`start` sets a run going, and returns it with the event to follow it from. Ctrl-C pauses it."""
    timeline = Timeline(note)
    with interrupts_held() as interrupted:
        run, after = start()
    try:
        if interrupted:
            raise KeyboardInterrupt
        if detach:
            for event in client.events(run, after=after, follow=False):
                if event.type == "notice":
                    timeline.show(event)
            report.show(client.json("GET", path_of(run)), as_json=as_json)
            raise SystemExit(0)
        note(f"{report.short_id(run)} on {run['model']['id']}. Ctrl-C pauses it.", "dim")
        run = until_it_rests(client, run, after, timeline.show)
    except KeyboardInterrupt:
        timeline.end()
        note("\nPausing…")
        run = stop(client, run, "pause")
    timeline.end()
    report.show(run, as_json=as_json)
    raise SystemExit(report.exit_status(run))


def stop(client: Client, run: Json, how: str) -> Json:
    """Pause or cancel, and wait until that has happened. A run that has just ended is no error for a pause."""
    try:
        client.json("POST", f"{path_of(run)}/{how}")
    except InputError as error:
        if error.code != "run_not_pausable":
            raise
    run = client.json("GET", path_of(run))
    return until_it_rests(client, run, run["lastEventId"], lambda _: None)


@contextmanager
def interrupts_held() -> Iterator[list[int]]:
    """If we left now, the server would still start the run, unwatched. A second Ctrl-C does leave."""
    received: list[int] = []

    def hold(number: int, _: object) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        note("\nThe run will be paused as soon as the server has taken it.")

    signal.signal(signal.SIGINT, hold)
    try:
        yield received
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
