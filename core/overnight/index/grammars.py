"""Which tree-sitter grammar reads a file, by its suffix."""

_EXACT = {
    "bash": "sh bash",
    "c": "c",
    "cpp": "cc cpp cxx h hh hpp",
    "csharp": "cs",
    "dart": "dart",
    "elixir": "ex exs",
    "go": "go",
    "hcl": "hcl tf",
    "java": "java",
    "javascript": "js cjs mjs jsx",
    "kotlin": "kt kts",
    "lua": "lua",
    "php": "php",
    "python": "py pyi",
    "ruby": "rb",
    "rust": "rs",
    "scala": "scala",
    "swift": "swift",
    "tsx": "tsx",
    "typescript": "ts cts mts",
    "zig": "zig",
}
# Good enough to find definitions, but not trusted to say that a file is broken.
_ROUGH = {
    "bash": "zsh",
    "cpp": "cu cuh",
    "groovy": "groovy gradle",
    "haskell": "hs",
    "julia": "jl",
    "objc": "m mm",
    "ocaml": "ml",
    "perl": "pl pm",
    "proto": "proto",
    "python": "pyx bzl",
    "r": "r",
    "ruby": "rake",
    "solidity": "sol",
}
_DATA = {
    "css": "css",
    "json": "json ipynb",
    "jsonc": "jsonc",
    "toml": "toml",
    "xml": "xml csproj svg",
    "yaml": "yaml yml",
}


def _by_suffix(*tables: dict[str, str]) -> dict[str, str]:
    return {suffix: grammar for table in tables for grammar, suffixes in table.items() for suffix in suffixes.split()}


FOR_CHUNKING = _by_suffix(_EXACT, _ROUGH)
"""Source code, which search cuts at its definitions."""
FOR_CHECKING = _by_suffix(_EXACT, _DATA)
"""Files in which an edit's syntax is checked."""
