#!/usr/bin/env python3
"""Fits the cost model to trial logs: first its constants, then the network that corrects it.

Rewrites engine/model/costs.inc and network.inc, or with --hold-out only reports how well a fit ranks the
configs of problems that it has not seen. Needs numpy, and the project built in build/.
"""

import argparse
import ctypes
import lzma
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Indices = NDArray[np.int64]

ROOT = Path(__file__).resolve().parent.parent
MODEL = ROOT / "engine/model"
COST = re.compile(r"COST\((\w+), ([^)]+)\)")
WIDTH = 64  # as in correction.c
OUTLIER = 0.03  # larger errors in the logarithm of a time count linearly
LEVEL_WEIGHT = 0.3  # an error common to all of a problem's configs changes no ranking


def pointer(array: NDArray[np.generic]) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


class Trials:
    """The measured times, and the C model's view of the same configs."""

    def __init__(self, logs: list[Path], scratch: Path) -> None:
        sources = [ROOT / "scripts/fit_model.c", *MODEL.glob("*.c")]
        archives = [ROOT / f"build/{name}/libmm_{name}.a" for name in ("results", "engine", "problems", "base")]
        flags = ["-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", "-DFITTING_COSTS", f"-I{ROOT}"]
        libraries = ["-lcjson", "-lxxhash", "-lcsv", "-lm"]
        subprocess.run(["cmake", "--build", ROOT / "build", "--target", "mm_results"], check=True)
        subprocess.run(["cc", *flags, *sources, *archives, *libraries, "-o", scratch / "fit.so"], check=True)
        self.library = ctypes.CDLL(str(scratch / "fit.so"))
        for log in logs:
            plain = scratch / "log" if log.suffix == ".xz" else log
            if plain != log:
                plain.write_bytes(lzma.decompress(log.read_bytes()))
            count = self.library.fit_read(bytes(plain))
            if count <= 0:
                raise SystemExit(f"{log} has no wgmma trials to fit")
        times, hashes = np.empty((count, 2)), np.empty(count, np.uint64)
        self.library.fit_measured(pointer(times), pointer(hashes))
        self.log_us = np.log(times)
        self.problem = np.unique(hashes, return_inverse=True)[1]
        best = np.full(self.problem.max() + 1, np.inf)
        np.minimum.at(best, self.problem, times.sum(1))
        self.slowdown = times.sum(1) / best[self.problem]
        self.weight = 0.15 + self.slowdown**-4  # the order of the fast ones matters most

    def analyse(self, costs: Array, chosen: Indices) -> Array:
        times = np.empty((len(chosen), 2))
        self.library.fit_analyse(pointer(costs), pointer(chosen), len(chosen), pointer(times), None)
        return np.log(np.maximum(times, 0.1))

    def features(self, costs: Array, chosen: Indices) -> Array:
        width = ctypes.c_int.in_dll(self.library, "feature_count").value
        times, features = np.empty((len(chosen), 2)), np.empty((len(chosen), width))
        self.library.fit_analyse(pointer(costs), pointer(chosen), len(chosen), pointer(times), pointer(features))
        return features.astype(np.float32)

    def levels(self, errors: Array, chosen: Indices) -> Array:
        """For each trial, the part of its problem's mean error that is forgiven."""
        problem, weight = self.problem[chosen], self.weight[chosen]
        means: Array = np.bincount(problem, errors.mean(1) * weight)[problem] / np.bincount(problem, weight)[problem]
        return means[:, None] * (1 - LEVEL_WEIGHT)

    def report(self, label: str, log_us: Array, chosen: Indices) -> None:
        predicted, rows = np.exp(log_us).sum(1), []
        for problem in np.unique(self.problem[chosen]):
            own = self.problem[chosen] == problem
            ranked = self.slowdown[chosen][own][np.argsort(predicted[own])]
            correlation = np.corrcoef(np.arange(len(ranked)), ranked.argsort().argsort())[0, 1]
            rows.append((correlation, ranked[0], ranked[:12].min()))
        rank, first, twelve = np.array(rows).T
        print(
            f"{label}: {len(rows)} problems, median error {np.median(abs(log_us - self.log_us[chosen])):.1%}, "
            f"rank correlation {rank.mean():.3f}; over the best, first pick {np.exp(np.log(first).mean()):.3f} "
            f"(worst {first.max():.2f}), best of 12 {np.exp(np.log(twelve).mean()):.3f} (worst {twelve.max():.2f})"
        )


