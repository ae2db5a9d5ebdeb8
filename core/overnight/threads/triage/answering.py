"""Answering `@overnight triage` in the status comment, where triage's own comment does not."""

from sqlmodel import Session

from overnight.states import Deed, DeedState, TriageState
from overnight.store import errands, triage
from overnight.store.errands import Kind
from overnight.store.tables import Thread, Triage, TriageAction


def answer(session: Session, posted: Triage) -> None:
    """`posted`: as the issue was just made to match it. A later change has an errand of its own."""
    if not posted.owes_answer or (row := triage.get(session, posted.id, lock=True)).state != posted.state:
        return
    thread, comment = session.get_one(Thread, row.thread_id), session.get(TriageAction, (row.id, Deed.COMMENT, ""))
    if run := triage.hindrance(session, row):
        note = f"Its triage is paused. {run.pause_message}"
    elif row.is_pending:
        return
    elif row.state not in (TriageState.SUGGESTED, TriageState.ACCEPTED):
        note = f"It was not triaged. {row.problem or 'It was dismissed.'}"
    elif not comment or comment.state not in (DeedState.WANTED, DeedState.DONE):
        note = "It was triaged, and the result is in Overnight's inbox. Triage could not comment here."
    elif comment.state == DeedState.WANTED:
        return
    else:
        note = "It was triaged, and the triage comment is up to date." if thread.has_status else ""
    row.owes_answer = row.is_pending
    if note:
        thread.has_status, thread.note = True, note
        errands.add(session, Kind.REPORT, thread.id)
