"""The tiny data sets that a release's stored runs are trained on."""

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file

ROWS = 24
WORDS = [["slow", "dull"], ["quick", "bright"], ["loud", "wet"]]
FILLER = ["it", "was", "very", "and", "quite", "so"]


def write_domain(domain, shift):
    """One set of rows, as a table, sparse counts, images, deep images and signals."""
    random = np.random.default_rng(shift)
    classes = np.arange(ROWS) % 3
    x = 2 * np.eye(3)[classes] + random.normal(0.4 * shift, 0.7, (ROWS, 3))
    table = pd.DataFrame(x.round(2), columns=["a", "b", "c"]).assign(
        ticket=[f"{domain[0]}{row}" for row in range(ROWS)],
        town=random.choice(["Oslo", "Lima", "Köln"], ROWS),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=ROWS), "D"),
        kind=np.array(["cat", "dog", "007"])[classes],
    )
    table.loc[2, "a"] = np.nan
    table.to_csv(f"{domain}.csv", index=False)
    dump_svmlight_file(np.maximum(2 * x, 0).round(), classes - 1, f"{domain}.svmlight")
    pixels = (100 + 25 * x[:, None, None, :] + random.normal(0, 5, (ROWS, 5, 6, 3))).clip(0, 255)
    np.savez(f"{domain}.npz", pixels.astype(np.uint8), classes)
    np.savez(f"{domain}-deep.npz", (16 * pixels).astype(np.uint16), classes)
    windows = x[:, None] + random.normal(0, 0.3, (ROWS, 8, 3))
    np.savez(f"{domain}-signals.npz", windows.astype(np.float32), classes)


def write_clusters(name, counts, turn):
    """With these, `auto` delivers several members and a bias for the target's class shares."""
    classes, points = _clusters(counts, turn, np.random.default_rng(0))
    np.savez(f"{name}.npz", points.astype(np.float32), classes)


def write_amounts(name, seed):
    """Enough rows for intervals whose width follows a column."""
    random = np.random.default_rng(seed)
    x = random.uniform(size=(400, 2))
    amounts = 5 * x[:, 0] + random.normal(0, 0.02 + x[:, 1] ** 4)
    np.savez(f"{name}.npz", x.astype(np.float32), amounts.astype(np.float32))


def write_table(name, counts, turn):
    """Clusters, beside a counter, a date and a heavy tail, whose best encoding may change."""
    random = np.random.default_rng(0)
    classes, points = _clusters(counts, turn, random)
    table = pd.DataFrame(points.round(2), columns=["x", "y"]).assign(
        number=np.arange(len(classes)) + 1,
        day=np.datetime64("2024-01-01") + random.integers(99, size=len(classes)),
        price=random.lognormal(3, 2, len(classes)).round(2),
        kind=np.array(["ant", "bee", "cat"])[classes],
    )
    table.to_csv(f"{name}.csv", index=False)


def write_orders(name, seed):
    """Classes and amounts to predict, beside a column of each kind that a table may have."""
    random = np.random.default_rng(seed)
    classes, points = _clusters([16, 16, 16], 0.2 * seed, random)
    kinds, count = np.array(["ant", "bee", "cat"]), len(classes)
    table = pd.DataFrame(points.round(2), columns=["x", "y"]).assign(
        mass=[f"{mass:.1f} kg" for mass in random.uniform(1, 9, count)],
        remark=[" ".join([*random.choice(FILLER, 5), random.choice(WORDS[c])]) for c in classes],
        guess=kinds[np.where(random.random(count) < 0.2, 0, classes)],
        weight=random.integers(1, 4, count),
        kind=kinds[classes],
        price=(50 + 5 * seed + points @ [9, 4] + random.normal(0, 2, count)).round(2),
        customer_id=[f"C{number:05}" for number in random.integers(12, size=count)],
        placed=np.datetime64("2024-01-01T00:00") + random.integers(600_000, size=count),
        late=np.where(points[:, 1] > np.quantile(points[:, 1], 0.87), "yes", "no"),
        bill=np.exp(3 + 0.7 * points[:, 0] + random.normal(0, 0.2, count)).round(2),
    )
    table["quote"] = (table["bill"] * random.lognormal(0, 0.3, count)).round(2)
    table.to_csv(f"{name}.csv", index=False)


def _clusters(counts, turn, random):
    classes = random.permutation(np.repeat(np.arange(3), counts))
    angles = 2 * np.pi * classes / 3 + turn
    return classes, random.normal(3 * np.c_[np.cos(angles), np.sin(angles)], 0.6)
