"""Tells a real difference from the noise between repeats. The cases are fixed, so only their repeats vary."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

RISK = 0.01  # of failing one gate by chance

Repeats = Sequence[float]


def _variance(repeats: Repeats) -> float:
    return statistics.variance(repeats) if len(repeats) > 1 else 0.0


def _quantile(risk: float, freedom: float) -> float:
    """Student's t, by its expansion about the normal."""
    z = statistics.NormalDist().inv_cdf(1 - risk)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


@dataclass(frozen=True)
class Estimate:
    mean: float
    variance: float
    freedom: int

    @classmethod
    def of(cls, cases: Sequence[Repeats]) -> "Estimate":
        variance = sum(_variance(case) / len(case) for case in cases) / len(cases) ** 2
        return cls(statistics.fmean(map(statistics.fmean, cases)), variance, sum(len(case) - 1 for case in cases))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.mean - other.mean, self.variance + other.variance, self.freedom + other.freedom)

    def interval(self, risk: float = RISK) -> tuple[float, float]:
        """Each end is passed by chance with this risk."""
        margin = _quantile(risk, max(self.freedom, 1)) * math.sqrt(self.variance) + 1e-9
        return self.mean - margin, self.mean + margin


def _is_repeated(*sides: dict[str, Repeats]) -> bool:
    return all(len(repeats) > 1 for side in sides for repeats in side.values())


def change(before: dict[str, Repeats], now: dict[str, Repeats]) -> Estimate:
    """Without repeats, all that shows the noise is how the cases differ in their changes."""
    if _is_repeated(before, now):
        return Estimate.of([*now.values()]) - Estimate.of([*before.values()])
    return Estimate.of([[statistics.fmean(now[name]) - statistics.fmean(before[name]) for name in now]])


def regressed(before: dict[str, Repeats], now: dict[str, Repeats]) -> list[str]:
    """The cases that fell by more than the noisiest one could by chance."""
    noise = max(map(_variance, (*before.values(), *now.values())), default=0)

    def fell(old: Repeats, new: Repeats) -> bool:
        change = statistics.fmean(new) - statistics.fmean(old)
        return (
            Estimate(change, noise / len(old) + noise / len(new), len(old) + len(new) - 2).interval(RISK / len(now))[1]
            < 0
        )

    return [name for name in now if fell(before[name], now[name])] if _is_repeated(before, now) else []
