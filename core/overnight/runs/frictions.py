"""What made a repository hard to work in during a run. A model never complains unasked, so most of it is observed."""

from collections.abc import Iterator

from sqlmodel import delete, select

from overnight.store.ledger import Transaction
from overnight.store.tables import Event, Friction
from overnight.text import headline
from overnight.verify.receipt import Receipt

SLOW_CHECK_SECONDS = 120
_MOST = 50
_CHARACTERS = 500


def record(tx: Transaction) -> None:
    found = list(dict.fromkeys((kind, headline(" ".join(text.split()), _CHARACTERS)) for kind, text in _find(tx)))
    tx.session.exec(delete(Friction).filter_by(run_id=tx.run.id))
    tx.session.add_all(
        Friction(run_id=tx.run.id, number=number, agent_id=tx.agent.id, kind=kind, text=text)
        for number, (kind, text) in enumerate(found[:_MOST])
    )


def _find(tx: Transaction) -> Iterator[tuple[str, str]]:
    run = tx.run
    if run.friction:
        yield "reported", run.friction
    if problem := (run.setup or {}).get("problem") or (run.error_code == "setup_failed" and run.error_message):
        yield "setup_failed", problem.partition("\n")[0]
    for check in Receipt.model_validate(run.verification).checks if run.verification else ():
        if check.seconds >= SLOW_CHECK_SECONDS:
            yield "slow_check", check.command
        yield from (("flaky_test", name) for name in check.flaky.names)
    for notice in tx.session.exec(select(Event.data).filter_by(run_id=run.id, type="notice")):
        if notice["code"] == "host_refused":
            yield "refused_host", notice["message"].partition(" ")[0]
