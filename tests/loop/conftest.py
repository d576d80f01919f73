import json

import numpy as np
import pandas as pd
import pytest

from jaxda.cli import main

QUICK = "model.hidden=[8]", "train.steps=150", "train.learning_rate=0.02"


def patients(seed, cut=0.0, rows=600):
    """`ill` where `dose` exceeds the cut. The other columns say nothing."""
    random = np.random.default_rng(seed)
    dose = random.normal(size=rows)
    return pd.DataFrame(
        {
            "id": [f"{number:05}" for number in range(rows)],
            "dose": (10 + dose).round(3),
            "weight": random.normal(70, 10, rows).round(1),
            "ward": random.choice(["=north", "süd"], rows),
            "state": np.where(dose + random.normal(0, 0.08, rows) > cut, "unwell", "healthy"),
        }
    )


class Ward:
    """A run whose target draws the line elsewhere, which nothing but labels can show."""

    def __init__(self, folder):
        self.folder, self.run, self.target = folder, folder / "run", patients(1, cut=0.8)
        patients(0).to_csv(folder / "source.csv", index=False)
        self.target.to_csv(folder / "target.csv", index=False, sep=";", decimal=",")
        arguments = ["adapt", folder / "source.csv", folder / "target.csv", "--label", "state"]
        arguments += ["--workdir", self.run, *(x for key in QUICK for x in ("--set", key))]
        self.arguments = [str(argument) for argument in arguments]
        with pytest.raises(SystemExit, match="0"):
            main(self.arguments)

    def filled(self, run=None):
        sheet = pd.read_csv((run or self.run) / "to_label.csv", dtype=str)
        return sheet.assign(state=self.target.set_index("id").state[sheet["id"]].to_numpy())


def results(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def ward(tmp_path_factory):
    return Ward(tmp_path_factory.mktemp("ward"))
