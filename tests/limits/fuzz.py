"""Seeded mutation of each parser's input: python -m tests.limits.fuzz CASES SEED [PARSER…]"""

import random
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from tests.limits.parsers import PARSERS, Parser

HANG_SECONDS = 2
"""Of processor time, so that a busy machine does not matter."""
ONE_BLOWN_UP_IN = 25
_VALUES = [
    *(b"null", b"true", b"[]", b"{}", b'""', b"[[]]", b"[{}]", b"-1", b"0", b"1e999", b"NaN", b"nan", b"1.5"),
    *(b"9" * 30, b"9" * 400, b"9" * 5000, b"0x" + b"f" * 5000, b'"\\ud800"', b'"\\u0000"', b'"~nobody-here/a"', b'"["'),
]
_PIECES = [
    *(bytes([each]) for each in b"\0\t\n\r\x1b\xff !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"),
    *(each.encode() for each in "²٣İß\u2028\u00a0\ufeff😀"),
    *(b"*a", b"a.", b".a", b"**/a/", b"\xed\xa0\x80"),
]
_PAIRS = [
    (b"[", b"]"),
    (b'{"a":', b"}"),
    (b"{a=", b"}"),
    (b"(", b")"),
    (b"<a>", b"</a>"),
    (b"*a ", b" a*"),
    (b"![", b"](a)"),
]
_TOKEN = re.compile(rb'"[^"\n]*"|\[[^][\n]*\]|\{[^{}\n]*\}|\w+')


class Hang(BaseException):
    """No parser's `except` may swallow it."""


def mutated(parser: Parser, chance: random.Random, *, is_blown_up: bool) -> bytes:
    data = chance.choice(parser.seeds)
    for _ in range(chance.choice((0, 0, 1) if is_blown_up else (1, 1, 2, 4))):
        start, end = _span(data, chance)
        other = slice(*_span(data, chance))
        new = chance.choice((b"", chance.choice(_VALUES), chance.choice(_VALUES), chance.choice(_PIECES), data[other]))
        data = data[:start] + new + data[end:]
    if not is_blown_up:
        return data
    start, end = _span(data, chance)
    piece = data[start:end] or b" "
    before, after = chance.choice([*[(piece, b"")] * 3, *[(chance.choice(_PIECES), b"")] * 2, chance.choice(_PAIRS)])
    times = max(parser.largest - len(data), 0) // len(before + after) // chance.choice((1, 1, 1, 500))
    # Most backtracking starts when what should follow is missing.
    return data[:start] + before * times + piece + after * times + chance.choice((data[end:], data[end:], b""))


def _span(data: bytes, chance: random.Random) -> tuple[int, int]:
    if chance.random() < 0.5 and (tokens := list(_TOKEN.finditer(data))):
        return chance.choice(tokens).span()
    start = chance.randrange(len(data) + 1)
    return start, start + chance.choice((0, 1, 1, 2, 8, 30))


@contextmanager
def _watched() -> Iterator[None]:
    def stop(*_):
        raise Hang

    earlier = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


def fault(parser: Parser, data: bytes) -> str | None:
    """What went wrong and where, unless the parser read the input or refused it."""
    try:
        with _watched():
            parser.read(data)
    except parser.refusals:
        pass
    except (Exception, Hang) as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [each for each in frames if "/core/overnight/" in each.filename][-1:] or frames[-1:]
        return f"{type(error).__name__} at {ours[0].filename.rpartition('/overnight/')[2]}:{ours[0].lineno}"
    return None


def faults(name: str, cases: int, seed: int) -> dict[str, str]:
    """Each kind, with the first input that showed it. Blowing up stops after three hangs."""
    chance, found, hangs = random.Random(f"{name} {seed}"), {}, 0
    for number in range(1, cases + 1):
        data = mutated(PARSERS[name], chance, is_blown_up=number % ONE_BLOWN_UP_IN == 0 and hangs < 3)
        if kind := fault(PARSERS[name], data):
            hangs += kind.startswith("Hang")
            found.setdefault(kind, re.sub(r"(?s)(.{1,40}?)\1{20,}", r"«\1»…", repr(data))[:900])
    return found


def main(cases, seed, *names):
    total = 0
    for name in names or PARSERS:
        for kind, data in faults(name, int(cases), int(seed)).items():
            total += 1
            print(f"{name}: {kind}\n    {data}", flush=True)
    print(f"{int(cases) * len(names or PARSERS):,} cases, {total} kinds of fault")
    sys.exit(total > 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
