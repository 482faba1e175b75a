import numpy as np
import pytest
from PIL import Image, ImageCms

from dldenoise.files.formats import output_name
from dldenoise.files.reading import read_picture
from dldenoise.files.writing import open_output


@pytest.fixture
def rewrite(tmp_path):
    """Take a file through the file layer. In place of denoising, its pixels are halved."""

    def rewrite(source, name=None, dtype=None, *, axes=None, change=halve, shared=False):
        picture, output = read_picture(source, axes), tmp_path / (name or output_name(source))
        with open_output(picture, output, dtype, shared=shared) as sinks:
            for series, sink in zip(picture.series, sinks, strict=True):
                if sink is not None:
                    sink[...] = change(np.asarray(series.pixels))
        return output

    return rewrite


def halve(pixels):
    return pixels / 2 if pixels.dtype.kind == "f" else pixels // 2


@pytest.fixture
def noise(rng):
    """Random pixels over the whole range of a type."""

    def noise(*shape, dtype="uint8"):
        if np.dtype(dtype).kind == "f":
            return rng.normal(0, 100, shape).astype(dtype)
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    return noise


@pytest.fixture(scope="session")
def icc():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def exif():
    """A camera's EXIF, for a picture that is to be turned clockwise."""
    exif = Image.Exif()
    exif.update({271: "Maker", 272: "Model 1", 274: 6})
    exif[0x8769] = {0x8827: 6400, 0x9003: "2020:01:02 03:04:05", 0x927C: b"maker's notes"}
    exif[0x8825] = {1: "N", 2: (52.0, 12.0, 30.0)}
    return exif
