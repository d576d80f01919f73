import html
import pickle

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import jaxda
from jaxda.config.request import Request
from jaxda.problem.inputs import as_dataset
from jaxda.result import OWN_MODEL
from jaxda.run.job import Job
from tests.loop.conftest import patients

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SOURCE, TARGET = (patients(seed, cut).drop(columns="id") for seed, cut in ((0, 0), (1, 0.8)))
X, XT = (table.drop(columns="state") for table in (SOURCE, TARGET))
Y, YT = SOURCE["state"].to_numpy(), TARGET["state"].to_numpy()


def small(method="auto", model=None, **config):
    config |= {"model.hidden": [8]}
    return jaxda.DomainAdaptiveClassifier(
        method, model, steps=150, learning_rate=0.02, config=config
    )


def test_the_estimator_goes_round_the_loop(tmp_path):
    model = small("linear").fit(X, Y, X_target=XT)
    assert model.score(XT, YT) < 0.78 and "to_label_" in repr(model.report())
    assert model.check(X, Y[::-1])["adapt_again"], "with no estimate, the source's score counts"
    first = model.to_label_
    model.refine(XT.iloc[first], YT[first])
    assert model.score(XT, YT) > 0.92 and model.report()["warnings"] == []

    packed = pickle.dumps(model)
    assert len(packed) < 60_000, "the unlabelled rows stay behind"
    model, second = pickle.loads(packed), model.to_label_
    with pytest.raises(jaxda.InputError, match="X_target"):
        model.refine(XT.iloc[second], YT[second])
    model.refine(XT.iloc[second], YT[second], X_target=XT)
    assert model.report()["labelled_rows"] == 100
    assert "How good is it?" in html.unescape(model.report()._repr_html_())
    assert not model.check(XT, YT)["adapt_again"]
    with pytest.warns(UserWarning, match="far outside"):
        report = model.check(XT.assign(dose=XT["dose"] * 100))
    report.save(tmp_path / "page.html")
    assert report["shifts"][0]["kind"] == "unit" and "to be broken" in (
        tmp_path / "page.html"
    ).read_text("utf-8")


def test_fit_takes_some_labels_of_the_target_and_a_new_class():
    x, xt = X[["dose"]].to_numpy(), XT[["dose"]].to_numpy()
    truth = np.digitize(xt[:, 0], [9.3, 10.8])
    truth = np.array([5, 0, 1])[truth]
    some = np.r_[truth[:80], [np.nan] * 500, [-1] * 20]
    with pytest.warns(UserWarning, match="may not be a fair sample"):
        model = small("linear").fit(x, np.int64(Y == "unwell"), X_target=xt, y_target=some)
    assert model.classes_.tolist() == [0, 1, 5] and model.score(xt, truth) > 0.88


def test_rows_with_equal_values_each_keep_their_label_and_non_answers_are_none():
    x, xt = (table[["ward"]].assign(high=table["dose"] > 10) for table in (X, XT))
    model = small("linear").fit(x, Y, X_target=xt)
    labels = np.r_[YT[:46], ["n/a", "", "unsure", "helthy"]]
    model.refine(xt[:50], labels)
    assert model.report()["labelled_rows"] == 47 and len(model.classes_) == 2


def test_what_is_only_logged_elsewhere_is_a_warning_here():
    with pytest.warns(UserWarning, match="share no category"):
        small("linear").fit(X, Y, X_target=XT.assign(ward="east"))


def own_probabilities(table, scores):
    """What the candidate that stands for the user's model makes of the source."""
    from jaxda.learners.base import Session
    from jaxda.learners.own import Own

    data = {"source": "X", "target": "X", "scores": scores}
    request = Request({"data": data, "method": {"name": "auto"}})
    options = request.data().table_options
    rows = as_dataset(table, "X", options)
    labelled = type(rows)(rows.name, rows.inputs, Y)
    problem = Job.plan(request, None, {"source": labelled, "target": rows}).task.problem
    return Own().fit(problem, Session()).model.probabilities(problem.target, "target")


LOGIT = 2 * (X["dose"].to_numpy() - 10)
P = special.expit(LOGIT)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"risk": P}, P),
        ({"safety": 1 - P}, P),
        ({"percent": 100 * P}, P),
        ({"margin": LOGIT}, P),
        ({"P(unwell)": P, "p_healthy": 1 - P}, P),
        ({"first": 1 - P, "second": P}, P),
        ({"said": np.where(P > 0.5, "Unwell", "healthy")}, 0.05 + 0.9 * (P > 0.5)),
    ],
)
def test_scores_are_read_in_any_usual_form(columns, expected):
    found = own_probabilities(X.assign(**columns).iloc[:, ::-1], list(columns))
    np.testing.assert_allclose(found[:, 1], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("scores", "message"),
    [(["ward"], "neither numbers nor the classes"), (["absent"], "lacks"), (["dose"] * 2, "twice")],
)
def test_scores_that_are_none_are_refused(scores, message):
    with pytest.raises(jaxda.InputError, match=message):
        own_probabilities(X, scores)


@pytest.mark.slow
def test_a_model_that_knows_more_than_the_columns_is_kept_and_hidden_from_the_others():
    def scored(table):
        return table.drop(columns="dose").assign(risk=special.expit(20 * (table["dose"] - 10)))

    later = patients(1).drop(columns="id")
    model = small(**{"data.scores": "risk"}).fit(
        scored(X), Y, X_target=scored(later).drop(columns="state")
    )
    found = model.selection_
    assert found["baseline"] == {OWN_MODEL: 1} and "your own model" in found["verdict"]["outcome"]
    assert (
        model.score(scored(later), later["state"])
        > 0.97
        < found["baseline_estimated_accuracy"] + 0.05
    )
    assert max(x["signals"].get("source_accuracy", 0) for x in found["candidates"][:-1]) < 0.6


@pytest.mark.parametrize("kind", ["unfitted", "frozen and sparse"])
@pytest.mark.slow
def test_a_scikit_learn_model_is_estimated_and_repaired(kind):
    random, y = np.random.default_rng(0), np.arange(400) % 2
    x, xt = 4 * np.eye(4)[y] + random.normal(size=(2, 400, 4))
    xt, own = xt + np.array([10, 0, 10, 0]), LogisticRegression()
    if kind != "unfitted":
        x, xt = sparse.csr_array(x), sparse.csr_array(xt)
        own = FrozenEstimator(LinearSVC().fit(x.toarray(), y))
    model = small(model=own).fit(x, y, X_target=xt)
    assert model.model_.score(xt, y) < 0.6
    if kind == "unfitted":
        assert not hasattr(own, "coef_") and model.selection_["verdict"]["adapted"]
        assert model.score(xt, y) > 0.95 and model.selection_["baseline_estimated_accuracy"] < 0.65
    model.refine(xt[model.to_label_], y[model.to_label_])
    assert pickle.loads(pickle.dumps(model)).score(xt, y) > 0.9
    assert model.selection_["baseline_estimated_accuracy"] == pytest.approx(0.5, abs=0.12)
