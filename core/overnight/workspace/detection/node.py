"""Node projects: the package manager that the lock file names, and the `test` script."""

import re
import shlex
from typing import Any

from overnight.workspace.detection.tree import Guess, Tree, table

_INPUTS = ("package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-*.yaml", ".npmrc", ".yarnrc*")
_NEEDS_INSTALL = ("dependencies", "devDependencies", "workspaces")
_BUILDS = r"build|compile|tsc|tsup|babel|rollup|gyp|generate"
_WITHOUT = """{install} || {{
    cp package.json /tmp/package.json && trap 'cp /tmp/package.json package.json' EXIT &&
    npm pkg delete {keys} && npm install --no-package-lock
}}"""
_FILES_SAMPLED = 50
# An `echo` keeps its last spaces. Were it to give them back, each one in a script would double the time.
_PLACEHOLDER = re.compile(r"\s*(?:(?:echo\b[^&;|]*+|true|exit \d+|:)\s*(?:&&|;|\|\||$)\s*)*")
_TEST_FILE = re.compile(r"(?:^|/)test/(?:(?!/test/).)*\.[cm]?js$|[._-]test\.[cm]?js$|^test\.[cm]?js$")


def detect(tree: Tree) -> Guess | None:
    if not tree.has("package.json"):
        return Guess(checks=("node --test",), has_manifest=False) if _uses_built_in_runner(tree) else None
    package = tree.data("package.json")
    manager, setup = _manager(tree, package)
    needed = tree.has("pnpm-workspace.yaml") or any(package.get(key) for key in _NEEDS_INSTALL)
    scripts = table(package, "scripts")
    if manager == "npm" and (spare := _spare_packages(tree, package)):
        setup = (_WITHOUT.format(install=setup[0], keys=shlex.join(f"devDependencies[{name}]" for name in spare)),)
    # What such a script builds goes stale with any change to the source.
    builds = any(re.search(_BUILDS, str(scripts.get(name))) for name in ("install", "postinstall", "prepare"))
    return Guess(
        setup=setup if needed else (), inputs=("*",) if builds else _INPUTS, checks=_checks(tree, manager, scripts)
    )


def _spare_packages(tree: Tree, package: dict[str, Any]) -> list[str]:
    """Tools that only other scripts run. One that no longer installs should not keep the tests from running."""
    scripts = table(package, "scripts")
    words = {name: set(re.findall(r"[\w@/.:-]+", str(script))) for name, script in scripts.items()}
    reached = {"test", "build", "prepare", "prepublish", "install", "postinstall"}
    if not _has_only_lint_hooks(scripts):
        reached |= {"pretest", "posttest"}
    for _ in scripts:
        reached |= {word for name in reached for word in words.get(name, ())}
    used = {word for each in words.values() for word in each} - reached
    tests = "".join(map(tree.text, list(filter(_TEST_FILE.search, tree.paths))[:_FILES_SAMPLED]))
    return [name for name in table(package, "devDependencies") if name in used and name not in tests]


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
    return ("npm test --ignore-scripts" if _has_only_lint_hooks(scripts) else f"{manager} test",)


def _has_only_lint_hooks(scripts: dict[str, Any]) -> bool:
    """A linter or an audit drifts with its own releases, and as a hook it would keep every test from running."""
    hooks = f"{scripts.get('pretest', '')} {scripts.get('posttest', '')}"
    return bool(re.search(r"lint|\baud(it)?\b|prettier", hooks)) and not re.search(_BUILDS, hooks)


def _uses_built_in_runner(tree: Tree) -> bool:
    first = next(filter(_TEST_FILE.search, tree.paths), None)
    return first is not None and "node:test" in tree.text(first)
