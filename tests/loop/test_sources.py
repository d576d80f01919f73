import numpy as np
import pandas as pd
import pytest

import jaxda
from tests.loop.conftest import QUICK, results

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def hospital(seed, offset, rows=300):
    """Each has its own calibration, and the true reading decides."""
    reading, other = np.random.default_rng(seed).normal(size=(2, rows))
    ill = reading + other / 3 > 0
    return pd.DataFrame({"reading": reading + offset, "other": other, "ill": ill})


@pytest.fixture
def adapt(cli, tmp_path):
    def run(tables, *settings, name="run", status=0):
        files = [tmp_path / f"{number}.csv" for number in range(len(tables))]
        for table, file in zip(tables, files, strict=True):
            table.to_csv(file, index=False)
        flags = [f"--set={x}" for x in (*QUICK, *settings)]
        code, _, errors = cli("adapt", *files, "--label=ill", "--workdir", tmp_path / name, *flags)
        assert code == status, errors
        return errors if status else results(tmp_path / name)

    return run


HOSPITALS = [hospital(seed, offset) for seed, offset in enumerate((-3, 0, 3, 6))]


def test_each_source_is_scaled_and_weighted_on_its_own(adapt):
    settings = "method.name=linear", "data.preprocess=standardize_per_domain"
    apart, pooled = (
        adapt(HOSPITALS, *settings, f"data.pool={x}", name=x) for x in ("false", "true")
    )
    assert apart["target_accuracy"] > 0.9 > 0.86 > pooled["target_accuracy"]
    assert apart["source_accuracy"] > 0.85 and pooled["source_weights"] is None
    far, middle, near = apart["source_weights"].values()
    assert far < middle < near and far + middle + near == pytest.approx(1)


def test_pretend_targets_show_that_adapting_helps(adapt):
    found = adapt(HOSPITALS)
    assert len(found["pretend_targets"]) == 3 and found["verdict"]["adapted"]
    assert np.mean([x["adapted"] - x["baseline"] for x in found["pretend_targets"]]) > 0.2
    assert found["target_accuracy"] > 0.9 and "3 of your sources" in found["verdict"]["outcome"]
    assert adapt(HOSPITALS)["pretend_targets"] == found["pretend_targets"]


def test_they_also_show_when_it_would_do_harm(adapt):
    """Here the readings are true, and the hospitals have more or fewer ill patients."""
    tables = [
        table.assign(ill=table["reading"] > 0) for table in map(hospital, range(4), (-1, 0, 0.5, 1))
    ]
    found = adapt(tables)
    assert found["target_accuracy"] > 0.97 and not found["verdict"]["adapted"]


def test_weights_decide_between_rows_that_disagree(adapt):
    table = hospital(0, 0)
    both = pd.concat(
        [table.assign(w=9), table.assign(w=1, ill=~table["ill"])] * 1 + [table.assign(w=0)]
    )
    assert (
        adapt([both, hospital(1, 0)], "method.name=linear", "data.weight=w")["target_accuracy"]
        > 0.9
    )
    wrong = [both.assign(w=both["w"] - 0.5), hospital(1, 0)]
    assert "row 600" in adapt(wrong, "method.name=linear", "data.weight=w", name="x", status=2)

    x = both[["reading", "other"]]
    model = jaxda.DomainAdaptiveClassifier("source_only", steps=150, learning_rate=0.02)
    model.fit(x, both["ill"], sample_weight=np.repeat([1, 9, 0], 300), X_target=x)
    assert model.score(x[:300], ~table["ill"]) > 0.9


def test_sample_domain_keeps_the_sources_apart():
    table = pd.concat(HOSPITALS)
    x, y, domains = table[["reading", "other"]], table["ill"], np.repeat([5, 0, 2, -1], 300)
    config = {"data.preprocess": "standardize_per_domain"}
    model = jaxda.DomainAdaptiveClassifier("linear", config=config).fit(x, y, sample_domain=domains)
    assert model.score(x[900:], y[900:]) > 0.9
    assert [*model.report()["source_weights"]] == ["source 0", "source 2", "source 5"]
