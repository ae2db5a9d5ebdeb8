"""Writing a recipe down as `.overnight.toml`."""

import json
from collections.abc import Sequence

from overnight.workspace.recipe import Recipe


def as_toml(recipe: Recipe) -> str:
    parts = [
        f"image = {_string(recipe.image)}\n" if recipe.image else "",
        _list("setup", recipe.setup, "Run once, with the internet open. The result is reused."),
        _list("setup_inputs", recipe.setup_inputs, "Set-up runs again when one of these files changes."),
        _list("checks", [check.command for check in recipe.checks], "A change is verified when these pass."),
        _list("hosts", recipe.hosts or None, "What the agent may reach, besides the hosts that set-up used."),
    ]
    if recipe.env:
        parts.append("[env]\n" + "".join(f"{name} = {_string(value)}\n" for name, value in recipe.env.items()))
    # The other kinds are still read from the other tool's file.
    for service in (each for each in recipe.services if each.kind == "service"):
        ready = f"ready = {_string(service.ready)}\n" if service.ready else ""
        parts.append(f"[services.{service.name}]\ncommand = {_string(service.command)}\n{ready}")
    return "\n".join(filter(None, parts))


def _list(key: str, items: Sequence[str] | None, comment: str) -> str:
    if items is None:
        return ""
    line = f"{key} = [{', '.join(map(_string, items))}]"
    if len(line) > 100 or "\n" in line:
        line = f"{key} = [\n" + "".join(f"    {_string(item)},\n" for item in items) + "]"
    return f"# {comment}\n{line}\n"


def _string(text: str) -> str:
    """A script stays readable. Anything else is escaped as in JSON, which TOML accepts but for DEL."""
    if ("\n" in text or '"' in text) and text.replace("\n", "").isprintable() and "'''" not in text:
        return f"'''\n{text}'''" if "\n" in text or "'" in text else f"'{text}'"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
