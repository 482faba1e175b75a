"""The settings of each `quality`, which follow the noise level. Fitted on the tuning images."""

from dataclasses import dataclass, fields, replace

from dldenoise.denoising.ksvd import KsvdSettings
from dldenoise.denoising.settings import Settings


@dataclass(frozen=True)
class Method:
    """Everything that decides how a part of an image is denoised."""

    ksvd: KsvdSettings
    patch_step: int  #: between the patches that K-SVD averages
    rounds: tuple = ()

    @property
    def frame_reach(self) -> int:
        """How many frames on each side lend their patches."""
        return 0


def choose_method(settings: Settings, level: float, colours: int, pixels: int) -> Method:
    """Fill in what `settings` leave open, for a noise level and an image's size."""
    size = settings.chosen_patch_size or (8 if colours == 1 else 6)
    preset = KsvdSettings(
        patch_size=size,
        atoms=4 * size**2,
        gain=1.1,
        pursuit=settings.pursuit,
        update=settings.update,
        duc=settings.duc,
        iterations=10,
        train_patches=min(max(pixels // 12, 1000), 20_000),
        incoherence=settings.incoherence,
        seed=settings.seed,
        noisy_weight=30 / level,
    )
    chosen = {item.name: getattr(settings, item.name, None) for item in fields(preset)}
    return Method(replace(preset, **{k: v for k, v in chosen.items() if v is not None}), 1)
