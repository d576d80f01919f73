"""Shares rows out among the processes of a job."""

from collections.abc import Callable

import numpy as np

from jaxda.data.dataset import Rows
from jaxda.data.split import select
from jaxda.runtime import hosts


def by_shards(function: Callable[[Rows], np.ndarray], rows: Rows) -> np.ndarray:
    """`function(rows)`, with each process reading only its shard. Rows must be independent."""
    if hosts.count() == 1:
        return function(rows)
    return hosts.by_numbers(lambda numbers: function(select(rows, numbers)), rows.shape[0])
