"""How a rollout differs from a person's run."""

from datetime import timedelta
from types import SimpleNamespace

from sqlmodel import select

from overnight.closing import closing
from overnight.runs import admission, workplace
from overnight.runs.job import Job
from overnight.runs.stages.verify import verify
from overnight.store.ledger import Ledger, Transaction
from overnight.store.tables import Agent, Run, Slot, now
from overnight.workspace.environment import OFFLINE
from overnight.workspace.recipe import Recipe
from tests.fixtures.repos import git


async def test_few_rollouts_work_at_once_in_turns_and_each_is_timed_from_its_admission(gym):
    await gym.work(8)
    adapter = await gym.version("candidate")
    gym.set(weights_at_once=2)
    tried = await gym.begin()

    def admit(session):
        session.get(Run, "run-bc-0").background = True
        for id in (*(each.id for each in tried), "bc-0"):
            tx = Transaction.on_latest_run(session, id)
            tx.agent.repo_url, tx.run.created_at = (
                "https://forge.test/acme/shop",
                tx.run.created_at - timedelta(hours=3),
            )
            yield admission.admit(tx, gym.platform.settings)

    assert await gym.write(lambda session: list(admit(session))) == [True] * 2 + [False] * 4 + [True]
    assert [each.adapter for each in tried] == [adapter, None] * 3

    runs = [(await gym.get(Agent, each.id)).latest_run_id for each in tried]
    await gym.change(Slot, runs[0], granted_at=now() - timedelta(hours=3))
    await gym.change(Run, runs[5], created_at=now() - timedelta(hours=25))
    assert [each.signal for each in await gym.begin()] == ["void", *[None] * 4, "void"]

    await gym.write(lambda session: admission.release(Transaction.on(session, runs[0]), gym.platform.settings))
    granted = await gym.read(lambda session: session.exec(select(Slot.run_id).filter_by(granted=True)).all())
    assert set(granted) == {runs[1], runs[2], "run-bc-0"}


async def test_a_rollout_has_its_own_set_up_no_secret_no_network_and_must_be_fit_to_publish(gym, make_repo, vllm):
    repo, platform = make_repo({".gitignore": ".env\n", "pins": "1\n"}), gym.platform
    base, host = git(repo, "rev-parse", "HEAD").strip(), f"127.0.0.1:{vllm.server_port}"
    recipe = Recipe(setup=("echo $TOKEN > .env",), setup_inputs=("pins",), hosts=(host,), protected=("pins",))
    await platform.vault.put(str(repo), "TOKEN", "hunter2-hunter2", setup_only=False, by="ann")
    await gym.work(8)
    for number in range(8):
        facts = {"repo_url": str(repo), "base_commit": base, "recipe": recipe.model_dump(mode="json")}
        await gym.change(Agent, f"bc-{number}", **facts)
        await gym.change(Run, f"run-bc-{number}", start_commit=base)
    gym.set(repair_rounds=0)
    apprentice = await gym.get(Agent, (await gym.begin())[0].id)
    await gym.change(Agent, apprentice.id, unread=0)
    await gym.change(Run, apprentice.latest_run_id, checks=[])
    ours, theirs = [
        Job(platform, await Ledger.claim(platform.database, id)) for id in (apprentice.latest_run_id, "run-bc-0")
    ]

    seen = []
    for job in (ours, theirs):
        await job.equip()
        async with closing(await workplace.build(job)) as sandbox:
            found = await sandbox.run("echo 2 > pins; echo ${#TOKEN} $(grep -c hunter2 .env)", timeout=60)
        seen.append((found.head.split(), job.window(SimpleNamespace(context_window=None)).trigger))
    # Its summary must come before the trainer's cut, at 32,768.
    assert seen == [([b"0", b"0"], 22_937), ([b"15", b"1"], 100_000)]
    assert OFFLINE in apprentice.notices

    await verify(ours)
    assert (ours.run.verdict, ours.run.stage) == ("flagged", "close")

    async with ours.environment.fresh(ours.run.head_commit) as sandbox:
        (refusal,) = (await sandbox.run(f"curl -s --noproxy '' {vllm.url}/models", timeout=60)).refusals
    assert "it is not listed" in refusal.message
