"""Fit the curves of dldenoise/denoising/schedules.toml on the tuning images, and rewrite them.

    python -m benchmarks.tuning grey-balanced [--steps 4]

Each crop gets its own noise level. The mean PSNR is raised by damped Gauss-Newton steps, with the
derivatives taken by differences while the groups are held as they are.
"""

import argparse
import copy
import itertools
import json
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from PIL import Image

from benchmarks.common import data_path
from benchmarks.sequences import moving_scene
from dldenoise.denoising import refinement, schedules
from dldenoise.denoising.ksvd import denoise_patches
from dldenoise.denoising.planning import make_plan
from dldenoise.kernels.threads import use_threads
from dldenoise.settings import Settings

SIGMAS = (25, 50, 12, 25, 35, 6, 18, 75)
# The true noise over the stated one. Settings fitted to exact levels let too much of any excess by.
MISREADINGS = (1, 1.05, 0.96, 1, 1.02)
# A change of this size in a setting moves the PSNR by a few hundredths of a dB.
SCALES = {
    "ridge": 0.3,
    "ridge_power": 0.08,
    "leak": 0.05,
    "guide_mix": 0.1,
    "mean_mix": 0.35,
    "weight": 0.6,
    "weight_power": 0.35,
    "rank_decay": 0.7,
    "momentum": 0.15,
    "noise_kept": 0.06,
    "feedback": 0.04,
    "wash": 0.25,
}
SLOPE_SCALE = 0.5
MOVES, FIRST_DAMPING, LEAST_DAMPING = 6, 2e-2, 4e-3


class Case(NamedTuple):
    """A crop in the working space."""

    clean: np.ndarray
    noisy: np.ndarray
    guide: np.ndarray
    level: float
    sigma: float


