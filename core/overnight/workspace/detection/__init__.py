"""Guessing how a repository is set up and tested, from the files at its root."""

from overnight.workspace.detection import node, python, toolchains
from overnight.workspace.detection.tree import Guess, Tree

__all__ = ["Guess", "Tree", "detect"]


def detect(tree: Tree) -> Guess:
    """A repository in several languages gets the set-up and checks of each."""
    detectors = (python.detect, node.detect, toolchains.go, toolchains.rust, toolchains.maven)
    guesses = [guess for detector in detectors if (guess := detector(tree))]
    # A Makefile's target often brings in linters or Docker, so a language's own manifest goes first.
    checks = (
        [check for guess in guesses if guess.has_manifest for check in guess.checks]
        or toolchains.make_checks(tree)
        or [check for guess in guesses for check in guess.checks]
    )
    return Guess(
        setup=tuple(command for guess in guesses for command in guess.setup),
        inputs=tuple(pattern for guess in guesses for pattern in guess.inputs),
        checks=tuple(checks),
        env={name: value for guess in guesses for name, value in guess.env.items()},
    )
