"""The docs' recipes for serving an export give what `predict` gives."""

import numpy as np
import pandas as pd
import pytest

from jaxda.data.read import read
from jaxda.data.tables.encoder import TableEncoder
from jaxda.predictor.export import write_export
from jaxda.problem.inputs import Inputs
from tests.predictor.test_export import OPTIONS, member, predictor_of
from tests.test_guides import ROOT, blocks

SOURCE = pd.DataFrame(
    {
        "plan": ["None", "Basic", "Na", "", "None", "Basic"],
        "code": ["007", "012", "007", "012", "007", "300"],
        "flag": ["True", "False", "True", "False", "True", "False"],
        "patient": ["P1", "P2", "P3", "P1", "", "P2"],
        "dose": ["1.5", "2", "", "4", "3", "7"],
        "day": ["2024-01-02", "2024-05-06 10:30", "", "2024-03-04", "2023-01-01", "2024-02-02"],
    }
)
LATER = SOURCE.assign(
    plan=["None", " basic ", "Na", "N/A", "Gold", "?"],
    code=["7", "012", "007", "12.0", "", "300"],
    flag=["TRUE", "false", "1", "0", "True", "NULL"],
    patient=["p1", "P9", "", "P3", " P2", "P1"],
    dose=["None", "2", "?", " 4", "NA", "-"],
)


@pytest.mark.parametrize(
    ("library", "model", "rows", "output"),
    [
        ("onnxruntime", "model.onnx", "new.csv", "probabilities"),
        ("jax.export", "model.jax", "new.csv", "weighted"),
    ],
)
def test_cells_that_pandas_would_change(tmp_path, monkeypatch, library, model, rows, output):
    monkeypatch.chdir(tmp_path)
    SOURCE.to_csv("source.csv", index=False)
    LATER.to_csv(rows, index=False)
    source = read("source.csv", OPTIONS)
    encoder = TableEncoder.fit(source, source, robust=True, revision=2)
    assert encoder.columns[3].digested
    predictor = predictor_of(Inputs(OPTIONS, encoder), (member(encoder.encode(source)),))
    write_export(predictor, tmp_path / model, "target")

    (recipe,) = (code for *_, code in blocks(ROOT / "docs/export.md") if library in code)
    (digest,) = (code for *_, code in blocks(ROOT / "docs/tables.md") if "def digest(" in code)
    exec(digest + recipe, found := {})
    np.testing.assert_allclose(found[output], predictor.predict_proba(rows), atol=1e-4)
    np.testing.assert_array_equal(found["labels"], predictor.predict(rows))
