"""How columns go together. A bad join leaves each column's values as they were, and breaks that."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.data.tables.columns import OneHot
from jaxda.data.tables.encoder import TableEncoder
from jaxda.monitor.columns import Change
from jaxda.monitor.novelty import FEWEST_ROWS
from jaxda.monitor.summary import SUMMARISED
from jaxda.problem.inputs import Inputs
from jaxda.result import Distributions, notice

_MOST_FEATURES = 128
_FEWEST_TO_CORRELATE = 30
#: A feature that has one value in more of the rows than this goes with nothing.
_NEARLY_CONSTANT = 0.97
#: In standard errors: the least correlation that is believed, and the least loss of it.
_BELIEVED = 3.0
_CLEAR = 4.0
#: A column is out of step if it keeps less of its correlations than this share,
_KEPT = 0.35
#: and either has none at all now, or has lost one as strong as this.
_STRONG = 0.7
#: The other columns must keep this share of theirs.
_OTHERS_KEEP = 0.5
#: Columns that go together this closely move together.
_CLOSE = 0.85
#: Between shifts of these sizes, a feature comes to be taken for one season's.
_FAR = 0.45, 0.7
_NOTICED = 0.4


class Correlations(NamedTuple):
    """Of some features in one file: Spearman's matrix, and their variances without the tails."""

    matrix: np.ndarray
    variances: np.ndarray
    rows: np.ndarray

    @classmethod
    def from_values(cls, values: np.ndarray) -> Self:
        ordered = np.sort(values, axis=0)
        ranks = np.column_stack([*map(_ranks, ordered.T, values.T)])
        ranks = ranks - ranks.mean(axis=0)
        ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-9)
        tail = len(values) // 50
        variances = np.clip(values, ordered[tail], ordered[-1 - tail]).var(axis=0)
        return cls(
            *(x.astype(np.float32) for x in (ranks.T @ ranks, variances, np.r_[len(values)]))
        )


