"""Node projects: the package manager that the lock file names, and the `test` script."""

import re
from typing import Any

from overnight.workspace.detection.tree import Guess, Tree, table

_INPUTS = ("package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-*.yaml", ".npmrc", ".yarnrc*")
_NEEDS_INSTALL = ("dependencies", "devDependencies", "workspaces")
_PLACEHOLDER = re.compile(r"\s*(?:(?:echo\b[^&;|]*|true|exit \d+|:)\s*(?:&&|;|\|\||$)\s*)*")
_TEST_FILE = re.compile(r"(?:^|/)test/.*\.[cm]?js$|[._-]test\.[cm]?js$|^test\.[cm]?js$")


def detect(tree: Tree) -> Guess | None:
    if not tree.has("package.json"):
        return Guess(checks=("node --test",), has_manifest=False) if _uses_built_in_runner(tree) else None
    package = tree.data("package.json")
    manager, setup = _manager(tree, package)
    needed = tree.has("pnpm-workspace.yaml") or any(package.get(key) for key in _NEEDS_INSTALL)
    return Guess(
        setup=setup if needed else (), inputs=_INPUTS, checks=_checks(tree, manager, table(package, "scripts"))
    )


def _manager(tree: Tree, package: dict[str, Any]) -> tuple[str, tuple[str, ...]]:
    pinned = re.match(r"(pnpm|yarn)@(\d+)[\d.]*", str(package.get("packageManager")))
    if tree.has("pnpm-lock.yaml"):
        return "pnpm", (f"npm install -g {pinned[0] if pinned else 'pnpm@9'}", "pnpm install --frozen-lockfile")
    if tree.has("yarn.lock") and pinned and pinned[2] != "1":
        return "yarn", ("npm install -g corepack", "yarn install --immutable")
    if tree.has("yarn.lock"):
        return "yarn", ("npm install -g yarn@1", "yarn install --frozen-lockfile")
    if tree.has("package-lock.json", "npm-shrinkwrap.json"):
        return "npm", ("npm ci",)
    return "npm", ("npm install --no-package-lock",)


def _checks(tree: Tree, manager: str, scripts: dict[str, Any]) -> tuple[str, ...]:
    if _PLACEHOLDER.fullmatch(str(scripts.get("test", ""))):
        return ("node --test",) if _uses_built_in_runner(tree) else ()
    hooks = f"{scripts.get('pretest', '')} {scripts.get('posttest', '')}"
    # A linter or an audit drifts with its own releases, and as a hook it would keep every test from running.
    if re.search(r"lint|\baud(it)?\b|prettier", hooks) and not re.search(r"build|compile|tsc|babel|generate", hooks):
        return ("npm test --ignore-scripts",)
    return (f"{manager} test",)


def _uses_built_in_runner(tree: Tree) -> bool:
    first = next(filter(_TEST_FILE.search, tree.paths), None)
    return first is not None and "node:test" in tree.text(first)
