import json

import numpy as np
import pandas as pd
import pytest

from jaxda.errors import InputError
from jaxda.store.sweep_folder import SweepFolder
from jaxda.sweep.grid import load_grid
from jaxda.sweep.run import sweep
from jaxda.sweep.table import tabulate

CONFIG = """
[data]
source = "source.npz"
target = "target.npz"
holdout = 0.25

[method]
name = "boosted_trees"
rounds = 20

[sweep]
method.leaf_rows = [1000, 5, 10, 20]
"""
USELESS = "method.leaf_rows=1000"  # its trees never split


def write(folder, name, shift, label):
    random = np.random.default_rng(len(name) + int(10 * shift))
    classes = random.choice(3, 200, p=[0.5, 0.3, 0.2])
    points = random.normal(shift, 1, (200, 4)) + 4 * np.eye(3, 4)[classes]
    np.savez(folder / f"{name}.npz", X=points.astype(np.float32), y=label(classes, points))


@pytest.fixture
def config(tmp_path):
    for name, shift in ("source", 0), ("target", 0.3), ("checked", 0.3):
        write(tmp_path, name, shift, lambda classes, _: classes)
    (tmp_path / "grid.toml").write_text(CONFIG)
    return tmp_path / "grid.toml"


def table(config, *overrides, into="out"):
    return sweep(load_grid(config, overrides), SweepFolder(config.parent / into))


def test_a_finished_sweep_is_ranked_again_by_each_score(config):
    assert table(config)["select"] == "agreement"
    log = config.parent / "out/members" / USELESS / "results.json"
    written = log.stat().st_mtime_ns
    for select in ("agreement", "information", "iwv", "dev"):
        found = table(config, f"sweep.select={select}")
        assert found["rows"][0]["rank"] == 4 and USELESS not in found["selected"]
    # SND's known fault: predictions that are all the same are the densest of all.
    assert table(config, "sweep.select=snd")["rows"][0]["score"] == pytest.approx(np.log(199))
    assert log.stat().st_mtime_ns == written


def test_the_targets_labels_have_no_say(config):
    before = table(config)
    write(config.parent, "target", 0.3, lambda classes, _: 0 * classes)  # the useless one is right
    after = table(config, into="relabelled")
    assert after["rows"][0]["mean"] == 1
    for key in ("score", "rank"):
        assert [row[key] for row in after["rows"]] == [row[key] for row in before["rows"]]


def test_labels_that_are_handed_over_decide(config):
    write(config.parent, "checked", 0.3, lambda classes, _: 0 * classes)
    found = table(config, f"data.validation={config.parent / 'checked.npz'}")
    assert (found["select"], found["selected"]) == ("validation", [USELESS])


def test_members_with_other_classes_are_left_unranked(config, caplog):
    rows = {"x": np.arange(60) % 4 + np.linspace(0, 0.5, 60), "y": ["yes", "Yes", "no", "no"] * 15}
    pd.DataFrame(rows).to_csv(file := config.parent / "rows.csv", index=False)
    data = f"data.source={file}", f"data.target={file}", "data.label=y"
    found = table(config, *data, "method.leaf_rows=5", "sweep.data.robust=[true, false]")
    assert [row["rank"] for row in found["rows"]] == [None, None] and not found["selected"]
    assert "not ranked" in caplog.text and (config.parent / "out/sweep.csv").exists()


def test_a_regression_is_ranked_by_distances(config):
    for name, shift in ("source", 0), ("target", 0.3):
        write(config.parent, name, shift, lambda _, points: points.sum(axis=1))
    for select in ("agreement", "iwv", "dev"):
        assert table(config, f"sweep.select={select}")["rows"][0]["rank"] == 4
    with pytest.raises(InputError, match="is for classes"):
        table(config, "sweep.select=snd")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["sweep.select=agrement"], "agreement"),
        (['sweep.select=["snd", "dev"]'], "is one name"),
        (["sweep.select=dev", "data.holdout=0"], "data.holdout above 0"),
        (["sweep.select=validation"], "needs data.validation"),
    ],
)
def test_a_score_that_cannot_be_had_is_refused_before_training(config, overrides, message):
    with pytest.raises(InputError, match=message):
        table(config, *overrides)
    assert not (config.parent / "out/members").exists()


def test_settings_are_ranked_by_their_mean_among_those_on_the_same_data(config):
    overrides = [
        "sweep.method.leaf_rows=[1, 2]",
        'sweep.data.target=["a", "b"]',
        "sweep.seed=[0, 1]",
    ]
    points = load_grid(config, overrides).points
    risks = dict(
        zip((x.name for x in points), [0.1, 0.9, 0.3, 0.2, 0.5, 0.4, 0.6, 0.7], strict=True)
    )
    found = tabulate(points, [{"target_accuracy": 0.5}] * 8, "dev", risks)
    assert [row["rank"] for row in found["rows"]] == [2, 1, 1, 2]
    assert found["selected"] == [points[3].name, points[5].name]


def test_the_command_names_a_model_that_predicts(config, cli):
    status, output, _ = cli("sweep", "--config", config, "--workdir", config.parent / "out")
    (name,) = json.loads((config.parent / "out/sweep.json").read_text())["selected"]
    member = config.parent / "out/members" / name
    assert status == 0 and f"Selected: {member}" in output
    predicted = config.parent / "predicted.csv"
    assert cli("predict", member, config.parent / "checked.npz", "--output", predicted)[0] == 0