class Relations(NamedTuple):
    """What a model remembers of that. It has five rows or more for each feature, and so no row.

    Attributes:
        features, owners: their places in the encoded rows, and their columns' numbers.
        matrices, variances, rows: `Correlations` of the source and then the target, stacked.
    """

    features: np.ndarray
    owners: np.ndarray
    matrices: np.ndarray
    variances: np.ndarray
    rows: np.ndarray

    @classmethod
    def fit(cls, inputs: Inputs, files: Sequence[Rows], importance: np.ndarray) -> Self | None:
        """Of the columns that the model relies on most. None if there are not two to relate."""
        files = [rows for rows in files if rows.shape[0] >= _FEWEST_TO_CORRELATE]
        features = _plain_features(inputs, files[0]) if files else []
        if len(features) < 2:
            return None
        owners = inputs.owners
        columns = owners[features]
        reliance = importance[columns]
        order = np.argsort(-reliance, kind="stable")
        ranked = np.take(features, order)
        most = min(_MOST_FEATURES, min(rows.shape[0] for rows in files) // FEWEST_ROWS)
        chosen = _varied(files[0], ranked, most)
        if len(set(owners[chosen])) < 2:
            return None
        found = [Correlations.from_values(_values(rows, chosen)) for rows in files]
        matrices, variances, counts = map(np.stack, zip(*found, strict=True))
        return cls(chosen, owners[chosen], matrices, variances, counts)

    def of_the_first(self) -> Self:
        """The source's alone, to compare the target with."""
        return type(self)(self.features, self.owners, *(stacked[:1] for stacked in self[2:]))

    def partners(self, owner: int) -> list[int]:
        """The columns that have always gone closely with this one."""
        strengths = np.abs(self.matrices[:, self.owners == owner]).min(axis=0)
        close = np.any(strengths >= _CLOSE, axis=0) & (self.owners != owner)
        return np.unique(self.owners[close]).tolist()

    def changes(
        self,
        rows: Rows,
        names: Sequence[str],
        *,
        moved: Mapping[str, float],
        left_out: Collection[str],
    ) -> Iterator[tuple[str, Change]]:
        """The columns that are out of step in these rows, and then those that relate otherwise.

        Args:
            moved: the sizes of the columns' own shifts.
        """
        if rows.shape[0] < _FEWEST_TO_CORRELATE:
            return
        now = Correlations.from_values(_values(rows, self.features))
        counted = np.array([names[owner] not in left_out for owner in self.owners])
        counted &= now.matrix.diagonal() > 0  # or else it is constant
        firm = self._firm(now, np.array([moved.get(names[owner], 0) for owner in self.owners]))
        while suspects := self._out_of_step(firm, now, counted):
            for owner, kept in suspects.items():
                yield names[owner], self._lost(owner, kept, firm * counted, now, names)
            counted &= ~np.isin(self.owners, [*suspects])
        yield from self._altered(now, counted, names)

    def _firm(self, now: Correlations, moved: np.ndarray) -> np.ndarray:
        """The correlations between columns that every earlier file had, and that must have lasted.

        Within one season, columns vary less and go together less. The covariance that is lost so
        is at most the geometric mean of the variances that are. Beside one that varies less, a
        feature that has `moved` far may be of one season too, however much it varies.
        """
        narrowing = np.sqrt(np.maximum(1 - now.variances / (self.variances + 1e-12), 0))
        seasonal = np.maximum(narrowing, np.interp(moved, _FAR, (0, 1)))
        lost = narrowing[:, :, None] * seasonal[:, None, :]
        strengths = np.abs(self.matrices) - np.maximum(lost, lost.swapaxes(1, 2))
        strengths *= strengths > _BELIEVED / np.sqrt(self.rows)[:, None]
        signs = np.sign(self.matrices)
        is_firm = np.all(signs == signs[0], axis=0) & (self.owners != self.owners[:, None])
        return signs[0] * strengths.min(axis=0) * is_firm

    def _out_of_step(
        self, firm: np.ndarray, now: Correlations, counted: np.ndarray
    ) -> dict[int, float]:
        """The column that has lost most, with the share that it keeps.

        Where two went only with each other, either may be at fault, and both are given.
        """
        count = float(now.rows[0])
        kept, lost = {}, {}
        for owner in np.unique(self.owners[counted]).tolist():
            own, others = counted & (self.owners == owner), counted & (self.owners != owner)
            old, new = firm[own][:, others], now.matrix[own][:, others]
            if not old.any():
                continue
            whole, left = np.sum(old * old), np.sum(old * new)
            # The variance of `left`, were the column independent of the rest.
            spread = now.matrix[own][:, own] @ old @ now.matrix[others][:, others]
            is_clear = whole - left > _CLEAR * np.sqrt(np.sum(old * spread) / count)
            is_alone = np.abs(new).max() < np.sqrt(2 * np.log(50 * new.size) / count)
            strongest = np.unravel_index(np.abs(old).argmax(), old.shape)
            has_parted = abs(old[strongest]) >= _STRONG and new[strongest] / old[strongest] < _KEPT
            is_lost = left < _KEPT * whole and (is_alone or has_parted)
            if is_clear and is_lost and _others_hold(firm, now.matrix, others):
                kept[owner] = max(float(left / whole), 0.0)
                lost[owner] = whole - left
        return {owner: kept[owner] for owner in kept if lost[owner] >= 0.95 * max(lost.values())}

    def _lost(
        self, owner: int, kept: float, firm: np.ndarray, now: Correlations, names: Sequence[str]
    ) -> Change:
        """It is told by the strongest correlation that the column had."""
        strengths = np.abs(firm) * (self.owners == owner)[:, None]
        own, other = np.unravel_index(strengths.argmax(), strengths.shape)
        old, new = float(self.matrices[-1, own, other]), float(now.matrix[own, other])
        partner = names[self.owners[other]]
        advice = notice("out_of_step", partner=partner, old=old, new=new)
        return Change("out_of_step", 1 - kept, advice, _drawn(old, new, partner))

    def _altered(
        self, now: Correlations, counted: np.ndarray, names: Sequence[str]
    ) -> Iterator[tuple[str, Change]]:
        """Pairs whose correlation is far from what any earlier file had. Each column is in one."""
        noise = _CLEAR * np.sqrt(1 / now.rows[0] + 1 / self.rows.min())
        gaps = np.abs(now.matrix - self.matrices).min(axis=0)
        gaps *= counted & counted[:, None] & (self.owners != self.owners[:, None])
        while gaps.max() > max(noise, _NOTICED):
            # The features are in order of importance, so the pair goes by its weightier column.
            own, other = sorted(np.unravel_index(gaps.argmax(), gaps.shape))
            old, new = float(self.matrices[-1, own, other]), float(now.matrix[own, other])
            partner = names[self.owners[other]]
            way = "rose" if new > old else "fell"
            advice = notice("relation", partner=partner, way=way, old=old, new=new)
            change = Change("relation", abs(new - old) / 2, advice, _drawn(old, new, partner))
            yield names[self.owners[own]], change
            taken = np.isin(self.owners, self.owners[[own, other]])
            gaps *= ~taken & ~taken[:, None]


def _others_hold(firm: np.ndarray, now: np.ndarray, others: np.ndarray) -> bool:
    """Where the other columns go together differently too, the rows are of another sort."""
    old, new = firm[others][:, others], now[others][:, others]
    return bool(np.sum(old * new) >= _OTHERS_KEEP * np.sum(old * old))


def _plain_features(inputs: Inputs, rows: Rows) -> list[int]:
    """Those of numbers and categories. Words, pixels, signals and dates have none."""
    encoder = inputs.encoder
    if not isinstance(encoder, TableEncoder):
        is_plain = encoder.kind == "matrix" and isinstance(rows, np.ndarray) and not inputs.window
        return [*range(rows.shape[1])] if is_plain else []
    found: list[int] = []
    starts = (len(inputs.texts.owners) + encoder.starts).tolist()
    for column, start in zip(encoder.columns, starts, strict=True):
        if isinstance(column, OneHot):
            found += range(start, start + len(column.categories))
        elif column.kind == "number":
            found.append(start)
    return found


def _varied(rows: Rows, features: np.ndarray, most: int) -> np.ndarray:
    """The first so many that are not nearly constant."""
    sample = rows[split.affordable(rows, 1000)]
    found: list[int] = []
    for some in np.array_split(features, 1 + len(features) // 1000):
        values = split.dense(sample[:, some])
        found += some[
            np.mean(values == np.median(values, axis=0), axis=0) <= _NEARLY_CONSTANT
        ].tolist()
        if len(found) >= most:
            break
    return np.array(found[:most], np.int32)


def _values(rows: Rows, features: np.ndarray) -> np.ndarray:
    return split.dense(rows[split.affordable(rows, SUMMARISED)][:, features])


def _ranks(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Equal values share their mean rank."""
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2


def _drawn(old: float, new: float, partner: str) -> Distributions:
    return Distributions((round(old, 3),), (round(new, 3),), (partner,))
