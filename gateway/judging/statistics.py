"""Every rate and difference is given with how far it can be trusted."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from statistics import NormalDist

from gateway.core.values import Json

_Z = NormalDist().inv_cdf(0.975)


def wilson(hits: int, n: int) -> Json:
    """A share with its 95% interval, which for no sample at all is everything."""
    if not n:
        return {"n": 0, "rate": None, "low": 0.0, "high": 1.0}
    centre = (hits + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * math.sqrt(hits * (n - hits) / n + _Z**2 / 4) / (n + _Z**2)
    low, high = (0.0 if not hits else centre - reach), (1.0 if hits == n else centre + reach)
    return {"n": n, "rate": hits / n, "low": low, "high": high}


def agreement(pairs: Counter[tuple[bool, bool]]) -> Json:
    """Cohen's kappa, from counts of (the judge passed it, the reviewer did)."""
    n, false_pass, false_fail = pairs.total(), pairs[True, False], pairs[False, True]
    judge, reviewer = pairs[True, True] + false_pass, pairs[True, True] + false_fail
    apart_by_chance = judge * (n - reviewer) + reviewer * (n - judge)
    # Where both always say the same one thing, kappa is 0/0, and nothing speaks against the judge.
    kappa = 1 - (false_pass + false_fail) * n / apart_by_chance if apart_by_chance else 1.0 if n else None
    return {"n": n, "kappa": kappa, "false_pass": false_pass, "false_fail": false_fail}


def paired_interval(differences: Iterable[tuple[Hashable, float]]) -> tuple[float, float]:
    """A 95% interval for the mean of differences from -1 to 1, where those of one group move together.

    The error is the jackknife's, leaving out one group at a time, which suits few or uneven groups.
    """
    groups: dict[Hashable, list[float]] = defaultdict(list)
    for group, difference in differences:
        groups[group].append(difference)
    if (count := len(groups)) < 2:
        return -1.0, 1.0
    n, total = sum(map(len, groups.values())), sum(map(sum, groups.values()))
    mean = total / n
    spread = sum(((total - sum(group)) / (n - len(group)) - mean) ** 2 for group in groups.values())
    reach = _student(count - 1) * math.sqrt(spread * (count - 1) / count)
    # Five groups that all lean one way do so by chance once in sixteen, however alike they are.
    if count < 6:
        reach = max(reach, abs(mean))
    if not any(map(any, groups.values())):  # Ties alone show only that differences are rare.
        reach = 1 - 0.05 ** (1 / count)
    return max(mean - reach, -1.0), min(mean + reach, 1.0)


def _student(freedom: int) -> float:
    """The 97.5th percentile of Student's t: exact for 1 and 2, then by Fisher's expansion (within 0.2%)."""
    if freedom < 3:
        return math.tan(0.475 * math.pi) if freedom == 1 else 0.95 * math.sqrt(2 / (1 - 0.95**2))
    terms = (
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
        (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
    )
    return _Z + sum(term / freedom**power for power, term in enumerate(terms, 1))
