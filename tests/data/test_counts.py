"""The values decide whether rows are word counts, and the container never does."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import jaxda
from jaxda.data.counts import are_counts
from jaxda.data.dataset import Dataset
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.read import read
from jaxda.data.tables.options import TableOptions

RANDOM = np.random.default_rng(0)
ZIPF = 1 / np.arange(1, 2001) / np.sum(1 / np.arange(1, 2001))
WORDS = RANDOM.multinomial(RANDOM.integers(10, 150, 400), ZIPF)
TF_IDF = TfidfTransformer().fit_transform(WORDS).toarray()
ONE_HOT = np.hstack([np.eye(count)[RANDOM.integers(count, size=400)] for count in (200, 50, 3)])
READINGS = RANDOM.normal(size=(400, 3))
COUNTS = {
    "counts": WORDS,
    "texts of one length": RANDOM.multinomial([40] * 400, ZIPF),
    "presence": WORDS > 0,
    "tf-idf": TF_IDF,
    "frequencies": normalize(WORDS, "l1"),
    "signed hashes": normalize(WORDS * RANDOM.choice([-1, 1], 2000)),
}
OTHERS = {
    "readings": RANDOM.normal(size=(400, 200)),
    "one-hot": ONE_HOT,
    "one-hot and standardised": np.c_[ONE_HOT, READINGS],
    "one-hot and fractions": np.c_[ONE_HOT, RANDOM.random((400, 2))],
    "one-hot and children": np.c_[ONE_HOT[:, 1:-1], RANDOM.poisson(2, 400)],
    "tf-idf and age": np.c_[TF_IDF, RANDOM.integers(18, 90, 400)],
    "signal strengths": (RANDOM.random((400, 300)) < 0.05) * RANDOM.integers(-95, -40, (400, 300)),
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", [*COUNTS, *OTHERS])
def test_the_kind_and_the_storage_follow_the_values(name, form):
    rows = np.float32((COUNTS | OTHERS)[name])
    encoder = MatrixEncoder.fit([Dataset("X", form(rows))])
    assert encoder.counts == (name in COUNTS)
    found = encoder.encode(Dataset("X", form(rows)))
    assert sparse.issparse(found) == (name in COUNTS or name == "tf-idf and age")
    np.testing.assert_array_equal(sparse.csr_array(found).toarray(), rows)


def test_the_scores_of_an_own_model_have_no_say():
    assert are_counts(np.c_[WORDS, READINGS], scores=3)


def test_a_million_sparse_features_are_never_dense():
    entries = RANDOM.normal(size=9000), (np.arange(9000) % 3000, RANDOM.integers(10**6, size=9000))
    dataset = Dataset("X", sparse.csr_array(entries, (3000, 10**6), np.float32))
    encoder = MatrixEncoder.fit([dataset])
    assert not encoder.counts and sparse.issparse(encoder.encode(dataset))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sparse_columns_and_an_svmlight_file_give_the_dense_result(tmp_path):
    rows = np.float32(np.c_[50 + 10 * READINGS, ONE_HOT[:, -53:]])
    labels = READINGS[:, 0] > READINGS[:, 1]
    dump_svmlight_file(rows, labels, str(tmp_path / "a.svmlight"))
    found = []
    for x in (
        rows,
        sparse.csr_array(rows),
        read(str(tmp_path / "a.svmlight"), TableOptions()).inputs,
    ):
        model = jaxda.DomainAdaptiveClassifier("linear").fit(
            x[:300], labels[:300], X_target=x[300:]
        )
        found.append(model.predict_proba(x[300:]))
    assert np.mean(found[0].argmax(axis=1) == labels[300:]) > 0.85
    np.testing.assert_allclose(found[1:], [found[0]] * 2, atol=1e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_auto_takes_wide_sparse_readings():
    readings = sparse.random_array((400, 2500), density=0.02, rng=0) * -50
    sensors = READINGS[:, :1] + 0.5 * np.random.default_rng(0).normal(size=(400, 30))
    rows = sparse.hstack([readings, 10 * sensors], format="csr")
    labels = READINGS[:, 0] > 0
    model = jaxda.DomainAdaptiveClassifier(steps=20, config={"model.hidden": [4]})
    model.fit(rows[:300], labels[:300], X_target=rows[300:])
    assert model.score(rows[300:], labels[300:]) > 0.85
