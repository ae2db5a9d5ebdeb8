"""Has chosen packages of libraries import each name that they pass on only when it is asked for.

Such a package's `__init__.py` imports everything below it. For the providers' libraries that is thousands of classes,
of which we use a few dozen. A name that the file binds in any other way runs all of it, as an import would have.
"""

import ast
import importlib
import sys
import threading
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


@cache
def defer(*patterns: str) -> None:
    """Only for packages whose `__init__.py` changes nothing outside itself. Those loaded already stay as they are."""
    sys.meta_path.insert(0, _Finder(patterns))


class _Finder:
    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._roots = {pattern.partition(".")[0] for pattern in patterns}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._roots or not any(fnmatchcase(name, each) for each in self._patterns):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.submodule_search_locations and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        source, runners = self.get_data(self.path), set[int]()
        origins = {
            alias.asname or alias.name: ("." * statement.level + statement.module, alias.name)
            for statement in ast.parse(source).body
            if isinstance(statement, ast.ImportFrom) and statement.module
            for alias in statement.names
        }

        def find(name: str) -> Any:
            if name in origins:
                origin, original = origins[name]
                setattr(module, name, getattr(importlib.import_module(origin, self.name), original))
            elif PathFinder.find_spec(f"{self.name}.{name}", module.__path__):
                return importlib.import_module(f"{self.name}.{name}")
            # Tools ask modules for names that they may not have, and that should load nothing.
            elif name.encode() in source and threading.get_ident() not in runners:
                # Two threads may both run it, which is harmless. A lock could deadlock with those of imports.
                runners.add(threading.get_ident())
                SourceFileLoader.exec_module(self, module)
            else:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            return getattr(module, name)

        vars(module)["__getattr__"] = find
