import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from difflib import unified_diff
from pathlib import Path

from benchmarks import review_cases
from benchmarks.review_cases import Refused
from benchmarks.review_cases.fixes import find_fix
from benchmarks.review_cases.releases import Release
from benchmarks.review_cases.rewrites import apply, harmless_edits

FEWEST_EDITS, MOST_EDITS, MOST_FILES = 4, 7, 3
NEAREST_EDITS = 3
DRAWS = 40
RETRIES = 3
# With the real time, the order in which the cases were made would give their labels away.
WHO = {"NAME": "Developer", "EMAIL": "developer@example.com", "DATE": "2026-01-01T12:00:00Z"}
GIT_ENVIRON = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in WHO.items()}
GIT_ENVIRON |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def edited(base, edits):
    return {path: apply(text, [edit for edit in edits if edit.path == path]) for path, text in base.items()}


def lines_changed(base, edits):
    def count(old, new):
        return sum(line[0] in "+-" for line in list(unified_diff(old.splitlines(), new.splitlines(), n=0))[2:])

    return sum(count(base[path], text) for path, text in edited(base, edits).items())


def draw(rng, pool, places, reversal):
    """An edit for each of `places`: a path, or None for the surroundings of the fix."""
    chosen = []
    for place in places:
        free = [edit for edit in pool if edit.path == (place or reversal.path) and not any(map(edit.clashes, chosen))]
        if not free:
            raise Refused(f"{place or reversal.path} allows too few harmless edits")
        if not place:
            free = sorted(free, key=lambda edit: max(edit.first - reversal.last, reversal.first - edit.last))
            free = free[:NEAREST_EDITS]
        # The kind is drawn first, or the commonest would crowd out the rest.
        kinds = sorted({edit.kind for edit in free})
        kind = rng.choice([kind for kind in kinds if all(edit.kind != kind for edit in chosen)] or kinds)
        chosen.append(rng.choice([edit for edit in free if edit.kind == kind]))
    return chosen


def plan(rng, release, fixed, reversal):
    """The base's text of the files to edit, and the harmless edits of the buggy change and of the clean one."""
    texts = {path: (release.before / path).read_text() for path in release.neighbours()} | {reversal.path: fixed}
    pools = {path: harmless_edits(path, text) for path, text in texts.items()}
    roomy = [path for path in texts if path != reversal.path and len(pools[path]) >= 2 * MOST_EDITS]
    paths = [reversal.path, *rng.sample(roomy, min(len(roomy), rng.randrange(MOST_FILES)))]
    base = {path: texts[path] for path in paths}
    # The code that comes back with the bug must not meet a renamed variable.
    returning = set(re.findall(r"\w+", reversal.replacements[0][2]))
    pool = [edit for path in paths for edit in pools[path] if not edit.clashes(reversal) and not edit.names & returning]
    places = [None, *paths]
    places += rng.choices(paths, k=rng.randrange(FEWEST_EDITS, MOST_EDITS) - len(places))
    cover = draw(rng, pool, places, reversal)
    # One more edit near the fix stands in for its reversal, so that counting hunks tells nothing.
    unused, size = [edit for edit in pool if edit not in cover], lines_changed(base, [*cover, reversal])
    draws = (draw(rng, unused, [None, *places], reversal) for _ in range(DRAWS))
    return base, cover, min(draws, key=lambda edits: abs(lines_changed(base, edits) - size))


def check(release, base, heads):
    """`heads` holds, by name, each variant and whether it has the fix."""
    expected = release.passing_tests(base, base)
    if not expected or not release.hidden_tests_pass(base):
        raise Refused("the tests do not pass on the base")
    for name, (files, has_fix) in heads.items():
        if release.hidden_tests_pass(files) != has_fix:
            raise Refused(f"the hidden tests {'fail' if has_fix else 'pass'} on the {name} head")
        passing = release.passing_tests(files, base)
        # Some tests race with a child process, so one counts as passing if it does in any run.
        for _ in range(RETRIES):
            if expected - passing:
                passing |= release.passing_tests(files, base)
            if passing - expected:
                expected |= release.passing_tests(base, base)
        if passing != expected:
            raise Refused(f"the package's tests differ on the {name} head: {sorted(set(passing) ^ set(expected))[:5]}")
    return expected.total()


def locate(base, cover, reversal):
    """Where the bug is on the head."""
    above = [edit for edit in cover if edit.path == reversal.path and edit.last < reversal.first]
    text = base[reversal.path]
    first = reversal.first + 1 + apply(text, above).count("\n") - text.count("\n")
    height = reversal.replacements[0][2].count("\n")
    first, last = (first, first + height - 1) if height else (max(first - 1, 1), first)
    return {"path": reversal.path, "line": first, "endLine": last}


def make_repository(folder, release, base, head):
    def git(*words):
        # A reflog would be history beyond the two commits.
        command = ["git", "-C", folder, "-c", "core.logAllRefUpdates=false", *words]
        subprocess.run(command, env=os.environ | GIT_ENVIRON, check=True, stdout=subprocess.DEVNULL)

    def commit(files, message):
        for path, text in files.items():
            (folder / path).write_text(text)
        git("add", "--all", "--force")
        git("commit", "-m", message)

    shutil.copytree(release.before, folder)
    git("init", "-b", "main")
    commit(base | {".overnight.toml": release.recipe()}, "Import the source")
    git("switch", "-qc", "change")
    commit(head, "Tidy up")
    git("switch", "-q", "main")


def make_pair(task, rng, scratch, folders):
    release = Release(task, scratch)
    fixed, reversal = find_fix(release)
    base, cover, harmless = plan(rng, release, fixed, reversal)
    buggy, clean = edited(base, [*cover, reversal]), edited(base, harmless)
    if not release.hidden_tests_pass(edited(base, cover)):
        raise Refused("the edits around the bug fail the hidden tests by themselves")
    passed = check(release, base, {"buggy": (buggy, False), "clean": (clean, True)})
    print(
        f"{task['id']}: {len(cover)} and {len(harmless)} edits in {len(base)} files; {passed} tests agree", flush=True
    )
    for folder, head, bugs in zip(folders, (buggy, clean), ([locate(base, cover, reversal)], []), strict=True):
        make_repository(folder, release, base, head)
        yield {"id": folder.name, "repo": folder.name, "base": "main", "head": "change", "bugs": bugs}


def main():
    parser = argparse.ArgumentParser(description=review_cases.__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.out.exists() and any(options.out.iterdir()):
        parser.error(f"{options.out} is not empty")
    tasks = [json.loads(line) for line in options.tasks.read_text().splitlines() if line.strip()]
    folders = [options.out / f"case-{number + 1:02}" for number in range(2 * len(tasks))]
    random.Random(options.seed).shuffle(folders)
    options.out.mkdir(parents=True, exist_ok=True)
    cases = []
    with tempfile.TemporaryDirectory() as scratch:
        for task, pair in zip(tasks, zip(folders[::2], folders[1::2], strict=True), strict=True):
            try:
                cases += make_pair(task, random.Random(f"{options.seed} {task['id']}"), Path(scratch), pair)
            except Refused as reason:
                print(f"{task['id']}: refused: {reason}", file=sys.stderr)
    cases.sort(key=lambda case: case["id"])
    (options.out / "cases.jsonl").write_text("".join(f"{json.dumps(case)}\n" for case in cases))
    return len(cases) != len(folders)


if __name__ == "__main__":
    sys.exit(main())
