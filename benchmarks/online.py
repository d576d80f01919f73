"""Adapting at test time, on streams of digits whose corruptions come and go."""

import argparse
from typing import Any

import jax
import numpy as np

import jaxda
from benchmarks import corruptions
from benchmarks.entries import cell
from benchmarks.harness import print_table, trial
from jaxda import online
from jaxda.cli import process
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.read import read
from jaxda.ensemble.member import Member

METHODS = {"frozen": None, "AdaBN": online.AdaBN, "TENT": online.TENT}
METHODS |= {"BalancedTENT": online.BalancedTENT}
#: A stream's class priors, and its rounds of the eight spells.
STREAMS = {"even": ("even", 1), "skewed": ("skewed", 1), "bursts": ("bursts", 1)}
LONG = {"long and even": ("even", 10), "long, in bursts": ("bursts", 10)}
SOURCES: dict[str, dict[str, Any]] = {
    "mnist": {},
    "usps": {"data.source": "usps:train", "data.target": "usps:test", "train.steps": 600},
}


def accuracy(member: Member, kind: Any, batches: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Of each batch, in percent."""
    if kind is None:
        step, state = jax.jit(lambda own, x: (member.module.apply(own, x), own)), member.variables
    else:
        adapter = kind(member.module)
        step, state = jax.jit(adapter.step), adapter.init(member.variables)
    found = []
    for images, labels in batches:
        logits, state = step(state, images[..., None].repeat(3, axis=3))
        found.append(100 * np.mean(np.argmax(logits, axis=1) == labels))
    return np.array(found)


def line(name: str, streams: dict[str, tuple[str, int]], seeds: range) -> list[list[str]]:
    """A row for each stream, whose last round counts. Each seed has its own network."""
    test = read(f"{name}:test")
    images = ImageEncoder(size=28, channels=1).encode(test)[:][..., 0]
    last_round = len(corruptions.SPELLS) * corruptions.SPELL
    found: dict[tuple[str, str], list[float]] = {}
    for seed in seeds:
        source = trial("mnist_source", SOURCES[name] | {"seed": seed}, keep_model=True)
        member = jaxda.load(source.folder).members[0]
        for title, (priors, rounds) in streams.items():
            batches = [*corruptions.stream(images, test.labels.astype(int), priors, rounds, seed)]
            for method, kind in METHODS.items():
                has_memory = kind not in (None, online.AdaBN)
                seen = batches if has_memory else batches[-last_round:]
                scores = accuracy(member, kind, seen)[-last_round:]
                found.setdefault((title, method), []).append(scores.mean())
    return [[f"{name}, {title}", *(cell(found[title, x]) for x in METHODS)] for title in streams]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    process.set_up()
    process.set_up_jax()
    rows = line("mnist", STREAMS, range(3)) + line("mnist", LONG, range(1))
    rows += line("usps", STREAMS, range(1))
    print_table("Accuracy over a round of 240 batches of 64", ["", *METHODS], rows)


if __name__ == "__main__":
    main()
