"""Fit dldenoise/noise/calibration.json on `benchmarks.noise_cases`. It takes some minutes."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft

from benchmarks.common import ROOT
from benchmarks.noise_cases import busy_cases, cases
from dldenoise.noise.blocks import cut_blocks
from dldenoise.noise.calibration import Calibration, Regression
from dldenoise.noise.clipping import find_bounds
from dldenoise.noise.estimation import LEAST_BLOCKS, OPPONENT
from dldenoise.noise.spectra import LEVEL_EDGES, LEVEL_FREQUENCIES, LEVEL_SHARES, read_spectra

SEEDS, BUSY_SEEDS = 600, 900
# Removing noise of the first sigma, in 8-bit counts, from a clean picture cannot be seen.
_HARMLESS, _HARMFUL = 1.5, 4.0


class Case(NamedTuple):
    signs: np.ndarray
    #: For each component and band, as logarithms: the strength read, and its right correction.
    read: np.ndarray
    truth: np.ndarray
    is_clean: bool


def study(noisy: np.ndarray, clean: np.ndarray) -> Case | None:
    blocks = cut_blocks([noisy], find_bounds([noisy], None))
    if blocks.usable.any(axis=0).sum() < LEAST_BLOCKS:
        return None
    basis = OPPONENT if noisy.shape[-1] == 3 else np.eye(1)
    reading = read_spectra([noisy], blocks, basis)
    strengths = reading.curve.at(clean / blocks.unit)
    noise = _noise_powers((noisy - clean) / strengths @ basis.T, clean / strengths @ basis.T)
    read = np.log(blocks.unit) + reading.levels
    truth = np.log(noise) / 2 - read
    return Case(reading.signs, read.ravel(), truth.ravel(), np.array_equal(noisy, clean))


def _noise_powers(error: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """By component and band. Detail that JPEG has removed is error, but is not noise to remove."""
    error, clean = (fft.dctn(each, axes=(0, 1), norm="ortho") for each in (error, clean))
    radii = np.hypot.outer(*(np.arange(side) / side / 2 for side in error.shape[:2]))
    bands = np.where(radii > 0.008, np.digitize(radii, LEVEL_EDGES), -1)
    powers, lost = (
        np.array([each[bands == band].mean(axis=0) for band in range(len(LEVEL_SHARES))]).T
        for each in (error**2, -error * clean)
    )
    return powers - np.clip(lost * (LEVEL_FREQUENCIES > 0.15), 0, 0.7 * powers) + 1e-6


def fit(
    signs: np.ndarray,
    outputs: int,
    slopes_at: Callable[[np.ndarray, np.ndarray], np.ndarray],
    units: int,
    decay: float,
    steps: int = 8000,
) -> Regression:
    """Adam with weight decay. `slopes_at(outputs, cases)` gives the gradient of the loss."""
    random, count = np.random.default_rng(0), signs.shape[1]
    layers = random.normal(0, count**-0.5, (count + 1, units)), np.zeros((units + 1, outputs))
    model = Regression(*np.quantile(signs, [0.005, 0.995], axis=0), *layers)
    scaled = model.scaled(signs)
    moments = [np.zeros((2, *layer.shape)) for layer in layers]
    for step in range(steps):
        chosen = random.integers(len(scaled), size=64)
        # The tuning images are few, and real cameras differ from the simulated ones.
        inputs = random.normal(scaled[chosen], 0.08)
        hidden = model.hidden(inputs)
        slopes = slopes_at(model.output(hidden), chosen)
        back = slopes @ model.outer[:-1].T * (1 - hidden**2)
        rate = 0.006 * min(step / 300, 1 - step / steps)
        for layer, (mean, power), before, after in zip(
            layers, moments, (inputs, hidden), (back, slopes), strict=True
        ):
            gradient = np.vstack([before.T @ after, after.sum(axis=0)])
            mean += 0.1 * (gradient - mean)
            power += 0.01 * (gradient**2 - power)
            layer -= rate * mean / np.sqrt(power + 1e-12)
            layer[:-1] *= 1 - rate * decay
    return model


def calibrate(data: Case) -> Calibration:
    """Fit the median correction on the noisy cases. Then fit the odds that it would do harm."""
    truth = data.truth[~data.is_clean]
    levels = fit(
        data.signs[~data.is_clean],
        truth.shape[1],
        lambda corrections, chosen: np.tanh(8 * (corrections - truth[chosen])),
        units=48,
        decay=0.1,
    )
    told = sigmas(data.read + levels.predict(data.signs))
    is_texture = sigmas(data.read + data.truth) < told / 3
    weights = np.where(is_texture, np.interp(told, [_HARMLESS, _HARMFUL], [0, 1]), 1)
    # Few noisy photos are grey, so there a clean picture gets the benefit of the doubt.
    caution = 2.5 if truth.shape[1] == len(LEVEL_SHARES) else 1
    weights[is_texture] *= caution * weights[~is_texture].sum() / weights[is_texture].sum()

    def slopes_at(odds: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return weights[chosen, None] * (1 / (1 + np.exp(-odds)) - is_texture[chosen, None])

    return Calibration(levels, fit(data.signs, 1, slopes_at, units=16, decay=0.3))


def sigmas(levels: np.ndarray) -> np.ndarray:
    """Each case's standard deviation, from its logarithmic strengths by component and band."""
    powers = np.exp(2 * levels).reshape(len(levels), -1, len(LEVEL_SHARES))
    return np.sqrt(np.mean(powers @ LEVEL_SHARES, axis=1))


def gather(studied: list[Case | None], components: int) -> Case:
    size = components * len(LEVEL_FREQUENCIES)
    alike = (case for case in studied if case and len(case.truth) == size)
    return Case(*map(np.array, zip(*alike, strict=True)))


def save(studied: list[Case | None]) -> None:
    tables = {
        kind: [
            [array.round(3).tolist() for array in regression]
            for regression in calibrate(gather(studied, components))
        ]
        for kind, components in (("grey", 1), ("colour", 3))
    }
    text = json.dumps(tables, separators=(",", ":")).replace("],", "],\n")
    (ROOT / "dldenoise/noise/calibration.json").write_text(text + "\n")


if __name__ == "__main__":
    makers = ((cases, SEEDS), (busy_cases, BUSY_SEEDS))
    save([study(*pair) for make, seeds in makers for seed in range(seeds) for pair in make(seed)])
