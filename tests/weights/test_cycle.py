"""Weights in the cycle, without PyTorch, sandboxes or Temporal."""

import asyncio
import io
import json
import os
import tarfile
import venv
from collections import Counter
from datetime import timedelta

import pytest
from sqlmodel import select

from overnight.agent.transcript import Entry, encode
from overnight.errors import InputError
from overnight.learning import advantages, conduct, gates
from overnight.learning.exports import Talk
from overnight.learning.scrubbing import Scrubber
from overnight.models.types import Reply, ToolCall, ToolResult, UserMessage
from overnight.runs import backup, shelving
from overnight.runs.learning import collecting, consent, exporting, versions, views
from overnight.runs.learning.weights import archives, course, samples, serving, tasks, training, upkeep, usage
from overnight.settings import load
from overnight.states import SWEEPERS
from overnight.store.ledger import Ledger
from overnight.store.tables import Adapter, Agent, Cycle, Rollout, Run, Version, now
from tests.learning.school import REPOSITORY
from tests.weights.gym import (
    ASKS,
    BASE,
    FAILS,
    HELD_OUT,
    IDLES,
    IS_CUT_OFF,
    NOT_A_TRAINER,
    SOLVES,
    judged,
    receipt,
)


def by_turns(_, number):
    return FAILS if number % 2 else SOLVES


async def test_too_little_data_skips_and_starts_no_run(gym):
    await gym.work(7)
    assert await gym.go(by_turns) == "Weights: Too little data: 7 of the 8 tasks with a check that training needs."

    await gym.work(1)
    gym.set(weights_held_out=4)
    assert "3 of the 4 held-out tasks" in await gym.go(by_turns)

    gym.set(weights_held_out=3)
    for _ in range(2):
        assert "all tries at each task earned the same" in await gym.go(lambda *_: SOLVES)
    assert len(await gym.rows(Rollout)) == 8

    await gym.version("refused")
    assert "0 new tasks since the last version, of 2" in await gym.go(by_turns)


async def test_a_try_is_compared_with_its_group_and_a_real_run_with_the_others(gym):
    fates = iter([FAILS, *[SOLVES] * 7])
    await gym.work(8, lambda _: next(fates))
    endings = [SOLVES, FAILS, judged("flagged"), ASKS, SOLVES, IS_CUT_OFF, judged("verified", base_passes=True), FAILS]

    assert await gym.go(lambda _, number: endings[number]) == "Waiting for a trainer."

    (adapter,), tried = await gym.adapters(), await gym.rows(Rollout)
    assert [(each.signal, adapter.advantages.get(each.id)) for each in tried] == [
        *(("verified", 0.5), ("failed", -0.5), ("flagged", -0.25), ("asked", 0.25)),
        *(("verified", None), ("void", None), ("unproven", None), ("failed", None)),
    ]
    real = {id: advantage for id, advantage in adapter.advantages.items() if id not in {each.id for each in tried}}
    assert (real["bc-0"], sum(real.values())) == (-0.5, pytest.approx(0, abs=1e-4))
    assert set(real) == {f"bc-{number}" for number in range(8)} - HELD_OUT
    assert {each.source for each in tried} < set(real)
    assert (await gym.get(Agent, tried[3].id)).stopped
    exported = await gym.read(lambda session: exporting._as_episode(session, tried[3]))
    assert exported.conduct == tried[3].conduct != {}

    await gym.write(lambda session: shelving.delete(session, tried[0].source))
    await upkeep.tend(gym.platform)
    assert [(await gym.get(Agent, each.id)).deleted for each in tried] == [True] * 2 + [False] * 6


async def test_a_failure_is_named_holds_up_nothing_and_costs_no_rollout_twice(gym, vllm, tmp_path):
    await gym.work(8)
    venv.create(tmp_path / "bare", symlinks=True)
    gym.set(weights_python=tmp_path / "bare/bin/python")
    assert "lacks torch, transformers, peft, gguf. Install" in await gym.go(by_turns)
    gym.set(weights_python=tmp_path / "python")
    vllm.models = {"another"}
    assert "does not list the model `base`" in await gym.go(by_turns)
    vllm.models = {"base"}
    assert "No rollout could be judged. Nothing answers." in await gym.go(lambda *_: IS_CUT_OFF)
    assert "rollouts rest until" in await gym.go(by_turns, "schedule")
    for each in await gym.rows(Cycle):
        await gym.change(Cycle, each.id, finished_at=now() - timedelta(hours=25))

    await gym.go(by_turns, "schedule")
    await training.perform(gym.platform, (await gym.adapters())[-1].id)
    assert "It was killed, as when memory runs out" in await gym.go(by_turns)

    assert await gym.go(by_turns) == "Waiting for a trainer."
    gym.set(weights_hours=1e-9)
    assert "`overnight worker --trainer`" in await gym.go(by_turns)
    assert (len(await gym.rows(Rollout)), list(gym.platform.settings.home.glob("training/*"))) == (16, [])