def fit_costs(trials: Trials, start: Array, chosen: Indices, steps: int) -> Array:
    """Damped Gauss-Newton on the constants' logarithms, pulled weakly towards where they began."""
    pull, step = 1.0, 0.02

    def errors(shift: Array) -> Array:
        raw = trials.analyse(start * np.exp(shift), chosen) - trials.log_us[chosen]
        return np.ravel((raw - trials.levels(raw, chosen)) * np.sqrt(trials.weight[chosen, None]))

    def loss(shift: Array) -> float:
        return float(2 * OUTLIER * np.hypot(errors(shift), OUTLIER).sum() + pull * shift @ shift)

    shift, unit = np.zeros(len(start)), np.eye(len(start))
    for _ in range(steps):
        now = errors(shift)
        slopes = np.array([errors(shift + step * axis) - now for axis in unit]) / step
        weighted = slopes * (OUTLIER / np.hypot(now, OUTLIER))
        curvature, gradient = weighted @ slopes.T + pull * unit, weighted @ now + pull * shift
        moves = [np.linalg.solve(curvature + damping * unit, gradient) for damping in (0.01, 0.3, 10)]
        shift = min([shift] + [shift - length * move for move in moves for length in (1, 2)], key=loss)
    return np.array([float(f"{value:.3g}") for value in start * np.exp(shift)])


def activations(layers: list[Array], inputs: Array) -> list[Array]:
    """Each layer's input, then the output. A layer's last row is its bias."""
    values = [inputs]
    for layer in layers:
        out = values[-1] @ layer[:-1] + layer[-1]
        values.append(out if layer is layers[-1] else np.maximum(out, 0))
    return values


def fit_network(trials: Trials, features: Array, wanted: Array, chosen: Indices, epochs: int) -> list[Array]:
    """AdamW on standardised features; the standardisation is then folded into the first layer."""
    batch, decay, jitter, unit = 512, 0.3, 0.15, 0.1
    random = np.random.default_rng(1)
    mean, spread = features.mean(0), np.maximum(features.std(0), 0.15)
    inputs = (features - mean) / spread
    shapes = [(features.shape[1], WIDTH), (WIDTH, WIDTH), (WIDTH, 2)]
    layers = [(random.normal(size=(rows + 1, cols)) / np.sqrt(2 * rows)).astype(np.float32) for rows, cols in shapes]
    moments, squares = [0 * layer for layer in layers], [0 * layer + 1e-3 for layer in layers]
    noise = jitter * random.standard_normal((64 * batch, inputs.shape[1]), np.float32)
    weight = trials.weight[chosen, None].astype(np.float32)
    for epoch in range(epochs):
        rate = 0.012 * (1 - epoch / epochs)
        level = trials.levels(unit * activations(layers, inputs)[-1] - wanted, chosen) if epoch else 0
        target = ((wanted + level) / unit).astype(np.float32)
        for rows in np.array_split(random.permutation(len(inputs)), len(inputs) // batch + 1):
            values = activations(layers, inputs[rows] + noise[random.integers(63 * batch) :][: len(rows)])
            slope = np.clip(values[-1] - target[rows], -OUTLIER / unit, OUTLIER / unit) * weight[rows] / batch
            for i in reversed(range(len(layers))):
                gradient = np.vstack([values[i].T @ slope, slope.sum(0)])
                if i:
                    slope = (slope @ layers[i][:-1].T) * (values[i] > 0)
                moments[i] += 0.1 * (gradient - moments[i])
                squares[i] += 0.01 * (gradient**2 - squares[i])
                layers[i] -= rate * (moments[i] / np.sqrt(squares[i] + 1e-12) + decay * layers[i])
    layers[0][:-1] /= spread[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    layers[-1] *= unit
    return layers


def initializer(array: Array) -> str:
    if array.ndim > 1:
        return "{" + ",\n ".join(map(initializer, array)) + "}"
    return "{" + ", ".join(f"{value:.5f}F" for value in array) + "}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path, help="FILE.trials, or the same compressed as .xz")
    parser.add_argument("--hold-out", action="store_true", help="test on a fifth of the problems; write nothing")
    parser.add_argument("--steps", type=int, default=8, help="of fitting the constants")
    parser.add_argument("--epochs", type=int, default=80, help="of training the network")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trials = Trials(options.logs, Path(scratch))

    everything = np.arange(len(trials.problem))
    held = (trials.problem % 5 == 0) & options.hold_out
    train, test = everything[~held], everything[held] if options.hold_out else everything
    table = (MODEL / "costs.inc").read_text()
    costs = np.array([float(value) for _, value in COST.findall(table)])
    costs = fit_costs(trials, costs, train[:: len(train) // 12000 + 1].copy(), options.steps)
    analysed, features = trials.analyse(costs, everything), trials.features(costs, everything)
    trials.report("analytic", analysed[test], test)

    limits = np.quantile(features[train], [0.001, 0.999], axis=0).astype(np.float32)
    features = features.clip(*limits)
    layers = fit_network(trials, features[train], (trials.log_us - analysed)[train], train, options.epochs)
    trials.report("corrected", analysed[test] + activations(layers, features[test])[-1], test)
    if options.hold_out:
        return
    values = iter(costs)
    (MODEL / "costs.inc").write_text(COST.sub(lambda match: f"COST({match[1]}, {next(values):g})", table))
    arrays = ",\n".join(map(initializer, [*limits, *layers]))
    (MODEL / "network.inc").write_text(f"/* Written by scripts/fit_model.py. */\n{arrays}\n")


if __name__ == "__main__":
    main()
