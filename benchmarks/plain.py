"""What a practitioner has without jaxda, built with scikit-learn alone.

Logistic regression on quantile-scaled columns, 60 boosted trees of 15 leaves and 60 extra trees are
averaged, and a temperature is fitted to out-of-fold predictions for the source.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from threadpoolctl import threadpool_limits


def classifier() -> VotingClassifier:
    quantiles = QuantileTransformer(n_quantiles=200, output_distribution="normal")
    boosted = HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=15, random_state=0)
    members = {
        "linear": make_pipeline(_columns(_filled(), quantiles), LogisticRegression(max_iter=300)),
        "boosted": make_pipeline(_columns("passthrough"), boosted),
        "extra": make_pipeline(_columns(_filled()), ExtraTreesClassifier(60, random_state=0)),
    }
    return VotingClassifier([*members.items()], voting="soft")


@threadpool_limits.wrap(limits=1)
def plain(source: pd.DataFrame, labels: np.ndarray, target: pd.DataFrame) -> np.ndarray:
    """The target's probabilities, with a column for each of the source's labels, sorted."""
    model = classifier()
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of rare classes, and of iterations
        held_out = cross_val_predict(model, source, labels, cv=folds, method="predict_proba")
        on_target = model.fit(source, labels).predict_proba(target)
    best = minimize_scalar(lambda x: log_loss(labels, _tempered(held_out, x)), bounds=(0.1, 10))
    return _tempered(on_target, best.x)


@threadpool_limits.wrap(limits=1)
def amounts(source: pd.DataFrame, labels: np.ndarray, target: pd.DataFrame) -> np.ndarray:
    """For a quantity: the mean of ridge regression, boosted trees and extra trees."""
    ridge = RidgeCV(np.geomspace(1e-3, 1e3, 13))
    boosted = HistGradientBoostingRegressor(max_iter=60, max_leaf_nodes=15, random_state=0)
    members = {
        "linear": make_pipeline(_columns(_filled(), StandardScaler()), ridge),
        "boosted": make_pipeline(_columns("passthrough"), boosted),
        "extra": make_pipeline(_columns(_filled()), ExtraTreesRegressor(60, random_state=0)),
    }
    return VotingRegressor([*members.items()]).fit(source, labels).predict(target)


def words(source: pd.DataFrame, labels: np.ndarray, target: pd.DataFrame) -> np.ndarray:
    """For text: logistic regression on the TF-IDF of words and pairs, with a tuned penalty."""
    counts = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    search = GridSearchCV(LogisticRegression(max_iter=300), {"C": [1, 10, 100]}, cv=3)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # later releases have another name for C
        model = make_pipeline(counts, search).fit(source["text"].fillna(""), labels)
    return model.predict_proba(target["text"].fillna(""))


@threadpool_limits.wrap(limits=1)
def features(source: Any, labels: np.ndarray) -> Any:
    """For a matrix: logistic regression with a tuned penalty, on counts' TF-IDF or standardised."""
    scaler, penalties = StandardScaler(), [0.001, 0.01, 0.1, 1]
    if abs(source - abs(source.astype(int))).max() == 0:
        scaler, penalties = TfidfTransformer(sublinear_tf=True), [1, 3, 10, 100]
    search = GridSearchCV(LogisticRegression(max_iter=300), {"C": penalties}, cv=3)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # as in `plain` and `words`
        return make_pipeline(scaler, search).fit(source, labels)


def _columns(*for_numbers: Any) -> Any:
    numbers = make_pipeline(*for_numbers), make_column_selector(dtype_include="number")
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(numbers, remainder=categories)


def _filled() -> SimpleImputer:
    return SimpleImputer(strategy="median", add_indicator=True)


def _tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    return softmax(np.log(probabilities + 1e-9) / temperature, axis=1)