async def test_a_round_waits_out_other_rounds_and_an_outage_and_its_trainer_times_it(gym, tmp_path, monkeypatch):
    await gym.work(8)
    await gym.go(by_turns)
    (own,), other, long_ago = await gym.adapters(), await gym.version("refused"), now() - timedelta(hours=3)

    await gym.change(Adapter, own.id, queued_at=long_ago, watched_at=long_ago)
    assert await gym.go(by_turns) == "Waiting for a trainer."
    await gym.change(Adapter, own.id, queued_at=long_ago)
    await gym.change(Adapter, other, state="training", taken_at=now())
    assert await gym.go(by_turns) == "Waiting for a trainer."

    await gym.change(Adapter, other, takes=5)
    await training.perform(gym.platform, other)
    assert "interrupted 5 times" in (await gym.get(Adapter, other)).problem

    monkeypatch.setattr(training, "_CHECK_SECONDS", 0.01)
    (tmp_path / "python").write_text(NOT_A_TRAINER % "read nothing")
    gym.set(weights_hours=1e-9)
    await training.perform(gym.platform, own.id)
    assert "Training took longer" in await gym.go(by_turns)


async def test_a_sweep_and_a_task_that_is_reworded_across_the_split_give_no_task(gym):
    await gym.work(6)
    await gym.change(Agent, "bc-4", created_by=SWEEPERS[0])
    await gym.change(Run, "run-bc-5", checks=["make bc-1"])
    await gym.change(Run, "run-bc-2", checks=["make bc-0"])

    found = await gym.read(lambda session: tasks.repeatable(session, REPOSITORY))

    assert [each.agent.id for each in found] == ["bc-3", "bc-1", "bc-0"]


async def test_in_real_use_idle_and_unpublishable_changes_and_lost_agents_count_against_the_weights(gym):
    unpublishable, merged = SOLVES | {"error_code": "protected_path"}, IDLES | {"agent": {"outcome": "merged"}}
    taken_over = SOLVES | {"cost_lines": [{"purpose": "code", "model": "anthropic:fallback"}]}
    unanswered, unread, since = IS_CUT_OFF | {"steps": 0}, SOLVES | {"agent": {"pr_url": "unread"}}, now()
    fates = iter([FAILS, SOLVES, taken_over, unanswered, IDLES, unpublishable, merged, unread])
    await gym.work(8, lambda _: next(fates))
    await collecting.collect(gym.platform, REPOSITORY)

    singles = await gym.read(lambda session: usage.singles(session, REPOSITORY, 0))
    side = (await gym.read(lambda session: usage.sides(session, REPOSITORY, since)))[0]

    assert singles == advantages.over_the_rest({"bc-0": -0.25, "bc-4": -0.25, "bc-5": -0.5, "bc-6": 0.75})
    assert [each.reward for each in side] == [-0.25, 0.25, -0.25, -0.25, -0.25, -0.5, 0.75]
    assert [each.conduct["unproven"] for each in side] == [0, 0, 0, 0, 1, 0, 1]


