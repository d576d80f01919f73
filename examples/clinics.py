"""Tables to try the loop on, from scikit-learn's copy of the Wisconsin breast cancer data.

    python examples/clinics.py write FOLDER    # old.csv, new.csv and next_month.csv
    python examples/clinics.py label SHEET     # fills in a run's to_label.csv
    python examples/clinics.py score RUN       # what a user can't know: the true accuracy

The measurements and diagnoses are real (Wolberg, Street and Mangasarian, 1995). The shift is made
up: the new clinic's microscope magnifies more, and next month one of its readings is stuck at zero.
"""

from pathlib import Path

import pandas as pd
import typer
from sklearn.datasets import load_breast_cancer

MAGNIFICATION = 1.3
OLD_ROWS, NEW_ROWS = 250, 220

app = typer.Typer(help=__doc__)


def samples() -> pd.DataFrame:
    bundle = load_breast_cancer(as_frame=True)
    table = bundle.data.assign(diagnosis=bundle.target_names[bundle.target])
    table.insert(0, "id", [f"S{number:03}" for number in table.index])
    return table.sample(frac=1, random_state=0)


def magnified(table: pd.DataFrame) -> pd.DataFrame:
    lengths = MAGNIFICATION * table.filter(regex="radius|perimeter")
    areas = MAGNIFICATION**2 * table.filter(regex="area")
    return table.assign(**lengths, **areas).round(5)


def diagnoses(rows: pd.DataFrame) -> pd.Series:
    return rows["id"].map(samples().set_index("id")["diagnosis"])


@app.command()
def write(folder: Path) -> None:
    table = samples()
    later = magnified(table[OLD_ROWS:]).drop(columns="diagnosis")
    folder.mkdir(parents=True, exist_ok=True)
    table[:OLD_ROWS].to_csv(folder / "old.csv", index=False)
    later[:NEW_ROWS].to_csv(folder / "new.csv", index=False)
    stuck = later[NEW_ROWS:].assign(**{"worst texture": 0})
    stuck.to_csv(folder / "next_month.csv", index=False)


@app.command()
def label(sheet: Path) -> None:
    rows = pd.read_csv(sheet)
    rows.assign(diagnosis=diagnoses(rows)).to_csv(sheet, index=False)


@app.command()
def score(run: Path) -> None:
    rows = pd.read_csv(run / "predictions.csv")
    typer.echo(f"True accuracy: {(rows['prediction'] == diagnoses(rows)).mean():.1%}")


if __name__ == "__main__":
    app()
