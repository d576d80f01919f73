"""Preprocessing of feature vectors, with statistics for each domain."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from scipy import sparse

from jaxda.data import bounds, signals
from jaxda.data.bounds import Arrays, Guard
from jaxda.data.split import dense
from jaxda.errors import InputError

Step = Literal[
    "words",
    "summarize",
    "log1p",
    "idf",
    "l1",
    "l2",
    "rescale",
    "standardize",
    "standardize_per_domain",
    "quantiles_per_domain",
]
Domain = Literal["source", "target"]
Span = tuple[int, int | None]

_KNOTS = 65
_SAMPLE = 20_000  # rows that quantiles are taken from
_MAX_SPARSE_COLUMNS = 2000
_UNIT_VARIANCE = 12**0.5


def is_per_domain(steps: Sequence[Step]) -> bool:
    return any(step.endswith("_per_domain") for step in steps)


@dataclasses.dataclass(frozen=True)
class Scaler:
    """Applies its steps in order.

    A sparse source stays sparse, so standardising then centres only its well-filled features, and
    without a guard none. A guard also keeps wild values out of the moments, and bounds the result.

    Attributes:
        statistics: {position of the step: {domain: {name: array}}}, and any "guard" and "bounds".
        columns: the start and the stop of those that it keeps, if not all.
        dense: those columns are dense, though others have made the rows sparse.
    """

    steps: tuple[Step, ...] = ()
    statistics: dict[str, Any] = dataclasses.field(default_factory=dict)
    columns: Span | None = None
    dense: bool = False

    @classmethod
    def fit(
        cls,
        steps: Sequence[Step],
        source: Any,
        target: Any,
        *,
        columns: Span | None = None,
        dense: bool = False,
        window: tuple[int, ...] = (),
        guard: Guard | None = None,
    ) -> "Scaler":
        """`window` is the steps and channels that signals were flattened from."""
        statistics: dict[str, Any] = {}
        if guard:
            rows = cls((), {}, columns, dense).apply(source, "source")
            statistics["guard"] = _fit_guard(guard, rows, columns)
        masks = statistics.get("guard")
        for position, step in enumerate(steps):
            earlier = cls(tuple(steps[:position]), statistics, columns, dense)
            if step == "summarize":
                kept = signals.fit_summary(earlier.apply(source, "source"), window)
                statistics[str(position)] = {"source": kept, "target": kept}
            elif step == "idf":
                rarity = _rarity(earlier.apply(source, "source"), earlier.apply(target, "target"))
                statistics[str(position)] = {"source": rarity, "target": rarity}
            elif step == "rescale":
                common = _common_scale(earlier.apply(source, "source"), masks)
                statistics[str(position)] = {"source": common, "target": common}
            elif step == "quantiles_per_domain":
                rows = earlier.apply(source, "source")
                ordered = ordered_columns(rows)
                if masks:
                    ordered = ordered[~masks["timelike"][ordered]]
                statistics[str(position)] = {
                    "source": fit_quantiles(rows, ordered),
                    "target": fit_quantiles(earlier.apply(target, "target"), ordered),
                }
            elif step.startswith("standardize"):
                rows = earlier.apply(source, "source")
                own = _moments(rows, masks, centred=not hasattr(rows, "indptr"))
                other = own
                if step == "standardize_per_domain":
                    other = _target_moments(earlier.apply(target, "target"), masks, own)
                statistics[str(position)] = {"source": own, "target": other}
        scaler = cls(tuple(steps), statistics, columns, dense)
        if not masks:
            return scaler
        rows = scaler.apply(source, "source")
        own = bounds.fit_source(rows, trusted=masks["trusted"], muted=masks["muted"])
        return scaler._bounded(own, target)

    def retarget(self, target: Any) -> "Scaler":
        """The same scaler, with its per-domain statistics taken from another target."""
        statistics = dict(self.statistics)
        bounded = statistics.pop("bounds", None)
        for position, step in enumerate(self.steps):
            if not is_per_domain([step]):
                continue
            own = statistics[str(position)]["source"]
            earlier = dataclasses.replace(self, steps=self.steps[:position], statistics=statistics)
            rows = earlier.apply(target, "target")
            if step == "quantiles_per_domain":
                other = fit_quantiles(rows, own["columns"])
            else:
                other = _target_moments(rows, statistics.get("guard"), own)
            statistics[str(position)] = {"source": own, "target": other}
        scaler = dataclasses.replace(self, statistics=statistics)
        return scaler._bounded(bounded["source"], target) if bounded else scaler

    def for_comparing(self) -> "Scaler":
        """With bounds that hold both domains, so that only odd rows are drawn in."""
        if not (bounded := self.statistics.get("bounds")):
            return self
        widened = bounded | {"target": bounded["both"]}
        return dataclasses.replace(self, statistics=self.statistics | {"bounds": widened})

    def _bounded(self, source: Arrays, target: Any) -> "Scaler":
        bounded = {"source": source, **bounds.fit_target(self.apply(target, "target"), source)}
        return dataclasses.replace(self, statistics=self.statistics | {"bounds": bounded})

    def apply(self, rows: Any, domain: Domain) -> Any:
        """Scales a NumPy, JAX or CSR array."""
        if self.columns:
            rows = rows[:, slice(*self.columns)]
        if self.dense and hasattr(rows, "indptr"):
            rows = rows.toarray()
        for position, step in enumerate(self.steps):
            moments = self.statistics.get(str(position), {}).get(domain)
            if step == "words":  # `columns` has picked them
                continue
            if step == "summarize":
                rows = signals.summarize(rows, moments)
            elif step == "quantiles_per_domain":
                rows = apply_quantiles(rows, moments)
            elif hasattr(rows, "indptr"):
                rows = _scale_sparse(step, rows, moments)
            else:
                rows = _scale_dense(step, rows, moments)
        if bounded := self.statistics.get("bounds"):
            rows = bounds.clip(rows, bounded[domain])
        return rows


def _fit_guard(guard: Guard, rows: Any, columns: Span | None) -> Arrays:
    """The guard's masks, with those of `trusted` far values and of `centred` sparse features."""
    masks = {"trusted": bounds.trusted_features(rows, guard.amounts)}
    for name, mask in {"timelike": guard.timelike, "muted": guard.muted}.items():
        masks[name] = np.zeros(rows.shape[1], bool)
        if mask is not None:
            masks[name] = mask[slice(*columns or [None])]
    if sparse.issparse(rows):
        masks["centred"] = bounds.filled_shares(rows) > 0.5
    return masks