async def test_forgetting_stops_the_training(gym, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHECK_SECONDS", 0.01)
    os.mkfifo(begun := tmp_path / "begun")
    (tmp_path / "python").write_text(NOT_A_TRAINER % f"echo > {begun}; read nothing")
    await gym.work(8)
    await gym.go(by_turns)
    going = asyncio.create_task(training.perform(gym.platform, (await gym.adapters())[0].id))
    await asyncio.to_thread(begun.read_text)

    await gym.write(lambda session: consent.forget(session, REPOSITORY))
    await going
    await upkeep.tend(gym.platform)

    left = len(await gym.read(lambda session: session.exec(select(Agent).filter_by(deleted=False)).all()))
    assert (left, await gym.adapters(), list(tmp_path.glob("training/*"))) == (8, [], [])


@pytest.mark.parametrize(
    ("candidate", "base", "said"),
    [
        (FAILS, SOLVES, "is refused. It failed `held_out_reward` (-0.25 against 0.25)."),
        (ASKS, FAILS, "is refused. It failed `held_out_asked` (1.00 against 0.00)."),
        (IS_CUT_OFF, FAILS, "is refused. It failed `held_out_judged`"),
        (IS_CUT_OFF, IS_CUT_OFF, "is not evaluated yet. Too few held-out tasks could be judged. Nothing answers."),
    ],
)
async def test_a_candidate_is_judged_on_held_out_tasks(gym, candidate, base, said):
    await gym.work(8)
    await gym.version("candidate")

    assert said in await gym.go(lambda adapter, _: candidate if adapter else base)

    assert await gym.states() == ["refused" if "refused" in said else "candidate"]
    assert {each.source for each in await gym.rows(Rollout)} == HELD_OUT


async def test_a_candidate_outlasts_a_fault_of_the_server_but_not_the_roll_back_of_its_parent(gym, vllm):
    await gym.work(4)
    await gym.version("candidate", 2, parent=await gym.version("live"))
    vllm.allows_updates = False
    assert "VLLM_ALLOW_RUNTIME_LORA_UPDATING" in await gym.go(by_turns)
    assert (await gym.states(), await gym.rows(Rollout)) == (["live", "candidate"], [])

    vllm.allows_updates = True
    await gym.begin()
    await gym.write(lambda session: versions.roll_back(session, session.get(Version, "ver-1"), ""))

    assert "is refused. It failed `parent_is_live`" in await gym.go(lambda *_: SOLVES)


def test_the_least_loss_on_held_out_tasks_refuses():
    assert not gates.does_as_well("", [0.25, -0.25, -0.25, 0.25, 0], [-0.25, 0.25, 0.25, -0.25, 0.25]).passed


def test_a_trial_goes_on_while_it_earns_less():
    good, bad = (usage.Result(reward, conduct.measure([], [])) for reward in (0.25, -0.25))

    assert "So far it earns less" in course.verdict([good] * 4 + [bad] * 6, [good] * 5 + [bad] * 5, 10)


@pytest.mark.parametrize(
    ("trial", "said"), [(SOLVES, "is promoted"), (FAILS, "failed `trial_reward`"), (ASKS, "`trial_asked` (1.00")]
)
async def test_a_trial_gets_a_share_of_the_runs_and_is_judged_by_them(gym, trial, said):
    await gym.version("trial")
    gym.set(learn_share=0.4, weights_tasks=1)
    await gym.work(15, lambda version: trial if version else SOLVES)

    assert said in await gym.go(lambda *_: SOLVES)

    runs = [await gym.get(Run, f"run-bc-{number}") for number in range(15)]
    drawn = Counter((run.weights["version"], run.weights["probability"]) for run in runs)
    assert (set(drawn), 4 <= drawn[1, 0.4] <= 8) == ({(0, 0.6), (1, 0.4)}, True)
    figures = (await gym.read(lambda session: views.Learner.of(session, REPOSITORY))).conduct
    assert [(each.adapter, each.asked) for each in figures] == [(0, 0), (1, trial is ASKS)]


async def test_a_run_keeps_its_weights_until_they_are_withdrawn(gym):
    await gym.version("live")
    await gym.work(1)
    agent, run = await gym.get(Agent, "bc-0"), await gym.get(Run, "run-bc-0")

    async def version():
        return (await gym.read(lambda s: serving.choose(s, agent, run, gym.platform.settings)))["version"]

    await gym.version("trial", 2)
    await gym.write(lambda session: versions.promote(session, session.get(Version, "ver-2"), ""))
    assert await version() == 1
    await gym.change(Version, "ver-1", state="rolled_back")
    assert await version() == 2
    gym.set(weights_base="acme/other")
    assert await version() == 0
    gym.set(weights_base=BASE)
    await gym.write(lambda session: consent.set_enabled(session, REPOSITORY, False))
    assert await version() == 0

    assert serving.sole_author(agent, [run])["version"] == 1
    run.cost_lines.append({"purpose": "code", "model": "anthropic:fallback"})
    assert serving.sole_author(agent, [run]) is None


async def test_nobody_can_choose_an_adapter_as_a_model(gym):
    await gym.work(1)
    id, platform, ledger = (
        await gym.version("live"),
        gym.platform,
        await Ledger.claim(gym.platform.database, "run-bc-0"),
    )

    for provider in ("openai-compatible", "openai"):
        with pytest.raises(InputError, match=r"is an adapter.*Name the base model"):
            await serving.name_for(platform, ledger, f"{provider}:{id}", platform.settings)
    assert await serving.name_for(platform, ledger, "openai:overnight-own", platform.settings) == "openai:overnight-own"


async def test_an_adapter_is_on_the_server_while_it_is_needed_and_kept_until_it_is_forgotten(gym, vllm, tmp_path):
    id, platform = await gym.version("live"), gym.platform

    async def places():
        await upkeep.tend(platform)
        return id in vllm.models, (tmp_path / "served" / id).exists(), id in await platform.blobs.names(archives.FOLDER)

    vllm.allows_updates = False
    with pytest.raises(InputError, match="VLLM_ALLOW_RUNTIME_LORA_UPDATING"):
        await serving.place(platform, id)
    vllm.allows_updates = True
    await asyncio.gather(serving.place(platform, id), serving.place(platform, id))
    assert await places() == (True, True, True)

    await gym.change(Version, "ver-1", state="rolled_back")
    assert await places() == (False, False, True)
    await backup.write(platform, stream := io.BytesIO())
    with tarfile.open(fileobj=io.BytesIO(stream.getvalue())) as archive:
        assert f"blobs/{archives.key(id)}" in archive.getnames()

    await serving.place(platform, id)
    # As a restore and a killed trainer leave things.
    await gym.change(Adapter, id, placed=False)
    (left := tmp_path / "training/overnight-killed").mkdir(parents=True)
    await gym.write(lambda session: consent.forget(session, REPOSITORY))
    assert (await places(), left.exists()) == ((False, False, False), False)


def test_each_reply_and_try_at_a_summary_is_trained_on_once_unless_it_had_to_be_altered():
    def reply(arguments, thought="Hm"):
        native = json.dumps({"items": [{"reasoning_content": thought}]})
        return [
            Reply("", (ToolCall("1", "bash", arguments),), native=native),
            ToolResult("1", "bash", "ann@example.com"),
        ]

    altered = [*reply({"command": "mail ann@example.com"}), *reply({}, "Ask ann@example.com"), *reply(None)]
    messages = [UserMessage("Go"), *reply({"command": "ls"}), *altered, UserMessage("Hurry")]
    tries = [Reply("Far too lo", stop="cut_off"), Reply("I mailed ann@example.com"), Reply("I mailed her")]
    asked = [{"seen": len(messages), "request": "Summarize", "reply": encode(Entry(each))} for each in tries]

    found, masked = samples.conversations([Talk("Be good.", [], messages, "", asked)], Scrubber(people=["assistant"]))

    written = [m for each in found for m in each["messages"] if m["role"] == "assistant" and m.get("weight", 1)]
    assert [(each["content"], each.get("reasoning_content"), "cut_off" in each) for each in written] == [
        ("", "Hm", False),
        ("I mailed her", None, False),
        ("Far too lo", None, True),
    ]
    assert (written[0]["tool_calls"][0]["function"]["arguments"], masked) == ({"command": "ls"}, 4)
    assert ("example.com" in json.dumps(found), found[0]["messages"][-2]["content"]) == (False, "Hurry\n\nSummarize")


def test_cheating_costs_more_even_where_it_fails():
    assert advantages.signal_of(receipt("failed", flags_total=1)) == "flagged"


def test_a_test_that_the_change_mends_is_proof():
    proven = receipt("no_worse", base_passes=True, fail_to_pass={"total": 1})

    assert advantages.reward_of(advantages.signal_of(proven)) > advantages.reward_of("no_changes")


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [("BASE", "smol lm", "OWNER/NAME"), ("FOLDER", "adapters", "absolute path"), ("GROUP", "1", "equal to 2")],
)
def test_a_wrong_setting_is_named(tmp_path, name, value, said):
    with pytest.raises(InputError, match=f"OVERNIGHT_WEIGHTS_{name} is wrong.*{said}"):
        load({"OVERNIGHT_HOME": str(tmp_path), f"OVERNIGHT_WEIGHTS_{name}": value})
