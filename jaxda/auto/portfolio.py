"""The candidates that `auto` trains. They depend on properties of the data alone."""

import dataclasses
from typing import Any, Literal

import numpy as np

from jaxda.auto.evidence import Family
from jaxda.config.schema import Config, ModelConfig
from jaxda.config.settings import Settings, merge
from jaxda.data.scaling import Step, is_per_domain
from jaxda.ensemble.member import Member
from jaxda.learners.clustering import MOST_FEATURES
from jaxda.methods.clusters import TARGET_ROWS
from jaxda.problem.classes import class_priors
from jaxda.problem.problem import Problem

NETWORK, PER_DOMAIN = "source_only", "per_domain"
_WITHOUT_A_NETWORK = ("linear", "extra_trees", "boosted_trees", "clusters")
# SHOT and BNM pull the classes towards equal shares, so the source must be this close to them.
_NEARLY_BALANCED = 0.2
# Past these, trees cost far more than the other candidates together.
_TREE_WIDTH, _BOOSTED_CLASSES = 256, 30
#: A cluster needs so many target rows.
_CLUSTER_ROWS = 5

# The rule that weighs the candidates was fitted to these settings.
_WDGRL: Settings = {
    "name": "wdgrl",
    "weight": 1.0,
    "class_weighted": False,
    "critic_width": 32,
    "critic_learning_rate": 1e-3,
}
_MMD: Settings = {"name": "mmd", "weight": 0.5, "class_weighted": False}
_STANDARDIZED: Step = "standardize_per_domain"


@dataclasses.dataclass(frozen=True)
class Candidate:
    """A method, as changes to the run's settings.

    Attributes:
        scaling: a step that takes the place of the run's own standardising.
        view: a step that shows it the input's second view: word counts, or a signal's summary.
        continues: the candidate whose weights it starts from, if any.
        rate, length: multiply the run's learning rate and steps.
        teachers: the candidates whose predictions it starts from.
    """

    name: str
    method: Settings
    scaling: Step | None = None
    continues: str | None = None
    rate: float = 1.0
    length: float = 1.0
    train: Settings = dataclasses.field(default_factory=dict)
    view: Step | None = None
    teachers: tuple[str, ...] = ()

    @property
    def is_network(self) -> bool:
        return self.method["name"] not in _WITHOUT_A_NETWORK

    @property
    def family(self) -> Family:
        name = self.method["name"]
        if name == "clusters":
            return "clusters"
        if self.is_network and name != NETWORK:
            return "adapted"
        return "rescaled" if self.scaling and is_per_domain([self.scaling]) else "control"

    def on(self, view: Step, suffix: str) -> "Candidate":
        """The same on that view, with the suffix on its name and on the one that it continues."""
        continues = self.continues and f"{self.continues}-{suffix}"
        return dataclasses.replace(
            self, name=f"{self.name}-{suffix}", continues=continues, view=view
        )

    def config(self, base: Config, number: int) -> Config:
        """Its own config. Each has another seed, so that their agreement means something."""
        train = {
            "steps": max(1, round(self.length * base.train.steps)),
            "learning_rate": self.rate * base.train.learning_rate,
        }
        changes: dict[str, Any] = {
            "seed": (base.seed + 1000 * number) % 2**32,
            "method": self.method,
            "train": base.train.model_copy(update=merge(train, self.train)),
        }
        if self.scaling:
            changes["data"] = base.data.scaled_by(self.scaling)
        if self.view:
            steps = (self.view, *[self.scaling or "standardize"] * (self.view == "summarize"))
            changes["data"] = base.data.model_copy(update={"preprocess": steps})
            changes["model"] = ModelConfig(name="mlp", hidden=(256,), dropout=0.5)
        return base.model_copy(update=changes)


FIRST = Candidate(NETWORK, {"name": NETWORK})
#: It shares the first one's compilation.
RESCALED = Candidate(PER_DOMAIN, {"name": NETWORK}, _STANDARDIZED)


