"""Rows that give each other's labels away never meet across a split, and others are left alone."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn.ensemble import ExtraTreesClassifier

import jaxda
from jaxda.auto import geometry
from jaxda.config.request import Request
from jaxda.data import split
from jaxda.data.benchmarks.catalogue import data_root
from jaxda.data.read import read
from jaxda.data.tables import entities
from jaxda.data.tables.options import TableOptions
from jaxda.estimator.examples import as_datasets
from jaxda.run.job import Job

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LABELLED = TableOptions(label="label")
PEOPLE = np.arange(800) // 20


def people(seed, noise=0.2):
    """Twenty similar rows each, and a label that is the person's own coin flip."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(40, 6))[PEOPLE] + random.normal(0, noise, (800, 6))
    return pd.DataFrame(rows, columns=[*"abcdef"]), random.integers(2, size=40)[PEOPLE]


def visits(seed):
    """Age and weight stay, and the score has a large part that is the person's own."""
    random = np.random.default_rng(seed)
    fixed = {"age": random.integers(30, 80, 40), "weight": random.integers(55, 100, 40)}
    table = pd.DataFrame(fixed).iloc[PEOPLE].reset_index(drop=True)
    table[[*"wxyz"]] = random.normal(size=(800, 4)).round(1)
    return table, table["x"].to_numpy() + random.normal(0, 8, 40)[PEOPLE]


def series(seed):
    """Slow features, and a slow label that has nothing to do with them."""
    walks = signal.lfilter([1], [1, -0.98], np.random.default_rng(seed).normal(size=(900, 7)), 0)
    return pd.DataFrame(walks[:, 1:], columns=[*"abcdef"]), np.int64(walks[:, 0] > 0)


def independent(seed, width=4, shift=0.0):
    rows = np.random.default_rng(seed).normal(size=(800, width)) + shift
    return pd.DataFrame(rows).add_prefix("x"), np.sin(2 * rows[:, 0]) + rows[:, -1]


def task_of(source, labels, target, **data):
    task = "regression" if labels.dtype.kind == "f" else "classification"
    data = {"source": "X", "target": "X_target", "holdout": 0, "task": task} | data
    request = Request({"data": data, "method": {"name": "linear"}})
    datasets = as_datasets(source, labels, target, request.data().table_options)
    return Job.plan(request, datasets=datasets).task


def codes(task):
    return [finding.code for finding in task.findings]


def share_with_kin_outside(task, kin):
    """Of the rows in the folds, those with a row of the same `kin` among the rest."""
    source = task.problem.source
    folds = split.folds(source.labels, source.groups, seed=0)
    assert len(folds) == 3
    return np.mean(np.concatenate([np.isin(kin[x], np.delete(kin, x)) for x in folds]))


def shuffled(table, *others):
    order = np.random.default_rng(0).permutation(len(table))
    return table.iloc[order].reset_index(drop=True), *(x[order] for x in others)


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("patient_id", int),
        ("who", "P{}".format),
        ("subject#", lambda n: 977 * n % 10_007),
        ("s", int),
    ],
)
def test_an_id_that_the_target_lacks_groups_the_rows_and_is_no_feature(name, spell):
    (source, labels), (target, _) = people(0, noise=2), people(1, noise=2)
    source[name], target[name] = ([spell(n) for n in x.tolist()] for x in (PEOPLE, PEOPLE + 40))
    source, labels, kin = shuffled(source, labels, PEOPLE)
    task = task_of(source, labels, target)
    assert codes(task) == ["grouped_by_id"] and share_with_kin_outside(task, kin) == 0
    assert task.problem.inputs.column_names == [*"abcdef"]


def test_an_id_that_the_target_shares_stays_a_feature():
    source, labels = people(0)
    source["patient_id"] = [f"P{number}" for number in PEOPLE]
    task = task_of(source[::2], labels[::2], source[1::2])
    assert codes(task) == [] and "patient_id" in task.problem.inputs.column_names


def test_a_measure_with_other_values_in_the_target_is_no_id():
    (source, _), (target, _) = independent(0), independent(1)
    age = np.random.default_rng(0).integers(20, 45, 800)
    task = task_of(
        source.assign(age=age), age + source["x0"].to_numpy(), target.assign(age=age + 30)
    )
    assert codes(task) == [] and "age" in task.problem.inputs.column_names


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize(("make", "code"), [(people, "clumps"), (visits, "values")])
def test_entities_are_found_where_no_id_shows_them(make, code, as_array):
    source, labels, kin = shuffled(*make(0), PEOPLE)
    target, _ = make(1)
    if as_array:
        source, target = source.to_numpy(float), target.to_numpy(float)
    task = task_of(source, labels, target)
    assert codes(task) == [f"grouped_by_{code}"] and share_with_kin_outside(task, kin) < 0.05


def test_copies_share_a_fold_unless_rows_are_so_coarse_that_they_meet_by_chance():
    (source, labels), (target, _) = independent(0), independent(1)
    kin = np.random.default_rng(0).integers(300, size=800)
    task = task_of(source.iloc[kin].reset_index(drop=True), labels[kin], target)
    assert codes(task) == ["copies"] and share_with_kin_outside(task, kin) == 0
    assert codes(task_of(source.round(), labels, target.round())) == []


def neighbours_parted(task, times):
    groups = task.problem.source.groups[np.argsort(times)]
    return np.mean(groups[1:] != groups[:-1])


