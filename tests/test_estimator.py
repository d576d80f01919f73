import pickle
import re

import flax.linen as nn
import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from PIL import Image
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from jaxda import DomainAdaptiveClassifier, DomainAdaptiveRegressor, InputError, load, methods

RANDOM = np.random.default_rng(0)
SIDE = np.arange(60) % 2
X = (RANDOM.normal(size=(60, 3)) + np.outer(SIDE, [20, 0, 0])).astype(np.float32)
XT = (RANDOM.normal(size=(60, 3)) + np.outer(SIDE, [20, 0, 0]) + [0, 1, 0]).astype(np.float32)
BOTH, DOMAIN = np.vstack([X, XT]), np.repeat([1, -2], 60)
PER_DOMAIN = {"data.preprocess": "standardize_per_domain"}


def small(method="coral", config=None, **parameters):
    """Most tests use one method on data of one shape, so that they share a compilation."""
    config = {"model.hidden": [8], "data.holdout": 0} | (config or {})
    parameters = {"steps": 100, "learning_rate": 0.03} | parameters
    return DomainAdaptiveClassifier(method, config=config, **parameters)


def round_trip(estimator, folder):
    joblib.dump(estimator, folder / "estimator.joblib")
    return joblib.load(folder / "estimator.joblib")


class Net(nn.Module):
    num_classes: int
    width: int = 5

    @nn.compact
    def __call__(self, x):
        return nn.Dense(self.num_classes)(nn.tanh(nn.Dense(self.width)(x)))


@pytest.fixture(autouse=True)
def _no_routing():
    # Importing skada turns routing on for the whole process.
    with sklearn.config_context(enable_metadata_routing=False):
        yield


@pytest.fixture(scope="module")
def fitted():
    return small().fit(X, SIDE, X_target=XT)


@pytest.mark.parametrize("classes", [[-1, 1], [2, 7], ["no", "yes"], [False, True]])
def test_predicts_the_users_own_labels(classes):
    y = np.array(classes)[SIDE]
    model = small().fit(X, y, X_target=XT)
    np.testing.assert_array_equal(model.classes_, np.array(classes), strict=True)
    np.testing.assert_array_equal(model.predict(XT), y, strict=True)


def test_the_target_shapes_the_model(fitted):
    other = clone(fitted).fit(X, SIDE, X_target=3 * XT)
    assert not np.array_equal(other.predict_proba(XT), fitted.predict_proba(XT))


@pytest.mark.parametrize("placeholder", [-1, 1, 99, None, np.nan])
def test_only_sample_domain_marks_target_rows(fitted, placeholder):
    y = np.array([*(2 * SIDE - 1), *[placeholder] * 60])
    model = small().fit(BOTH, y, sample_domain=DOMAIN)
    assert model.classes_.tolist() == [-1, 1]
    np.testing.assert_array_equal(model.predict_proba(XT), fitted.predict_proba(XT))


def test_each_row_is_predicted_in_its_own_domain():
    model = small(config=PER_DOMAIN)
    features = model.fit_transform(X, SIDE, X_target=XT + 100)
    order = np.random.default_rng(1).permutation(120)
    rows, y = np.vstack([X, XT + 100])[order], np.tile(SIDE, 2)[order]
    assert model.score(rows, y, sample_domain=DOMAIN[order]) == 1
    assert model.score(XT + 100, SIDE) == 1
    assert model.score(X, SIDE) == 0.5
    np.testing.assert_array_equal(features, model.transform(X, sample_domain=1))


def test_features_are_what_the_last_layer_takes(fitted):
    last = fitted.predictor_.members[0].variables["params"]["logits"]
    logits = fitted.transform(XT) @ last["kernel"] + last["bias"]
    np.testing.assert_allclose(nn.softmax(logits), fitted.predict_proba(XT), atol=1e-5)
    assert len(fitted.get_feature_names_out()) == 8


def test_without_a_target_it_warns_and_learns_the_source():
    with pytest.warns(UserWarning, match="no target rows"):
        model = small(config={"method.weight": 0.5}).fit(X, SIDE)
    assert model.config_["method"]["name"] == "source_only"
    assert model.score(X, SIDE) == 1


