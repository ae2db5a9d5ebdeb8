import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overnight.agent.moves import Ask, Call, Finish, GiveUp, Remind, next_move
from overnight.agent.repetition import digest
from overnight.agent.transcript import Entry
from overnight.models.types import Reply, ToolCall, ToolResult, UserMessage


def bash(command):
    return Reply("", (ToolCall("id", "bash", {"command": command}),))


def play(replies, *, waiting=lambda step: False, output=lambda step: "same"):
    """Drive the loop as the real one does. Returns its ending, the steps taken, and the reminders sent."""
    entries, replies, steps, reminders = [Entry(UserMessage("Task"))], iter(replies), 0, []
    while True:
        match move := next_move(entries):
            case Ask():
                if not (reply := next(replies, None)):
                    return None, steps, reminders
                steps += 1
                entries.append(Entry(reply))
            case Call(call, reply):
                result = ToolResult(call.id, call.name, output(steps), is_error=reply.stop != "complete")
                entries.append(Entry(result, digest=digest(call.arguments, result.text), waiting=waiting(steps)))
            case Remind(text):
                reminders.append(steps)
                entries.append(Entry(UserMessage(text), reminder=True))
            case _:
                return move, steps, reminders


def test_talk_is_nudged_twice_and_its_fullest_account_is_the_summary():
    replies = [Reply("I changed add."), Reply(""), Reply("Done.")]

    assert play(replies) == (Finish({"summary": "I changed add."}), 3, [1, 2])


def test_a_call_between_talk_starts_the_nudges_afresh():
    assert play([Reply("a"), Reply("b"), bash("ls"), Reply("c"), Reply("d")])[0] is None


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_a_cycle_of_calls_is_warned_once_then_stopped(length):
    ending, steps, reminders = play(itertools.cycle(bash(n) for n in range(length)))

    assert (ending.code, steps, reminders) == ("agent_stuck", 12 * length, [5 * length])


def test_reading_many_files_again_is_fine_but_not_for_ever():
    files = [bash(f"cat {n}") for n in range(30)]

    assert play(files * 2) == (None, 60, [])
    assert play(itertools.cycle(files))[1:] == (110, [70])


def test_the_same_call_with_changing_results_is_progress():
    assert play([bash("poll")] * 300, output=str) == (None, 300, [])


def test_only_polls_after_the_build_ended_count():
    _, steps, reminders = play(itertools.repeat(bash("poll")), waiting=lambda step: step <= 30)

    assert (steps, reminders) == (41, [34])


def test_waiting_is_not_an_excuse_for_ever():
    assert play(itertools.repeat(bash("poll")), waiting=lambda _: True)[1] == 201


def test_replies_that_are_always_cut_off_end_the_work():
    cut = (Reply("", (ToolCall("id", "finish", {"summary": str(n)}),), stop="cut_off") for n in itertools.count())

    ending, steps, _ = play(cut)

    assert (type(ending), steps) == (GiveUp, 4)


def test_new_work_after_a_finish_is_asked_about():
    finish = Reply("", (ToolCall("id", "finish", {"summary": "Done"}),))
    entries = [Entry(message) for message in (UserMessage("Task"), finish, ToolResult("id", "finish", "Submitted."))]

    assert next_move(entries) == Finish({"summary": "Done"})
    assert next_move([*entries, Entry(UserMessage("A check fails."))]) == Ask()


replies = st.builds(
    Reply,
    st.sampled_from(["", "talk"]),
    st.lists(st.builds(ToolCall, st.just("id"), st.sampled_from(["bash", "read"]), st.just({})), max_size=3).map(tuple),
    st.sampled_from(["complete", "cut_off", "refused"]),
)


@given(st.lists(replies, min_size=1, max_size=4))
def test_a_model_that_repeats_itself_is_always_stopped(cycle):
    assert isinstance(play(itertools.islice(itertools.cycle(cycle), 100))[0], Finish | GiveUp)
