"""Accuracy against time on Office-31 A→W, for LDC and for fine-tuned DAN and RevGrad.

Run it on an idle machine. Times leave out compilation and scoring. LDC's count everything else
from the pretrained network on: embedding the images, the source classifier and the corrections.
"""

import json
import time

from benchmarks.cache import measured
from benchmarks.harness import print_table, trial
from jaxda.cli import process
from jaxda.data.dataset import Dataset
from jaxda.data.read import read
from jaxda.problem.embedding import Embedder, backbone_encoder

FOLDER = measured() / "convergence"
Curve = list[tuple[float, float]]


def embedding_seconds() -> float:
    record = FOLDER / "embedding.json"
    if not record.exists():
        embedder, encoder = Embedder.pretrained("resnet18"), backbone_encoder("resnet18")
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
    FOLDER.mkdir(parents=True, exist_ok=True)
    embedding = embedding_seconds()
    often = {"train.evaluate_every": 20, "pretrain.evaluate_every": 250}
    curves = {
        "LDC": curve("office31", often, embedding),
        "DAN, fine-tuned": curve("office31_finetuned", {}),
        "RevGrad, fine-tuned": curve("office31_finetuned", {"method.name": "dann"}),
    }
    plot(curves)
    rows = [[name, *points[-1], max(y for _, y in points)] for name, points in curves.items()]
    print_table("A→W", ["", "Seconds", "Last step", "Best step, by target labels"], rows)
    print(f"\nEmbedding takes {embedding:.1f} of LDC's seconds. The plot is in {FOLDER}.")


if __name__ == "__main__":
    main()
