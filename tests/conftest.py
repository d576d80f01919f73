import os

import pytest

os.environ.setdefault("JAX_NUMPY_RANK_PROMOTION", "raise")


def pytest_runtest_setup(item):
    if item.get_closest_marker("pretrained") and not os.environ.get("JAXDA_TEST_PRETRAINED"):
        pytest.skip("set JAXDA_TEST_PRETRAINED=1 to download pretrained weights")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["JAXDA_CACHE"] = str(tmp_path_factory.mktemp("cache"))
