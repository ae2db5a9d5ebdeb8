"""docs/limits.md against the code."""

import importlib
import re
from pathlib import Path
from typing import get_args

from pydantic.fields import FieldInfo

PAGE = Path(__file__).parents[2] / "docs/limits.md"
UNITS = {"": 1, "KB": 1024, "MB": 1024**2, "GB": 1024**3, "hours": 3600}
PACKAGES = {"api": "overnight_api", "cli": "overnight_cli"}


def bound(value):
    """A number, or the most that a type or a field allows."""
    if isinstance(value, int | float):
        return value
    inner = [value.annotation, *value.metadata] if isinstance(value, FieldInfo) else get_args(value)
    stated = getattr(value, "max_length", None) or getattr(value, "le", None)
    return stated or min(filter(None, map(bound, inner)), default=None)


def constants(names):
    """`a.b.NAME` is in `overnight.a.b`, and a bare `NAME` in the same module as the one before."""
    module = None
    for name in names.split():
        path, constant, field = re.fullmatch(r"((?:[a-z_]+\.)*)(_?[A-Z]\w*)\.?(\w*)", name).groups()
        if path:
            first, *rest = path[:-1].split(".")
            module = importlib.import_module(".".join([PACKAGES.get(first, f"overnight.{first}"), *rest]))
        yield bound(getattr(module, constant).model_fields[field] if field else getattr(module, constant))


def test_each_number_in_the_table_is_the_one_that_the_code_uses():
    rows = [line.split("|")[1:-1] for line in PAGE.read_text().splitlines() if re.match(r"\| (?!\*\*|Input \|)", line)]
    stated, used = {}, {}
    for number, (subject, limit, outcome) in enumerate(rows):
        found = re.findall(r"\b(\d[\d,]*)(?: (KB|MB|GB|hours))?", limit)
        stated[number, subject] = [int(digits.replace(",", "")) * UNITS[unit] for digits, unit in found]
        used[number, subject] = list(constants(re.search("<!--(.+)-->", outcome)[1]))
    assert rows
    assert stated == used
