"""Brings each device its share of a step's rows."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
from scipy import sparse

from jaxda.data.split import dense
from jaxda.methods.base import Batch
from jaxda.models.sparse import SparseRows
from jaxda.training.feed import Feed, take
from jaxda.training.layout import Layout


class Shares:
    """A feed's batches on several devices. They hold the same rows as on one.

    Rows that fit are copied to every device. Of any others, a process reads only those that its
    own devices take.
    """

    def __init__(self, feed: Feed, devices: Sequence[Any]) -> None:
        self._feed = feed
        self._sparse = sparse.issparse(feed.pool.inputs) and isinstance(
            feed.gather(0).inputs, SparseRows
        )
        # Summing a wide layer's gradient over the devices would cost more than computing it.
        self.layout = Layout.over(devices, 1 if self._sparse else feed.batch_size)

    @functools.cached_property
    def resident(self) -> Batch | None:
        return self.layout.copy(self._feed.resident)

    def batch(self, step: int) -> Batch:
        source, target = (rows[0] for rows in self._feed.rows(step, 1))
        if self._feed.fits:
            return _take(self.layout, self.resident, self.layout.split((source, target)))
        if self._sparse:
            return self.layout.copy(self._feed.gather(step))
        numbers = Batch(source, source, target, source)
        return Batch(*map(self._read, self._feed.pool, numbers))

    def _read(self, rows: Any, numbers: Any) -> jax.Array | None:
        def fetch(own: Any) -> Any:
            return dense(rows[own])

        return None if rows is None else self.layout.read(fetch, numbers)


@functools.partial(jax.jit, static_argnums=0)
def _take(layout: Layout, pool: Batch, rows: Any) -> Batch:
    return layout.keep_split(take(pool, rows))