def test_parameters_reach_the_config():
    model = DomainAdaptiveClassifier("tca", config={"method.mu": 2})
    model.set_params(steps=np.int64(7), class_weight="balanced", random_state=3)
    config = model.fit(X, SIDE, X_target=XT).config_
    assert (config["seed"], config["method"]["mu"]) == (3, 2)
    assert (config["train"]["steps"], config["train"]["class_weight"]) == (7, "balanced")


def test_a_method_object_trains_as_its_name_does(fitted):
    keys = {key: value for key, value in fitted.config_["method"].items() if key != "name"}
    model = clone(small(methods.CORAL(**keys | {"layers": tuple(keys["layers"])}))).fit(
        X, SIDE, X_target=XT
    )
    np.testing.assert_array_equal(model.predict_proba(XT), fitted.predict_proba(XT))


def test_a_linen_class_is_given_its_options_and_the_class_count(tmp_path):
    model = clone(small(model=Net, config={"model.options.width": 4})).fit(X, SIDE, X_target=XT)
    assert model.transform(XT).shape == (60, 4)
    assert round_trip(model, tmp_path).score(XT, SIDE) == 1


def test_a_saved_model_opens_as_a_run_does(fitted, tmp_path):
    for _ in range(2):
        fitted.save(tmp_path / "model")
    np.testing.assert_array_equal(
        load(tmp_path / "model").predict_proba(XT), fitted.predict_proba(XT)
    )
    (notes := tmp_path / "model" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds more than a model"):
        fitted.save(tmp_path / "model")
    assert notes.read_text() == "mine"


def test_a_pickle_names_no_class_that_a_release_may_move(fitted):
    named = set(re.findall(rb"jaxda\.[\w.]+", pickle.dumps(fitted)))
    assert named == {b"jaxda.estimator"}


def test_a_runs_warnings_are_raised():
    with pytest.warns(UserWarning, match="model.per_image has no effect"):
        small(config={"model.per_image": True}).fit(X, SIDE, X_target=XT)


def test_sparse_rows_train_as_dense_ones_do():
    # These are the defaults that differ between the two.
    model = small(config={"data.preprocess": [], "model.dropout": 0, "train.weight_decay": 0})
    expected = clone(model).fit(X, SIDE, X_target=XT).predict_proba(XT)
    model.fit(sparse.coo_matrix(X), SIDE, X_target=XT)
    np.testing.assert_allclose(model.predict_proba(sparse.csc_array(XT)), expected, atol=1e-6)


def test_frames_with_categories_and_missing_values(tmp_path):
    source = pd.DataFrame({"colour": np.array(["red", "blue"])[SIDE], "size": X[:, 1]})
    source.loc[::7, "size"] = np.nan
    target = source.astype({"colour": "category"})[["size", "colour"]]
    y = pd.Series(np.array(["stop", "go"])[SIDE], dtype="category")
    model = round_trip(DomainAdaptiveClassifier("tca").fit(source, y, X_target=target), tmp_path)
    assert model.feature_names_in_.tolist() == ["colour", "size"]
    assert model.predict(target).tolist() == y.tolist()
    with pytest.raises(InputError, match="lacks the source's column 'size'"):
        model.predict(target[["colour"]])


def test_an_array_stands_in_for_a_frame():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = small().fit(frame, SIDE, X_target=XT)
    np.testing.assert_array_equal(model.predict_proba(X), model.predict_proba(frame))
    with pytest.raises(InputError, match="2 columns, but the source has 3"):
        model.predict(X[:, :2])


@pytest.mark.slow
def test_images_get_a_convolutional_network_that_joblib_can_store(tmp_path):
    images = np.random.default_rng(0).integers(0, 50, (60, 16, 16), np.uint8)
    images[SIDE == 1, :8] += 200
    config = {"train.batch_size": 8, "model.image_size": 16}
    model = DomainAdaptiveClassifier("coral", steps=40, config=config)
    model.fit(images, SIDE, X_target=images[::-1])
    restored = round_trip(model, tmp_path)
    assert model.config_["model"]["name"] == "lenet"
    assert restored.score(images, SIDE) == 1
    np.testing.assert_array_equal(restored.predict_proba(images), model.predict_proba(images))

    files = [tmp_path / f"{row}.png" for row in range(60)]
    for file, image in zip(files, images, strict=True):
        Image.fromarray(image).save(file)
    from_files = clone(model).fit(files + files[::-1], np.tile(SIDE, 2), sample_domain=DOMAIN)
    np.testing.assert_array_equal(from_files.predict_proba(files), model.predict_proba(images))


class TestMetaEstimators:
    @pytest.fixture(scope="class")
    @staticmethod
    def scaled_by_hand():
        scale = StandardScaler().fit(X).transform
        return small().fit(scale(X), SIDE, X_target=scale(XT)).predict_proba(scale(XT))

    def test_a_pipeline_that_would_not_scale_the_target_is_refused(self):
        pipeline = Pipeline([("scale", StandardScaler()), ("adapt", small())])
        with pytest.raises(InputError, match="transformed X but not X_target"):
            pipeline.fit(X, SIDE, adapt__X_target=XT)
        with (
            sklearn.config_context(enable_metadata_routing=True),
            pytest.raises(InputError, match="transformed X but not X_target"),
        ):
            pipeline.fit(X, SIDE, X_target=XT)

    @pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, RobustScaler, Normalizer])
    @pytest.mark.parametrize("output", ["default", "pandas"])
    def test_behind_a_subclass_the_data_shows_an_unscaled_target(self, scaler, output):
        class Subclass(DomainAdaptiveClassifier):
            def fit(self, X, y, *, X_target=None, sample_domain=None):
                return super().fit(X, y, X_target=X_target)

        steps = [("scale", scaler().set_output(transform=output)), ("adapt", Subclass("tca"))]
        with pytest.warns(UserWarning, match="X has been scaled .* but X_target lies far"):
            Pipeline(steps).fit(X + 30, SIDE, adapt__X_target=XT + 30)

    @pytest.mark.filterwarnings("error:X has been scaled")
    def test_neither_a_scaled_target_nor_a_far_one_of_raw_rows_is_warned_of(self):
        scale = StandardScaler().fit(X).transform
        for source, target in [(scale(X), scale(XT)), (X, XT + 100)]:
            assert (
                DomainAdaptiveClassifier("tca").fit(source, SIDE, X_target=target).classes_.size
                == 2
            )

    def test_a_pipeline_that_transforms_nothing_first_is_accepted(self, fitted):
        pipeline = Pipeline([("scale", "passthrough"), ("adapt", small())])
        pipeline.fit(X, SIDE, adapt__X_target=XT)
        np.testing.assert_array_equal(pipeline.predict_proba(XT), fitted.predict_proba(XT))

    def test_a_pipeline_can_scale_the_target_too(self, scaled_by_hand):
        with sklearn.config_context(enable_metadata_routing=True):
            pipeline = make_pipeline(StandardScaler(), small(), transform_input=["X_target"])
            probabilities = pipeline.fit(X, SIDE, X_target=XT).predict_proba(XT)
        np.testing.assert_array_equal(probabilities, scaled_by_hand)

    def test_sample_domain_is_routed(self):
        rows, y = np.vstack([X, XT + 100]), np.tile(SIDE, 2)
        with sklearn.config_context(enable_metadata_routing=True):
            pipeline = make_pipeline(StandardScaler(), small(config=PER_DOMAIN))
            pipeline.set_output(transform="pandas").fit(rows, y, sample_domain=DOMAIN)
            assert pipeline.predict(rows, sample_domain=DOMAIN).tolist() == y.tolist()

    def test_in_a_skada_pipeline(self):
        skada = pytest.importorskip("skada")
        rows, y = np.vstack([X, XT + 100]), np.tile(2 * SIDE - 1, 2)
        with sklearn.config_context(enable_metadata_routing=True):
            pipeline = skada.make_da_pipeline(StandardScaler(), small(config=PER_DOMAIN))
            pipeline.fit(rows, y.copy(), sample_domain=DOMAIN)
            assert pipeline.predict(rows, sample_domain=DOMAIN).tolist() == y.tolist()
            assert pipeline.score(rows, y, sample_domain=DOMAIN) == 1
            assert pipeline.predict(rows[60:]).tolist() == y[60:].tolist()

    def test_cross_validation_that_would_slice_the_target_is_refused(self):
        with pytest.raises(InputError, match="cross-validation slices it"):
            cross_validate(small(), X, SIDE, cv=2, params={"X_target": XT}, error_score="raise")

    def test_a_search_passes_a_target_of_another_length_whole(self):
        folds = [(np.arange(50), np.arange(50, 60))]
        search = GridSearchCV(
            DomainAdaptiveClassifier("tca"),
            {"config": [{"method.mu": 2.0}]},
            scoring=lambda model, *_: model.transform(XT).sum(),
            cv=folds,
            refit=False,
        ).fit(X, SIDE, X_target=XT[1:])
        alone = DomainAdaptiveClassifier("tca", config={"method.mu": 2.0})
        assert (
            search.best_score_ == alone.fit(X[:50], SIDE[:50], X_target=XT[1:]).transform(XT).sum()
        )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"method": "wdgr"}, "did you mean 'wdgrl'"),
        ({"method": methods.CORAL}, "a Method object"),
        ({"model": StandardScaler()}, "a Linen module"),
        ({"steps": 0}, "train.steps = 0"),
        ({"class_weight": {0: 2}}, '"balanced" or None'),
        ({"config": {"model.hiden": 3}}, "did you mean 'model.hidden'"),
        ({"config": {"train": {"steps": 3}}}, "parameter steps"),
        ({"config": {"data.test": "test.csv"}}, "can't hold data.test"),
        ({"config": {"method.weight": 2}, "method": methods.CORAL()}, "method is an object"),
    ],
)
def test_wrong_parameters(parameters, message):
    with pytest.raises(InputError, match=message):
        DomainAdaptiveClassifier(**parameters).fit(X, SIDE, X_target=XT)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X_target": XT, "sample_domain": SIDE}, "not both"),
        ({"X_target": XT[:, :2]}, "X has 3 features, but X_target has 2"),
        ({"X_target": XT, "y": SIDE[1:]}, "y has 59"),
        ({"X_target": XT, "y": [None, *"ab" * 29, "a"]}, "1 rows have no label"),
        ({"sample_domain": DOMAIN}, r"sample_domain has shape \(120,\)"),
        ({"sample_domain": SIDE == 1}, "must hold numbers"),
        ({"sample_domain": -1}, "no source"),
    ],
)
def test_wrong_data(arguments, message):
    with pytest.raises(InputError, match=message):
        small().fit(**{"X": X, "y": SIDE} | arguments)


