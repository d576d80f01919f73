"""A program written against a release works with this version."""

import re
import tomllib
from pathlib import Path

import pytest

import jaxda
from tests.release import interface

HERE = Path(__file__).parent
DOCS = HERE.parents[1] / "docs"


@pytest.fixture(params=sorted(HERE.glob("*/interface.toml")), ids=lambda path: path.parent.name)
def released(request):
    return tomllib.loads(request.param.read_text(encoding="utf-8"))


def accepts(now, then):
    """Whether each call that fitted the parameters `then` fits those of `now`, in the same way."""
    now, then = ([re.sub("=.*", "=", p) for p in parameters] for parameters in (now, then))

    def positional(parameters):
        return parameters[: parameters.index("*")] if "*" in parameters else parameters

    added = set(now) - set(then) - {"*"}
    in_order = positional(now)[: len(positional(then))] == positional(then)
    return in_order and set(then) - {"*"} <= set(now) and all("=" in p for p in added)


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ("x y=1 * z=2", True),
        ("x y=1 w=0 * v=0 z=2", True),
        ("x y=1 z=2", True),
        ("x w=0 y=1 * z=2", False),
        ("x * y=1 z=2", False),
        ("x y=1 * z=3", True),
        ("x y * z=2", False),
        ("x y=1 * w z=2", False),
        ("x y=1", False),
    ],
)
def test_the_comparison_of_signatures(now, expected):
    assert accepts(now.split(), ["x", "y=1", "*", "z=2"]) is expected


def test_this_version_is_pinned():
    assert (HERE / jaxda.__version__ / "interface.toml").exists(), "python -m tests.release.pin"


@pytest.mark.parametrize("part", ["python", "commands"])
def test_calls_still_work(released, part):
    now = getattr(interface, part)()
    assert [name for name in released[part] if name not in now] == []
    assert {n: now[n] for n, then in released[part].items() if not accepts(now[n], then)} == {}


def test_config_keys_are_kept(released):
    assert set(released["config"]) - set(interface.config()) == set()


def test_networks_keep_their_variables(released):
    assert released["networks"].items() <= interface.networks().items()


def test_everything_public_is_documented():
    def words(*pages):
        return set(re.findall(r"[\w-]+", " ".join(p.read_text(encoding="utf-8") for p in pages)))

    names = {path.rpartition(".")[2] for path in interface.python()}
    flags = {p.split("=")[0] for ps in interface.commands().values() for p in ps if p[0] == "-"}
    assert (names | flags) - words(DOCS / "api.md") == set()
    keys = {word for key in interface.config() for word in re.findall(r"\w+", key)}
    assert keys - words(*DOCS.glob("*.md")) == set()
