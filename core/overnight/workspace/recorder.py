"""Taking a run's snapshots, and restoring the latest."""

from collections.abc import Callable
from functools import partial

from sqlmodel import Session, func, select

from overnight.errors import FencedError, OvernightError, TransientError, UnavailableError
from overnight.sandbox.types import Sandbox, SandboxGoneError
from overnight.store import snapshots
from overnight.store.blobs import Blobs
from overnight.store.ledger import Ledger, Transaction
from overnight.store.tables import Snapshot
from overnight.workspace import packing
from overnight.workspace.packing import State

MAX_DEPTH = 50
"""After this many incremental snapshots comes a whole one, which bounds the time of a restore."""

Record = Callable[[Transaction], None]


class Recorder:
    def __init__(self, sandbox: Sandbox, ledger: Ledger, blobs: Blobs, latest: Snapshot | None) -> None:
        self._sandbox = sandbox
        self._lookout = packing.Lookout(sandbox)
        self._ledger = ledger
        self._blobs = blobs
        self._latest = latest
        self.tree = latest.tree if latest else ""
        """Names the files as they were last seen."""

    @classmethod
    async def open(cls, sandbox: Sandbox, ledger: Ledger, blobs: Blobs) -> "Recorder":
        return cls(sandbox, ledger, blobs, await latest_snapshot(ledger))

    async def capture(self, *, even_if_planning: bool = False) -> Record:
        """Store a pack if anything changed. It counts once the returned function has run in a transaction."""
        try:
            state = await self._lookout.look()
            self.tree = state.tree
            unwanted = self._ledger.run.planning and not even_if_planning
            if unwanted or (self._latest and state == _state(self._latest)):
                return _up_to_date
            snapshot = await self._take(state)
        except (FencedError, SandboxGoneError, TransientError):
            raise
        except OvernightError as error:
            return partial(_report, error)

        def record(tx: Transaction) -> None:
            _up_to_date(tx)
            own = Snapshot.run_id == tx.run.id
            if not tx.session.exec(select(Snapshot.number).where(own, Snapshot.tree == state.tree).limit(1)).first():
                tx.run.progress_step = tx.run.steps
            last = tx.session.exec(select(func.max(Snapshot.number)).where(own)).one()
            tx.run.snapshot = snapshot.number = (last or 0) + 1
            tx.session.add(snapshot)
            self._latest = snapshot

        return record

    async def _take(self, state: State) -> Snapshot:
        run = self._ledger.run
        parent = self._latest if self._latest and self._latest.depth < MAX_DEPTH else None
        try:
            pack, changes = await packing.pack(
                self._sandbox, state, run.start_commit, _state(parent) if parent else None
            )
        except OvernightError as error:
            # The agent may have deleted the commits that the last snapshot named.
            if error.code != "workspace_failed" or not parent:
                raise
            parent = None
            pack, changes = await packing.pack(self._sandbox, state, run.start_commit, None)
        return Snapshot(
            run_id=run.id,
            number=0,
            parent=parent.number if parent else None,
            depth=parent.depth + 1 if parent else 0,
            tree=state.tree,
            refs=state.refs,
            changes=changes,
            sha256=await snapshots.put_pack(self._blobs, run.id, pack),
            size=len(pack),
        )


def _up_to_date(tx: Transaction) -> None:
    tx.run.unsaved = False


def _report(error: OvernightError, tx: Transaction) -> None:
    """The run goes on, because only the agent can remove the cause."""
    if not tx.run.unsaved:
        tx.run.unsaved = True
        message = f"The workspace could not be backed up, so a crash could lose work. {error.message}"
        tx.emit("notice", code="snapshot_failed", message=message)
        tx.tell_model(f"{message} Move large generated files to /tmp, or add them to .gitignore.")


async def latest_snapshot(ledger: Ledger) -> Snapshot | None:
    key = (ledger.run.id, ledger.run.snapshot)
    return await ledger.database.read(lambda session: session.get(Snapshot, key)) if ledger.run.snapshot else None


async def restore(sandbox: Sandbox, ledger: Ledger, blobs: Blobs) -> Snapshot | None:
    """Bring a new sandbox to the run's latest snapshot, or else to the newest one whose packs are all intact."""
    run = ledger.run

    def read(session: Session) -> dict[int, Snapshot]:
        return snapshots.of_run(session, run.id)

    known = await ledger.database.read(read)
    if not await blobs.names(snapshots.folder(run.id)):
        # More likely a missing mount or a wrong prefix than a loss, and going on without them would make it one.
        message = f"{blobs.name} has none of this run's snapshots. Bring them back, or start a new agent."
        raise UnavailableError("storage_failed", message)
    intact: dict[int, bool] = {}
    for number in sorted((number for number in known if number <= (run.snapshot or 0)), reverse=True):
        for link in snapshots.chain(known, number):
            if link.number not in intact:
                pack = await snapshots.get_pack(blobs, run.id, link.sha256)
                intact[link.number] = pack is not None
                if pack is not None:
                    await packing.unpack(sandbox, pack)
            if not intact[link.number]:
                break
        else:
            await packing.check_out(sandbox, _state(known[number]))
            return known[number]
    return None


def _state(snapshot: Snapshot) -> State:
    return State(snapshot.tree, snapshot.refs)