def test_a_series_is_validated_in_blocks_by_its_order_or_its_dates():
    (source, labels), (target, _) = series(0), series(1)
    task = task_of(source, labels, target)
    assert codes(task) == ["blocks_by_order"] and neighbours_parted(task, np.arange(900)) < 0.08

    days = pd.date_range("2020-01-01", periods=1800)
    source, labels, times = shuffled(source.assign(day=days[:900]), labels, np.arange(900))
    task = task_of(source, labels, target.assign(day=days[900:]))
    assert codes(task) == ["blocks_by_time"] and neighbours_parted(task, times) < 0.08


def test_a_series_that_is_interleaved_with_its_target_keeps_random_folds():
    source, labels = series(0)
    is_source = np.random.default_rng(0).random(900) < 0.5
    assert codes(task_of(source[is_source], labels[is_source], source[~is_source])) == []


@pytest.mark.parametrize("shift", [0.0, 3.0])
@pytest.mark.parametrize("width", [1, 2, 5])
@pytest.mark.parametrize("order", ["random", "label", "class"])
def test_independent_rows_keep_random_folds(order, width, shift):
    (source, labels), (target, _) = independent(0, width), independent(1, width, shift)
    if order != "random":
        labels = np.digitize(labels, [-1, 0, 1]) if order == "class" else labels
        rows = np.argsort(labels, kind="stable")
        source, labels = source.iloc[rows], labels[rows]
    assert task_of(source, labels, target).problem.source.groups is None


def test_the_keys_say_it_outright_or_turn_it_off():
    (source, labels), (target, _) = independent(0), independent(1)
    task = task_of(source, labels, target, time="x1")
    assert neighbours_parted(task, source["x1"].to_numpy()) == pytest.approx(9 / 799)
    both = task_of(source.assign(ward=PEOPLE), labels, target, time="x1", group="ward")
    assert codes(both) == ["grouped_as_told", "blocks_by_time"]
    assert pd.Series(both.problem.source.groups).groupby(PEOPLE).nunique().max() == 1
    assert codes(task_of(*people(0), people(1)[0], folds="random")) == []
    with pytest.raises(jaxda.InputError, match=r"data\.time names 'when'"):
        task_of(source, labels, target, time="when")


def test_other_people_are_no_shift():
    found = [(people(2 * n)[0].to_numpy(), people(2 * n + 1)[0].to_numpy()) for n in range(8)]
    assert np.median([geometry.differ(*pair, 2.8) for pair in found]) > 0.9
    assert np.median([geometry.differ(*pair, 2.8, groups=PEOPLE) for pair in found]) < 0.1


def test_source_rows_in_the_target_are_named_and_neither_scored_nor_asked_for(cli, tmp_path):
    flips = np.random.default_rng(0).choice(["heads", "tails"], 1000)
    rows = pd.concat([independent(0)[0], independent(1)[0][:200]]).assign(y=flips)
    rows[:800].to_csv(tmp_path / "s.csv", index=False)
    rows[300:].to_csv(tmp_path / "t.csv", index=False)
    flags = "--set=method.name=extra_trees", "--set=method.trees=10"
    (tmp_path / "job.toml").write_text('data = { source = "s.csv", target = "t.csv", label = "y" }')
    status, said, _ = cli(
        "train", "--config", tmp_path / "job.toml", "--workdir", tmp_path / "run", *flags
    )
    assert status == 0 and "500 of the target's 700 rows are also in the source" in said
    sheet = pd.read_csv(tmp_path / "run/to_label.csv")
    assert sheet["id"].min() >= 500
    sheet.assign(y=flips[300:][sheet["id"]]).to_csv(tmp_path / "filled.csv", index=False)
    assert cli("refine", tmp_path / "run", tmp_path / "filled.csv")[0] == 0
    for run in ("run", "run-refined"):
        found = json.loads((tmp_path / run / "results.json").read_bytes())
        assert found["target_accuracy"] == pytest.approx(0.5, abs=0.12)


@pytest.mark.slow
def test_coin_flips_of_people_are_estimated_as_coin_flips_for_your_own_model_too():
    (source, labels), (target, _) = people(0), people(1)
    model = jaxda.DomainAdaptiveClassifier(
        model=ExtraTreesClassifier(20, random_state=0), steps=200
    )
    report = model.fit(source, labels, X_target=target).report()
    assert "groups of near copies" in report["findings"][0]
    assert max(x["signals"].get("source_accuracy", 0) for x in report["candidates"]) < 0.75
    low, high = report["estimated_range"]
    assert low < 0.6 and high > 0.5 and report["estimated_target_accuracy"] < 0.7


@pytest.mark.slow
def test_no_real_table_loses_a_column_that_its_target_could_use():
    abouts = sorted(data_root().glob("shifts/*/about.json"))
    if not abouts:
        pytest.skip("needs shifts/ under JAXDA_DATA")
    lost = []
    for path in abouts:
        about = json.loads(path.read_bytes())
        if about["kind"] not in ("classification", "regression"):
            continue
        table = functools.cache(lambda name, at=path.parent: read(f"{at}/{name}.csv.gz", LABELLED))
        for source, target in about["tasks"]:
            labels = table(source).labels
            if about["kind"] == "classification":
                labels = pd.factorize(labels)[0]
            else:
                labels = labels.astype(float)
            found = entities.find_entities(table(source), table(target), labels)
            lost += [(path.parent.name, source, target, each.column) for each in found]
    assert lost == []
