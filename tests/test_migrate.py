"""What 0.1.0 stored is read as what it did, whatever the defaults are now."""

import json
import tomllib
from pathlib import Path

import jaxda
from jaxda import migrate
from jaxda.config.request import Request
from jaxda.config.settings import merge
from jaxda.run.files import read_config

RELEASE = Path(__file__).parent / "release"


def stored_config(run):
    return tomllib.loads((run / "config.toml").read_text(encoding="utf-8"))


def test_a_config_of_0_2_keeps_its_encoding():
    configs = [stored_config(path.parent) for path in RELEASE.glob("0.2.0*/**/config.toml")]
    added = {
        "data": {"revision": 1, "folds": "random", "label_scale": "linear"},
        "model": {"text_as_published": False, "unwrap": False},
    }
    expected = [merge(config, added) for config in configs]
    for config in expected:
        if config["method"]["name"] in ("linear", "boosted_trees", "extra_trees"):
            config["method"]["metric"] = "accuracy"
        if config["method"]["name"] == "ldc":
            config["method"] |= {"soft_labels": False, "min_width": 1}
        for phase in config.keys() & {"train", "pretrain"}:
            config[phase] = merge(
                config[phase], {"label_smoothing": 0, "augment": {"target": True}}
            )
    assert configs and [migrate.config(config) for config in configs] == expected


def test_an_old_run_opens_with_the_settings_that_it_had():
    config = read_config(RELEASE / "0.1.0-sweep/finished/members/method.name=coral,seed=0")
    assert (config.data.robust, config.data.pool) == (False, True)
    assert not (config.model.fixed_statistics or config.model.head_first)
    assert not any(config.method[key] for key in ("relative", "mean_weight", "class_weighted"))


def test_an_old_model_reads_tables_as_it_did():
    assert not jaxda.load(RELEASE / "0.1.0/wdgrl").inputs.options.robust
    assert jaxda.load(RELEASE / "0.2.0/wdgrl").inputs.options.robust


def test_a_run_that_starts_from_an_old_one_inherits_its_network():
    given = {"data": {"target": "b.csv"}, "model": {"from": str(RELEASE / "0.1.0/wdgrl")}}
    assert not Request(given).resolve().model.fixed_statistics


def test_where_defaults_were_not_recorded_those_that_changed_count_as_such():
    run = RELEASE / "0.1.0/wdgrl"
    keys = migrate.defaulted_keys(json.loads((run / "run.json").read_bytes()), stored_config(run))
    assert {"method.critic_learning_rate", "method.class_weighted", "data.robust"} <= keys
    assert not {"method.gamma", "train.steps"} & keys
