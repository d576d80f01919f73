"""Fits every constant of `auto`'s choice and estimate, and writes `jaxda/auto/fitted.py`."""

import collections
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special
from sklearn.linear_model import GammaRegressor, LogisticRegression

from benchmarks import tasks
from benchmarks.cache import ROOT
from benchmarks.trials import Trial, trial
from jaxda.auto import choice, estimate, priors
from jaxda.auto.choice import accuracy
from jaxda.auto.rule import Judgement, Rule, choose, conclude, judge
from jaxda.cli import process
from jaxda.ensemble.blend import Blend

SHARPNESS = (3.0, 10.0, 30.0)
TOLERANCE = (1.0, 2.0, 3.0, 4.0, 6.0, 9.0)
INVERSE_TEMPERATURES = (2.0, 3.0, 4.0, 6.0)
LOG_PRIORS = (-1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5)
CLAIM = np.arange(0.01, 0.2, 0.005)
ACCURACY = ("confidence", "baseline_belief", "common_belief", "consensus")
SPREAD = ("dissent", "moved")

_TASKS_OF_A_SET = 8  # a data set with more counts as this many
_FALSE_CLAIMS = 0.1
_INDIFFERENCE = 0.001  # in accuracy
HARM = 0.005
_COVERAGE = 0.9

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
    return [trial(task) for task in (*tasks.tables(), *tasks.planted(), *tasks.others())]


def held_out(trials: Sequence[Trial], wanted: Callable[[Trial], bool]) -> Iterator[Outcome]:
    """Each wanted trial, judged by a rule that was fitted without any task of its data set."""
    fitter = Fitter(trials)
    for left_out in dict.fromkeys(each.task.data_set for each in trials if wanted(each)):
        rule = fitter.fit(without=left_out)
        for each in trials:
            if each.task.data_set == left_out and wanted(each):
                yield Outcome.of(each, rule)


