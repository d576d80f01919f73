"""What a typed label is taken to mean."""

import numpy as np
import pytest

from jaxda.errors import InputError
from jaxda.refine import amounts, typos


@pytest.mark.parametrize(
    ("known", "typed"),
    [
        ("Stage II", "Stage III"),
        ("Stage XIV", "Stage XVI"),
        ("type B", "type C"),
        ("Mr", "Mrs"),
        ("healthy", "unhealthy"),
        ("typical", "atypical"),
        ("grade B", "grade B-"),
        ("HER2+", "HER2-"),
        ("BB", "BBB"),
        ("cat", "rat"),
        ("ileum", "ilium"),
        ("level 1", "level 2"),
    ],
)
def test_a_label_that_resembles_a_class_is_never_merged_with_it(known, typed):
    for count, allowed in {1: (None, typed), 2: (typed,)}.items():
        labels = np.array([known, *[typed] * count], object)
        found, warnings = typos.corrected(labels, (known, "other"), ["a line"] * 3)
        assert found[0] == known and found[1] in allowed and len(warnings) == 1


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[(x, "healthy") for x in ("helathy", "helthy", "healtthy", "healthu", "Healthy.")],
        ("yse", "yes"),
        ("yess", "yes"),
        ("stgae II", "Stage II"),
        ("stage-II", "Stage II"),
        *[(x, None) for x in ("yes?", "y", "can't tell")],
    ],
)
def test_a_slip_is_corrected_and_a_doubt_is_no_label(typed, meant):
    labels = np.array([typed, typed], object)
    found, _ = typos.corrected(labels, ("healthy", "yes", "Stage II"), ["a line"] * 2)
    assert found.tolist() == [meant, meant]


def kept(values, predictions):
    intervals = predictions[:, None] + np.std(predictions) * np.array([0, -1, 1])
    return amounts.meant(values, intervals, [f"line {at}" for at in range(len(values))])[0]


PRICES = np.random.default_rng(0).lognormal(12, 0.6, 50).round(-2)


@pytest.mark.parametrize("factor", [1e-3, 1e-2, 100, 1000])
def test_amounts_in_another_unit_are_refused(factor):
    with pytest.raises(InputError, match=r"line 0: .* the source's unit"):
        kept(PRICES * factor, PRICES)


def test_amounts_that_lost_their_thousands_are_found_among_right_ones():
    lost = np.arange(50) >= 40
    with pytest.raises(InputError, match=r"line 40: .* 9 more"):
        kept(np.where(lost, PRICES / 1000, PRICES), PRICES)
    lost = np.arange(50) == 7
    assert np.array_equal(kept(np.where(lost, PRICES / 1000, PRICES), PRICES), ~lost)


@pytest.mark.parametrize("mark", [-1, -99, -9999])
def test_a_mark_is_no_amount_unless_others_are_negative(mark):
    marked = np.arange(50) % 5 == 0
    assert np.array_equal(kept(np.where(marked, mark, PRICES), PRICES), ~marked)
    signed = PRICES - np.median(PRICES)
    assert kept(np.where(marked, mark, signed), signed).all()


def test_real_shifts_and_long_tails_keep_every_amount():
    random = np.random.default_rng(0)
    assert kept(PRICES * 10, PRICES).all() and kept(PRICES / 10, PRICES).all()
    for _ in range(20):
        claims = random.lognormal(7, 1.5, 50) * (random.random(50) < 0.6)
        assert kept(claims, random.uniform(1000, 3000, 50)).all()
        assert kept(random.normal(size=50), random.normal(0, 0.1, 50)).all()
