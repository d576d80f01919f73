"""Decisions on made-up candidates, whose right answers are known. Nothing here trains."""

import types

import numpy as np
import pytest
from scipy import special

from jaxda.auto import choice, geometry
from jaxda.auto import verdict as judged_verdict
from jaxda.auto.evidence import Evidence, HeldOutDomain
from jaxda.auto.fitted import RULE
from jaxda.auto.rule import judge, other_metrics
from jaxda.problem.classes import Classes, mcnemar, wilson
from jaxda.problem.decisions import decision_weights
from jaxda.report import verdict
from jaxda.result import Result


def family(name, per_domain):
    if name in ("control", "clusters"):
        return name
    return "rescaled" if name in per_domain else "adapted"


class World:
    """Unit Gaussians at `gap` along each axis, so that Bayes' logits are gap · x."""

    def __init__(self, shares, gap=2.0, offset=0.0, kind="wide"):
        random, classes = np.random.default_rng(0), len(shares)
        self.gap, self.kind, self.labels = gap, kind, np.arange(900) % classes
        self.truth = random.choice(classes, 900, p=shares)
        self.source, self.unmoved = (
            gap * np.eye(classes)[y] + random.normal(size=(900, classes))
            for y in (self.labels, self.truth)
        )
        self.target = self.unmoved + offset
        self.geometry = geometry.measure(self.source, self.labels, self.target, classes, True)

    def bayes(self, rows, bias=0.0, sharpness=1.0):
        return special.softmax(sharpness * self.gap * rows + bias, axis=1)

    def evidence(self, sharpness=1.0, forgetful=(), per_domain=(), **adapted):
        at_home = self.bayes(self.source, sharpness=sharpness)
        source = {name: np.roll(at_home, name in forgetful, axis=1) for name in adapted}
        target = {"control": self.bayes(self.target, sharpness=sharpness)} | adapted
        held_out = {"control": at_home}
        return Evidence(
            self.kind,
            self.labels,
            held_out | source,
            target,
            self.labels,
            held_out,
            per_domain,
            {name: family(name, per_domain) for name in target},
            self.geometry,
        )

    def rehearsed(self, evidence, **right):
        """Each named candidate had that share of a rehearsal right."""
        order = np.arange(900) / 900
        guesses = {name: self.labels + (order >= share) for name, share in right.items()}
        eye = np.eye(evidence.classes)
        outputs = {name: eye[labels % len(eye)] for name, labels in guesses.items()}
        return evidence._replace(rehearsal=HeldOutDomain(self.labels, outputs))

    def accuracy(self, blend, evidence):
        return choice.accuracy(blend.on_target(evidence.target), self.truth)

    def words(self, judged, evidence):
        output = Classes(tuple(range(evidence.classes)))
        source = output.score(evidence.held_out["control"], self.labels)
        found = judged_verdict.verdict(judged, evidence, source)
        result = Result(verdict=found, estimates={"accuracy": judged.estimate})
        return types.SimpleNamespace(kind=found.kind, **verdict.sentences(result)._asdict())


EVEN = np.full(4, 0.25)
MOVED = World(EVEN, gap=5, offset=np.array([4, 0, 0, 0]))
RIGHT = MOVED.bayes(MOVED.unmoved)


def test_candidates_that_agree_and_follow_the_clusters_take_over_and_are_claimed():
    evidence = MOVED.evidence(one=RIGHT, other=RIGHT)
    judged = judge(evidence, RULE)
    assert MOVED.accuracy(judged.baseline, evidence) < 0.85
    assert MOVED.accuracy(judged.final, evidence) > 0.99
    assert MOVED.words(judged, evidence).kind == "helped"


@pytest.mark.parametrize(
    "bad",
    [np.eye(4)[np.zeros(900, int)], np.random.default_rng(1).permutation(RIGHT)],
    ids=["collapsed", "random"],
)
def test_a_useless_candidate_gets_no_weight(bad):
    judged = judge(MOVED.evidence(one=RIGHT, other=RIGHT, bad=bad), RULE)
    assert "bad" not in judged.final.weights and judged.final.weights["one"] > 0.3


