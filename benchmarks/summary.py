"""One row of figures for some of `auto`'s outcomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.fit_auto import HARM, Outcome

HEADER = [
    *("", "Tasks", "Baseline", "auto", "Worst change", "False claims", "Gains of 5 claimed"),
    *("Estimate's error", "Range holds", "Its median width"),
]


def summary(name: str, outcomes: Sequence[Outcome]) -> list[Any]:
    figures = [(each.accuracy, each.baseline, *each.judged.estimate) for each in outcomes]
    final, baseline, estimate, low, high = 100 * np.transpose(figures)
    gains, claims = final - baseline, np.array([each.judged.helped for each in outcomes])
    return [
        name,
        len(outcomes),
        f"{baseline.mean():.2f}",
        f"{final.mean():.2f}",
        gains.min(),
        f"{np.sum(claims & (gains < -100 * HARM))} of {claims.sum()}",
        f"{np.sum(claims & (gains >= 5))} of {np.sum(gains >= 5)}",
        np.abs(estimate - final).mean(),
        f"{np.mean((low <= final) & (final <= high)):.0%}",
        np.median(high - low),
    ]
