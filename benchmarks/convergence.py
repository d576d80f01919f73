"""Accuracy against time on Office-31 A→W, for LDC and for fine-tuned DAN and RevGrad.

Run it on an idle machine. Times leave out compilation and scoring, and count everything else from
the pretrained network on: the frozen stages' pass over the images, the head, and the adaptation.
"""

import json
import time

from benchmarks.cache import measured
from benchmarks.harness import print_table, trial
from benchmarks.office31 import WEIGHTS
from jaxda.cli import process
from jaxda.data.dataset import Dataset
from jaxda.data.read import read
from jaxda.problem.embedding import Embedder, backbone_encoder

FOLDER = measured() / "convergence"
SIDE = 128  # as in configs/office31_finetuned.toml
Curve = list[tuple[float, float]]


def embedding_seconds() -> float:
    record = FOLDER / "embedding.json"
    if not record.exists():
        embedder, encoder = (
            Embedder.pretrained("resnet18", WEIGHTS["model.weights"]),
            backbone_encoder("resnet18", SIDE),
        )
        domains = [read(f"office31:{name}") for name in ("amazon", "webcam")]
        embedder.embed(Dataset("compiling", domains[0].inputs.take([0])), encoder)
        started = time.perf_counter()
        for domain in domains:
            embedder.embed(domain, encoder)
        record.write_text(json.dumps(time.perf_counter() - started))
    return json.loads(record.read_text())


def curve(config: str, settings: dict[str, object], before: float = 0.0) -> Curve:
    records = trial(config, settings).curve
    return [(before + record["seconds"], 100 * record["target_accuracy"]) for record in records]


def plot(curves: dict[str, Curve]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot(*zip(*points, strict=True), marker=".", label=name)
    axes.set(xlabel="seconds", ylabel="accuracy on webcam (%)", xlim=(0, None))
    axes.legend(frameon=False)
    figure.savefig(FOLDER / "convergence.png", dpi=120)


def main() -> None:
    process.set_up()
    process.set_up_jax()
    FOLDER.mkdir(parents=True, exist_ok=True)
    embedding = embedding_seconds()
    frozen = WEIGHTS | {"model.image_size": SIDE, "train.evaluate_every": 20}
    curves = {
        "Source only, frozen": curve(
            "office31", frozen | {"method.name": "source_only"}, embedding
        ),
        "DAN, frozen": curve("office31", frozen | {"method.name": "dan"}, embedding),
        "RevGrad, frozen": curve("office31", frozen | {"method.name": "dann"}, embedding),
        "LDC": curve("office31", frozen, embedding),
        "DAN, fine-tuned": curve("office31_finetuned", {}),
        "RevGrad, fine-tuned": curve("office31_finetuned", {"method.name": "dann"}),
    }
    plot(curves)
    rows = [[name, *points[-1], max(y for _, y in points)] for name, points in curves.items()]
    print_table("A→W", ["", "Seconds", "Last step", "Best step, by target labels"], rows)
    print(f"\nEmbedding takes {embedding:.1f} of LDC's seconds. The plot is in {FOLDER}.")


if __name__ == "__main__":
    main()
