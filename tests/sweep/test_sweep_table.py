import csv
import io

import pytest
from scipy import stats

from jaxda.sweep.grid import load_grid
from jaxda.sweep.table import as_csv, tabulate


@pytest.fixture
def table(tmp_path):
    def make(sweep, scores, **others):
        path = tmp_path / "grid.toml"
        path.write_text(f'[data]\nsource = "toy:source"\ntarget = "toy:target"\n[sweep]\n{sweep}')
        results = [
            {"diverged": "yes"} if score is None else {"target_accuracy": score, **others}
            for score in scores
        ]
        return tabulate(load_grid(path).points, results, "agreement", {})

    return make


def test_differences_are_paired_over_the_seeds_that_both_finished(table):
    sweep = 'method.name = ["mmd", "source_only"]\nseed = [0, 1, 2, 3, 4]'
    mmd, control = table(sweep, [0.7, None, 0.9, 0.65, 0.1, 0.6, 0.2, 0.85, 0.5, None])["rows"]
    expected = stats.ttest_rel([0.7, 0.9, 0.65], [0.6, 0.85, 0.5]).confidence_interval()
    assert (mmd["low"], mmd["high"]) == pytest.approx(tuple(expected))
    assert (mmd["mean"], mmd["difference"]) == pytest.approx((0.5875, 0.1))
    assert (mmd["baseline"], mmd["pairs"], mmd["diverged"]) == (2, 3, 1)
    assert control["difference"] is None


@pytest.mark.parametrize(
    ("sweep", "baselines"),
    [
        ("method.weight = [1, 2, 3, 4]", [1, 1, 1, 1]),
        ('method.name = ["source_only"]\ntrain.steps = [1, 2]', [1, 1]),
        ('method.name = ["mmd", "source_only"]\ntrain.steps = [1, 2]', [3, 4, 3, 4]),
        ('data.target = ["a.csv", "b.csv"]\nmethod.weight = [1, 2]', [1, 1, 3, 3]),
    ],
)
def test_the_baseline_is_like_for_like(table, sweep, baselines):
    rows = table(sweep, [0.5] * len(baselines))["rows"]
    assert [row["baseline"] for row in rows] == baselines
    assert rows[1]["low"] is None


@pytest.mark.parametrize(
    ("others", "mean", "note"),
    [
        ({"validation_accuracy": 0.3}, 0.3, "data.validation"),
        ({"source_accuracy": 0.9}, 0.5, "target labels, which the sweep only reports"),
        ({"source_accuracy": 0.9, "target_accuracy": None}, 0.9, "on the source"),
    ],
)
def test_the_table_says_which_labels_it_goes_by(table, others, mean, note):
    result = table("seed = [0]", [0.5], **others)
    assert result["rows"][0]["mean"] == mean
    assert note in result["note"]


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(table):
    text = as_csv(table('data.label = ["=1+1", "a,b"]', [0.75, 0.5]))
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["data.label"] for row in rows] == ["'=1+1", "a,b"]
    assert rows[1]["difference"] == "-0.25"
