"""Which weights serve a run. They are drawn once, recorded, and put on the model server when they are first needed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlmodel import Session, update

from overnight.errors import InputError
from overnight.learning import policy
from overnight.models.catalog import is_same, settings_of
from overnight.models.jobs import Purpose, model_for
from overnight.runs.learning.weights import archives, terms
from overnight.runs.platform import Platform
from overnight.settings import Settings
from overnight.states import Skill, Trade
from overnight.states import VersionState as State
from overnight.store import learning
from overnight.store.ledger import Ledger, Transaction
from overnight.store.tables import Adapter, Agent, Run

Weights = dict[str, Any]

_WRITING = (Purpose.CODE, Purpose.PLAN)


async def name_for(platform: Platform, ledger: Ledger, name: str, settings: Settings) -> str:
    """The model to ask in place of `name`, which `settings` describe."""
    own, agent = platform.settings, ledger.agent
    await _refuse_adapters(platform, name)
    if not (own.weights_base and agent.trade in (Trade.CODER, Trade.APPRENTICE) and _is_trained(name, settings, own)):
        return name
    if agent.trade == Trade.CODER:
        weights = await platform.database.read(partial(choose, agent=agent, run=ledger.run, settings=own))
        if weights != ledger.run.weights:
            await ledger.write(partial(_record, weights=weights))
    if not (adapter := (ledger.run.weights or {}).get("adapter")):
        return name
    await place(platform, adapter)
    return f"{terms.PREFIX}{adapter}"


async def _refuse_adapters(platform: Platform, name: str) -> None:
    """Whoever names one may have no right to the repository that it learned from."""
    if not (id := name.partition(":")[2].strip()).startswith(terms.ADAPTER_PREFIX):
        return
    if await platform.database.read(lambda session: session.get(Adapter, id) is not None):
        fix = "Name the base model, and the repository's own adapter is used"
        raise InputError("invalid_model", f"{id} is an adapter, which cannot be chosen as a model. {fix}.")


async def place(platform: Platform, adapter: str) -> None:
    """Asked before each shift, since a server that restarts may forget."""
    server = terms.server(platform.settings)
    async with platform.exclusive(adapter):
        if await server.has(adapter):
            return
        wanted = update(Adapter).filter_by(id=adapter).values(placed=True)
        if not await platform.database.write(lambda session: session.exec(wanted).rowcount):
            raise InputError("invalid_model", f"The adapter {adapter} has been deleted. Resume the run.")
        await server.add(adapter, await archives.load(platform.blobs, adapter, server.files))


def choose(session: Session, agent: Agent, run: Run, settings: Settings) -> Weights | None:
    """A run keeps its weights, unless they are rolled back or deleted."""
    had = run.weights
    if not learning.learner(session, agent.repository):
        return had if not had or not had["adapter"] else described(None, 0, 1)
    known = [
        each for each in learning.versions(session, agent.repository, Skill.WEIGHTS) if terms.fitting(each, settings)
    ]
    usable = [each for each in known if each.state in (State.TRIAL, State.LIVE, State.SUPERSEDED)]
    if had and had["adapter"] in (None, *map(terms.adapter_of, usable)):
        return had
    live, trial = (next((each for each in usable if each.state == state), None) for state in (State.LIVE, State.TRIAL))
    share = settings.learn_share if trial else 0
    # By the agent, so that its follow-ups stay on one side of the trial.
    by_trial = trial is not None and policy.draw("weights", trial.id, agent.id) < share
    version = trial if by_trial else live
    return described(terms.adapter_of(version), version.number if version else 0, share if by_trial else 1 - share)


def described(adapter: str | None, version: int | None, probability: float) -> Weights:
    return {"adapter": adapter, "version": version, "probability": probability}


def sole_author(agent: Agent, runs: Sequence[Run], purposes: Sequence[Purpose] = _WRITING) -> Weights | None:
    """The weights that wrote all of an agent's words, if one set did. A fallback or a roll-back mixes them."""
    served = [run.weights for run in runs if run.steps]
    if agent.forked_from or not served or not (first := served[0]):
        return None
    name = f"{terms.PREFIX}{first['adapter']}" if first["adapter"] else agent.model
    authors = {line["model"] for run in runs for line in run.cost_lines if line["purpose"] in purposes}
    return first if authors == {name} else None


def _is_trained(name: str, settings: Settings, own: Settings) -> bool:
    """A shell may have lent a run the same name on another server."""
    is_named = name.startswith(terms.PREFIX) and is_same(name, model_for(own, Purpose.CODE) or "")
    return is_named and settings.openai_base_url == settings_of(name, own).openai_base_url


def _record(tx: Transaction, weights: Weights | None) -> None:
    if tx.run.weights:
        message = f"Version {tx.run.weights['version']} of the weights was withdrawn, so the run goes on without it."
        tx.emit("notice", code="weights_withdrawn", message=message)
    tx.run.weights = weights
