"""What a path says about its file: its language, its kind, and whether it stays out."""

import re
from enum import StrEnum
from functools import lru_cache

from overnight.index.grammars import FOR_CHUNKING

_OTHER_CODE = re.compile(r"vue|svelte|astro|sql|erl|clj[sc]?|f9\d|nix|ps1|vim|el|rkt|scm|nim|cr|fs|vb|graphql")


class FileKind(StrEnum):
    SOURCE = "source"
    TEST = "test"
    PROSE = "prose"
    EXAMPLE = "example"
    LEGACY = "legacy"
    DERIVED = "derived"
    """Vendored, generated, translated, or declarations of what is defined elsewhere."""
    DATA = "data"


_KINDS = {
    FileKind.TEST: r"/_*(tests?|specs?|e2e|fixtures?|testdata|mocks?|snapshots)_*/|/[^/]+[._-]tests?_*/"
    r"|/test[_-][^/]*$|[._-](tests?|spec)\.\w+$|/(conftest|tests)\.\w+$|(?-i:[a-z](Tests?|Spec)\.\w+$)",
    FileKind.DERIVED: r"/_?(vendor(ed)?|third[_-]?party|node_modules|dist|generated|locales?|[^/]+\.egg-info)/"
    r"|(\.d\.[cm]?ts|\.pyi|_pb2\.py|\.pb\.\w+|[._]generated\.\w+|\.pot?)$",
    FileKind.PROSE: r"\.(md|mdx|markdown|rst|txt|adoc|org|tex|ipynb)$|/(?-i:[A-Z][A-Z_.-]+)$",
    FileKind.EXAMPLE: r"/_*(examples?|samples?|demos?|bench(marks?|es)?|docs?(_src)?|tutorials?)_*/",
    FileKind.LEGACY: r"/_*(deprecated|legacy|compat|obsolete)_*[/.]",
}
_KIND_PATTERNS = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in _KINDS.items()}

_SECRET = re.compile(
    r"/(\.env([._-](?!(example|sample|template|dist)$)[^/]*)?|[^/]+\.env|\.envrc|[._]netrc|\.(npmrc|pypirc|pgpass|htpasswd)"
    r"|\.git-credentials|\.dockercfg|kubeconfig|id_(rsa|dsa|ecdsa|ed25519)|credentials"
    r"|([^/]{0,100}[._-])?(secrets?|credentials|service[_-]?account)([._-][^/]*)?\.(json|ya?ml|toml|ini|txt|properties)"
    r"|[^/]+\.(pem|key|p12|pfx|jks|keystore|kdbx|ppk|tfvars|tfstate(\.backup)?))$"
    r"|/\.(ssh|aws|gnupg|kube)/|/\.docker/config\.json$",
    re.IGNORECASE,
)
_NOISE = re.compile(
    r"(\.(lock|lockb|map|min\.js|min\.css|svg|png|jpe?g|gif|ico|webp|pdf|woff2?|ttf|eot|mo|pyc|zip|gz|jar|so)"
    r"|/(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum))$",
    re.IGNORECASE,
)
_PACKAGE_FILES = frozenset({"__init__", "index", "mod"})
_REMEMBERED = 1 << 17


def _suffix(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[2].lower() if "." in name else ""


def grammar_of(path: str) -> str:
    """Empty for a file that is cut by its layout. That is enough for tests, and saves a third of all parsing."""
    return "" if kind_of(path) == FileKind.TEST else FOR_CHUNKING.get(_suffix(path), "")


@lru_cache(_REMEMBERED)
def kind_of(path: str) -> FileKind:
    if kind := next((kind for kind, pattern in _KIND_PATTERNS.items() if pattern.search(f"/{path}")), None):
        return kind
    return FileKind.SOURCE if _suffix(path) in FOR_CHUNKING or _OTHER_CODE.fullmatch(_suffix(path)) else FileKind.DATA


@lru_cache(_REMEMBERED)
def is_wanted(path: str) -> bool:
    return not (_SECRET.search(f"/{path}") or _NOISE.search(f"/{path}"))


def module_of(path: str) -> list[str]:
    """The names by which code refers to the file: `a/b/__init__.py` and `a/b.py` are both `a`, `b`."""
    *folders, name = path.split("/")
    stem = name.rpartition(".")[0] or name
    return folders if folders and stem in _PACKAGE_FILES else [*folders, stem]
