import numpy as np
import pytest
from scipy import sparse

from jaxda.models.mlp import mlp
from jaxda.models.stages import Stages
from jaxda.training import inference
from jaxda.training.inference import infer_rows
from tests.losses import reference
from tests.methods.support import blobs, random_variables

MODULE = Stages(mlp([6], 3, dropout=0.5))
ROWS = np.maximum(blobs(600).source, 0)
VARIABLES = random_variables(MODULE, ROWS)
FEATURES = reference.relu(reference.affine(VARIABLES["params"]["hidden1"]["linear"], ROWS))
LOGITS = reference.affine(VARIABLES["params"]["logits"], FEATURES)


@pytest.mark.parametrize(("name", "expected"), [("features", FEATURES), ("logits", LOGITS)])
def test_gives_the_named_layer_with_dropout_off(name, expected):
    np.testing.assert_allclose(infer_rows(MODULE, VARIABLES, None, ROWS, name), expected, atol=1e-5)


@pytest.mark.parametrize("rows", [slice(300, 301), slice(256), slice(None, None, -1)], ids=str)
def test_a_rows_result_never_depends_on_the_others(rows):
    whole, part = (infer_rows(MODULE, VARIABLES, None, x) for x in (ROWS, ROWS[rows]))
    np.testing.assert_array_equal(part, whole[rows])


def test_rows_are_fetched_a_batch_at_a_time():
    sizes = []

    class OnDisk:
        shape = ROWS.shape

        def __getitem__(self, rows):
            sizes.append(len(ROWS[rows]))
            return ROWS[rows]

    infer_rows(MODULE, VARIABLES, None, OnDisk())
    assert sizes == [256, 256, 88]


@pytest.mark.parametrize("dense_width", [3, 4], ids=["kept sparse", "made dense"])
def test_sparse_rows(dense_width, monkeypatch):
    monkeypatch.setattr(inference, "_DENSE_WIDTH", dense_width)
    logits = infer_rows(MODULE, VARIABLES, None, sparse.csr_array(ROWS[:300]))
    np.testing.assert_allclose(logits, LOGITS[:300], atol=1e-5)
