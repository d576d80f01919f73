"""An old stored form becomes the current one, once, as it is opened.

Each function takes what a file held, and returns what this version would have written for the same
run. The values here are those of past releases, so they never follow a change of default.
"""

import copy
import re
from collections.abc import Collection, Iterator
from typing import Any

Stored = dict[str, Any]

# The keys that 0.1.0 lacked, with the values that describe what it did.
_DATA_0_1: Stored = {
    "robust": False,
    "pool": True,
    "task": "classification",
    "scores": [],
    "text": [],
}
# The same, of those that 0.2.0 lacked too.
_DATA_0_2: Stored = {"revision": 1, "folds": "random", "label_scale": "linear"}
_MODEL_0_1: Stored = {
    "fixed_statistics": False,
    "head_first": False,
    "text_encoder": "intfloat/e5-small-v2",
    "text_tokens": 256,
}
_MODEL_0_2: Stored = {"text_as_published": False, "unwrap": False}
_TRAIN_0_1: Stored = {"warmup": 0.0, "clip": 0.0, "precision": "float32"}
_TRAIN_0_2: Stored = {"label_smoothing": 0.0}
_METHOD_0_1: Stored = {
    "class_weighted": False,
    "relative": False,
    "mean_weight": 0.0,
    "discriminator_steps": 0,
    "diverse": False,
}
_METHOD_0_2: Stored = {"soft_labels": False, "min_width": 1}
_METHOD_KEYS_SINCE_0_1 = {
    "wdgrl": ("class_weighted",),
    "mmd": ("class_weighted",),
    "ddc": ("class_weighted",),
    "dan": ("class_weighted",),
    "ldc": ("class_weighted", "soft_labels", "min_width"),
    "rtn": ("class_weighted", "diverse"),
    "coral": ("class_weighted", "relative", "mean_weight"),
    "dann": ("class_weighted", "discriminator_steps"),
    "cdan": ("class_weighted", "discriminator_steps"),
}
# Up to 0.2.0, these gave the likeliest class unless they were told otherwise.
_BY_ACCURACY = ("auto", "linear", "boosted_trees", "extra_trees")
# 0.1.0 did not record which values were defaults. These are the keys whose default has changed.
_REVISED_SINCE_0_1 = {
    "data": ("holdout", "preprocess"),
    "method": (
        *("weight", "layers", "estimator", "entropy_weight", "critic_learning_rate", "ramp"),
        *("metric", "pseudo_label_steps"),
    ),
    "train": ("class_weight", "optimizer", "weight_decay"),
    "pretrain": ("optimizer", "weight_decay"),
}
# The keys of `results.json`, up to 0.2.0.
_TRAINING = ("method", "model", "steps", "seconds", "group_size", "versions", "device", "devices")
_AS_THEY_WERE = (
    *("source_shares", "source_weights", "predicted_shares", "label_shift", "unfamiliar_share"),
    *("label_free_estimate", "labelled_rows", "rows_to_label"),
)
_SCORES = {
    "classification": (
        *("accuracy", "balanced_accuracy", "f1", "auroc", "average_precision"),
        *("recall", "majority_baseline"),
    ),
    "regression": ("mae", "rmse", "r2", "coverage", "interval_width", "mean_baseline"),
}
# How the warnings began that refining replaces.
_OF_A_MODEL = (
    *("label shift:", "unfamiliar rows:", "absent classes:", "labels:"),
    *("every target row is", "the source has no class"),
)


def config(stored: Stored, *, own_keys: Collection[str] = ()) -> Stored:
    """A run's `config.toml`, with the keys that have been added since it was written.

    Args:
        own_keys: the fields of the user's own method, which may inherit some from a built-in one.
    """
    current = copy.deepcopy(stored)
    for _, table, implied in _tables(current, own_keys):
        for key, value in implied.items():
            table.setdefault(key, copy.copy(value))
    return current


