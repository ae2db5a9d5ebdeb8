"""The first message of a conversation: what the agent would otherwise spend its first steps finding out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from overnight.text import clip, storable
from overnight.workspace.recipe import Recipe

MAX_LISTED_NAMES = 60
_MAX_COMMAND_CHARACTERS = 400


@dataclass(frozen=True)
class Briefing:
    task: str
    paths: Collection[str]
    rules: str
    recipe: Recipe
    checks: Sequence[str]
    setup_problem: str | None

    def render(self) -> str:
        sections = {"repository": self._repository(), "repository_rules": self.rules, "task": self.task}
        return storable("\n\n".join(f"<{name}>\n{text}\n</{name}>" for name, text in sections.items() if text))

    def _repository(self) -> str:
        lines = [f"Top level: {_top_level(self.paths)}"]
        if self.setup_problem:
            lines.append(f"Our guess at a set-up failed, so you may have to install things:\n{self.setup_problem}")
        elif self.recipe.setup and self.recipe.setup_detected:
            lines.append("Its dependencies are already installed.")
        elif self.recipe.setup:
            lines.append(f"Set-up, already done:\n{_commands(self.recipe.setup)}")
        if self.checks:
            lines.append(f"Checks that the platform will run:\n{_commands(self.checks)}")
        else:
            lines.append("The platform knows no check for this repository, so test your change yourself.")
        return "\n".join(lines)


def _top_level(paths: Collection[str]) -> str:
    names = sorted({"".join(path.partition("/")[:2]) for path in paths}, key=lambda name: (name[-1] != "/", name))
    more = len(names) - MAX_LISTED_NAMES
    return ", ".join(names[:MAX_LISTED_NAMES]) + (f", and {more:,} more" if more > 0 else "") or "(no files)"


def _commands(commands: Sequence[str]) -> str:
    return "\n".join(f"$ {clip(command, _MAX_COMMAND_CHARACTERS)}" for command in commands)
