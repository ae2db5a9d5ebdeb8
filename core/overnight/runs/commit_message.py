"""The message of a run's commit."""

import re

from overnight.forge.markdown import for_commit
from overnight.redaction import Redactor
from overnight.store.tables import Agent, Run
from overnight.text import clip, headline

_MAX_MESSAGE_CHARACTERS = 8000
_MAX_TITLE_CHARACTERS = 72


def compose(agent: Agent, run: Run, redactor: Redactor) -> str:
    summary = clip(run.result or "", _MAX_MESSAGE_CHARACTERS)
    # `git am` would take such a line for the start of the patch, and a forge would credit whom it names.
    summary = re.sub(r"(?m)^(?=---|diff -|Index: |From )", " ", summary)
    summary = re.sub(r"(?im)^[^\S\n]*(?=(co-authored|signed-off)-by:)", "> ", summary)
    is_first = run.start_commit == agent.base_commit or agent.project_id
    title = run.title or (agent.name if is_first else headline(run.prompt, _MAX_TITLE_CHARACTERS))
    trailers = [f"Overnight-Run: {run.id}"]
    if who := agent.requester:
        trailers.append(f"Co-authored-by: {headline(re.sub('[<>]', '', who['name']), 100)} <{who['email']}>")
    words = redactor.text(f"{title}\n\n{summary if summary != title else ''}".strip())
    return "\n".join([for_commit(words), "", *trailers, ""])
