"""How much a conversation may hold."""

from dataclasses import dataclass

from overnight.agent import budget
from overnight.agent.transcript import Transcript
from overnight.models.types import Model, pictures_in
from overnight.settings import Settings
from overnight.store.tables import Run

DEFAULT_TRIGGER = 150_000
UNKNOWN_WINDOW_TRIGGER = 100_000
# A quarter of a window is kept for the reply, and a little for the request for a summary.
_USABLE = 0.7
MAX_PICTURES = 50
"""Providers limit their number and a request's bytes, whatever the window."""
MAX_RESULT_CHARACTERS = 16_000
_MIN_RESULT_CHARACTERS = 2000


@dataclass(frozen=True)
class Window:
    trigger: int
    size: int | None

    @classmethod
    def of(cls, model: Model, settings: Settings, run: Run, longest: int | None = None) -> "Window":
        size = min(filter(None, (model.context_window, run.overflowed_at, longest)), default=None)
        wanted = settings.summarize_at or (DEFAULT_TRIGGER if size else UNKNOWN_WINDOW_TRIGGER)
        return cls(min(wanted, int(size * _USABLE)) if size else wanted, size)

    @property
    def opening_budget(self) -> int:
        """The rest is for work."""
        return max(self.trigger // 2, 1000)

    @property
    def summary_tokens(self) -> int:
        return min(max(self.trigger // 6, 300), 1000)

    @property
    def result_characters(self) -> int:
        """About an eighth of a small window."""
        return min(max((self.size or 10**9) // 2, _MIN_RESULT_CHARACTERS), MAX_RESULT_CHARACTERS)

    @property
    def context_characters(self) -> int:
        """Of what comes with one message: about a quarter of the room."""
        return max(self.trigger, _MIN_RESULT_CHARACTERS)

    def is_full(self, transcript: Transcript) -> bool:
        if not transcript.has_replies:
            return False
        request = transcript.request()
        if len(pictures_in(request.messages)) >= MAX_PICTURES:
            return True
        tokens = max(transcript.tokens, budget.estimate_tokens(request))
        # When the opening alone nears the trigger, a summary after every step would free nothing.
        return tokens >= max(self.trigger, transcript.opening_tokens + self.trigger // 4)
