import random
import tomllib
from functools import reduce
from pathlib import Path

import pytest

from overnight.agent.editing.decoding import Document, decode
from overnight.agent.editing.merging import UnclearError, merge
from overnight.agent.editing.replacing import EditError
from overnight.agent.editing.rewriting import file_in, request_for
from overnight.agent.editing.sketches import Code, parse
from overnight.agent.editing.splicing import narrowed, splice
from overnight.agent.editing.vetting import vet
from overnight.models.types import Reply

DATA = tomllib.loads(Path(__file__).with_name("sketches.toml").read_text(encoding="utf-8"))
MARKER = "# ... existing code ..."


def apply(document, sketch, rewrite=None):
    file = Code.of(document.text)
    if rewrite is None:
        splices = merge(file, parse(sketch, file))
    else:
        splices = vet(file, parse(sketch, file, lenient=True), Code.of(rewrite))
    return splice(document, list(narrowed(file.lines, splices)))


def changed(text, pairs):
    assert all(text.count(old) == 1 for old, _ in pairs)
    return reduce(lambda text, pair: text.replace(*pair), pairs, text)


@pytest.mark.parametrize("case", DATA["cases"].values(), ids=DATA["cases"])
def test_a_case(case):
    before, rewrite = Document(case.get("file", DATA["file"])), None
    if "rewrite" in case:
        rewrite = changed(before.text, case["rewrite"])
        with pytest.raises(UnclearError):
            apply(before, case["sketch"])
    if "says" in case:
        with pytest.raises(EditError, match=case["says"]):
            apply(before, case["sketch"], rewrite)
    else:
        assert apply(before, case["sketch"], rewrite).text == changed(
            before.text, case.get("changes") or case["rewrite"]
        )


def edited(chance, kinds, context=3):
    """A file of few kinds of line, so that passages repeat; the file after some changes; and a sketch of those."""

    def lines(count):
        return [f"{'    ' * (kind % 3)}line_{kind}" for kind in chance.choices(range(kinds), k=count)]

    before, after, sketch = [], [], []
    for _ in range(chance.randint(1, 3)):
        hidden, head, tail = lines(chance.randint(0, 8)), lines(context), lines(context)
        old, new = lines(chance.randint(0, 5)), lines(chance.randint(0, 5))
        before += hidden + head + old + tail
        after += hidden + head + new + tail
        sketch += [MARKER] * bool(hidden or sketch) + head + new + tail
    rest = lines(chance.randint(0, 8))
    return ["\n".join(each) + "\n" for each in (before + rest, after + rest, sketch + [MARKER] * bool(rest))]


@pytest.mark.parametrize(("kinds", "least_merged"), [(2, 1), (4, 10), (12, 200), (200, 700)])
def test_a_sketch_with_three_lines_of_context_merges_rightly_or_not_at_all(kinds, least_merged):
    chance, merged = random.Random(kinds), 0
    for _ in range(1000):
        before, after, sketch = edited(chance, kinds)
        try:
            assert apply(Document(before), sketch).text == after, sketch
            merged += 1
        except EditError:
            pass
    assert merged >= least_merged


def test_a_true_rewrite_is_taken_and_one_that_loses_or_gains_a_line_is_not():
    chance = random.Random(1)
    for _ in range(300):
        before, after, sketch = edited(chance, 10**9)
        if before != after:
            assert apply(Document(before), sketch, after).text == after
        lines = after.splitlines()
        row = chance.randrange(len(lines))
        for spoiled in (lines[:row] + lines[row + 1 :], [*lines[:row], "invented", *lines[row:]]):
            with pytest.raises(EditError):
                apply(Document(before), sketch, "\n".join(spoiled))


