"""The constants of the choice and of the estimate. `fitted.py` has their values."""

from collections.abc import Mapping
from typing import NamedTuple

Terms = Mapping[str, float]


class Rule(NamedTuple):
    """`merit`, `accuracy` and `spread` are the coefficients of linear functions of signals.

    Attributes:
        sharpness: how fast a control's weight falls with its cross-validated Brier score.
        tolerance: how many times its noise a distance between the domains must be, to count.
        merit: the log odds that an adapted candidate is right where it and the baseline disagree.
        boldness: how fast its weight grows with that.
        lean: what is added to its log weight, for each kind of data.
        probe: how far the probe's reading of other class shares is believed, for each kind.
        accuracy: the logit of the accuracy on the target.
        spread: the log of half the range's width.
        claim: the least expected gain for which "helped" is said.
    """

    sharpness: float
    tolerance: float
    merit: Terms
    boldness: float
    lean: Terms
    probe: Terms
    accuracy: Terms
    spread: Terms
    claim: float


def weigh(coefficients: Terms, signals: Terms) -> float:
    """The sum of the products. The coefficient named `constant` stands alone."""
    signals = {"constant": 1.0, **signals}
    return sum(coefficient * signals[name] for name, coefficient in coefficients.items())
