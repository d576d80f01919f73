import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    """These tests solve many small systems, over which BLAS's threads only spin."""
    with threadpool_limits(1):
        yield
