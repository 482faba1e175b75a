"""The refinement's rounds for each quality, read from schedules.toml."""

import math
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, TypeVar

from dldenoise.denoising.groups import Shrinkage

#: The noise levels between which the settings were fitted. Past them they stay as they are.
_LOWEST_LEVEL, _MIDDLE_LEVEL, _HIGHEST_LEVEL = 4.0, 25.0, 100.0
MOST_JOINT_COMPONENTS = 4

Fitted = TypeVar("Fitted", "Blend", Shrinkage)


class Blend(NamedTuple):
    """How a round's average becomes the next round's images."""

    match_mix: float  #: this round matches on the estimate, moved this far towards the noisy image
    momentum: float  #: the estimate overshoots the average by this share of its change
    noise_kept: float  #: the share of its difference from the estimate that the noisy image keeps
    feedback: float  #: the share of what it has lost that the noisy image gets back


class Search(NamedTuple):
    """One size of group, and the filters that run on it."""

    patch: tuple[int, int]
    step: tuple[int, int]  #: between the reference patches
    members: int
    side: int  #: of the window
    sparsity: int  #: one pixel in this many is compared
    compared: int  #: how many components are compared
    filters: list[tuple[range, Shrinkage]]  #: each on some of the components


class Round(NamedTuple):
    searches: list[Search]
    blend: Blend


class Schedule(NamedTuple):
    rounds: list[Round]
    frame_reach: int  #: how many frames on each side lend their patches
    wash: float  #: the share of the residual's local mean that is put back at the end


@cache
def read_tables() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("schedules.toml").read_text("utf-8"))


def choose_schedule(quality: str, level: float, colours: int, is_stack: bool) -> Schedule:
    kind = ("grey" if colours == 1 else "colour") + ("-stack" if is_stack else "")
    return build_schedule(read_tables()[f"{kind}-{quality}"], level, colours)


def build_schedule(table: dict[str, Any], level: float, colours: int) -> Schedule:
    """Work out each round's settings from one of the file's tables."""
    octaves = math.log2(min(max(level, _LOWEST_LEVEL), _HIGHEST_LEVEL) / _MIDDLE_LEVEL)
    components = {
        "first": [range(1)],
        "others": [range(index, index + 1) for index in range(1, colours)],
        "joint": [range(min(colours, MOST_JOINT_COMPONENTS))],
    }

    def value(curve: list[float], time: float) -> float:
        *knots, slope = curve
        place = time * (len(knots) - 1)
        before, after = knots[math.floor(place)], knots[math.ceil(place)]
        return before + place % 1 * (after - before) + slope * octaves

    def fitted(kind: type[Fitted], curves: dict[str, Any], time: float) -> Fitted:
        return kind(*(value(curves[name], time) for name in kind._fields))

    def search(entry: dict[str, Any], time: float) -> Search:
        filters = [
            (span, fitted(Shrinkage, curves, time))
            for curves in entry["filters"]
            for span in components[curves["components"]]
        ]
        patch, step, compared = tuple(entry["patch"]), tuple(entry["step"]), entry["compared"]
        sizes = entry["members"], entry["side"], entry["sparsity"], min(compared, colours)
        return Search(patch, step, *sizes, filters)

    rounds = [
        Round([search(entry, time) for entry in table["searches"]], fitted(Blend, table, time))
        for time in (index / (table["rounds"] - 1) for index in range(table["rounds"]))
    ]
    return Schedule(rounds, table["frame_reach"], value(table["wash"], 1))
