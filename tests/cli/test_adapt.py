import json
import os

import numpy as np
import pandas as pd
import pytest

import jaxda

QUICK = ["--set", "method.name=wdgrl", "--set", "train.steps=150"]


def table(rows, seed):
    random = np.random.default_rng(seed)
    sick = random.random(rows) < 0.5
    return pd.DataFrame(
        {
            "id": [f"=A{seed}+{row}" for row in range(rows)],
            "dose": np.where(
                random.random(rows) < 0.05, np.nan, 3 * sick + random.normal(size=rows)
            ),
            "ward": random.choice(["north", "south"], rows),
            "outcome": np.where(sick, "=sick", "well"),
        }
    )


def test_tables_with_no_config(tmp_path, cli):
    table(150, 0).to_csv(tmp_path / "a.csv", index=False)
    table(150, 1).to_parquet(tmp_path / "b.parquet")
    target = table(100, 2).replace("south", "east")
    target[["ward", "dose", "id"]].to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    files, run = [tmp_path / name for name in ("a.csv", "b.parquet", "t.csv")], tmp_path / "run"
    status, _, errors = cli("adapt", *files, "--label", "outcome", "--workdir", run, *QUICK)
    assert status == 0 and "300 source rows" in errors and "Method: " in errors
    assert (run / "report.html").exists()

    predictions = pd.read_csv(run / "predictions.csv")
    assert predictions["id"].tolist() == [f"'{name}" for name in target["id"]]
    assert set(predictions["prediction"]) == {"'=sick", "well"}
    assert np.mean(jaxda.load(run).predict(target) == target["outcome"]) > 0.8
    assert cli("predict", run, files[-1], "--output", tmp_path / "again.csv")[0] == 0
    assert (tmp_path / "again.csv").read_bytes() == (run / "predictions.csv").read_bytes()


@pytest.mark.slow
def test_a_table_with_no_header(tmp_path, cli):
    for name, seed in (("s.csv", 0), ("t.csv", 1)):
        table(150, seed)[["outcome", "dose", "ward"]].to_csv(
            tmp_path / name, index=False, header=False
        )
    arguments = [tmp_path / "s.csv", tmp_path / "t.csv", "--label", 0, "--set", "data.header=false"]
    assert cli("adapt", *arguments, "--workdir", tmp_path / "run", *QUICK)[0] == 0
    assert json.loads((tmp_path / "run" / "results.json").read_text())["target_accuracy"] > 0.8


@pytest.mark.slow
@pytest.mark.usefixtures("optimized")
@pytest.mark.skipif(not os.environ.get("JAXDA_DATA"), reason="needs the benchmark data")
def test_wine(tmp_path, cli):
    red, white = (
        f"{os.environ['JAXDA_DATA']}/wine_quality/winequality-{x}.csv" for x in ("red", "white")
    )
    if not os.path.exists(red):  # noqa: PTH110
        pytest.skip("needs the wine data")
    status, output, _ = cli(
        "adapt", red, white, "--label", "quality", "--workdir", tmp_path / "run"
    )
    assert status == 0 and "the source has no class 9" in output
    assert cli("predict", tmp_path / "run", white, "--output", tmp_path / "p.csv")[0] == 0
    assert (tmp_path / "p.csv").read_bytes() == (tmp_path / "run" / "predictions.csv").read_bytes()