def test_a_candidate_that_merges_classes_is_dropped_however_clustered_it_looks():
    """It cuts no cluster and is sure of every row, where the baseline cuts through one."""
    merged = np.eye(4)[MOVED.truth // 3]
    judged = judge(MOVED.evidence(merged=merged), RULE)
    assert judged.collapsed == ("merged",) and judged.final.weights == {"control": 1}
    assert not judged.helped


def test_clusters_get_weight_as_far_as_their_rehearsal_bears_them_out():
    def weight(right):
        evidence = MOVED.evidence(clusters=RIGHT)
        evidence = MOVED.rehearsed(evidence, control=0.9, clusters=right)
        return judge(evidence, RULE).final.weights.get("clusters", 0)

    assert weight(1.0) > 0.9 and weight(0.4) < 0.5


def test_with_no_shift_the_other_metrics_are_those_of_the_law():
    """Two unit Gaussians at a distance d have an AUROC of Φ(d / √2)."""
    world = World([0.5, 0.5], gap=1.0)
    evidence = world.evidence()
    recalibration, estimates = other_metrics(evidence, judge(evidence, RULE), RULE)
    value, low, high = estimates["auroc"]
    assert value == pytest.approx(special.ndtr(1), abs=0.025) and low < special.ndtr(1) < high
    moved = World([0.5, 0.5], gap=1.0, offset=2.0).evidence()
    wider = other_metrics(moved, judge(moved, RULE), RULE)[1]["auroc"]
    assert high - low < 0.75 * (wider.high - wider.low)
    output = Classes((0, 1), positive=1)
    found = recalibration.estimates(evidence.target["control"], output, ["recall", "precision"])
    for each in found.values():
        assert each.value == pytest.approx(special.ndtr(0.5**0.5), abs=0.04)


@pytest.mark.xfail(reason="it is 19 points wide")
def test_with_no_shift_the_aurocs_range_is_narrow():
    evidence = World([0.5, 0.5], gap=1.0).evidence()
    _, low, high = other_metrics(evidence, judge(evidence, RULE), RULE)[1]["auroc"]
    assert high - low < 0.15


def test_a_model_that_fails_between_the_sources_halves_gets_a_lower_auroc():
    world = World([0.5, 0.5], gap=1.0)
    evidence = world.evidence()
    sound = HeldOutDomain(world.labels, evidence.held_out)
    lost = HeldOutDomain(world.labels, {"control": np.full((900, 2), 0.5)})
    steady, fragile = (
        other_metrics(x, judge(x, RULE), RULE)[1]["auroc"]
        for x in (evidence._replace(halves={"random": sound, "order": y}) for y in (sound, lost))
    )
    assert fragile.value < steady.value - 0.05 and fragile.low < 0.55 < steady.low


def test_a_candidate_that_swapped_the_classes_is_known_by_the_source():
    evidence = MOVED.evidence(forgetful=["swapped"], swapped=np.roll(RIGHT, 1, axis=1))
    judged = judge(evidence, RULE)
    assert judged.final.weights == {"control": 1} and not judged.helped


def test_without_any_shift_nothing_is_changed_or_claimed():
    world = World(EVEN)
    evidence = world.evidence(one=world.bayes(world.target, [1, 0, 0, 0]))
    judged = judge(evidence, RULE)
    assert judged.final.weights == {"control": 1}
    assert world.words(judged, evidence).kind == "unadapted"


@pytest.mark.parametrize(
    "shares", [[0.98, 0.02], [0.7, 0.2, 0.1], [1 / 3] * 3 + [0] * 7], ids=["2", "3", "3 of 10"]
)
def test_a_pure_change_of_priors_is_corrected_as_bayes_would_and_the_range_holds(shares):
    world = World(shares, gap=1.5)
    forced = world.bayes(world.target, -np.log(np.array(shares) + 0.1))
    evidence = world.evidence(one=forced, other=forced)
    judged = judge(evidence, RULE)
    best = choice.accuracy(world.bayes(world.target, np.log(np.array(shares) + 1e-9)), world.truth)
    found = world.accuracy(judged.final, evidence)
    assert world.accuracy(judged.baseline, evidence) + 0.04 < found
    assert found == pytest.approx(best, abs=0.015)
    assert judged.estimate.low < found < judged.estimate.high


def test_an_offset_is_not_taken_for_other_priors_and_both_readings_are_told():
    world = World([0.5, 0.5], gap=1.5, offset=np.array([2, 0.5]))
    evidence = world.evidence(one=world.bayes(world.unmoved))
    judged = judge(evidence, RULE)
    assert world.accuracy(judged.final, evidence) >= world.accuracy(judged.baseline, evidence)
    words = world.words(judged, evidence)
    assert words.kind == "unclear" and "Either the class" in words.trust


def test_where_quantiles_explain_the_whole_shift_rescaling_is_believed_even_with_two_classes():
    world = World([0.5, 0.5], gap=4, offset=np.array([10, 0]))
    right = world.bayes(world.unmoved)
    evidence = world.evidence(per_domain=("one", "other"), one=right, other=right)
    evidence = world.rehearsed(evidence, control=0.5, one=0.99, other=0.99)
    judged = judge(evidence, RULE)
    assert world.accuracy(judged.baseline, evidence) < 0.6
    assert world.accuracy(judged.final, evidence) > 0.98 and judged.helped


def test_known_shares_are_met():
    evidence, known = MOVED.evidence(one=RIGHT), np.array([0.4, 0.3, 0.2, 0.1])
    found = judge(evidence, RULE, known).final.on_target(evidence.target).mean(axis=0)
    np.testing.assert_allclose(found, known, atol=0.005)


def test_the_baseline_leans_on_the_better_control_and_is_calibrated():
    world = World(EVEN)
    evidence = world.evidence(sharpness=2.0)
    assert choice.baseline(evidence, RULE.sharpness).source.temperature == pytest.approx(2, abs=0.3)
    evidence.held_out["useless"] = np.random.default_rng(1).permutation(
        evidence.held_out["control"]
    )
    assert choice.baseline(evidence, RULE.sharpness).weights["control"] > 0.9


def test_the_range_is_narrow_on_an_easy_task_and_wide_on_a_hard_one():
    def width(world, **adapted):
        evidence = world.evidence(**adapted)
        judged = judge(evidence, RULE)
        value, low, high = judged.estimate
        assert low < world.accuracy(judged.final, evidence) <= high
        assert judged.final.on_target(evidence.target).max(axis=1).mean() == pytest.approx(
            value, abs=0.03
        )
        return high - low

    easy, hard = World(EVEN, gap=6), World(EVEN, gap=1, offset=np.array([1, 0, -1, 0]))
    noise = np.random.default_rng(1).normal(size=(2, 900, 4))
    assert width(easy, one=easy.bayes(easy.target)) < 0.12
    assert (
        0.25
        < width(
            hard, one=hard.bayes(hard.target + noise[0]), other=hard.bayes(hard.target + noise[1])
        )
        < 0.5
    )


def test_wilsons_interval():
    assert wilson(40, 50) == pytest.approx((0.8, 0.6931, 0.8761), abs=1e-3)


def test_the_threshold_for_f1_is_half_of_the_best_f1():
    """That is so for calibrated probabilities (Lipton et al., 2014)."""
    rare = np.linspace(0, 1, 4000) ** 4
    probabilities = np.c_[1 - rare, rare]
    weights = decision_weights("f1", probabilities)
    decided = Classes((0, 1), tuple(weights)).decide(probabilities) == 1
    f1 = 2 * rare[decided].sum() / (decided.sum() + rare.sum())
    assert rare[decided].min() == pytest.approx(f1 / 2, abs=0.015)


@pytest.mark.parametrize(
    ("mended", "broken", "word"), [(30, 5, "better"), (5, 30, "worse"), (12, 8, "unclear")]
)
def test_labels_show_a_difference_only_beyond_chance(mended, broken, word):
    own = np.repeat([True, False, True], [mended, broken, 50])
    baseline = np.repeat([False, True, True], [mended, broken, 50])
    assert mcnemar(own, baseline) == word
