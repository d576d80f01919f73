"""Regression tasks from sets that are no regression sets of `shifts/`. No constant was fitted here.

A classification set gives them by having one of its numeric columns predicted from the others.
"""

import json
import zlib
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.tasks import Task
from benchmarks.trials import folder_of
from jaxda.data.benchmarks.catalogue import data_root

SETS = (
    "bank_marketing",
    "breast_cancer_cohorts",
    "crop_types",
    "flight_delays",
    "keystrokes",
    "sports_positions",
)
QUARTERS = ("p01", "p02"), ("p01", "p20"), ("p07", "p09"), ("p07", "p15")
ROWS = 1200


def tasks() -> Iterator[Task]:
    for pair in QUARTERS:
        quarters = (_read("stream_gas_turbine", quarter) for quarter in pair)
        yield _written("gas_turbine", "→".join(pair), *quarters)
    for pair in ("red", "white"), ("white", "red"):
        files = (data_root() / f"wine_quality/winequality-{colour}.csv" for colour in pair)
        wines = (pd.read_csv(x, sep=";").rename(columns={"quality": "label"}) for x in files)
        yield _written("wine_quality", "→".join(pair), *wines)
    for family in SETS:
        yield from _of_columns(family)


def _of_columns(family: str) -> Iterator[Task]:
    """The first two sources each predict a random column, for up to two targets."""
    pairs = json.loads((data_root() / f"shifts/{family}/about.json").read_bytes())["tasks"]
    random = np.random.default_rng(zlib.crc32(family.encode()))
    used: list[str] = []
    for source in [*dict.fromkeys(first for first, _ in pairs)][:2]:
        table = _read(family, source).drop(columns="label")
        names = [x for x in table.select_dtypes("number") if _varies(table[x]) and x not in used]
        if not names:
            continue
        used.append(label := names[random.integers(len(names))])
        targets = [second for first, second in pairs if first == source]
        targets += [domain for pair in pairs for domain in pair if domain != source]
        for target in [*dict.fromkeys(targets)][:2]:
            tables = table, _read(family, target).drop(columns="label").dropna(subset=label)
            renamed = (x.rename(columns={label: "label"}) for x in tables)
            yield _written(family, f"{label}, {source}→{target}", *renamed)


def _varies(column: pd.Series) -> bool:
    commonest = column.value_counts(normalize=True).max()
    return bool(column.notna().all() and column.nunique() > 20 and commonest < 0.5)


def _read(family: str, domain: str) -> pd.DataFrame:
    return pd.read_csv(data_root() / f"shifts/{family}/{domain}.csv.gz")


def _written(family: str, name: str, source: pd.DataFrame, target: pd.DataFrame) -> Task:
    task = Task(family, name, {"data.label": "label", "data.task": "regression"})
    folder_of(task).mkdir(parents=True, exist_ok=True)
    for role, table in {"source": source, "target": target}.items():
        task.settings[f"data.{role}"] = path = str(folder_of(task) / f"{role}.csv")
        table.sample(min(len(table), ROWS), random_state=0).sort_index().to_csv(path, index=False)
    return task
