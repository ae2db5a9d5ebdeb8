"""What share of sketches merge without a model, and how well a model's rewrite is judged.

    .venv/bin/python -m benchmarks.apply.merges RELEASES [--show-wrong]

RELEASES holds unpacked releases in folders named PACKAGE-VERSION. Each difference between two that follow one another
is sketched in several styles. Where the sketch is unclear, the true file stands for a good rewrite, and the same with
code missing for a bad one.
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.apply.diffs import Change, changes, ragged, sketch
from overnight.agent.editing.merging import UnclearError, merge
from overnight.agent.editing.replacing import EditError
from overnight.agent.editing.sketches import Code, parse
from overnight.agent.editing.splicing import Splice, narrowed, splice
from overnight.agent.editing.vetting import vet

STYLES: dict[str, Callable[[Change], str]] = {
    "3, not counting blank ones": lambda change: sketch(change, lambda: 3, count_blank=False),
    "3": lambda change: sketch(change, lambda: 3),
    "2": lambda change: sketch(change, lambda: 2),
    "1": lambda change: sketch(change, lambda: 1),
    "0 to 3 at random": lambda change: sketch(change, ragged(f"{change.path}{change.hunks}", 0)),
}


def outcome(change: Change, file: Code, splices: list[Splice]) -> str:
    merged = Code.of(splice(change.before, list(narrowed(file.lines, splices))).text)
    if merged.lines == change.after:
        return "right"
    return "blank lines differ" if merged.keys == Code(change.after).keys else "wrong"


def judge(change: Change, file: Code, text: str) -> list[str]:
    try:
        return [outcome(change, file, merge(file, parse(text, file)))]
    except UnclearError:
        pass
    except EditError:
        return ["refused"]
    return ["unclear", *_judge_rewrites(change, file, text)]


def _judge_rewrites(change: Change, file: Code, text: str) -> list[str]:
    def passes(lines: list[str]) -> bool:
        try:
            return bool(vet(file, parse(text, file, lenient=True), Code(lines)))
        except EditError:
            return False

    chance, after = random.Random(text), change.after
    results = ["good accepted"] * passes(after)
    size, (_, _, first, last) = chance.randint(1, 12), chance.choice(change.hunks)
    for kind, start in (
        ("anywhere", chance.randrange(len(after) or 1)),
        ("beside", chance.choice((first - size, last))),
    ):
        if start >= 0 and Code(after[start : start + size]).keys:
            results += [kind] + [f"{kind} accepted"] * passes(after[:start] + after[start + size :])
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("releases", type=Path)
    parser.add_argument("--show-wrong", action="store_true")
    arguments = parser.parse_args()
    files = list(changes(arguments.releases))
    for title, sample in (
        ("One edit", [each for change in files for each in change.alone()]),
        ("All of a file's", files),
    ):
        print(f"{title}: {len(sample):,} sketches in each style, by lines of context")
        tallies: dict[str, Counter[str]] = {style: Counter() for style in STYLES}
        for change in sample:
            file = Code.of(change.before.text)
            for style, draw in STYLES.items():
                tallies[style].update(results := judge(change, file, text := draw(change)))
                if arguments.show_wrong and "wrong" in results:
                    print(f"--- {change.path} {change.hunks}, context {style}\n{text}")
        for style, tally in tallies.items():
            share = (tally["right"] + tally["blank lines differ"]) / len(sample)
            print(f"  {style}: {share:.1%} merged; {dict(sorted(tally.items()))}")


if __name__ == "__main__":
    main()
