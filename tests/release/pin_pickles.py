"""Stores refined estimators, each with what it predicts and reports."""

import json
import pickle
from pathlib import Path

import pandas as pd

import jaxda

FEATURES = ["x", "y", "customer_id", "placed"]
TINY = {"steps": 100, "learning_rate": 0.03, "config": {"model.hidden": 8}}
LABELLED = 20


def write():
    source, target = map(pd.read_csv, ("may.csv", "july.csv"))
    wdgrl = jaxda.methods.WDGRL(critic_width=2)
    estimators = {
        "classifier": ("kind", jaxda.DomainAdaptiveClassifier(**TINY)),
        "method_object": ("kind", jaxda.DomainAdaptiveClassifier(wdgrl, **TINY)),
        "regressor": ("bill", jaxda.DomainAdaptiveRegressor(**TINY)),
    }
    Path("pickles").mkdir()
    for name, (label, model) in estimators.items():
        model.fit(source[FEATURES], source[label], X_target=target[FEATURES])
        labelled = target.iloc[model.to_label_[:LABELLED]]
        model.refine(labelled[FEATURES], labelled[label])
        expected = {
            "features": FEATURES,
            "label": label,
            "predictions": model.predict(target[FEATURES]).tolist(),
            "report": dict(model.report()),
        }
        Path(f"pickles/{name}.pickle").write_bytes(pickle.dumps(model))
        Path(f"pickles/{name}.json").write_text(json.dumps(expected), encoding="utf-8")
