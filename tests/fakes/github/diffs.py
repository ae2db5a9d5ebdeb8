"""The lines of a pull request that GitHub takes comments on. It shares no code with the product's reading of diffs."""

import codecs
import re
import subprocess

from tests.fakes.github.git import _environ

NAME = re.compile(rb"(?m)^(?:--- |\+\+\+ )(\"?)[ab]/(.*?)\1\t?$")
HEADER = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


def shown(repo, base, head):
    """For each path, each hunk's lines on each side, going by the hunks' headers."""
    words = ["git", "-C", repo, "diff", "--find-renames", f"{base}...{head}"]
    files = {}
    for patch in re.split(rb"(?m)^diff --git ", subprocess.check_output(words, env=_environ()))[1:]:
        if names := NAME.findall(patch.partition(b"\n@@")[0]):
            files[codecs.escape_decode(names[-1][1])[0].decode()] = [
                {"LEFT": _lines(old, old_count), "RIGHT": _lines(new, new_count)}
                for old, old_count, new, new_count in HEADER.findall(patch)
            ]
    return files


def objection(files, comment):
    side, line = comment.get("side", "RIGHT"), comment.get("line")
    if comment["path"] not in files:
        return "Path could not be resolved"
    if not (hunk := next((each for each in files[comment["path"]] if line in each[side]), None)):
        return "Line could not be resolved"
    if "start_line" in comment and comment["start_line"] >= line:
        return "Start line must precede the end line"
    if "start_line" in comment and comment["start_line"] not in hunk[comment["start_side"]]:
        return "Start line must be part of the same hunk as the line"
    return None


def _lines(first, count):
    return range(int(first), int(first) + int(count or 1))
