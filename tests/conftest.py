import logging
import os

import platformdirs
import pytest

os.environ.setdefault("JAX_NUMPY_RANK_PROMOTION", "raise")
# Most tests compile many programs and run each briefly.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "true")
# What one test has compiled serves the other workers, the jobs that tests start, and later runs.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", platformdirs.user_cache_dir("jaxda-tests"))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
if not os.environ.get("JAXDA_TEST_PRETRAINED"):
    os.environ["HF_HUB_OFFLINE"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("pretrained") and not os.environ.get("JAXDA_TEST_PRETRAINED"):
        pytest.skip("set JAXDA_TEST_PRETRAINED=1 to download pretrained weights")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["JAXDA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module", autouse=True)
def _room_for_programs():
    """Many tests compile without starting a run, which would see to this."""
    from jaxda.runtime import devices

    devices.make_room()


@pytest.fixture(scope="module")
def optimized():
    """Compiles as users do, for tests of rounding and for heavy programs."""
    import jax

    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(autouse=True)
def _plain_logging():
    """The command line takes over jaxda's logger, which would blind `caplog` in later tests."""
    yield
    logger = logging.getLogger("jaxda")
    logger.handlers, logger.propagate = [], True


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process, and returns its status, output and errors."""
    from jaxda.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def project(tmp_path, cli):
    from tests.project import Project

    return Project(tmp_path, cli)
