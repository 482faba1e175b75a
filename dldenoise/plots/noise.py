"""The picture of `estimate --figure`: noise against brightness and against frequency."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dldenoise.noise.correlated import CorrelatedNoise
from dldenoise.noise.profile import Profile

Labels = Sequence[tuple[str, str]]  # a name and an ink for each line

_RGB = [("red", "tab:red"), ("green", "tab:green"), ("blue", "tab:blue")]
_OPPONENT = [("brightness", "black"), ("red–blue", "tab:orange"), ("green–magenta", "tab:purple")]


def noise_figure(profiles: Sequence[Profile], title: str) -> Figure:
    """A row of two plots for each profile."""
    figure = Figure(figsize=(11, 0.5 + 3.8 * len(profiles)), layout="constrained")
    figure.suptitle(f"{title}\nLines: the model. Dots: the quietest blocks.", parse_math=False)
    rows = figure.subplots(len(profiles), 2, squeeze=False)
    for number, (profile, (left, right)) in enumerate(zip(profiles, rows, strict=True), 1):
        model, count = profile.model, len(profile.model.sigmas)
        colours = _RGB if count == 3 else [(f"colour {n + 1}", f"C{n}") for n in range(count)]
        is_mixed = isinstance(model, CorrelatedNoise) and model.mixes_colours
        name = model.describe().split(";")[0]
        left.set_title(f"{number}: {name}" if len(profiles) > 1 else name, fontsize=10, wrap=True)
        left.set(xlabel="Brightness", ylabel="Sigma")
        right.set(xlabel="Frequency, in cycles a pixel", ylabel="Sigma of white noise as strong")
        if profile.by_brightness:
            _draw_brightness(left, profile, colours)
            _draw_frequency(right, profile, _OPPONENT if is_mixed else colours)
        for axes in (left, right):
            axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
            axes.grid(alpha=0.3)
            if count > 1 and profile.by_brightness:
                axes.legend()
    return figure


def _draw_brightness(axes: Axes, profile: Profile, labels: Labels) -> None:
    for colour, (means, sigmas) in enumerate(profile.by_brightness):
        if len(means):
            name, ink = labels[colour]
            values = np.linspace(means[0], means[-1], 100)
            expected = profile.model.sigmas_at(np.tile(values[:, None], len(labels)))
            axes.plot(values, expected[:, colour], color=ink, label=name)
            axes.plot(means, sigmas, "o", color=ink)


def _draw_frequency(axes: Axes, profile: Profile, labels: Labels) -> None:
    frequencies = np.linspace(0, 0.55, 111)
    spectra = profile.model.spectrum_at(frequencies)
    for points, spectrum, (name, ink) in zip(profile.by_frequency, spectra, labels, strict=True):
        axes.plot(frequencies, spectrum, color=ink, label=name)
        axes.plot(*points, "o", color=ink)
