"""Which share's turn it is, and how much it may spend."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from overnight.states import SCOUTS, Share


@dataclass(frozen=True)
class Purse:
    monthly_usd: float
    percents: Mapping[Share, int]
    spent: Mapping[Share, float]
    busy: Collection[Share]
    """Those that have work waiting."""
    elapsed: float
    """How much of the month, from 0 to 1."""

    def allotted(self, share: Share) -> float:
        return self.monthly_usd * self.percents[share] / 100

    @property
    def left(self) -> float:
        """For new work, which never takes from the reserve."""
        reserve = max(self.allotted(Share.RESERVE), self.spent[Share.RESERVE])
        return self.monthly_usd - reserve - sum(self.spent[share] for share in SCOUTS)

    @property
    def lendable(self) -> float:
        """An idle share lends only the days that have passed, so that it has money when its work comes."""
        idle = [share for share in SCOUTS if share not in self.busy]
        unused = sum(max(self.allotted(share) * self.elapsed - self.spent[share], 0) for share in idle)
        return unused - sum(map(self.borrowed, SCOUTS))

    def borrowed(self, share: Share) -> float:
        return max(self.spent[share] - self.allotted(share), 0)

    def turn(self, ready: Collection[Share]) -> Share | None:
        """The one that has had the least for its size. So the split holds even while caps leave money unspent."""
        able = [share for share in SCOUTS if share in ready and self.percents[share]]
        able = [share for share in able if self.spent[share] < self.allotted(share) or self.lendable > 0]
        return min(able, key=lambda share: self.spent[share] / self.percents[share], default=None)

    def grant(self, most: float) -> float | None:
        """A run's cap. None if so little is left that the run would likely stop halfway, with nothing to show."""
        whole = self.monthly_usd - self.allotted(Share.RESERVE)
        return min(most, self.left) if self.left > 0 and self.left >= min(most, whole) / 2 else None
