"""How the shared stages treat each trade. Which stages it has is in `attempts`."""

from dataclasses import dataclass

from overnight.models.jobs import Purpose
from overnight.states import Trade


@dataclass(frozen=True)
class Traits:
    purpose: Purpose = Purpose.CODE
    """Decides its model's fallbacks and its cost line."""
    falls_back: bool = True
    """Not where another model's work would count as this one's."""
    keeps_work: bool = False
    """What it has changed is saved as a commit when it is paused or cancelled."""
    judged_at_cap: bool = False
    """At one of its own caps, its work is verified as it stands."""
    takes_follow_ups: bool = False
    """It works for a person, who hears of each run's end, and may follow it up, fork it or publish it again."""


TRAITS = {
    Trade.CODER: Traits(keeps_work=True, takes_follow_ups=True),
    Trade.WORKER: Traits(keeps_work=True, judged_at_cap=True),
    Trade.EXAMINEE: Traits(falls_back=False, judged_at_cap=True),
    Trade.APPRENTICE: Traits(falls_back=False),
    Trade.REVIEWER: Traits(Purpose.REVIEW),
    Trade.REFEREE: Traits(Purpose.REVIEW),
    Trade.TRIAGER: Traits(Purpose.TRIAGE),
    Trade.PLANNER: Traits(Purpose.PLAN),
    Trade.JUDGE: Traits(Purpose.PLAN),
    Trade.REPRODUCER: Traits(),
    Trade.SCOUT: Traits(),
    Trade.QUEUE: Traits(),
}
