"""Arguments that several commands take."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value; progress goes to standard error.")]
Detach = Annotated[bool, typer.Option("--detach", "-d", help="Return at once; the run goes on.")]
RunId = Annotated[str, typer.Argument(metavar="ID", help="The start of a run's id, or of its agent's.")]
RunOrLatest = Annotated[str | None, typer.Argument(metavar="[ID]", help="The start of an id. Default: the latest run.")]
MaxSteps = Annotated[int | None, typer.Option(min=1, help="Pause after this many model replies.")]
MaxCost = Annotated[float | None, typer.Option(metavar="USD", help="Pause before spending more than this.")]
MaxTokens = Annotated[int | None, typer.Option(min=1, help="Pause before using more tokens than this.")]


def limits(steps: int | None, cost: float | None, tokens: int | None) -> dict[str, float | None]:
    return {"maxSteps": steps, "maxCostUsd": cost, "maxTokens": tokens}
