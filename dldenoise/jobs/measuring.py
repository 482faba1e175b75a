"""Measure a file's noise, as `run` would, without denoising it."""

from pathlib import Path
from typing import NamedTuple

from dldenoise.denoising.planning import measure_parts
from dldenoise.errors import InputError
from dldenoise.files.picture import Picture
from dldenoise.jobs.request import Job, Request
from dldenoise.jobs.subjects import open_job
from dldenoise.noise.model import NoiseModel
from dldenoise.noise.profile import Profile, measure_profile

MOST_PROFILES = 6


class FileNoise(NamedTuple):
    picture: Picture
    #: One for each channel, and for each page that has nothing in common with the others.
    models: list[NoiseModel]
    #: Of the first few models, if a figure is asked for.
    profiles: list[Profile]


def measure_file(path: Path, request: Request) -> FileNoise:
    opened = open_job(Job(path), request)
    if not opened.subjects:
        raise InputError(f"{path}: a 1-bit picture has no noise to measure")
    found = FileNoise(opened.picture, [], [])
    for each in opened.subjects.values():
        for part in measure_parts(
            each.pixels, each.axes, request.settings, value_range=each.value_range, **each.gaps
        ):
            found.models.append(part.noise)
            if request.figure and len(found.profiles) < MOST_PROFILES:
                found.profiles.append(measure_profile(part.windows, part.noise))
    return found
