"""A pickled estimator goes on as the live one does."""

import json
import pickle
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxda
from jaxda.data import keys
from tests.loop.conftest import patients

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RELEASES = Path(__file__).parents[1] / "release"
SOURCE = patients(0, rows=300).drop(columns="id")
TARGET = patients(1, cut=0.8, rows=300).drop(columns="id")
XT, YT = TARGET.drop(columns="state"), TARGET["state"].to_numpy()


@pytest.fixture(scope="module")
def refined_once():
    model = jaxda.DomainAdaptiveClassifier(
        steps=150, learning_rate=0.02, config={"model.hidden": 8}
    )
    model.fit(SOURCE.drop(columns="state"), SOURCE["state"], X_target=XT)
    return model.refine(XT.iloc[model.to_label_], YT[model.to_label_])


def test_it_is_refined_to_the_same_model_and_verdict(refined_once):
    live, rows = refined_once, refined_once.to_label_
    packed = pickle.dumps(live)
    live.refine(XT.iloc[rows], YT[rows])
    thawed = pickle.loads(packed).refine(XT.iloc[rows], YT[rows], X_target=XT)
    assert "baseline is" in live.report()["verdict"]["outcome"]
    assert dict(thawed.report()) == dict(live.report())
    np.testing.assert_array_equal(thawed.predict_proba(XT), live.predict_proba(XT))
    np.testing.assert_array_equal(thawed.to_label_, live.to_label_)

    shuffled = pickle.loads(packed).refine(XT.iloc[rows], YT[rows], X_target=XT[::-1])
    assert shuffled.report()["labelled_rows"] == 100
    assert shuffled.report()["verdict"]["trust"] == live.report()["verdict"]["trust"]


def test_it_holds_no_unlabelled_row(refined_once):
    encoded = refined_once.predictor_.inputs.encode(refined_once._examples(XT, None))
    packed = pickle.dumps(refined_once)
    held = sum(row.tobytes() in packed for row in encoded)
    assert held == refined_once.report()["labelled_rows"]


def as_pickled_by(release, run, tmp_path, **attributes):
    """An estimator with the attributes that the release's `__getstate__` gave."""
    folder = shutil.copytree(RELEASES / release, tmp_path / "stored") / run
    config = tomllib.loads((folder / "config.toml").read_text(encoding="utf-8"))
    target = pd.read_csv(folder / config["data"]["target"])
    truth = target.pop(config["data"]["label"]).to_numpy()
    files = {path.name: path.read_bytes() for path in (folder / "model").iterdir()}
    model = jaxda.DomainAdaptiveClassifier()
    state = model.__getstate__() | {
        "predictor_": {"files": files, "module": None},
        "config_": config,
        "classes_": jaxda.load(folder).classes,
        "_columns": list(target.columns),
    }
    results = json.loads((folder / "results.json").read_bytes())
    encoded = jaxda.load(folder).inputs.encode(jaxda.data.dataset.Dataset("X", target))
    model.__setstate__(state | {k: make(results, encoded, truth) for k, make in attributes.items()})
    return model, results, target, truth


def test_one_of_0_2_0_keeps_its_labels_and_passes_nothing_off_as_the_baseline(tmp_path):
    def memory(results, encoded, truth):
        hashes = keys.row_keys(encoded).tolist()
        taught = tuple((hashes[row], truth[row], encoded[[row]]) for row in range(10))
        return {"taught": taught, "asked": frozenset(hashes[:30])}

    model, results, target, truth = as_pickled_by(
        "0.2.0-auto", "finished", tmp_path, _results=lambda results, *_: results, _memory=memory
    )
    assert json.loads(json.dumps(dict(model.report()))) == results
    report = model.refine(target[10:30], truth[10:30], X_target=target).report()
    assert report["labelled_rows"] == 30 and "9 times in 10" in report["verdict"]["trust"]
    assert "baseline" not in report["verdict"]["outcome"]


def test_one_of_0_1_0_reports_and_is_refined(tmp_path):
    def selection(results, *_):
        kept = ("chosen", "metric", "estimated_", "verdict", "label_shift", "candidates")
        return {key: value for key, value in results.items() if key.startswith(kept)}

    model, results, target, truth = as_pickled_by(
        "0.1.0-auto", "finished", tmp_path, selection_=selection
    )
    assert model.report()["verdict"]["accuracy"] == results["verdict"]["accuracy"]
    assert "How good is it?" in model.report()._repr_html_()
    assert model.refine(target[::3], truth[::3], X_target=target).score(target, truth) > 0.9
