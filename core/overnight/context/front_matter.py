"""The front matter of a rule file. It is not read as YAML, since `globs: *.py`, its usual form, is not YAML."""

import re

_BLOCK = re.compile(r"\s*---+[ \t]*\n(.*?)^[ \t]*---+[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"""([ \t]*)["']?([A-Za-z][\w-]*)["']?[ \t]*:(.*)""")
_KNOWN = {"description", "globs", "alwaysapply"}


def split(text: str) -> tuple[dict[str, list[str]], str]:
    """The lines of each field's value, by its name in lower case without `_` or `-`, and the text that follows."""
    block = _BLOCK.match(text)
    if block is None:
        return {}, text
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    depth = len(text)
    for line in block[1].split("\n"):
        if (field := _FIELD.fullmatch(line)) and len(field[1]) <= depth:
            depth, line = len(field[1]), field[3]
            values = fields.setdefault(re.sub("[_-]", "", field[2].lower()), [])
        if (value := line.strip()) and not re.fullmatch(r"#.*|[>|][+-]?|null|~", value):
            values.append(value)
    # Between two horizontal rules there may be prose, which must not be lost.
    return (fields, text[block.end() :]) if _KNOWN & fields.keys() else ({}, text)


def as_text(values: list[str]) -> str:
    text = " ".join(values)
    return text[1:-1] if text[:1] in ("'", '"') and text[0] == text[-1] else text


def as_flag(values: list[str]) -> bool:
    return bool(re.match(r"""["']?(true|yes|on)\b""", as_text(values), re.IGNORECASE))


def as_list(values: list[str]) -> list[str]:
    """From `a, b`, `["a", "b"]` or a line for each. A comma between braces belongs to its glob."""
    text = ",".join(re.sub(r"^- |\s#.*", "", value).strip() for value in values)
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    items = (item.strip(" \t\"'") for item in re.findall(r"(?:\{[^{}]*\}|[^,])+", text))
    return [item for item in items if item]
