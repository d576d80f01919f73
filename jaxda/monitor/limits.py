"""Warns, as rows are predicted, of columns that are far outside what the model has seen."""

import logging
from typing import Any

import numpy as np

from jaxda.data.dataset import Dataset, Rows
from jaxda.data.split import dense
from jaxda.data.tables.cells import quoted
from jaxda.data.tables.columns import Scaled
from jaxda.data.tables.encoder import TableEncoder
from jaxda.monitor.summary import Summary
from jaxda.problem.inputs import Encoder, Inputs

_log = logging.getLogger(__name__)
_ROWS = 2000
_SHARE = 0.05
#: With fewer rows, the ends of a column are too little known.
_FEWEST_SEEN = 40


def limits_of(summaries: list[Summary], encoder: Encoder) -> np.ndarray:
    """(2, numeric columns): a whole range below and above what these files span, as encoded."""
    if encoder.kind not in ("table", "matrix") or summaries[0].by_presence:
        return np.zeros((2, 0))
    ends = np.hstack([each.quantiles[:, [0, -1]] for each in summaries]).astype(float)
    low, high = np.fmin.reduce(ends, axis=1), np.fmax.reduce(ends, axis=1)
    # A column that is nearly always one value has no range to go by.
    known = (high > low) & (sum(each.rows for each in summaries) >= _FEWEST_SEEN)
    width = np.where(known, high - low, np.nan)
    limits = np.array([low - width, high + width])
    if isinstance(encoder, TableEncoder):
        numeric = (column for column in encoder.columns if isinstance(column, Scaled))
        for at, column in enumerate(numeric):
            limits[:, at] = column.scaled(limits[:, at])
    return limits


class Lookout:
    """For one input, which may come in chunks. Each column is named once."""

    def __init__(self, limits: np.ndarray, inputs: Inputs) -> None:
        # Rounded as the rows are, so that a value that is clipped to a limit is not past it.
        self.limits = limits.astype(np.float32)
        self.named = np.zeros(limits.shape[1], bool)
        self.features = np.arange(limits.shape[1])
        self.names: list[Any] = self.features.tolist()
        encoder = inputs.encoder
        if window := inputs.window:
            self.features = self.features + window[0] // 2 * window[1]  # at the middle step
        if isinstance(encoder, TableEncoder):
            numeric = np.array([isinstance(column, Scaled) for column in encoder.columns], bool)
            self.features = len(inputs.texts.owners) + encoder.starts[numeric]
            self.names = [column.name for column in encoder.columns if isinstance(column, Scaled)]

    def watch(self, chunk: Dataset, rows: Rows) -> None:
        if not self.limits.size:
            return
        values = dense(rows[:: 1 + rows.shape[0] // _ROWS][:, self.features])
        shares = np.mean((values < self.limits[0]) | (values > self.limits[1]), axis=0)
        if not (found := np.flatnonzero((shares >= _SHARE) & ~self.named)).size:
            return
        self.named[found] = True
        names = quoted([self.names[at] for at in found], 5)
        _log.warning(
            "%s: %s far outside what the model saw in training, in %.0f%% of the rows, "
            "so their predictions may mean nothing; look at its unit, and for marks such as 9999",
            chunk.name,
            f"column {names} is" if len(found) == 1 else f"columns {names} are",
            100 * shares[found].max(),
        )
