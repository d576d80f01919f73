"""A release's pickled estimators open in this version, and can be refined further."""

import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

from tests.release.test_stored import holds

HERE = Path(__file__).parent
PICKLES = sorted(HERE.glob("*/pickles/*.pickle"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_it_goes_on_where_it_was(path):
    model = pickle.loads(path.read_bytes())
    then = json.loads(path.with_suffix(".json").read_bytes())
    target = pd.read_csv(path.parents[1] / "july.csv")
    x, y = target[then["features"]], target[then["label"]]
    found = pd.Series(model.predict(x).tolist())
    pd.testing.assert_series_equal(found, pd.Series(then["predictions"]), rtol=1e-4)
    assert holds(json.loads(json.dumps(dict(model.report()))), then["report"])

    rows = model.to_label_[:10]
    model.refine(x.iloc[rows], y.iloc[rows], X_target=x)
    assert model.report()["labelled_rows"] == then["report"]["labelled_rows"] + 10
