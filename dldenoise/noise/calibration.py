"""Turn what a picture's quietest blocks hold into the spectrum of its noise.

The readings are too high where those blocks hold texture, and too low where a camera has smoothed
flat areas or JPEG has emptied them. One small regression gives the correction, and another the odds
that the picture is all texture. `python -m benchmarks.noise_fitting` fits both, on the tuning
images with and without simulated noise.
"""

import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

# As logarithms. However strange the picture, its noise is never put far over what was read.
_CORRECTIONS = (-5.0, 1.0)


class Regression(NamedTuple):
    """A network with one hidden layer. Each layer's last row is its constant term."""

    #: The range of each sign over the fitted pictures. Nothing is extrapolated past it.
    lows: np.ndarray
    highs: np.ndarray
    inner: np.ndarray
    outer: np.ndarray

    def scaled(self, signs: np.ndarray) -> np.ndarray:
        return 4 * np.clip((signs - self.lows) / (self.highs - self.lows), 0, 1) - 2

    def hidden(self, scaled: np.ndarray) -> np.ndarray:
        return np.tanh(scaled @ self.inner[:-1] + self.inner[-1])

    def output(self, hidden: np.ndarray) -> np.ndarray:
        return hidden @ self.outer[:-1] + self.outer[-1]

    def predict(self, signs: np.ndarray) -> np.ndarray:
        return self.output(self.hidden(self.scaled(signs)))


class Calibration(NamedTuple):
    levels: Regression
    texture: Regression


def judge_levels(signs: np.ndarray, components: int) -> tuple[np.ndarray, float]:
    """What to add to each component's logarithmic readings, and the log-odds of texture."""
    levels, texture = _read_calibrations()["grey" if components == 1 else "colour"]
    corrections = levels.predict(signs).clip(*_CORRECTIONS).reshape(components, -1)
    return corrections, float(texture.predict(signs)[0])


@cache
def _read_calibrations() -> dict[str, Calibration]:
    tables = json.loads(files(__package__).joinpath("calibration.json").read_text("utf-8"))
    return {
        kind: Calibration(*(Regression(*map(np.array, arrays)) for arrays in regressions))
        for kind, regressions in tables.items()
    }
