"""Runs PyTorch's side, on the kind of device that JAX uses."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.speed.hardware import on_cpu
from benchmarks.speed.runner import Outputs, Runner, Unavailable


def device() -> str:
    if not (on_cpu() or torch.cuda.is_available()):
        raise Unavailable("PyTorch can't use this accelerator")
    return "cpu" if on_cpu() else "cuda"


def tensor(array: Any) -> Tensor:
    return torch.tensor(np.asarray(array), device=device())


def to_numpy(x: Tensor) -> np.ndarray:
    return x.detach().cpu().numpy().copy()


def compiler(enabled: bool) -> Callable[[Any], Any]:
    """`torch.compile` for fixed shapes, with earlier cases forgotten; or else the identity."""
    if not enabled:
        return lambda function: function
    torch.compiler.reset()  # after eight shapes it would fall back on eager execution
    return lambda function: torch.compile(function, dynamic=False)


class TorchRunner(Runner):
    def launch(self, calls: int) -> None:
        """Starts the work, which a GPU may finish later."""
        raise NotImplementedError

    def run(self, calls: int) -> None:
        self.launch(calls)
        if not on_cpu():
            torch.cuda.synchronize()

    def time_and_memory(self) -> tuple[float, int | None]:
        if on_cpu():
            return super().time_and_memory()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        return self.time(1), torch.cuda.max_memory_allocated() - before

    def close(self) -> None:
        torch.cuda.empty_cache()


class TorchFunction(TorchRunner):
    """A function that returns named tensors."""

    def __init__(self, function: Callable[[], dict[str, Tensor]]) -> None:
        self.function = function

    def first(self) -> Outputs:
        return {name: to_numpy(x) for name, x in self.function().items()}

    def launch(self, calls: int) -> None:
        for _ in range(calls):
            self.function()
