"""Commands for what is learned from use."""

import sys
import time
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from overnight_cli import learning_report as report
from overnight_cli.commands.options import AnyRepo, AsJson, Limit, Repo, address_of, only_in, text_of
from overnight_cli.ids import MOST_SEARCHED, pick
from overnight_cli.terminal import note, say, say_bytes, say_json, waiting

if TYPE_CHECKING:
    from overnight_cli.client import Json

learn = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Learn from what people merge, fix and dismiss.")

Id = Annotated[str, typer.Argument(metavar="ID", help="Its start is enough.")]


class Export(StrEnum):
    TRAJECTORIES = "trajectories"
    PREFERENCES = "preferences"


@learn.command()
def on(repo: Repo = ".", as_json: AsJson = False) -> None:
    """Opt a repository in."""
    learner = _ask("PUT", "/learning", {"repository": address_of(repo), "enabled": True})
    done = f"{learner['repository']} learns from now on. `overnight learn run` begins with up to 90 days of its past."
    return say_json(learner) if as_json else say(done)


@learn.command()
def off(repo: Repo = ".", as_json: AsJson = False) -> None:
    """Opt a repository out. What it has learned is kept, and not used."""
    learner = _ask("PUT", "/learning", {"repository": address_of(repo), "enabled": False})
    return say_json(learner) if as_json else say(f"{learner['repository']} does not learn, and holds nothing back.")


@learn.command()
def forget(repo: Repo, as_json: AsJson = False) -> None:
    """Opt a repository out, and delete all that it has learned, for good."""
    learner = _ask("DELETE", "/learning", params=only_in(repo))
    return say_json(learner) if as_json else say(f"Deleted what {learner['repository']} had learned.")


@learn.command()
def run(repo: AnyRepo = None, as_json: AsJson = False) -> None:
    """Run one cycle now, and wait for its end. With too little data it skips, and says so."""
    from overnight_cli.client import connected

    with connected() as client, waiting() as show:
        client.be_patient()
        begun, cycles = client.json("POST", "/learning/cycles", only_in(repo))["items"], []
        for cycle in begun:
            while cycle and "finishedAt" not in cycle:
                show(f"{cycle['repository']}: {cycle['stage']}. {cycle.get('waitingFor', '')}".rstrip(". "))
                time.sleep(0.2)
                listed = client.pages("/learning/cycles", 20, repository=cycle["repository"])
                # Someone may delete what was learned, and the cycle with it.
                cycle = next((each for each in listed if each["id"] == cycle["id"]), None)
            cycles += [cycle] * bool(cycle)
    report.cycles(cycles, as_json=as_json)
    raise SystemExit(3 * any("problem" in each for each in cycles))


@learn.command()
def status(repo: AnyRepo = None, as_json: AsJson = False) -> None:
    """Show the rewards, the signs of reward hacking, and the latest cycle."""
    from overnight_cli.client import connected

    with connected() as client:
        report.learners(list(client.pages("/learning", sys.maxsize, **only_in(repo))), as_json=as_json)


@learn.command()
def versions(repo: AnyRepo = None, limit: Limit = 20, as_json: AsJson = False) -> None:
    """List the versions, with their gates."""
    report.versions(_listed("versions", repo, limit), as_json=as_json)


@learn.command()
def promote(id: Id, as_json: AsJson = False) -> None:
    """Make a version live, whatever its gates say."""
    report.versions([_act("version", id, "POST", "/promote")], as_json=as_json)


@learn.command()
def rollback(id: Id, as_json: AsJson = False) -> None:
    """End a version's trial, or go back to the one that was live before it."""
    report.versions([_act("version", id, "POST", "/roll-back")], as_json=as_json)


@learn.command()
def decisions(
    repo: AnyRepo = None,
    held: Annotated[bool, typer.Option("--held", help="Only what is held back.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List what was shown or held back, with the version, probability and reward of each."""
    report.decisions(_listed("decisions", repo, limit, held=str(held)), as_json=as_json)


@learn.command()
def show(id: Id, as_json: AsJson = False) -> None:
    """Let out something that was held back."""
    report.decisions([_act("decision", id, "POST", "/show")], as_json=as_json)


@learn.command()
def rewards(repo: AnyRepo = None, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List agents with their rewards."""
    report.episodes(_listed("episodes", repo, limit), as_json=as_json)


@learn.command()
def rollouts(repo: AnyRepo = None, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List the tries at earlier tasks on which weights are trained and evaluated."""
    report.rollouts(_listed("rollouts", repo, limit), as_json=as_json)


@learn.command()
def rules(repo: AnyRepo = None, limit: Limit = 100, as_json: AsJson = False) -> None:
    """List the learned rules, with their sources."""
    report.rules(_listed("rules", repo, limit), as_json=as_json)


@learn.command()
def rule(
    id: Id,
    text: Annotated[str | None, typer.Option(help="Its new words. `-` reads standard input.")] = None,
    folder: Annotated[str | None, typer.Option(help='Where it holds. "" is everywhere.')] = None,
    retired: Annotated[bool | None, typer.Option("--retire/--restore")] = None,
    as_json: AsJson = False,
) -> None:
    """Edit, retire or restore a rule."""
    words = None if text is None else text_of(text, "rule", '--text "Log with structlog."')
    body = {"text": words, "folder": folder, "retired": retired}
    report.rules([_act("rule", id, "PATCH", "", body)], as_json=as_json)


@learn.command()
def export(
    what: Annotated[Export, typer.Argument(case_sensitive=False)], repo: Repo = ".", as_json: AsJson = False
) -> None:
    """Print trajectories or preference pairs as JSON Lines, scrubbed."""
    import json

    from overnight_cli.client import connected

    items, total = [], 0
    with connected() as client:
        for line in client.lines("/learning/export", what=what.value, **only_in(repo)):
            items.append(json.loads(line)) if as_json else say_bytes(f"{line}\n".encode())
            total += 1
    if as_json:
        say_json({"items": items})
    if not total:
        note(f"There are no {what} yet. `overnight learn run` works out the latest rewards.")


def _ask(method: str, path: str, body: "Json | None" = None, params: dict[str, str] | None = None) -> "Json":
    from overnight_cli.client import connected

    with connected() as client:
        return client.json(method, path, body, params=params)


def _listed(what: str, repo: str | None, limit: int, **filters: str) -> list["Json"]:
    from overnight_cli.client import connected

    with connected() as client:
        return list(client.pages(f"/learning/{what}", limit, **only_in(repo), **filters))


def _act(noun: str, given: str, method: str, action: str, body: "Json | None" = None) -> "Json":
    from overnight_cli.client import connected

    with connected() as client:
        found = pick(client.pages(f"/learning/{noun}s", MOST_SEARCHED), given, noun, f"learn {noun}s")
        return client.json(method, f"/learning/{noun}s/{found['id']}{action}", body)
