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
    squares = distances(x, y)
    if own is not None:
        squares.diagonal(own).zero_()  # the narrow kernels would magnify its rounding
    return sum(kernel.sum() for kernel in kernels(squares.relu_()))  # type: ignore[return-value]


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


def distances(x: Tensor, y: Tensor) -> Tensor:
    norms = x.square().sum(dim=1)[:, None] + y.square().sum(dim=1)
    return torch.addmm(norms, x, y.T, alpha=-2)


def joint_mmd2(
    source: Tensor, target: Tensor, bandwidths: Sequence[Sequence[float]], narrow: int
) -> Tensor:
    """Over all the features, and the first `narrow` of them."""

    def factor(x: Tensor, y: Tensor, widths: Sequence[float]) -> Tensor:
        d = distances(x, y)
        return sum((d * (-math.log2(math.e) / b)).exp2_() for b in widths)  # type: ignore[return-value]

    def mean(x: Tensor, y: Tensor) -> Tensor:
        second = factor(x[:, :narrow], y[:, :narrow], bandwidths[1])
        return (factor(x, y, bandwidths[0]) * second).mean()

    return mean(source, source) + mean(target, target) - 2 * mean(source, target)


def soft_minimum(costs: Tensor, potential: Tensor) -> Tensor:
    return math.log(len(potential)) - (potential - costs).logsumexp(dim=1)


def entropic_cost(x: Tensor, y: Tensor, epsilon: float, tolerance: float) -> Tensor:
    """Log-domain iterations with no gradient, which then follows from the plan."""
    costs = distances(x, y) / epsilon
    with torch.no_grad():
        g, error = torch.zeros_like(costs[0]), math.inf
        while error > tolerance:
            f = soft_minimum(costs, g)
            new = (f + g) / 2 if x is y else soft_minimum(costs.T, f)
            g, error = new, (g - (f if x is y else new)).expm1().abs().mean()
        f = g if x is y else f
        plan = (f[:, None] + g - costs).exp() / costs.numel()
    return epsilon * (f.mean() + g.mean() + (plan * (costs - costs.detach())).sum())


def sinkhorn(source: Tensor, target: Tensor, epsilon: float, tolerance: float) -> Tensor:
    within = sum(entropic_cost(x, x, epsilon, tolerance) for x in (source, target))
    return entropic_cost(source, target, epsilon, tolerance) - within / 2


def sliced_wasserstein(source: Tensor, target: Tensor, normal: Tensor) -> Tensor:
    normal = normal + 0 * torch.randn_like(normal)  # the work of a draw, with a known result
    directions = normal / normal.norm(dim=1, keepdim=True)
    x, y = ((directions @ rows.T).sort(dim=1).values for rows in (source, target))
    return (x - y).square().mean()


def mmd_test(
    arrays: Sequence[np.ndarray], bandwidth: float, permutations: int, compiled: bool
) -> TorchFunction:
    def p_value(source: Tensor, target: Tensor) -> Tensor:
        points = torch.cat([source, target])
        kernel = (distances(points, points) / -bandwidth).exp()
        orders = torch.rand(permutations, len(points), device=points.device).argsort(dim=1)
        orders = torch.cat([torch.arange(len(points), device=points.device)[None], orders])
        signs = torch.where(orders < len(source), 1 / len(source), -1 / len(target))
        statistics = (signs @ kernel * signs).sum(dim=1)
        return (statistics >= statistics[0]).float().mean()

    test, inputs = compiler(compiled)(p_value), [tensor(x) for x in arrays]
    return TorchFunction(lambda: {"p": test(*inputs)})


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