def kind_of(problem: Problem) -> Literal["table", "counts", "wide"]:
    """A short vector is a table's row without the names."""
    if problem.kind == "table" or problem.kind == "counts":
        return problem.kind
    short = problem.kind == "vectors" and problem.target.shape[1] <= _TREE_WIDTH
    return "table" if short else "wide"


def networks(config: Config, problem: Problem, first: Member, displaced: bool) -> list[Candidate]:
    """`displaced` says that the target lies off the source unless each is standardised."""
    assert problem.source is not None
    prior = class_priors(problem.source.labels, len(problem.output))
    balanced = np.abs(prior - prior.mean()).sum() / 2 <= _NEARLY_BALANCED
    # Self-training steers towards the source's shares, which would undo class weights.
    self_trains = config.train.class_weight == "none"
    if problem.kind == "images" or config.model.start:
        return _continuations(balanced, "batch_stats" in first.variables, self_trains)
    if problem.kind == "signals":
        summarised = [FIRST, *_for_vectors(balanced, self_trains, True, displaced)]
        own = _continuations(balanced, "batch_stats" in first.variables, self_trains)
        return [*own, *(candidate.on("summarize", "summary") for candidate in summarised)]
    if problem.kind == "counts":
        return _for_counts(self_trains)
    if problem.kind == "text" and self_trains:
        # A pretrained encoder has aligned the domains already. Rescaling each, or pulling towards
        # equal shares, would then only hide a change in the shares.
        every = _for_vectors(False, True, False, False)
        return [x for x in every if x.name in ("wdgrl+self_training", "self_training")]
    if kind_of(problem) == "table":  # the others gain nothing there that the closed form does not
        return _for_vectors(False, self_trains, False, True)[:2]
    return _for_vectors(balanced, self_trains, bool(config.model.hidden), displaced)


def plain(config: Config, problem: Problem) -> list[Candidate]:
    """Linear models and trees, as they are and on each domain's own quantiles."""
    if problem.kind == "images" or config.model.start:
        return []
    if problem.kind == "counts":  # rows of length 1 need larger weights
        penalty = 0.03 if problem.inputs.texts.columns else 0.1
        return [Candidate("linear", {"name": "linear", "penalty": penalty})]
    if problem.kind == "embeddings":
        return [Candidate("linear", {"name": "linear"}, scaling="rescale")]
    linear: Settings = {"name": "linear"}
    extra = {"name": "extra_trees", "trees": 60}
    boosted = {"name": "boosted_trees", "rounds": 60}
    if problem.kind == "text":
        words = Candidate("linear", linear | {"penalty": 0.03}).on("words", "words")
        # A text's vector has hundreds of features, and about as many rows to learn them from.
        own = [
            Candidate("linear", linear | {"penalty": 100.0 if _is_alone(problem) else 1.0}),
            words,
        ]
        return own if _is_alone(problem) else [*own, Candidate("boosted_trees", boosted)]
    if kind_of(problem) == "wide":
        return [Candidate("linear", linear)]
    candidates = [
        Candidate("linear", linear),
        Candidate("extra_trees", extra),
        Candidate("linear-quantiles", linear, scaling="quantiles_per_domain"),
        Candidate("extra_trees-quantiles", extra, scaling="quantiles_per_domain"),
    ]
    if len(problem.output) <= _BOOSTED_CLASSES:
        candidates.append(Candidate("boosted_trees", boosted))
    if problem.kind == "signals":
        return [candidates[0], *(each.on("summarize", "summary") for each in candidates[:4])]
    return candidates


def has_plain_rows(config: Config, problem: Problem) -> bool:
    """Whether the rows are dense measurements or embeddings, which can be clustered and shifted."""
    if problem.kind not in ("table", "vectors", "embeddings") or config.model.start:
        return False
    return isinstance(problem.target, np.ndarray) and problem.target.shape[1] <= MOST_FEATURES


