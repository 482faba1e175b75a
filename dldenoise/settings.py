"""What a user may choose about denoising, and the checks of any option.

Light to import, so that `--help` can show it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import TYPE_CHECKING, Literal

from dldenoise.errors import InputError, OptionError

if TYPE_CHECKING:
    import numpy as np

CHOICES = {
    "noise": ("auto", "white", "poisson", "correlated"),
    "quality": ("fast", "balanced", "best"),
    "pursuit": ("coefromp", "omp"),
    "update": ("ksvd", "mod"),
}
#: The Gram matrix of this many atoms takes 1 GiB in float32.
MOST_ATOMS = 16_384
WHOLE_RANGES = {
    "duc": (1, 100),
    "iterations": (0, 10_000),
    "patch_size": (2, 32),
    "atoms": (1, MOST_ATOMS),
    "train_patches": (1, math.inf),
    "seed": (0, math.inf),
}
_MOST_STRENGTH = 100


@dataclass(frozen=True)
class Settings:
    """The options of `denoise` and `dldenoise run`. None leaves the choice to the preset."""

    sigma: float | None = None
    noise: str = "auto"
    strength: float = 1.0
    quality: str = "balanced"
    refine: bool = True
    pursuit: str = "coefromp"
    update: str = "ksvd"
    duc: int = 2
    iterations: int | None = None
    patch_size: int | None = None
    atoms: int | None = None
    gain: float | None = None
    train_patches: int | Literal["all"] | None = None
    incoherence: float = 0.0
    #: The starting atoms, shaped (atoms, colours, patch size, patch size). None is the DCT.
    dictionary: np.ndarray | None = field(default=None, compare=False, repr=False)
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        for name in ("sigma", "strength", "gain", "incoherence"):
            if not self._is_left_open(name):
                check_amount(name, getattr(self, name))
        for name, (least, most) in WHOLE_RANGES.items():
            if not self._is_left_open(name):
                check_whole(name, getattr(self, name), least, most)
        if self.strength > _MOST_STRENGTH:
            raise OptionError(f"strength must be at most {_MOST_STRENGTH}, not {self.strength!r}")
        if self.sigma is not None and self.noise not in ("auto", "white"):
            raise OptionError(
                f"sigma describes white noise, so it cannot go with {self.noise} noise"
            )

    @property
    def chosen_patch_size(self) -> int | None:
        """The patch size that the user asked for, by name or with a dictionary."""
        return self.patch_size if self.dictionary is None else self.dictionary.shape[-1]

    def check_dictionary(self, colours: int) -> None:
        """Refuse a starting dictionary that does not fit the image or the other options."""
        if self.dictionary is None:
            return
        shape = self.dictionary.shape
        if len(shape) != 4 or shape[2] != shape[3] or not math.isfinite(self.dictionary.sum()):
            raise InputError(
                f"a dictionary must be finite and shaped (atoms, colours, size, size), not {shape}"
            )
        if shape[1] != colours:
            raise InputError(
                f"the dictionary is for {shape[1]} colour channel(s), and the image has {colours}"
            )
        for name, size in (("atoms", shape[0]), ("patch_size", shape[2])):
            check_whole(f"the dictionary's {name}", size, *WHOLE_RANGES[name])
            if getattr(self, name) not in (None, size):
                raise OptionError(
                    f"{name} is {getattr(self, name)}, but the dictionary's is {size}"
                )

    def _is_left_open(self, name: str) -> bool:
        value = getattr(self, name)
        takes_all = name == "train_patches" and value == "all"
        return takes_all or (value is None and getattr(Settings, name) is None)


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_amount(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise OptionError(f"{name} must be a finite number, 0 or more, not {value!r}")


def check_whole(name: str, value: object, least: float, most: float = math.inf) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        allowed = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise OptionError(f"{name} must be a whole number {allowed}, not {value!r}")
