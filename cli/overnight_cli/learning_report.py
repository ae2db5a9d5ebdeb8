"""What is learned, as lines for a person."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from overnight.text import count, headline
from overnight_cli.terminal import note, say, say_items, say_json, say_table

if TYPE_CHECKING:
    from overnight_cli.client import Json

_NOT_OPTED_IN = "No repository has opted in, or none by that address. `overnight learn on --repo PATH|URL` does that."
_HABITS = ("asked", "empty", "broken", "flagged", "unproven")
_MOST_SOURCES = 5


def cycles(items: Sequence["Json"], *, as_json: bool) -> None:
    write, skipped = note if as_json else say, all(each["skipped"] for each in items)
    reason = "There is too little data to change anything." if items else _NOT_OPTED_IN
    is_fine = not any("problem" in each for each in items)
    if as_json:
        say_json({"skipped": skipped} | ({"reason": reason} if skipped and is_fine else {}) | {"cycles": items})
    for each in items:
        write(each["repository"], "bold")
        write("\n".join(f"  {line}" for line in _account(each)))
    if skipped and is_fine:
        write(f"Skipped. {reason}")


def learners(items: Sequence["Json"], *, as_json: bool) -> None:
    if as_json or not items:
        return say_items(items, (), (), _NOT_OPTED_IN, as_json=as_json)
    for each in items:
        say(f"{each['repository']}: {'learning' if each['enabled'] else 'off'}; the last 30 days", "bold")
        counts = ("version", "shown", "held", "accepted", "rejected")
        rows = [(row["skill"], *(str(row[name]) for name in counts), _reward(row)) for row in each["speaking"]]
        say_table(("SPEAKING OF", *map(str.upper, counts), "REWARD"), rows)
        rows = [
            (
                *(
                    row["trade"],
                    row["model"],
                    str(row["version"]),
                    str(row.get("adapter", "-")),
                    str(row["agents"]),
                    _reward(row),
                ),
                *(f"{row[habit]:.0%}" for habit in _HABITS),
            )
            for row in each["conduct"]
        ]
        if rows:
            say()
            say_table(("TRADE", "MODEL", "RULES", "WEIGHTS", "AGENTS", "REWARD", *map(str.upper, _HABITS)), rows)
        if latest := each.get("latestCycle"):
            say("\n  ".join([f"\nThe cycle of {latest['createdAt'][:16].replace('T', ' ')} UTC:", *_account(latest)]))
    return None


def versions(items: Sequence["Json"], *, as_json: bool) -> None:
    rows = [
        (
            *(each["id"], each["repository"], f"{each['skill']} {each['number']}", each["state"]),
            ", ".join(map(_gate, each["gates"])),
        )
        for each in items
    ]
    say_items(items, ("ID", "REPOSITORY", "VERSION", "STATE", "GATES"), rows, "There is no version.", as_json=as_json)


def decisions(items: Sequence["Json"], *, as_json: bool) -> None:
    rows = [
        (
            *(each["id"][:17], each["skill"], str(each.get("version", "-")), f"{each['probability']:.0%}"),
            *("held" if each["held"] else each.get("signal", "shown"), _reward(each), each["title"]),
        )
        for each in items
    ]
    heading = ("ID", "OF", "VERSION", "SPEAKS", "SIGNAL", "REWARD", "TITLE")
    say_items(items, heading, rows, "There is no such decision.", as_json=as_json)


def episodes(items: Sequence["Json"], *, as_json: bool) -> None:
    rows = [
        (each["id"][:11], each["trade"], _reward(each), ", ".join(each["signals"]), headline(each["name"], 80))
        for each in items
    ]
    empty = "There are no rewards yet. `overnight learn run` works them out."
    say_items(items, ("AGENT", "TRADE", "REWARD", "SIGNALS", "NAME"), rows, empty, as_json=as_json)


def rollouts(items: Sequence["Json"], *, as_json: bool) -> None:
    rows = [
        (
            *(each["id"][:11], each["batch"], each.get("signal", "working"), _reward(each)),
            headline(each.get("problem") or each["name"], 100),
        )
        for each in items
    ]
    empty = "There are no rollouts. A cycle makes them where OVERNIGHT_WEIGHTS_BASE is set."
    say_items(items, ("AGENT", "BATCH", "SIGNAL", "REWARD", "TASK"), rows, empty, as_json=as_json)


def rules(items: Sequence["Json"], *, as_json: bool) -> None:
    if as_json or not items:
        return say_items(items, (), (), "No rule has been learned.", as_json=as_json)
    for each in items:
        used = f"held in {each['acceptanceRate']:.0%} of {count(each['uses'], 'use')}" if each["uses"] else "no use yet"
        say(f"{each['id']}  {each['text']}", "bold")
        place = "/".join(filter(None, (each["repository"], each["folder"])))
        say(f"  {place}; {each['state']}; {used}. {each.get('retired', '')}".rstrip())
        for source in each["sources"][-_MOST_SOURCES:]:
            say(f"  {source.get('url', source['path'])}  {headline(source['text'], 100)}", "dim")
    return None


def _account(cycle: "Json") -> list[str]:
    return [
        *cycle["notes"],
        *filter(None, [cycle.get("waitingFor")]),
        *([f"It failed. {cycle['problem']}"] if "problem" in cycle else []),
    ]


def _reward(row: "Json") -> str:
    return f"{row['reward']:+.2f}" if "reward" in row else "-"


def _gate(gate: "Json") -> str:
    return f"{gate['name']} {gate['candidate']:.2f} against {gate['incumbent']:.2f}" + " FAILED" * (not gate["passed"])