def clusters(problem: Problem, others: list[Candidate]) -> list[Candidate]:
    """With the source's priors and without, after any teacher that is not among the `others`."""
    classes = len(problem.output)
    # Two clusters could as well be swapped, and they are seldom two classes.
    if classes < 3 or min(problem.target.shape[0], TARGET_ROWS) < _CLUSTER_ROWS * classes:
        return []
    further = []
    if not any(each.family == "rescaled" and not each.is_network for each in others):
        further = [Candidate("linear-per_domain", {"name": "linear"}, _STANDARDIZED)]
    teachers = tuple(each.name for each in (*others, *further) if is_quick(each))
    return [
        *further,
        Candidate("clusters", {"name": "clusters"}, teachers=teachers),
        Candidate("clusters-free", {"name": "clusters", "balance": 0.0}, teachers=teachers),
    ]


def is_quick(candidate: Candidate) -> bool:
    """Whether it trains in a moment, however many classes there are."""
    return candidate.method["name"] in ("linear", "extra_trees", "clusters")


def _is_alone(problem: Problem) -> bool:
    """Whether a table has nothing but text."""
    return len(problem.inputs.column_names) == len(problem.inputs.texts.columns)


def _for_counts(self_trains: bool) -> list[Candidate]:
    """Words have no clusters to speak of, but they have redundancy, which masking exploits."""
    less_decay = {"weight_decay": 1e-4}
    if not self_trains:
        return [Candidate("wdgrl", _WDGRL, train=less_decay), Candidate("mmd", _MMD)]
    # One run differs from the next by about two points, so several are averaged.
    harder = {"weight": 2.0, "masking": 0.7}
    softer = harder | {"temperature": 0.8}
    variants = {"strong": harder, "soft": softer, "soft-2": softer, "soft-3": softer}
    return [
        Candidate("wdgrl", _WDGRL, train=less_decay),
        Candidate("wdgrl+self_training", _WDGRL | {"plus": {"self_training": {}}}),
        *(
            Candidate(
                f"wdgrl+self_training-{name}",
                _WDGRL | {"plus": {"self_training": settings}},
                train={"weight_decay": 3e-4},
            )
            for name, settings in variants.items()
        ),
    ]


def _for_vectors(
    balanced: bool, self_trains: bool, has_extractor: bool, displaced: bool
) -> list[Candidate]:
    name, aligned = "wdgrl", _WDGRL | {"weight": 0.1}
    if self_trains:
        name, aligned = "wdgrl+self_training", aligned | {"plus": {"self_training": {}}}
    scaling = _STANDARDIZED if displaced else None
    candidates = [
        RESCALED,
        Candidate(name, aligned, scaling),
    ]
    larger = {"batch_size": 128, "weight_decay": 1e-2}
    if balanced:
        candidates.append(Candidate("bnm", {"name": "bnm"}, _STANDARDIZED, train=larger))
    if balanced and has_extractor:
        start = PER_DOMAIN if displaced else NETWORK
        candidates.append(Candidate("shot", {"name": "shot"}, continues=start))
        candidates.append(Candidate("shot-gentle", {"name": "shot"}, continues=start, rate=0.3))
    if not displaced:
        candidates.append(Candidate(f"{name}-per_domain", aligned, _STANDARDIZED))
    if self_trains:
        # Nothing pulls this one towards the source's class shares. It shares WDGRL's compilation.
        free = _WDGRL | {"weight": 0.0, "plus": {"self_training": {"balance": 0.0}}}
        candidates.append(Candidate("self_training", free, scaling))
    return candidates


def _continuations(balanced: bool, has_batch_norm: bool, self_trains: bool) -> list[Candidate]:
    """Where training is dear, or a model is given, every candidate starts from the control."""
    norm: Settings = {"adabn": has_batch_norm}
    methods = {"adabn": ({"name": "adabn"}, 0.1)} if has_batch_norm else {}
    if balanced:
        methods["shot"] = ({"name": "shot", **norm}, 0.5)
    if self_trains:
        methods["self_training"] = ({"name": "self_training", **norm}, 0.5)
    if len(methods) < 2:
        methods["mmd"] = ({**_MMD, "bandwidths": "median", **norm}, 0.5)
    return [
        Candidate(name, method, continues=NETWORK, rate=0.3, length=length)
        for name, (method, length) in methods.items()
    ]
