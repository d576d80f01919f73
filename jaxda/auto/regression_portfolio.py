"""The candidates that `auto` trains for regression: cheap ones, and then any that can pay."""

import numpy as np

from jaxda.auto.evidence import Evidence
from jaxda.auto.portfolio import NETWORK, PER_DOMAIN, Candidate, kind_of
from jaxda.config.schema import Config
from jaxda.config.settings import Settings
from jaxda.ensemble.member import Member
from jaxda.problem.problem import Problem

_LINEAR: Settings = {"name": "linear"}
#: For rows of length 1, which need larger weights.
_LINEAR_ON_COUNTS: Settings = {"name": "linear", "penalty": 0.1}
_EXTRA: Settings = {"name": "extra_trees", "trees": 32}
_BOOSTED: Settings = {"name": "boosted_trees", "rounds": 150, "learning_rate": 0.07}
_MMD: Settings = {"name": "mmd", "weight": 0.5, "class_weighted": False, "bandwidths": "median"}
_WDGRL: Settings = {
    "name": "wdgrl",
    "weight": 0.1,
    "class_weighted": False,
    "critic_width": 32,
    "critic_learning_rate": 1e-3,
}

_LONG_STEPS = 4000
#: More steps pay only where a label has little noise. In its deviations, these are the most that
#: the network may miss its own training rows by, and the best control unseen rows.
_TRAINING_ERROR = 0.15
_HELD_OUT_ERROR = 0.3
#: A network that has seen each row this often gains nothing from seeing it again.
_ENOUGH_EPOCHS = 100


def continues_first(config: Config, problem: Problem) -> bool:
    """Where training is dear, or a model is given, every candidate starts from the control."""
    return problem.kind == "images" or bool(config.model.start)


def continuations(first: Member) -> list[Candidate]:
    has_batch_norm = "batch_stats" in first.variables
    adabn = Candidate("adabn", {"name": "adabn"}, continues=NETWORK, rate=0.3, length=0.1)
    settings = _MMD | {"adabn": has_batch_norm}
    mmd = Candidate("mmd", settings, continues=NETWORK, rate=0.3, length=0.5)
    return [adabn, mmd] if has_batch_norm else [mmd]


def plain(config: Config, problem: Problem) -> list[Candidate]:
    """Linear models and trees."""
    if continues_first(config, problem):
        return []
    linear = Candidate("linear", _LINEAR)
    boosted = Candidate("boosted_trees", _BOOSTED)
    if problem.kind == "counts":
        return [Candidate("linear", _LINEAR_ON_COUNTS)]
    if problem.kind == "embeddings":
        return [Candidate("linear", _LINEAR, scaling="rescale")]
    if problem.kind == "text":
        words = Candidate("linear", _LINEAR_ON_COUNTS).on("words", "words")
        if len(problem.inputs.column_names) > len(problem.inputs.texts.columns):
            return [linear, words, boosted]
        return [Candidate("linear", _LINEAR | {"penalty": 100.0}), words]
    ranked = Candidate("linear-quantiles", _LINEAR, scaling="quantiles_per_domain")
    candidates = [linear, Candidate("extra_trees", _EXTRA), ranked]
    if problem.kind == "signals":
        return [linear, *(each.on("summarize", "summary") for each in candidates)]
    return [*candidates, boosted] if kind_of(problem) == "table" else [linear]


def adapted(problem: Problem) -> list[Candidate]:
    """The dearer ones that adapt. They get weight only from labels, or from other sources."""
    if problem.kind == "counts":
        return [Candidate("wdgrl", _WDGRL)]
    network = Candidate(PER_DOMAIN, {"name": NETWORK}, scaling="standardize_per_domain")
    trees = Candidate("extra_trees-quantiles", _EXTRA, scaling="quantiles_per_domain")
    if problem.kind == "signals":
        return [network, trees.on("summarize", "summary")]
    return [network, trees] if kind_of(problem) == "table" else [network]


def longer(config: Config, problem: Problem, evidence: Evidence) -> list[Candidate]:
    """The first network with up to four times the steps, if it stopped short of a close fit."""
    assert problem.source is not None
    train = config.train
    length = min(_LONG_STEPS / train.steps, 4)
    epochs = train.steps * train.batch_size / len(problem.source.labels)
    if problem.kind not in ("table", "vectors") or length < 2 or epochs >= _ENOUGH_EPOCHS:
        return []
    training_error = _error(evidence.source[NETWORK], evidence.labels)
    held_out_error = min(_error(x, evidence.held_out_labels) for x in evidence.held_out.values())
    if training_error > _TRAINING_ERROR or held_out_error > _HELD_OUT_ERROR:
        return []
    return [Candidate(f"{NETWORK}-long", {"name": NETWORK}, length=length)]


def _error(outputs: np.ndarray, truth: np.ndarray) -> float:
    return float(np.abs(outputs[:, 0] - truth).mean())
