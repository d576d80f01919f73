"""Fits every constant of `auto`'s choice and estimate, and writes `jaxda/auto/fitted.py`."""

import collections
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.linear_model import LogisticRegression

from benchmarks import tasks
from benchmarks.cache import ROOT
from benchmarks.regressions import (
    Contest,
    Terms,
    design,
    least_error,
    margin,
    most_gain,
    signed_odds,
    simplex,
    terms,
)
from benchmarks.trials import Trial, trial
from jaxda.auto import choice, estimate, priors, signals
from jaxda.auto.choice import accuracy
from jaxda.auto.rule import Judgement, Rule, choose, conclude, error_signal, expected_gain, judge
from jaxda.cli import process
from jaxda.ensemble.blend import Blend

SHARPNESS = (3.0, 10.0, 30.0)
TOLERANCE = (1.0, 2.0, 3.0, 4.0, 6.0, 9.0)
INVERSE_TEMPERATURES = (2.0, 3.0, 4.0, 6.0)
LOG_PRIORS = (-1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5)
CLAIM = np.arange(0.01, 0.2, 0.005)
RESCALED = ("rehearsed_gain", "confidence_lost", "confidence_regained", "rescaling")
CLUSTERS = ("rehearsed_error", "confidence_lost", "roughness", "clustering", "free_priors")
ACCURACY = ("confidence", "source_accuracy", "skew", "clusters", "networks", "dissent")
ACCURACY_MARGIN = ("error", "distance", "networks", "moved")
AUROC_MARGIN = ("noise", "fragility", "moved", "error")
LOG_ODDS_MARGIN = ("priors_moved", "differ")

#: A network's signals, and whether each can only count for it or against it.
NETWORKS = {"clustering": 1, "support": 1, "rescaling": 1, "shares_moved": -1}

_TASKS_OF_A_SET = 8  # a data set with more counts as this many
_FALSE_CLAIMS = 0.1
_INDIFFERENCE = 0.001  # in accuracy
HARM = 0.005

Gain = Callable[[int, float], float]  # on one trial, with one value of a constant


class Outcome(NamedTuple):
    """A judgement, and what the labels say of it."""

    trial: Trial
    rule: Rule
    judged: Judgement
    accuracy: float
    baseline: float
    brier: float

    @classmethod
    def of(cls, trial: Trial, rule: Rule) -> "Outcome":
        judged = judge(trial.evidence, rule)
        final, base = (x.on_target(trial.scored) for x in (judged.final, judged.baseline))
        scores = accuracy(final, trial.truth), accuracy(base, trial.truth)
        return cls(trial, rule, judged, *scores, choice.brier(final, trial.truth))


def all_trials() -> list[Trial]:
    """Those that constants are fitted on. The sets that were put aside are not among them."""
    every = *tasks.tables(), *tasks.planted(), *tasks.others()
    return [trial(task) for task in every if task.family not in tasks.SET_ASIDE]


def held_out(trials: Sequence[Trial], wanted: Callable[[Trial], bool]) -> Iterator[Outcome]:
    """Each wanted trial, judged by a rule that was fitted without any task of its data set."""
    fitter = Fitter([each for each in trials if each.task.family not in tasks.SET_ASIDE])
    for left_out in dict.fromkeys(each.task.data_set for each in trials if wanted(each)):
        rule = fitter.fit(without=left_out)
        for each in trials:
            if each.task.data_set == left_out and wanted(each):
                yield Outcome.of(each, rule)


