"""How the shared stages treat each trade. Which stages it has is in `attempts`."""

from dataclasses import dataclass

from overnight.agent.coder.role import CODER, UNATTENDED
from overnight.agent.judge.role import JUDGE
from overnight.agent.planner.role import PLANNER
from overnight.agent.referee.role import REFEREE
from overnight.agent.role import AgentRole
from overnight.models.jobs import Purpose
from overnight.states import Trade


@dataclass(frozen=True)
class Traits:
    purpose: Purpose = Purpose.CODE
    """Decides its model's fallbacks and its cost line."""
    role: AgentRole = CODER
    """For a trade that keeps the coder's `prepare` and `summarize`."""
    falls_back: bool = True
    """Not where another model's work would count as this one's."""
    keeps_work: bool = False
    """What it has changed is saved as a commit when it is paused or cancelled."""
    judged_at_cap: bool = False
    """At one of its own caps, its work is verified as it stands."""
    takes_follow_ups: bool = False
    """It works for a person, who hears of each run's end, and may follow it up, fork it or publish it again."""
    announced: bool = True
    """Webhooks hear when it needs a person. A project speaks for its agents, and nobody waits for an exam."""


TRAITS = {
    Trade.CODER: Traits(keeps_work=True, takes_follow_ups=True),
    Trade.EXAMINEE: Traits(falls_back=False, judged_at_cap=True, announced=False),
    Trade.APPRENTICE: Traits(falls_back=False, announced=False),
    Trade.REVIEWER: Traits(Purpose.REVIEW),
    Trade.TRIAGER: Traits(Purpose.TRIAGE),
    Trade.REPRODUCER: Traits(),
    Trade.SCOUT: Traits(),
    Trade.PLANNER: Traits(Purpose.PLAN, PLANNER, announced=False),
    Trade.WORKER: Traits(Purpose.CODE, UNATTENDED, keeps_work=True, judged_at_cap=True, announced=False),
    Trade.JUDGE: Traits(Purpose.PLAN, JUDGE, announced=False),
    Trade.REFEREE: Traits(Purpose.REVIEW, REFEREE, announced=False),
    Trade.QUEUE: Traits(announced=False),
}
