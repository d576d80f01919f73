"""The losses in PyTorch, written for speed."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from benchmarks.speed.torch_runner import TorchFunction, compiler, tensor
from jaxda.methods.mmd import PAPER_BANDWIDTHS

_PAIRS_AT_ONCE = 1 << 24  # autograd keeps a matrix of them for each kernel
_RATES = -math.log2(math.e) / tensor(PAPER_BANDWIDTHS).float()


def gaussians(distances: Tensor) -> Iterator[Tensor]:
    """In base 2, since `exp` is several times slower on the CPU where it underflows."""
    return ((distances * (-math.log2(math.e) / b)).exp2_() for b in PAPER_BANDWIDTHS)


def usual_gaussians(distances: Tensor) -> Iterator[Tensor]:
    return ((distances * (-1 / b)).exp_() for b in PAPER_BANDWIDTHS)


def kernel_total(
    x: Tensor, y: Tensor, own: int | None = None, kernels: Callable = gaussians
) -> Tensor:
    """Σ k(x, y). `own` is the diagonal, if any, on which a row meets itself."""
    norms = x.square().sum(dim=1)[:, None] + y.square().sum(dim=1)
    distances = torch.addmm(norms, x, y.T, alpha=-2)
    if own is not None:
        distances.diagonal(own).zero_()  # the narrow kernels would magnify its rounding
    return sum(kernel.sum() for kernel in kernels(distances.relu_()))  # type: ignore[return-value]


def mmd2(source: Tensor, target: Tensor, kernels: Callable = gaussians) -> Tensor:
    within = (kernel_total(x, x, 0, kernels) / len(x) ** 2 for x in (source, target))
    between = kernel_total(source, target, None, kernels) / (len(source) * len(target))
    return sum(within) - 2 * between


def usual_mmd2(source: Tensor, target: Tensor) -> Tensor:
    return mmd2(source, target, usual_gaussians)


def linear_mmd2(source: Tensor, target: Tensor) -> Tensor:
    (s0, s1), (t0, t1) = (x.unflatten(0, (-1, 2)).unbind(1) for x in (source, target))
    pairs = (s0, s1), (t0, t1), (s0, t1), (s1, t0)
    distances = torch.stack([(x - y).square().sum(dim=1) for x, y in pairs])
    kernels = (distances[..., None] * _RATES).exp2_().sum(dim=2)
    return (kernels[:2] - kernels[2:]).sum(dim=0).mean()


def coral(source: Tensor, target: Tensor) -> Tensor:
    s, t = ((x - x.mean(dim=0)) / (len(x) - 1) ** 0.5 for x in (source, target))
    if len(s) + len(t) < s.shape[1]:  # as in jaxda, the smaller of the two products
        norm = (s @ s.T).square().sum() + (t @ t.T).square().sum() - 2 * (s @ t.T).square().sum()
    else:
        norm = (s.T @ s - t.T @ t).square().sum()
    return norm / (4 * s.shape[1] ** 2)


def mean_discrepancy(source: Tensor, target: Tensor) -> Tensor:
    return (source.mean(dim=0) - target.mean(dim=0)).square().sum()


def critic_loss(critic: Callable, features: Tensor, fraction: Tensor, gamma: float) -> Tensor:
    """`features` holds the source's rows, then as many of the target's."""
    n = len(fraction)
    points = torch.cat([features, torch.lerp(features[n:], features[:n], fraction)])
    # One pass serves the estimate and the penalty.
    if torch.compiler.is_compiling():  # it can't differentiate `autograd.grad`
        scores, pull_back = torch.func.vjp(critic, points)[:2]
        (slopes,) = pull_back(torch.ones_like(scores))
    else:
        scores = critic(points.requires_grad_())
        (slopes,) = torch.autograd.grad(scores.sum(), points, create_graph=True)
    penalty = (slopes.norm(dim=1) - 1).square().mean()
    return gamma * penalty - scores[:n].mean() + scores[n : 2 * n].mean()


def with_gradients(
    loss: Callable[..., Tensor], arrays: Sequence[np.ndarray], compiled: bool = False
) -> TorchFunction:
    loss, inputs = compiler(compiled)(loss), [tensor(x).requires_grad_() for x in arrays]

    def call() -> dict[str, Tensor]:
        value = loss(*inputs)
        first, second = torch.autograd.grad(value, inputs)
        return {"value": value, "first gradient": first, "second gradient": second}

    return TorchFunction(call)


def mmd2_in_strips(arrays: Sequence[np.ndarray]) -> TorchFunction:
    """For samples whose kernel matrices don't fit, takes the gradient a strip at a time."""
    source, target = (tensor(x).requires_grad_() for x in arrays)

    def call() -> dict[str, Tensor]:
        source.grad = target.grad = None
        parts = []
        for x, y, sign in (source, source, 1), (target, target, 1), (source, target, -2):
            rows = _PAIRS_AT_ONCE // len(y)
            for start in range(0, len(x), rows):
                total = kernel_total(x[start : start + rows], y, start if x is y else None)
                parts.append(total * (sign / len(x) / len(y)))
                parts[-1].backward()
        value = torch.stack(parts).sum()
        return {"value": value, "first gradient": source.grad, "second gradient": target.grad}  # type: ignore[dict-item]

    return TorchFunction(call)
