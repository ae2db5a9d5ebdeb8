"""Who looks after some files: by CODEOWNERS, and by who has changed them."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence

from pydantic_core import SchemaError, SchemaValidator, core_schema

from overnight import globs
from overnight.text import count, from_document, headline
from overnight.triage.types import Judgement
from overnight.workspace.git import git
from overnight.workspace.mirror import Mirror

_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS")
_MAX_RULES = 5000
_COMMITS = 100
_WORD = re.compile(r"(?:\\.|\S)+")
_OWNER = re.compile(r"@[\w.-]{1,100}(?:/[\w.-]{1,100})?|[^@\s]{1,100}@[^@\s]{1,100}")
_PRIVATE_ADDRESS = re.compile(r"(?:\d+\+)?([\w.-]{1,100})@(?:users\.)?noreply\..+")


async def find(
    mirror: Mirror, commit: str, paths: Sequence[str], own_address: str, *, is_gitea: bool
) -> Judgement[str] | None:
    """`@login`, `@org/team`, or a name or address where the login is not known."""
    if not paths:
        return None
    authors = await _authors(mirror, commit, paths, own_address)
    for place in _PLACES:
        if (data := await mirror.read(commit, place)) is None:
            continue
        if named := listed(from_document(data), paths, is_gitea=is_gitea):
            best = max(named, key=lambda owner: (named[owner], authors[owner.lower()]))
            reason = f"{place} names them for {named[best]} of {count(len(paths), 'likely file')}."
            return Judgement[str](value=best, reason=reason, confidence=round(named[best] / len(paths), 2))
        break
    for best, commits in authors.most_common(1):
        reason = f"They made {commits} of the last {count(authors.total(), 'commit')} to the likely files."
        # One commit of one says little.
        return Judgement[str](value=best, reason=reason, confidence=round(commits / (authors.total() + 2), 2))
    return None


def listed(codeowners: str, paths: Sequence[str], *, is_gitea: bool) -> Counter[str]:
    """How many of the paths each owns. On GitHub the last rule that matches counts, and on Gitea all do."""
    owners: dict[str, list[str]] = {}
    for line in codeowners.split("\n", _MAX_RULES)[:_MAX_RULES]:
        if not (words := _WORD.findall(re.sub(r"(?:^|\s)#.*", "", line))):
            continue
        expression = _expression(words[0]) if is_gitea else None
        for path in filter(expression or _pattern(words[0]), paths):
            # Later rules are the narrower ones, so their owners win a tie.
            owners[path] = list(filter(_OWNER.fullmatch, words[1:])) + owners.get(path, []) * bool(expression)
    return Counter(owner for each in owners.values() for owner in dict.fromkeys(each))


def _pattern(text: str) -> Callable[[str], bool]:
    spec = globs.matcher([text])
    # Unlike in .gitignore, `docs/*` leaves out what is in folders below.
    is_flat = text.endswith("/*") and "**" not in text and text != "/*"
    return lambda path: spec.match_file(path) and not (is_flat and path.count("/") > text.strip("/").count("/"))


def _expression(text: str) -> Callable[[str], bool] | None:
    """Gitea's rules are regular expressions. This engine, like its own, takes linear time."""
    pattern = re.sub(r"\\([\\ #])", r"\1", text.removeprefix("!"))
    try:
        validator = SchemaValidator(core_schema.str_schema(pattern=f"^(?:{pattern})$"))
    except SchemaError:
        return None
    return lambda path: validator.isinstance_python(path) != text.startswith("!")


async def _authors(mirror: Mirror, commit: str, paths: Sequence[str], own_address: str) -> Counter[str]:
    words = ("--literal-pathspecs", "log", f"-{_COMMITS}", "--no-merges", "--format=%aE %aN", commit, "--", *paths)
    authors = Counter[str]()
    for line in os.fsdecode(await git(mirror.folder, *words)).split("\n")[:-1]:
        address, _, name = line.partition(" ")
        if address != own_address and "[bot]" not in line:
            login = _PRIVATE_ADDRESS.fullmatch(address)
            authors[f"@{login[1].lower()}" if login else headline(name.lstrip("@ "), 100)] += 1
    return authors