def tuning_pictures(is_colour, count, side, first=0):
    """Crops at several scales: real photos and microscope frames are smoother than test sets."""
    greys, colours = (sorted(data_path(name).iterdir()) for name in ("tune-grey", "tune-colour"))
    rng = np.random.default_rng(first)
    for index in range(first, first + count):
        if is_colour or index % 2:
            picture = Image.open(colours[(index if is_colour else index // 2) % len(colours)])
            zoom = (0.5, 1, 0.5, 1, 0.35, 1, 2.5)[index % 7]
            picture = picture.resize([round(zoom * size) for size in picture.size], Image.LANCZOS)
        else:
            picture = Image.open(greys[index * 7 // 2 % len(greys)])
        pixels = np.atleast_3d(np.asarray(picture.convert("RGB" if is_colour else "L"), float))
        if is_colour and index % 3 == 2:
            grey = pixels.mean(axis=-1, keepdims=True)
            pixels = np.clip(grey + 2.2 * (pixels - grey), 0, 255)
        top, left = (rng.integers(max(size - side, 0) + 1) for size in pixels.shape[:2])
        yield pixels[top : top + side, left : left + side]


def make_cases(name, count, first=0):
    is_stack, rng = "stack" in name, np.random.default_rng(first)
    pictures = tuning_pictures("colour" in name, count, 160 if is_stack else 112, first)
    for index, picture in enumerate(pictures):
        sigma = SIGMAS[(index + index // len(SIGMAS)) % len(SIGMAS)]
        speed = (1.5, 0, 0.7, 3, 1.5, 14)[index % 6]
        clean = moving_scene(picture, 9, 56, speed) if is_stack else picture[None]
        noisy = clean + rng.normal(0, sigma * MISREADINGS[index % len(MISREADINGS)], clean.shape)
        settings = Settings(sigma=sigma, quality=name.rpartition("-")[2])
        part = make_plan(noisy, "TYXS", settings).parts[0]
        truth, white = (
            np.einsum("kc,tyxc->ktyx", part.space.basis, (frames - clean.mean()) / sigma)
            .astype(np.float32, order="C")
            for frames in (clean, noisy)
        )  # fmt: skip
        method = part.method
        guide = [
            denoise_patches(frame, part.atoms, method.ksvd, method.patch_step)
            for frame in white.swapaxes(0, 1)
        ]
        yield Case(truth, white, np.stack(guide, 1), part.space.level, sigma)


def errors(table, cases):
    """What the refinement gets wrong in each case, in 8-bit counts."""
    plans = [schedules.build_schedule(table, case.level, len(case.noisy)) for case in cases]
    return [
        case.sigma * (refinement.refine(case.noisy, case.guide, schedule) - case.clean).ravel()
        for case, schedule in zip(cases, plans, strict=True)
    ]


def mean_psnr(residuals):
    return float(np.mean([10 * np.log10(255**2 / np.mean(residual**2)) for residual in residuals]))


def knobs(table):
    """Every fitted number, as (its curve, its index there, its scale)."""
    filters = [curves for search in table["searches"] for curves in search["filters"]]
    for curves, name in itertools.product([table, *filters], SCALES):
        # Only the ratios between weights matter.
        if name in curves and not (name == "weight" and curves is filters[0]):
            *knots, _ = curves[name]
            for index, scale in enumerate([1] * len(knots) + [SLOPE_SCALE]):
                yield curves[name], index, scale * SCALES[name]


def moved(table, changes):
    table = copy.deepcopy(table)
    for (curve, index, scale), change in zip(knobs(table), changes, strict=True):
        curve[index] = round(float(curve[index] + scale * change), 3)
    return table


def improve(table, cases):
    """One step: the table and its mean PSNR."""
    groups, match = [], refinement.match_patches

    def record(*arguments):
        groups.append(match(*arguments))
        return groups[-1]

    with mock.patch.object(refinement, "match_patches", record):
        start = errors(table, cases)
    lengths = [np.linalg.norm(residual) for residual in start]

    def joined(residuals):
        return np.concatenate([r / length for r, length in zip(residuals, lengths, strict=True)])

    replay, origin = itertools.cycle(groups), joined(start)
    with mock.patch.object(refinement, "match_patches", lambda *_: next(replay)):
        nudges = 0.2 * np.eye(len(list(knobs(table))))
        slopes = np.stack([joined(errors(moved(table, n), cases)) - origin for n in nudges]) / 0.2
    # The slopes are the costly part, so they serve for several moves.
    curvature, residuals, damping = slopes @ slopes.T, start, FIRST_DAMPING
    for _ in range(MOVES):
        damped = curvature + damping * np.eye(len(curvature))
        candidate = moved(table, -np.linalg.solve(damped, slopes @ joined(residuals)))
        if mean_psnr(trial := errors(candidate, cases)) > mean_psnr(residuals):
            table, residuals, damping = candidate, trial, max(damping / 3, LEAST_DAMPING)
        else:
            damping *= 4
    return table, mean_psnr(residuals)


def as_toml(name, table, brackets=1):
    lines = ["[" * brackets + name + "]" * brackets]
    nested = [key for key in table if key in ("searches", "filters")]
    lines += [f"{key} = {json.dumps(value)}" for key, value in table.items() if key not in nested]
    lines += [as_toml(f"{name}.{key}", entry, 2) for key in nested for entry in table[key]]
    return "\n".join(lines)


def save(name, table):
    path = Path(schedules.__file__).with_suffix(".toml")
    heading = path.read_text("utf-8").partition("\n\n[")[0]
    schedules.read_tables.cache_clear()
    tables = schedules.read_tables() | {name: table}
    sections = [heading, *itertools.starmap(as_toml, sorted(tables.items()))]
    path.write_text("\n\n".join(sections) + "\n", "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=schedules.read_tables())
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--crops", type=int, default=24)
    options = parser.parse_args()
    table = schedules.read_tables()[options.table]
    with use_threads(1):
        for step in range(options.steps):
            # Fresh crops at each step keep the settings from fitting any one set.
            cases = list(make_cases(options.table, options.crops, step * options.crops))
            before = mean_psnr(errors(table, cases))
            table, after = improve(table, cases)
            print(f"{options.table}: {before:.3f} dB to {after:.3f} dB", flush=True)
            save(options.table, table)


if __name__ == "__main__":
    main()