EXEMPT = {
    "check_class_weight_classifiers": "it gives a weight for each class, and only balancing exists",
    # scikit-learn exempts its own forests and boosting from these too.
    "check_sample_weight_equivalence_on_dense_data": "scaling takes no weights",
    "check_sample_weight_equivalence_on_sparse_data": "scaling takes no weights",
}


class SelfAdapting(DomainAdaptiveClassifier):
    """The checks give no target, so X stands in for one."""

    def fit(self, X, y, sample_weight=None, *, X_target=None, sample_domain=None):
        return super().fit(X, y, sample_weight, X_target=X)


class SelfAdaptingRegressor(DomainAdaptiveRegressor):
    def fit(self, X, y, sample_weight=None, *, X_target=None, sample_domain=None):
        return super().fit(X, y, sample_weight, X_target=X)


def _checks():
    # They fit dozens of shapes, and a closed-form method has no training step to compile for each.
    whole = {"data.holdout": 0}
    for estimator in (
        SelfAdapting("tca", config=whole),
        SelfAdaptingRegressor("tca", config=whole),
    ):
        for instance, check in estimator_checks_generator(estimator):
            if (name := getattr(check, "func", check).__name__) not in EXEMPT:
                yield pytest.param(instance, check, id=f"{estimator._task}-{name}")


@pytest.mark.parametrize(("estimator", "check"), list(_checks()))
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)
