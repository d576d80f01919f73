"""The README's picture: the demo's features, without and with WDGRL."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from sklearn.manifold import TSNE

import jaxda
from benchmarks.cache import RUNS
from benchmarks.harness import trial
from jaxda.cli import process
from jaxda.data.read import read
from jaxda.report.colours import COLOURS

SHOWN = 400  # rows of each domain
DOMAINS = {"source": "digits:upright", "target": "digits:rotated"}


def draw(axes, title: str, method: str) -> None:
    run = trial("demo", {"method.name": method}, keep_model=True)
    model = jaxda.load(run.folder)
    features = [model.transform(entry, domain)[:SHOWN] for domain, entry in DOMAINS.items()]
    source, target = np.split(TSNE(random_state=0).fit_transform(np.vstack(features)), 2)
    rings, crosses = (np.array(COLOURS)[read(e).labels[:SHOWN]] for e in DOMAINS.values())
    axes.scatter(*source.T, s=22, c="none", edgecolors=rings, linewidths=0.9)
    axes.scatter(*target.T, s=18, c=crosses, marker="x", linewidths=0.9)
    axes.set_title(f"{title}: {run.results['target_accuracy']:.0%} of rotated digits right")
    axes.set_axis_off()


def main() -> None:
    process.set_up()
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw(left, "No adaptation", "source_only")
    draw(right, "WDGRL", "wdgrl")
    marks = [Line2D([], [], c="0.3", ls="", marker=mark, fillstyle="none") for mark in "ox"]
    labels = ["upright, labelled", "rotated, unlabelled"]
    figure.legend(marks, labels, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(RUNS / "demo.png", dpi=100, metadata={"Software": None})
    print(f"The picture is {RUNS / 'demo.png'}.")


if __name__ == "__main__":
    main()