@pytest.mark.parametrize("rewritten", [False, True])
@pytest.mark.parametrize(
    ("mark", "encoding"), [("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("", "cp1252"), ("", "utf-8")]
)
@pytest.mark.parametrize(("endings", "last"), [(["\r\n"], ""), (["\r"], "\r"), (["\n", "\r\n", "\r\n"], "\n")])
def test_only_the_changed_line_has_other_bytes(mark, encoding, endings, last, rewritten):
    def data(word):
        lines = ["café — one", "two", "three", word, "five", "six", "seven ", "eight"]
        text = "".join(line + endings[row % len(endings)] for row, line in enumerate(lines))
        return f"{mark}{text}nine{last}".encode(encoding)

    sketch = f"café — one\ntwo\nthree\nnaïve\nfive\nsix\n{MARKER}\n"
    rewrite = "café — one\ntwo\nthree\nnaïve\nfive\nsix\nseven\neight\nnine\n" if rewritten else None

    assert apply(decode(data("four")), sketch, rewrite).encode() == data("naïve")


def test_bytes_that_cannot_be_shown_stay_or_the_sketch_is_refused():
    before = decode("é é\na\0 ".encode() + b"\xff\nb\nc\n")

    assert apply(before, "é é\na\u2400 \ufffd\nB\nc").encode() == before.encode().replace(b"b", b"B")
    with pytest.raises(EditError, match="cannot be shown"):
        apply(before, "é é\nA\u2400 \ufffd\nb\nc")
    with pytest.raises(EditError, match="cannot hold"):
        apply(decode(b"caf\xe9\nb\n"), "café\n→\nb")


def test_every_input_has_a_limit():
    file = "".join(f"line {number}\n" for number in range(100))
    for sketch, said in (
        ("x" * 100_001, "100,000 characters"),
        ("x\n" * 4001, "4,000 lines"),
        (f"x\n{MARKER}\n" * 101, "100 parts"),
        ("line 0\nline 1\nline 2\nline 97\nline 98\nline 99", "over 40 lines"),
    ):
        with pytest.raises(EditError, match=said):
            apply(Document(file), sketch)
    with pytest.raises(UnclearError, match="over 5,000 times"):
        apply(Document("x\n" * 5001), "x\ny\nx")
    with pytest.raises(EditError, match="so many lines are alike"):
        apply(Document("x\n" * 2000), f"{MARKER}\nx\n" * 3, "x\n" * 2001)


@pytest.mark.parametrize("lines", [["a", "b"], ["```sh", "ls", "```"], ["Run:", "```", "ls", "```", "Done."]])
def test_the_file_is_found_in_a_reply_with_or_without_a_fence(lines):
    file, text = Code(lines), "\n".join(lines)
    draft = request_for(file, "sketch", "", "").draft

    for reply in (text, draft, f"Here it is:\n```markdown\n{text}\n```\nAnything else?"):
        assert file_in(Reply(reply), file).lines == lines
    with pytest.raises(EditError, match="cut off"):
        file_in(Reply(draft, stop="cut_off"), file)


STORE = """\
import os
import sys


class Store:
    def get_user(self, id):
        row = self.find(id)
        check(row)
        log(row)
        return row

    def close(self):
        self.file.close()
        self.file = None


class Stub:
    def run(self):
        ...
"""
BODY = "        row = self.find(id)\n        check(row)\n        log(row)\n        return row\n"


@pytest.mark.parametrize("words", ["...", "# [snip]", "# etc.", "pass  # unchanged", "// remaining logic"])
def test_words_that_stand_for_code_never_replace_it(words):
    sketch = STORE.replace(BODY, f"        {words}\n")

    for rewrite in (None, sketch):
        with pytest.raises(EditError):
            apply(Document(STORE), sketch, rewrite)


def test_code_may_be_commented_out():
    after = STORE.replace("check(row)", "# check(row)")

    assert apply(Document(STORE), after).text == after


@pytest.mark.parametrize(
    ("part", "lost"),
    [
        ("    def get_user(self, id, full):\n        trace(full)\n        ", f"    def get_user(self, id):\n{BODY}"),
        ("    def get_user_email(self, id):\n        return mail(id)\n", f"    def get_user(self, id):\n{BODY}"),
        ("import json\n", "import os\n"),
    ],
)
def test_a_rewrite_may_not_drop_what_a_part_only_resembles(part, lost):
    with pytest.raises(EditError, match="drops or changes"):
        apply(Document(STORE), f"{MARKER}\n{part}{MARKER}\n", STORE.replace(lost, part.rstrip(" ")))
