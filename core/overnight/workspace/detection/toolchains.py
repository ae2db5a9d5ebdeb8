"""Projects whose toolchain leaves nothing to choose."""

import re

from overnight.workspace.detection.tree import Guess, Tree

# In the order in which make looks for them.
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def go(tree: Tree) -> Guess | None:
    if not tree.has("go.mod"):
        return None
    return Guess(setup=("go mod download",), inputs=("go.mod", "go.sum"), checks=("go test ./...",))


def rust(tree: Tree) -> Guess | None:
    if not tree.has("Cargo.toml"):
        return None
    # Without the flag, one failing target hides the tests of all those after it.
    check = "cargo test --workspace --no-fail-fast"
    return Guess(setup=("cargo fetch",), inputs=("Cargo.toml", "Cargo.lock"), checks=(check,))


def maven(tree: Tree) -> Guess | None:
    if not tree.has("pom.xml"):
        return None
    mvn = "sh mvnw -B" if tree.has("mvnw") else "mvn -B"
    return Guess(setup=(f"{mvn} -q -DskipTests test",), inputs=("pom.xml",), checks=(f"{mvn} --fail-at-end test",))


def make_checks(tree: Tree) -> list[str]:
    text = tree.text(next(filter(tree.has, MAKEFILES), ""))
    targets = " ".join(re.findall(r"(?m)^([\w .-]+)::?(?![:=])", text)).split()
    return [f"make {name}" for name in ("test", "tests", "check") if name in targets][:1]