def _fit_standard(rows: Any, masks: Arrays | None) -> Any:
    from sklearn.preprocessing import StandardScaler

    if masks:
        rows = bounds.without_wild(rows, masks["trusted"])
    return StandardScaler(with_mean=False).fit(rows)


def _centres(means: np.ndarray, masks: Arrays | None, *, centred: bool) -> Arrays:
    """The `mean` of every feature, or an `offset` that is zero for those that stay sparse."""
    if centred:
        return {"mean": means.astype(np.float32)}
    if masks and "centred" in masks:
        return {"offset": (means * masks["centred"]).astype(np.float32)}
    return {}


def _moments(rows: Any, masks: Arrays | None, *, centred: bool) -> Arrays:
    fitted = _fit_standard(rows, masks)
    centres = _centres(fitted.mean_, masks, centred=centred)
    return {"scale": fitted.scale_.astype(np.float32), **centres}


def _target_moments(rows: Any, masks: Arrays | None, source: Arrays) -> Arrays:
    """One week is no other scale of the seasons, so time keeps the source's moments."""
    own = _moments(rows, masks, centred="mean" in source)
    if not masks:
        return own
    return {name: np.where(masks["timelike"], source[name], own[name]) for name in source}


def _common_scale(rows: Any, masks: Arrays | None) -> Arrays:
    """One scale for all features, which keeps a nearly constant one from being magnified."""
    fitted = _fit_standard(rows, masks)
    scale = np.full(len(fitted.var_), np.sqrt(fitted.var_.mean()) or 1, np.float32)
    return {"scale": scale, **_centres(fitted.mean_, masks, centred=not sparse.issparse(rows))}


def _rarity(*domains: Any) -> dict[str, np.ndarray]:
    """Inverse document frequency over both domains, smoothed, as a scale to divide by."""
    rows = sum(x.shape[0] for x in domains)
    counts = sum(np.asarray((x != 0).sum(axis=0)) for x in domains)
    scale = 1 / (1 + np.log((1 + rows) / (1 + counts)))
    return {"scale": np.asarray(scale, np.float32)}


