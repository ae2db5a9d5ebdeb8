"""The words of a thread's status comment."""

from overnight.contracts import Intent
from overnight.forge.markdown import fit, inline_code, mark, plain, prose
from overnight.runs import views
from overnight.settings import Settings
from overnight.states import Phase, Status
from overnight.store.tables import Agent, Run
from overnight.text import clip

MARK = mark("status")
_LIMIT = 30_000
_MESSAGE_CHARACTERS = 1000
_ANSWER_CHARACTERS = 8000


def compose(agent: Agent | None, run: Run | None, note: str | None, settings: Settings) -> str:
    """It stays the same from preparing to publishing, so that a run costs few writes."""
    parts = [f"**Overnight:** {plain(note)}"] if note else []
    footer = []
    if agent and run:
        view = views.Run.of(agent, run)
        parts += _state(agent, run, view, f"@{settings.handle}")
        parts.append("\n".join(f"- [{'x' if step.done else ' '}] {plain(step.text)}" for step in view.plan))
        where = inline_code(f"overnight logs -f {run.id[: len('run-') + 8]}")
        link = f"[Follow the run]({views.address(settings.public_url, agent)})" if settings.public_url else where
        footer = [f"Overnight · {link} · {inline_code(f'@{settings.handle} stop')} stops it"]
    return "\n\n".join([fit("\n\n".join(filter(None, parts)), _LIMIT), *footer, MARK])


def _state(agent: Agent, run: Run, view: views.Run, handle: str) -> list[str]:
    pull = f" Pull request: {agent.pr_url}" if agent.pr_url else ""
    call = inline_code(f"{handle} …")
    if agent.outcome:
        return [f"**The pull request was {agent.outcome.replace('_', ' ')}.** {agent.pr_url}"]
    if agent.stopped or run.intent == Intent.CANCEL:
        return [f"**Stopped.** To go on, write {call}.{pull}"]
    if view.waiting and view.waiting.question:
        return [f"**It has a question.** Answer with {call}.", prose(clip(view.waiting.question, _ANSWER_CHARACTERS))]
    if view.waiting:
        return [f"**Its plan is waiting for approval:** {inline_code(f'overnight approve {run.id}')}"]
    if view.pause:
        return [f"**Paused.** {_problem(view.pause)} To go on: {inline_code(f'overnight resume {run.id}')}"]
    if run.phase != Phase.DONE:
        return [f"**{'Verifying a new commit' if run.verify_only else 'Working on it'}.**{pull}"]
    if view.error:
        return [f"**{'Not published' if run.status == Status.FINISHED else 'Failed'}.** {_problem(view.error)}{pull}"]
    assert view.verification, "a run that has ended without an error has a verdict"
    verdict = f"**Done: {inline_code(view.verification.verdict)}.** {plain(view.verification.reason)}{pull}"
    # Where no description of ours tells of the work, this does.
    is_told = run.head_commit and agent.auto_create_pr and not agent.adopted
    return [verdict, "" if is_told else prose(clip(run.result or "", _ANSWER_CHARACTERS))]


def _problem(problem: views.Problem) -> str:
    return plain(clip(problem.message, _MESSAGE_CHARACTERS))