def defaulted_keys(
    record: Stored, stored_config: Stored, *, own_keys: Collection[str] = ()
) -> set[str]:
    """The dotted keys that a run left to their defaults, from its `run.json` and `config.toml`."""
    keys = set(record.get("defaults", ()))
    for path, table, implied in _tables(stored_config, own_keys):
        keys |= {f"{path}.{key}" for key in implied if key not in table}
        if "defaults" not in record:
            revised = _REVISED_SINCE_0_1.get(path.partition(".")[0], ())
            keys |= {f"{path}.{key}" for key in revised if key in table}
    return keys


def manifest(stored: Stored) -> Stored:
    """A model's `model.json`."""
    options = {"robust": _DATA_0_1["robust"], "revision": 1, **stored["table_options"]}
    return {**stored, "table_options": options}


def result(stored: Stored) -> Stored:
    """A run's `figures.json`, from the `results.json` of 0.1.0 or 0.2.0, which had no other.

    Its sentences stay as they were worded.
    """
    task = stored.get("task", "classification")
    main = "mae" if task == "regression" else "accuracy"
    shifts = stored.get("shifts")
    if shifts is not None:
        shifts = [shift | {"advice": _verbatim(shift["advice"])} for shift in shifts]
    selected_by = _verbatim(stored["selected_by"])
    if step := re.fullmatch(r"data\.validation, at step (\d+)", stored["selected_by"]):
        selected_by = {"code": "validation_step", "arguments": {"step": int(step[1])}}
    return {
        "task": task,
        "training": {key: stored[key] for key in _TRAINING if key in stored},
        "selected_by": selected_by,
        "selection": _selection(stored, main),
        "verdict": _verdict(stored),
        "source": _source_scores(stored, task),
        "target": _target_scores(stored, task, main),
        "estimates": _estimates(stored, main),
        "own_estimate": _estimate(stored, f"baseline_estimated_{main}", "baseline_estimated_range"),
        "validation_score": stored.get(f"validation_{main}"),
        "shifts": shifts,
        **{key: stored[key] for key in _AS_THEY_WERE if key in stored},
        **_warnings(stored),
    }


def estimator(state: Stored) -> Stored:
    """A pickled estimator's attributes. Those of 0.1.0 and 0.2.0 kept no candidates."""
    if "predictor_" not in state:
        return state
    state = {"model_": None, **state}
    model = state.pop("predictor_")
    memory = state.pop("_memory", {"taught": (), "asked": ()})
    settings = config(state["config_"])
    # An old method lacks the fields that came later, and would take their defaults.
    for key, value in (_METHOD_0_1 | _METHOD_0_2).items():
        if hasattr(state["method"], key):
            state["method"].__dict__.setdefault(key, value)
    # 0.1.0 kept only what `auto` adds to the results.
    results = state.pop("_results", None) or {
        "method": settings["method"]["name"],
        "model": settings["model"]["name"],
        "selected_by": "last step",
        **state.get("selection_", {}),
    }
    # Rows were known by their hashes alone, and the hashes of equal rows were kept once.
    labelled = [key for key, _, _ in memory["taught"]]
    asked = [key for key in labelled if key in memory["asked"]]
    asked += [key for key in memory["asked"] if key not in labelled]
    state["_run"] = {
        "format": 1,
        "files": {f"model/{name}": content for name, content in model["files"].items()},
        "module": model["module"],
        "config": settings,
        "result": result(results),
        "answers": [(-1, label, row) for _, label, row in memory["taught"]],
        "asked": ([-1] * len(asked), asked),
    }
    return state


def _tables(config: Stored, own_keys: Collection[str]) -> Iterator[tuple[str, Stored, Stored]]:
    """Each table of a config: its dotted path, itself, and what the keys that it may lack meant."""
    yield "data", config["data"], _DATA_0_1 | _DATA_0_2
    yield "model", config["model"], _MODEL_0_1 | _MODEL_0_2
    for phase in ("train", "pretrain"):
        if phase in config:
            yield phase, config[phase], _TRAIN_0_1 | _TRAIN_0_2
            yield f"{phase}.augment", config[phase].get("augment", {}), {"target": True}
    method = config["method"]
    yield "method", method, _implied_by_method(method["name"], own_keys)
    for name, extra in method.get("plus", {}).items():
        yield f"method.plus.{name}", extra, _implied_by_method(name, ())


