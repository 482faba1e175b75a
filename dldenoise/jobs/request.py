"""What `dldenoise run` was asked to do. Light to import, and picklable for a cluster."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from dldenoise.errors import OptionError
from dldenoise.plots.saving import check_figure_name
from dldenoise.settings import Settings

DTYPES = ("same", "uint16", "float32")


@dataclass(frozen=True)
class Request:
    """The choices that every file of a run shares."""

    settings: Settings = field(default_factory=Settings)
    mask: Path | None = None
    axes: str | None = None
    dtype: str = "same"
    add_noise: bool = False
    peak: float | None = None
    #: The most bytes that a process may use.
    memory: int | None = None
    figure: Path | None = None
    save_dictionary: Path | None = None

    def __post_init__(self) -> None:
        check_peak(self.peak)
        check_axes(self.axes)
        if self.add_noise and self.settings.sigma is None:
            raise OptionError("--add-noise needs --sigma, to know how much to add")
        if self.figure:
            check_figure_name(self.figure)

    @property
    def chosen_dtype(self) -> str | None:
        return None if self.dtype == "same" else self.dtype


@dataclass(frozen=True)
class Job:
    """One input and the files that go with it."""

    input: Path
    output: Path | None = None
    reference: Path | None = None
    #: Why it cannot be run, where that is known before it is opened.
    problem: str | None = None
    skipped: bool = False

    @property
    def is_due(self) -> bool:
        return not (self.problem or self.skipped)


def check_peak(peak: float | None) -> None:
    if peak is not None and not 0 < peak < math.inf:
        raise OptionError(f"peak must be a finite number above 0, not {peak}")


def check_axes(axes: str | None) -> None:
    if axes is None:
        return
    if not (axes.isascii() and axes.isalpha() and len(set(axes)) == len(axes)):
        raise OptionError(f"axes must be different letters, such as ZYX or TCYX, not {axes!r}")
    if not {"Y", "X"} <= set(axes):
        raise OptionError(f"axes must include Y and X, as in ZYX or TCYX, not {axes!r}")
