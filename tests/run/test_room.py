"""A process that goes on fitting does not run out of memory mappings."""

import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxda import DomainAdaptiveClassifier
from jaxda.runtime import devices


def mappings():
    return len(Path("/proc/self/maps").read_bytes().splitlines())


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")
@pytest.mark.parametrize("is_crowded", [False, True])
def test_a_fit_frees_old_programs_only_in_a_crowded_process(monkeypatch, is_crowded):
    traces = []
    double = jax.jit(lambda x: traces.append(x.shape) or 2 * x)
    double(1.0)
    monkeypatch.setattr(devices, "CROWDED", mappings() + (-100 if is_crowded else 5000))
    rows = np.random.default_rng(0).normal(size=(40, 2))
    DomainAdaptiveClassifier("linear").fit(rows, np.arange(40) % 2, X_target=rows)
    double(1.0)
    assert len(traces) == 1 + is_crowded