def _implied_by_method(name: str, own_keys: Collection[str]) -> Stored:
    if name in _BY_ACCURACY:
        return {"metric": "accuracy"}
    keys = _METHOD_KEYS_SINCE_0_1.get(name, own_keys)
    return {key: value for key, value in (_METHOD_0_1 | _METHOD_0_2).items() if key in keys}


def _verbatim(text: str) -> Stored:
    return {"code": "verbatim", "arguments": {"text": text}}


def _selection(stored: Stored, main: str) -> Stored | None:
    if "candidates" not in stored:
        return None
    # 0.1.0 took an even mean of the chosen, and had one control.
    chosen = sum(each["chosen"] for each in stored["candidates"])
    candidates = [
        {
            "name": each["name"],
            "adapts": each.get("adapts", each["name"] != "source_only"),
            "weight": each.get("weight", each["chosen"] / chosen),
            "veto": each["veto"] and _verbatim(each["veto"]),
            "signals": each["signals"],
            "validation_score": each.get("validation_score"),
            "target_score": each.get(f"target_{main}"),
        }
        for each in stored["candidates"]
    ]
    return {
        "metric": stored.get("metric", main),
        "baseline": stored.get("baseline", {"source_only": 1.0}),
        "candidates": candidates,
        "held_out_sources": stored.get("pretend_targets", []),
    }


def _verdict(stored: Stored) -> Stored | None:
    if not (verdict := stored.get("verdict")):
        return None
    # The sentence that gives the estimate is written anew, from its figures.
    remarks = re.sub(r"^[^.]* is probably about .*?\)\. ?", "", verdict["accuracy"])
    return {
        "kind": verdict.get("kind", "helped" if verdict["adapted"] else "unadapted"),
        "outcome": [_verbatim(verdict["outcome"])],
        "remarks": [_verbatim(remarks)] if remarks else [],
        "trust": [_verbatim(verdict["trust"])],
    }


def _scores(stored: Stored, prefix: str, task: str) -> Stored | None:
    scores = {name: stored.get(f"{prefix}_{name}") for name in _SCORES[task]}
    return None if scores[_SCORES[task][0]] is None else scores


def _source_scores(stored: Stored, task: str) -> Stored | None:
    if not (scores := _scores(stored, "source", task)):
        return None
    return {
        "scored_on": stored["source_scored_on"],
        "scores": scores,
        "accuracy_range": stored.get("source_accuracy_range"),
    }


def _target_scores(stored: Stored, task: str, main: str) -> Stored | None:
    if not (scores := _scores(stored, "target", task)):
        return None
    comparison = None
    if measured := stored.get("measured_outcome"):
        outcome, _, figures = measured.partition(". ")
        comparison = _verbatim(f"{outcome}."), _verbatim(figures)
    metrics = main, stored.get("metric", main)
    return {
        "scored_on": stored["scored_on"],
        "scores": scores,
        "baseline": _scores(stored, "baseline_target", task),
        "source_only": {name: stored.get(f"source_only_target_{name}") for name in metrics},
        "label_free": stored.get(f"label_free_target_{main}"),
        "comparison": comparison,
    }


def _estimate(stored: Stored, value: str, bounds: str) -> list[float] | None:
    if stored.get(value) is None:
        return None
    return [stored[value], *(stored.get(bounds) or [stored[value]] * 2)]


def _estimates(stored: Stored, main: str) -> Stored:
    metric = stored.get("metric", main)
    ranges = {main: "estimated_range"}
    ranges.setdefault(metric, f"estimated_{metric}_range")
    found = {x: _estimate(stored, f"estimated_target_{x}", bounds) for x, bounds in ranges.items()}
    return {name: estimate for name, estimate in found.items() if estimate}


def _warnings(stored: Stored) -> Stored:
    """Those that name a faulty column are left out, since they follow from the shifts."""
    of_shifts = {f"column {x['column']!r}: {x['advice']}" for x in stored.get("shifts") or ()}
    found: Stored = {"data_warnings": [], "model_warnings": []}
    for text in stored.get("warnings", ()):
        if text.startswith(_OF_A_MODEL):
            found["model_warnings"].append(_verbatim(text))
        elif text not in of_shifts:
            found["data_warnings"].append(_verbatim(text))
    return found
