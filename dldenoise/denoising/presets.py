"""The settings of each `quality`, which follow the noise level and the image's size."""

import math
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

from dldenoise.denoising.ksvd import KsvdSettings
from dldenoise.denoising.schedules import Schedule, choose_schedule
from dldenoise.kernels.lanes import padded
from dldenoise.kernels.memory import TILE_BYTES
from dldenoise.settings import Settings


class _Effort(NamedTuple):
    """The K-SVD stage of a preset, for a picture of 512×512 or more."""

    grey_patch_size: int
    colour_patch_size: int
    atoms_per_pixel: int  #: of a patch
    iterations: int
    train_patches: int
    patch_step: int


# The refinement gains little from a better guide, so its time is better spent on rounds.
_GUIDES = {
    "fast": _Effort(8, 6, 2, 4, 5000, 2),
    "balanced": _Effort(8, 6, 4, 6, 5000, 2),
    "best": _Effort(8, 6, 4, 10, 10_000, 1),
}
_UNREFINED = {
    "fast": _Effort(8, 6, 2, 4, 5000, 1),
    "balanced": _Effort(9, 8, 4, 15, 12_000, 1),
    "best": _Effort(9, 8, 4, 25, 30_000, 1),
}
_FULL_SIDE, _FEWEST_ITERATIONS, _FEWEST_PATCHES = 512, 2, 1000
#: Below this level a patch takes so many atoms that the guide is made from fewer patches.
_FAINT_LEVEL = 8
#: The pursuits pad float32 atoms to a multiple of this, so fewer would cost as much.
_ATOM_STEP = TILE_BYTES // 4


@dataclass(frozen=True)
class Method:
    """Everything that decides how a part of an image is denoised."""

    ksvd: KsvdSettings
    patch_step: int  #: between the patches that K-SVD averages
    schedule: Schedule | None  #: of the refinement

    @property
    def frame_reach(self) -> int:
        """How many frames on each side lend their patches."""
        return self.schedule.frame_reach if self.schedule else 0


def choose_method(
    settings: Settings, level: float, colours: int, pixels: int, is_stack: bool
) -> Method:
    """Fill in what `settings` leave open."""
    effort = (_GUIDES if settings.refine else _UNREFINED)[settings.quality]
    size = effort.grey_patch_size if colours == 1 else effort.colour_patch_size
    atoms, iterations, step = effort.atoms_per_pixel, effort.iterations, effort.patch_step
    train_patches = effort.train_patches
    if settings.refine and level < _FAINT_LEVEL:
        size, step, train_patches = size - 2, step + 1, train_patches // 3
    elif not settings.refine:
        size += (level > 40) - 2 * (level < 12)
    size = settings.chosen_patch_size or size
    atoms *= size**2
    # Few patches cannot train many atoms, and each iteration has a cost that grows with the atoms.
    side_share = min(math.sqrt(pixels) / _FULL_SIDE, 1)
    share = side_share if settings.refine else min(2 * side_share, 1)
    # Atoms that do not span the patches lose detail, which only a guide in strong noise can afford.
    spanned = size**2 * (1 if settings.refine and level >= _FAINT_LEVEL else colours)
    atoms = max(round(atoms * share / _ATOM_STEP) * _ATOM_STEP, padded(spanned, _ATOM_STEP))
    iterations = max(round(iterations * math.sqrt(share)), _FEWEST_ITERATIONS)
    preset = KsvdSettings(
        patch_size=size,
        atoms=atoms,
        gain=min(1 + 6 / (colours * size**2), 1.5),
        pursuit=settings.pursuit,
        update=settings.update,
        duc=settings.duc,
        iterations=iterations,
        train_patches=max(round(train_patches * side_share**2), _FEWEST_PATCHES),
        incoherence=settings.incoherence,
        seed=settings.seed,
        noisy_weight=20 / max(level, 1) / step**2,
    )
    chosen = {item.name: getattr(settings, item.name, None) for item in fields(preset)}
    return Method(
        replace(preset, **{name: value for name, value in chosen.items() if value is not None}),
        min(step, size // 2),
        choose_schedule(settings.quality, level, colours, is_stack) if settings.refine else None,
    )
