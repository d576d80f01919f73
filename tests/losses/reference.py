"""The losses as loops in NumPy, for float64 or complex input."""

import itertools

import numpy as np


def gradient(function, x):
    """By the complex step, f′(x) = Im f(x + ih) / h, a finite difference with no cancellation."""
    steps = 1e-30j * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([np.imag(function(x + step)) * 1e30 for step in steps], x.shape)


def relu(x):
    return x * (x.real > 0)


def kernel(x, y, bandwidths):
    return np.exp(-((x - y) ** 2).sum() / np.asarray(bandwidths)).sum()


def mean_kernel(pairs, bandwidths):
    return np.mean([kernel(x, y, bandwidths) for x, y in pairs])


def mmd2(source, target, bandwidths):
    within = sum(mean_kernel(itertools.product(x, x), bandwidths) for x in (source, target))
    return within - 2 * mean_kernel(itertools.product(source, target), bandwidths)


def unbiased_mmd2(source, target, bandwidths):
    within = sum(mean_kernel(itertools.combinations(x, 2), bandwidths) for x in (source, target))
    return within - 2 * mean_kernel(itertools.product(source, target), bandwidths)


def joint_mmd2(source, target, bandwidths):
    def mean(x, y):
        pairs = itertools.product(zip(*x, strict=True), zip(*y, strict=True))
        return np.mean([np.prod([*map(kernel, p, q, bandwidths)]) for p, q in pairs])

    return mean(source, source) + mean(target, target) - 2 * mean(source, target)


def linear_mmd2(source, target, bandwidths):
    starts = range(0, min(len(source), len(target)) - 1, 2)
    quads = [(*source[i : i + 2], *target[i : i + 2]) for i in starts]
    within = mean_kernel([p for a, b, c, d in quads for p in [(a, b), (c, d)]], bandwidths)
    between = mean_kernel([p for a, b, c, d in quads for p in [(a, d), (b, c)]], bandwidths)
    return 2 * (within - between)


def class_conditional_mmd2(source, target, source_labels, target_labels, bandwidths):
    shared = set(source_labels) & set(target_labels)
    pairs = [(source[source_labels == c], target[target_labels == c]) for c in shared]
    return np.mean([mmd2(*pair, bandwidths) for pair in pairs])


def mean_discrepancy(source, target):
    return np.sum((sum(source) / len(source) - sum(target) / len(target)) ** 2)


def pooled_distances(source, target):
    points = np.concatenate([source, target]).real
    return [np.sum((x - y) ** 2) for x, y in itertools.combinations(points, 2)]


def median_bandwidth(source, target):
    return np.median(pooled_distances(source, target))


def coral(source, target):
    def covariance(sample):
        return sum(np.outer(x, x) for x in sample - sample.mean(axis=0)) / (len(sample) - 1)

    return np.sum((covariance(source) - covariance(target)) ** 2) / (4 * source[0].size ** 2)


def log_softmax(logits):
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def cross_entropy(logits, labels):
    return -np.mean(log_softmax(logits)[np.arange(len(labels)), labels])


def affine(params, x):
    return x @ params["kernel"] + params.get("bias", 0)


def scorer(params, x):
    """A critic or a discriminator, with one hidden layer."""
    hidden = relu(affine(params["hidden"]["linear"], x.reshape(len(x), -1)))
    return affine(params["score"], hidden)[:, 0]


def wasserstein_estimate(params, source, target):
    return scorer(params, source).mean() - scorer(params, target).mean()