def _scale_dense(step: Step, x: Any, moments: Any) -> Any:
    xp = x.__array_namespace__()
    if step == "log1p":
        return xp.sign(x) * xp.log1p(xp.abs(x))
    if step in ("l1", "l2"):
        norms = xp.linalg.norm(x, ord=int(step[1]), axis=1, keepdims=True)
        return x / xp.where(norms > 0, norms, 1)
    if (centre := moments.get("mean", moments.get("offset"))) is not None:
        x = x - centre[None]
    return x / moments["scale"][None]


def _scale_sparse(step: Step, x: Any, moments: Any) -> Any:
    if step in ("l1", "l2"):
        from sklearn.preprocessing import normalize

        return normalize(x, step)
    if step != "log1p" and "mean" in moments:  # it was fitted to a dense source
        return _scale_dense(step, x.toarray(), moments)
    if step != "log1p" and "offset" in moments:
        ones = sparse.csr_array(np.ones((x.shape[0], 1), np.float32))
        x = x - ones @ sparse.csr_array(moments["offset"][None])
    else:
        x = x.copy()
    if step == "log1p":
        x.data = _scale_dense(step, x.data, None)
    else:
        x.data = x.data / moments["scale"][x.indices]
    return x


def ordered_columns(rows: Any) -> np.ndarray:
    """The columns with over two values. Ranking a flag would hide a change in its frequency."""
    sample = _sample(rows)
    if not sparse.issparse(sample):
        inner = (sample != sample.min(axis=0)) & (sample != sample.max(axis=0))
        return np.flatnonzero(inner.any(axis=0)).astype(np.int32)
    peaks = sample.max(axis=0).toarray().ravel()
    columns = np.unique(sample.indices[sample.data != peaks[sample.indices]])
    if len(columns) > _MAX_SPARSE_COLUMNS:
        raise InputError(
            f"quantiles would make {len(columns):,} sparse columns dense, and the limit is "
            f"{_MAX_SPARSE_COLUMNS:,}; use standardize_per_domain"
        )
    return columns.astype(np.int32)


def fit_quantiles(rows: Any, columns: np.ndarray) -> dict[str, np.ndarray]:
    """Knots, and their ranks, of shape (columns, knots). Equal values share their middle rank."""
    ordered = np.sort(dense(_sample(rows)[:, columns]), axis=0).T
    count = ordered.shape[1]
    knots = ordered[:, np.linspace(0, count - 1, _KNOTS).round().astype(int)]
    ranks = np.empty(knots.shape, np.float32)
    for at, (values, own) in enumerate(zip(ordered, knots, strict=True)):
        middle = (values.searchsorted(own, "left") + values.searchsorted(own, "right")) / 2
        ranks[at] = _UNIT_VARIANCE * (middle / count - 0.5)
    return {"columns": columns, "knots": knots.astype(np.float32), "ranks": ranks}


def apply_quantiles(rows: Any, fitted: dict[str, np.ndarray]) -> Any:
    """Replaces each number by its rank in its own column, in a NumPy, JAX or CSR array."""
    columns, knots, ranks = fitted["columns"], fitted["knots"], fitted["ranks"]
    if hasattr(rows, "at"):
        xp = rows.__array_namespace__()
        interpolate = xp.vectorize(xp.interp, signature="(n),(k),(k)->(n)")
        return rows.at[:, columns].set(interpolate(rows[:, columns].T, knots, ranks).T)
    if sparse.issparse(rows):
        others = np.setdiff1d(np.arange(rows.shape[1]), columns)
        renumbered = fitted | {"columns": np.arange(len(columns))}
        ranked = apply_quantiles(rows[:, columns].toarray(), renumbered)
        joined = sparse.hstack([sparse.csr_array(ranked), rows[:, others]], format="csr")
        return joined[:, np.argsort(np.r_[columns, others])]
    result = rows.astype(np.float32)
    for column, *curve in zip(columns, knots, ranks, strict=True):
        result[:, column] = np.interp(rows[:, column], *curve)
    return result


def _sample(rows: Any) -> Any:
    if rows.shape[0] <= _SAMPLE:
        return rows
    return rows[np.random.default_rng(0).choice(rows.shape[0], _SAMPLE, replace=False)]