class Fitter:
    """Fits the constants in the order that they are used in. What fits share is computed once."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials, self._known = trials, {}

    def fit(self, without: str | None = None) -> Rule:
        sets = [each.task.data_set for each in self.trials]
        sizes = collections.Counter(sets)
        self.weights = {
            at: min(1, _TASKS_OF_A_SET / sizes[name])
            for at, name in enumerate(sets)
            if name != without
        }
        self.sharpness = self._best(SHARPNESS, self._sharpness)
        self.tolerance = round(self._centre(TOLERANCE, self._tolerance), 1)
        rule = Rule(self.sharpness, self.tolerance, self._log_odds(), 0.0, {}, {}, {}, 0.0)
        inverse_temperature = self._centre(
            INVERSE_TEMPERATURES, lambda at, x: self._gain(at, rule._replace(inverse_temperature=x))
        )
        rule = rule._replace(inverse_temperature=inverse_temperature)
        for kind in sorted({self.trials[at].evidence.kind for at in self.weights}):
            rule = self._for_kind(rule, kind)
        return self._claim(self._estimate(rule))

    def _utility(self, grid: Sequence[float], gain: Gain, kind: str | None) -> np.ndarray:
        """Each value's mean gain, where a point that is lost counts twice."""
        chosen = [at for at in self.weights if kind in (None, self.trials[at].evidence.kind)]
        gains = np.array([[gain(at, value) for at in chosen] for value in grid])
        weights = [self.weights[at] for at in chosen]
        return np.average(gains + np.minimum(gains, 0), axis=1, weights=weights)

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
        return choice.signals(self.trials[at].evidence, base, tolerance)

    def _known_of(self, at: int) -> tuple[Blend, np.ndarray, dict[str, Any]]:
        signals = self._once(self._signals, at, self.sharpness, self.tolerance)
        return *self._once(self._baseline, at, self.sharpness), signals

    def _sharpness(self, at: int, sharpness: float) -> float:
        return self._once(self._baseline, at, sharpness)[1].mean()

    def _tolerance(self, at: int, tolerance: float) -> float:
        _, evidence, scored, truth = self.trials[at]
        base, right = self._once(self._baseline, at, self.sharpness)
        corrected = base.target.shifted(priors.pure_shift(evidence, base, tolerance))
        return accuracy(corrected(base.mean(scored)), truth) - right.mean()

    def _disputes(self, at: int) -> list[tuple[dict[str, float], float, float]]:
        """Each candidate's signals, and the shares of the rows that it wins and loses."""
        _, _, scored, truth = self.trials[at]
        _, before, signals = self._known_of(at)
        after = {name: scored[name].argmax(axis=1) == truth for name in signals}
        return [(signals[n], np.mean(x & ~before), np.mean(~x & before)) for n, x in after.items()]

    def _log_odds(self) -> dict[str, float]:
        """Logistic regression of who is right where a candidate and the baseline differ."""
        rows, counts = [], []
        for at, weight in self.weights.items():
            disputes = self._disputes(at)
            weight *= self.trials[at].evidence.geometry.moved(self.tolerance) / len(disputes)
            for signals, won, lost in disputes:
                rows.append([*signals.values()])
                counts.append(weight * np.array([lost, won]) / np.sqrt(won + lost + 0.01))
        scale = np.std(rows, axis=0) + 1e-3
        model = LogisticRegression().fit(
            np.repeat(rows / scale, 2, axis=0), np.tile([0, 1], len(rows)), 100 * np.ravel(counts)
        )
        return _terms(signals, [*model.intercept_, *model.coef_[0] / scale])

    def _for_kind(self, rule: Rule, kind: str) -> Rule:
        def with_log_prior(value: float) -> Rule:
            return rule._replace(log_prior={**rule.log_prior, kind: value})

        return with_log_prior(
            self._centre(LOG_PRIORS, lambda at, x: self._gain(at, with_log_prior(x)), kind)
        )

    def _gain(self, at: int, rule: Rule) -> float:
        _, evidence, scored, truth = self.trials[at]
        base, right, signals = self._known_of(at)
        return (
            accuracy(choose(evidence, base, signals, rule).on_target(scored), truth) - right.mean()
        )

    def _estimate(self, rule: Rule) -> Rule:
        self.chosen, rows, truth = {}, [], []
        for at in self.weights:
            _, evidence, scored, labels = self.trials[at]
            base, _, signals = self._known_of(at)
            final = self.chosen[at] = choose(evidence, base, signals, rule)
            rows.append(estimate.signals(evidence, base, final, rule.tolerance))
            truth.append(accuracy(final.on_target(scored), labels))
        self.rows, self.truth = rows, np.array(truth)
        weights = np.array([*self.weights.values()])
        sets = np.array([self.trials[at].task.data_set for at in self.weights])
        # The range must hold on new data sets, so it is fitted to errors on ones that are left out.
        errors = np.empty(len(rows))
        for name in set(sets):
            _, missed = _least_error(rows, self.truth, weights * (sets != name))
            errors[sets == name] = np.abs(missed[sets == name])
        theta, _ = _least_error(rows, self.truth, weights)
        spread = _spread(_design(rows, SPREAD), errors, weights)
        return rule._replace(accuracy=_terms(ACCURACY, theta), spread=_terms(SPREAD, spread))

    def _claim(self, rule: Rule) -> Rule:
        """The least expected gain at which the risk that a claim is false is low enough."""
        gains, harmed = [], []
        for (at, final), signals, found in zip(
            self.chosen.items(), self.rows, self.truth, strict=True
        ):
            base, right, _ = self._known_of(at)
            gains.append(conclude(self.trials[at].evidence, base, final, signals, rule)[2])
            harmed.append(found < right.mean() - HARM)
        if not any(harmed):
            return rule._replace(claim=float(CLAIM[0]))
        weights = 10 * np.array([*self.weights.values()])
        # Changes too small to do harm would hide that the risk falls as the gain grows.
        weights *= np.array(gains) > HARM
        risk = LogisticRegression().fit(np.c_[np.sqrt(100 * np.maximum(gains, 0))], harmed, weights)
        safe = risk.predict_proba(np.c_[np.sqrt(100 * CLAIM)])[:, 1] <= _FALSE_CLAIMS
        return rule._replace(claim=round(float(min(CLAIM[safe], default=CLAIM[-1])), 3))


def _design(rows: Sequence[dict[str, float]], names: Sequence[str]) -> np.ndarray:
    return np.array([[1, *(row[name] for name in names)] for row in rows])


def _terms(names: Any, coefficients: Any) -> dict[str, float]:
    return {n: round(float(x), 3) for n, x in zip(("constant", *names), coefficients, strict=True)}


def _least_error(
    rows: Sequence[dict[str, float]], truth: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients with about the least absolute error, and each task's error under them."""
    design = _design(rows, ACCURACY)
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def errors(theta: np.ndarray) -> np.ndarray:
        return estimate.expected_accuracy(design @ theta, columns) - truth

    def penalised(theta: np.ndarray) -> np.ndarray:
        return np.r_[weights * errors(theta), 0.02 * theta[1:]]

    start = np.zeros(design.shape[1])
    theta = optimize.least_squares(penalised, start, loss="soft_l1", f_scale=0.03).x
    return theta, errors(theta)


def _spread(design: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The log of the expected error, raised so that the range holds as often as it should."""
    model = GammaRegressor(alpha=1e-4).fit(design[:, 1:], errors + 0.005, weights)
    ratios = errors / model.predict(design[:, 1:])
    factor = np.quantile(ratios, _COVERAGE, weights=weights, method="inverted_cdf")
    return np.r_[model.intercept_ + np.log(factor), model.coef_]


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
