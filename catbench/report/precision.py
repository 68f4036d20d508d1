"""Scores in one result are written to the same precision."""

import math
from dataclasses import dataclass

from catbench.base.results import Interval, Result


@dataclass(frozen=True)
class Precision:
    decimals: int

    @classmethod
    def of(cls, result: Result) -> Precision:
        """Four significant digits of the best score."""
        best = abs(result.best.mean or 0) if result.best else 0
        bounded = result.scoring.higher_is_better and result.scoring.perfect == 1
        return cls(4) if bounded else cls.for_size(best)

    @classmethod
    def for_size(cls, size: float, digits: int = 4) -> Precision:
        return cls(max(0, digits - 1 - math.floor(math.log10(size))) if 0 < size < math.inf else digits)

    def score(self, value: float, fewer: int = 0, sign: str = "") -> str:
        if self.decimals > 6 or abs(value) >= 1e7:
            return f"{value:{sign}.{3 - fewer}e}"
        return f"{value:{sign}z,.{max(self.decimals - fewer, 0)}f}"

    def with_spread(self, mean: float, std: float | None) -> str:
        return self.score(mean) + ("" if std is None else f"±{self.score(std, fewer=1)}")

    def change(self, value: float) -> str:
        return self.score(value, sign="+")

    def interval(self, interval: Interval) -> str:
        return f"{self.change(interval[0])} to {self.change(interval[1])}"
