"""`auto` with a user's LightGBM as `data.scores`, on every task in `shifts/` with two classes.

It shows whether the delivered model is as good as the user's, and how far each metric's estimate is
off, beside NannyML's CBPE on the same scores. Each task's rule was fitted without its data set.
"""

import argparse
import json
import logging
import subprocess
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks import tasks
from benchmarks.cache import RUNS
from benchmarks.fit_auto import Fitter, all_trials
from benchmarks.harness import print_table
from benchmarks.loop import adapted
from benchmarks.trials import trial
from jaxda.auto.rule import Rule, judge
from jaxda.cli import process
from jaxda.result import OWN_MODEL

METRICS = ("auroc", "f1", "recall", "precision")
_FILES = RUNS / "with_scores"
_NOTICED = 0.5  # points of AUROC


def with_scores(task: tasks.Task) -> tasks.Task:
    """The source's scores are cross-validated, as the docs ask."""
    paths = {x: _FILES / task.family / f"{task.name}-{x}.csv" for x in ("source", "target")}
    if not paths["target"].exists():
        tables = {role: pd.read_csv(task.settings[f"data.{role}"]) for role in paths}
        rows = pd.get_dummies(pd.concat(tables).drop(columns="label")).astype(float)
        source, target = (rows.loc[role].to_numpy() for role in paths)
        labels = tables["source"]["label"]
        model = lightgbm.LGBMClassifier(random_state=0, n_jobs=1, verbosity=-1)
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        scores = {
            "source": cross_val_predict(model, source, labels, cv=folds, method="predict_proba"),
            "target": model.fit(source, labels).predict_proba(target),
        }
        paths["source"].parent.mkdir(parents=True, exist_ok=True)
        for role, path in paths.items():
            tables[role].assign(own_score=scores[role][:, 1]).to_csv(path, index=False)
    settings = {f"data.{role}": str(path) for role, path in paths.items()}
    settings |= {"data.scores": "own_score", "method.metric": "auto"}
    return task._replace(name=f"{task.name} with scores", settings=task.settings | settings)


def measure(task: tasks.Task, rule: Rule) -> dict[str, Any]:
    """Its figures. It also writes the scores that CBPE is to be given."""
    run, evidence = adapted(task, rule), trial(task).evidence
    output, scored = run.predictor.output, run.task.scored
    judged = judge(evidence, rule)
    at_home = judged.final if judged.keeps_own else judged.unadapted
    domains = {"source": at_home.source(at_home.mean(evidence.held_out)), "target": run.outputs}
    arrays = {"source_truth": np.int64(evidence.held_out_labels == output.positive)}
    for domain, outputs in domains.items():
        arrays[f"{domain}_score"] = outputs[:, output.positive].astype(float)
        arrays[f"{domain}_given"] = np.int64(output.decide(outputs) == output.positive)
    path = _FILES / task.family / f"{task.name}.npz"
    np.savez(path, **arrays)

    outputs = run.predictor.model.probabilities(scored.rows, "target")
    own = run.candidates[OWN_MODEL].probabilities(scored.rows, "target")
    found = {"set": task.family, "task": task.name, "path": path, "kept": judged.keeps_own}
    found["gain"] = 100 * np.subtract(
        *(roc_auc_score(scored.labels == 1, x[:, 1]) for x in (outputs, own))
    )
    for name in METRICS:
        value, low, high = run.result.estimates.get(name, [np.nan] * 3)
        found |= {
            f"{name}_truth": output.metric(name, outputs, scored.labels),
            f"{name}_source": output.metric(name, domains["source"], evidence.held_out_labels),
            f"{name}_jaxda": value,
            f"{name}_low": low,
            f"{name}_high": high,
        }
    return found


def by_cbpe(python: str, paths: pd.Series) -> pd.DataFrame:
    worker = Path(__file__).with_name("cbpe_worker.py")
    # Isolated, or the benchmarks beside the worker would hide libraries of the same names.
    done = subprocess.run([python, "-I", worker, *paths], check=True, stdout=subprocess.PIPE)
    return pd.DataFrame(map(json.loads, done.stdout.splitlines())).add_suffix("_cbpe")


def show(table: pd.DataFrame) -> None:
    losses = table.loc[table.gain < -_NOTICED, ["set", "task", "gain"]]
    print_table("Tasks below the user's AUROC", ["Set", "Task", "Gain"], losses.values.tolist())
    is_aside = table["set"].isin(tasks.SET_ASIDE)
    parts = {"All": table, "The sets put aside": table[is_aside]}
    rows = [
        [
            name,
            len(part),
            part.kept.sum(),
            f"{part.gain.mean():+.2f}",
            np.sum(part.gain > _NOTICED),
            np.sum(part.gain < -_NOTICED),
            part.gain.min(),
        ]
        for name, part in parts.items()
    ]
    header = ["", "Tasks", "Kept", "Mean gain", "Over 0.5 above", "Over 0.5 below", "Worst"]
    print_table("The delivered AUROC, less the user's", header, rows)

    rows = []
    for name, part in parts.items():
        for metric in METRICS:
            own = 100 * part.filter(regex=f"^{metric}_").astype(float).dropna()
            own.columns = own.columns.str.removeprefix(f"{metric}_")
            errors = own.sub(own.truth, axis=0).abs().mean()
            holds = own.truth.between(own.low - 1e-6, own.high + 1e-6).mean()
            figures = (errors.get(x, np.nan) for x in ("jaxda", "cbpe", "source"))
            width = (own.high - own.low).median()
            rows.append([name, metric, len(own), *figures, f"{holds:.0%}", width])
    header = ["", "Metric", "Tasks", "jaxda", "CBPE", "The source's", "Range holds", "Its width"]
    print_table("The estimates' errors", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nannyml-python", metavar="PYTHON", help="one that has NannyML")
    python = parser.parse_args().nannyml_python
    process.set_up()
    logging.getLogger("jaxda").setLevel(logging.ERROR)
    fitter, rules, found = Fitter(all_trials()), {}, []
    for task in tasks.tables():
        if pd.read_csv(task.settings["data.source"])["label"].nunique() != 2:
            continue
        if task.data_set not in rules:
            rules[task.data_set] = fitter.fit(without=task.data_set)
        found.append(measure(with_scores(task), rules[task.data_set]))
    table = pd.DataFrame(found)
    show(table.join(by_cbpe(python, table.path)) if python else table)


if __name__ == "__main__":
    main()
