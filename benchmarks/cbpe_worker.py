"""Runs NannyML's CBPE, in an environment of its own. It imports nothing of jaxda's.

Each argument is an .npz file. For each, it prints one line of JSON: the estimate of each metric.
"""

import json
import os
import sys

import numpy as np
import pandas as pd

METRICS = {"roc_auc": "auroc", "f1": "f1", "recall": "recall", "precision": "precision"}


def estimates(path: str) -> dict[str, float]:
    import nannyml

    with np.load(path) as file:
        source = pd.DataFrame(
            {name: file[f"source_{name}"] for name in ("score", "given", "truth")}
        )
        target = pd.DataFrame({name: file[f"target_{name}"] for name in ("score", "given")})
    estimator = nannyml.CBPE(
        y_pred_proba="score",
        y_pred="given",
        y_true="truth",
        metrics=[*METRICS],
        problem_type="classification_binary",
        chunk_number=1,
    )
    found = estimator.fit(source).estimate(target).filter(period="analysis").to_df()
    return {ours: float(found[theirs, "value"].iloc[0]) for theirs, ours in METRICS.items()}


if __name__ == "__main__":
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    for argument in sys.argv[1:]:
        print(json.dumps(estimates(argument)))