class Fitter:
    """Fits the constants in the order that they are used in. What fits share is computed once."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials, self._known = [*map(_without_collapsed, trials)], {}

    def fit(self, without: str | None = None) -> Rule:
        sets = [each.task.data_set for each in self.trials]
        sizes = collections.Counter(sets)
        self.weights = {
            at: min(1, _TASKS_OF_A_SET / sizes[name]) * self.trials[at].task.worth
            for at, name in enumerate(sets)
            if name != without
        }
        self.sharpness = self._best(SHARPNESS, self._sharpness)
        self.tolerance = round(self._centre(TOLERANCE, self._tolerance), 1)
        rule = Rule(
            self.sharpness,
            self.tolerance,
            rescaled=self._most_gain(self._rescaled, RESCALED),
            clusters=self._most_gain(self._clusters, CLUSTERS),
            networks=self._log_odds(),
        )
        inverse_temperature = self._centre(
            INVERSE_TEMPERATURES, lambda at, x: self._gain(at, rule._replace(inverse_temperature=x))
        )
        rule = rule._replace(inverse_temperature=inverse_temperature)
        for kind in sorted({self.trials[at].evidence.kind for at in self.weights}):
            rule = self._for_kind(rule, kind)
        return self._two_classes(self._claim(self._estimate(rule)))

    def _utility(self, grid: Sequence[float], gain: Gain, kind: str | None) -> np.ndarray:
        """Each value's mean gain, where a point that is lost counts twice."""
        chosen = [at for at in self.weights if kind in (None, self.trials[at].evidence.kind)]
        gains = np.array([[gain(at, value) for at in chosen] for value in grid])
        weights = np.array([self.weights[at] for at in chosen]) * ~np.isnan(gains[0])
        return np.nan_to_num(gains + np.minimum(gains, 0)) @ weights / (weights.sum() or 1)

    def _best(self, grid: Sequence[float], gain: Gain, kind: str | None = None) -> float:
        """The first value that is about as good as any."""
        utility = self._utility(grid, gain, kind)
        return grid[int(np.argmax(utility > utility.max() - _INDIFFERENCE))]

    def _centre(self, grid: Sequence[float], gain: Gain, kind: str | None = None) -> float:
        """The middle of the good values. The very best one would hang on a single task."""
        shares = special.softmax(self._utility(grid, gain, kind) / _INDIFFERENCE)
        return round(float(shares @ grid), 2)

    def _once(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if (key := (function.__name__, *arguments)) not in self._known:
            self._known[key] = function(*arguments)
        return self._known[key]

    def _baseline(self, at: int, sharpness: float) -> tuple[Blend, np.ndarray]:
        """With whether it has each row right."""
        _, evidence, scored, truth = self.trials[at]
        base = choice.baseline(evidence, sharpness)
        return base, base.mean(scored).argmax(axis=1) == truth

    def _signals(self, at: int, sharpness: float, tolerance: float) -> dict[str, Any]:
        base, _ = self._once(self._baseline, at, sharpness)
        return signals.of_candidates(self.trials[at].evidence, base, tolerance)

    def _known_of(self, at: int) -> tuple[Blend, np.ndarray, dict[str, Any]]:
        found = self._once(self._signals, at, self.sharpness, self.tolerance)
        return *self._once(self._baseline, at, self.sharpness), found

    def _sharpness(self, at: int, sharpness: float) -> float:
        return self._once(self._baseline, at, sharpness)[1].mean()

    def _tolerance(self, at: int, tolerance: float) -> float:
        _, evidence, scored, truth = self.trials[at]
        base, right = self._once(self._baseline, at, self.sharpness)
        corrected = base.target.shifted(priors.pure_shift(evidence, base, tolerance))
        return accuracy(corrected(base.mean(scored)), truth) - right.mean()

    def _most_gain(self, contest: Callable[..., Contest | None], names: Sequence[str]) -> Terms:
        found = {at: self._once(contest, at, self.sharpness, self.tolerance) for at in self.weights}
        found = {at: each for at, each in found.items() if each}
        return most_gain([*found.values()], names, np.array([self.weights[at] for at in found]))

    def _rescaled(self, at: int, sharpness: float, tolerance: float) -> Contest | None:
        _, evidence, scored, _ = self.trials[at]
        if not (names := evidence.named("rescaled")):
            return None
        base, _ = self._once(self._baseline, at, sharpness)
        together = np.mean([scored[name] for name in names], axis=0)
        found = [signals.of_rescaling(evidence, tolerance)]
        gains = self._gains(at, base.mean(scored), [together])
        return Contest(found, signals.chance_moved(evidence, tolerance), gains)

    def _clusters(self, at: int, _: float, tolerance: float) -> Contest | None:
        evidence = self.trials[at].evidence
        found = signals.of_clusters(evidence)
        if len(found) < 2:
            return None
        gains = self._once(self._gains_of_clusters, at)
        return Contest([*found.values()], signals.chance_moved(evidence, tolerance), gains)

    def _gains_of_clusters(self, at: int) -> np.ndarray:
        _, evidence, scored, _ = self.trials[at]
        challengers = [scored[name] for name in evidence.named("clusters")]
        return self._gains(at, signals.even_mix(evidence, scored), challengers)

    def _gains(self, at: int, before: np.ndarray, challengers: list[np.ndarray]) -> np.ndarray:
        changes = np.stack(challengers, axis=2) - before[:, :, None]
        blends = (before + changes @ shares for shares in simplex(len(challengers)))
        scores = np.array([accuracy(blend, self.trials[at].truth) for blend in blends])
        return scores - scores[0]

    def _disputes(self, at: int) -> list[tuple[dict[str, float], float, float]]:
        """Each network's signals, and the shares of the rows that it wins and loses."""
        _, evidence, scored, truth = self.trials[at]
        _, before, found = self._known_of(at)
        after = {name: scored[name].argmax(axis=1) == truth for name in evidence.named("adapted")}
        return [(found[n], np.mean(x & ~before), np.mean(~x & before)) for n, x in after.items()]

    def _log_odds(self) -> Terms:
        """Logistic regression of who is right where a network and the baseline differ."""
        rows, counts = [], []
        for at, weight in self.weights.items():
            disputes = self._disputes(at)
            weight *= signals.chance_moved(self.trials[at].evidence, self.tolerance)
            for found, won, lost in disputes:
                rows.append(found)
                share = weight / len(disputes) / np.sqrt(won + lost + 0.01)
                counts.append(share * np.array([lost, won]))
        return signed_odds(rows, NETWORKS, 100 * np.array(counts))

    def _for_kind(self, rule: Rule, kind: str) -> Rule:
        def with_log_prior(value: float) -> Rule:
            return rule._replace(log_prior={**rule.log_prior, kind: value})

        return with_log_prior(
            self._centre(LOG_PRIORS, lambda at, x: self._gain(at, with_log_prior(x)), kind)
        )

    def _gain(self, at: int, rule: Rule) -> float:
        """Where there are networks, which are all that it serves to weigh."""
        _, evidence, scored, truth = self.trials[at]
        if not evidence.named("adapted"):
            return np.nan
        base, right, found = self._known_of(at)
        return accuracy(choose(evidence, base, found, rule).on_target(scored), truth) - right.mean()

    def _estimate(self, rule: Rule) -> Rule:
        self.chosen, self.rows, self.truth = {}, {}, {}
        for at in self.weights:
            _, evidence, scored, labels = self.trials[at]
            base, _, found = self._known_of(at)
            final = self.chosen[at] = choose(evidence, base, found, rule)
            self.rows[at] = estimate.signals(evidence, base, final, rule.tolerance)
            self.truth[at] = accuracy(final.on_target(scored), labels)
        rows, truth = [*self.rows.values()], np.array([*self.truth.values()])
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        matrix = design(rows, ACCURACY)

        def errors(theta: np.ndarray) -> np.ndarray:
            return estimate.expected_accuracy(matrix @ theta, columns) - truth

        theta, missed = self._held_out(errors, matrix.shape[1], [*self.rows], scale=0.03)
        rows = [row | error_signal(x) for row, x in zip(rows, truth + missed, strict=True)]
        weights = np.array([*self.weights.values()])
        return rule._replace(
            accuracy=terms(ACCURACY, theta),
            accuracy_margin=margin(rows, ACCURACY_MARGIN, np.abs(missed), weights),
        )

    def _held_out(
        self,
        errors: Callable[[np.ndarray], np.ndarray],
        count: int,
        trials: list[int],
        scale: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and each trial's error when its data set is left out.

        A range must hold on new data sets, so it is fitted to those errors.
        """
        weights = np.array([self.weights[at] for at in trials])
        sets = np.array([self.trials[at].task.data_set for at in trials])
        missed = np.empty(len(trials))
        for name in sorted(set(sets)):
            theta = least_error(errors, count, weights * (sets != name), scale=scale)
            missed[sets == name] = errors(theta)[sets == name]
        return least_error(errors, count, weights, scale=scale), missed

    def _claim(self, rule: Rule) -> Rule:
        """The least expected gain at which the risk that a claim is false is low enough."""
        gains, harmed = [], []
        for at, final in self.chosen.items():
            evidence = self.trials[at].evidence
            base, right, _ = self._known_of(at)
            self.chosen[at], _ = conclude(evidence, final, self.rows[at], rule)
            gains.append(
                expected_gain(*(x.on_target(evidence.target) for x in (self.chosen[at], base)))
            )
            harmed.append(self.truth[at] < right.mean() - HARM)
        # Changes too small to do harm would hide that the risk falls as the gain grows.
        weights = 10 * np.array([*self.weights.values()]) * (np.array(gains) > HARM)
        if not weights @ harmed:
            return rule._replace(claim=float(CLAIM[0]))
        risk = LogisticRegression().fit(np.c_[np.sqrt(100 * np.maximum(gains, 0))], harmed, weights)
        safe = risk.predict_proba(np.c_[np.sqrt(100 * CLAIM)])[:, 1] <= _FALSE_CLAIMS
        return rule._replace(claim=round(float(min(CLAIM[safe], default=CLAIM[-1])), 3))

    def _two_classes(self, rule: Rule) -> Rule:
        """What the AUROC and the priors are, beside what the probabilities expect."""
        trials = [at for at in self.weights if self.trials[at].evidence.classes == 2]
        if not trials:
            return rule
        rows, aurocs, log_odds = [], [], []
        for at in trials:
            _, evidence, scored, truth = self.trials[at]
            base, final = self._known_of(at)[0], self.chosen[at]
            believed = final.on_target(evidence.target)
            found = estimate.of_priors(evidence, base, believed, rule.tolerance)
            found |= estimate.of_two_classes(evidence, base, believed)
            rows.append(found | error_signal(min(found["expected_auroc"], 1)))
            auroc = estimate.expected_auroc(final.on_target(scored)[:, 1], 1.0 * (truth == 1))
            aurocs.append(auroc - rows[-1]["expected_auroc"])
            log_odds.append(special.logit(np.mean(truth == 1)) - rows[-1]["log_odds"])
        weights = np.array([self.weights[at] for at in trials])

        def fitted(name: str, wanted: list[float], names: Sequence[str], scale: float) -> Any:
            column = np.array([row[name] for row in rows])
            (slope,), missed = self._held_out(lambda x: x * column - wanted, 1, trials, scale)
            return {name: round(float(slope), 3)}, margin(rows, names, np.abs(missed), weights)

        auroc, auroc_margin = fitted("fragility", aurocs, AUROC_MARGIN, 0.015)
        odds, odds_margin = fitted("log_odds_moved", log_odds, LOG_ODDS_MARGIN, 0.15)
        return rule._replace(
            auroc=auroc, auroc_margin=auroc_margin, log_odds=odds, log_odds_margin=odds_margin
        )


def _without_collapsed(trial: Trial) -> Trial:
    return trial._replace(evidence=trial.evidence.without(signals.collapsed(trial.evidence)))


def main() -> None:
    process.set_up()
    trials = all_trials()
    rule = Fitter(trials).fit()
    fields = "".join(f"{name}={value!r}," for name, value in rule._asdict().items())
    basis = f"{len(trials)} tasks on {len({each.task.data_set for each in trials})} data sets"
    path = ROOT / "jaxda/auto/fitted.py"
    path.write_text(
        f'"""Written by `python -m benchmarks.fit_auto`, from {basis}."""\n\n'
        f"from jaxda.auto.rule import Rule\n\nRULE = Rule({fields})\n"
    )
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", path], check=True)
    print(path.read_text())


if __name__ == "__main__":
    main()
