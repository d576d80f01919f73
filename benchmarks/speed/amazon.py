"""WDGRL's step on the Amazon reviews, which are sparse word counts."""

from collections.abc import Iterator

from benchmarks.speed import methods
from benchmarks.speed.contest import Case, Entry, Target
from benchmarks.speed.hardware import on_cpu
from benchmarks.speed.steps import Training
from jaxda.data.labels import class_numbers, find_classes
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.read import read
from jaxda.methods.base import Batch
from jaxda.training.optimizer import Optimizer

_WIDTH = 500


def training() -> Training:
    source, target = read("amazon:books/train"), read("amazon:electronics/train")
    encoder = MatrixEncoder.fit([source, target])
    labels, _ = class_numbers(source.labels, find_classes(source))
    pool = Batch(encoder.encode(source), labels, encoder.encode(target))
    module, method = methods.dense_network(_WIDTH, classes=2), methods.papers_form("wdgrl")
    return Training(module, method, Optimizer(weight_decay=1e-4), pool, methods.BATCH_SIZE)


def cases(adapt_python: str | None) -> Iterator[Case]:
    ours = training()
    entries = methods.entries("wdgrl", ours, adapt_python)
    if on_cpu():
        sparse = Entry("PyTorch, sparse", lambda: methods.in_torch(ours, keep_sparse=True))
        entries.insert(2, sparse)
    goal = Target(2.2 if on_cpu() else 10)
    yield Case("wdgrl step, Amazon, 5,000 → 500", entries, methods.work(ours, _WIDTH), goal)
