"""The short form of the crash drill."""

from types import SimpleNamespace

import pytest

from benchmarks.drill.killing import VICTIMS, drill
from benchmarks.drill.witness import MARK, Witness
from tests.fakes.model.received import Seen


@pytest.mark.timeout(900)
def test_kills_lose_and_repeat_nothing(tmp_path):
    figures, faults = drill(tmp_path, kills=len(VICTIMS), seed=1)

    assert faults == []
    assert figures["pull requests"] == figures["runs"] > 0


def test_the_witness_notices_each_kind_of_fault():
    def ask(text):
        return witness.respond(SimpleNamespace(text=text, messages=[Seen("user", text)]))

    with Witness() as witness:
        first = MARK.search(ask("Drill 1").arguments)[0]
        ask(f"Drill 1 did 0 {first}")
        assert witness.faults(first) == []

        ask("Drill 1")
        witness.commands[first] += 2

    lost, repeated, requested_again = witness.faults(first)
    assert "step was lost" in lost
    assert "ran 2 times" in repeated
    assert "requested again" in requested_again
