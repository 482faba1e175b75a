"""Other people's files, where $DLDENOISE_DATA has them."""

import csv

import numpy as np
import pytest
import tifffile
from astropy.io import fits

from dldenoise.errors import InputError
from dldenoise.files.reading import read_picture
from dldenoise.files.tiff_tags import exif_orientation

FOLDERS = ["pngsuite", "exampletiffs", "libtiff", "ome_tiff", "imagej", "exif_orientation"]


def listed(public_data, folder):
    table = public_data("formats/expected.tsv")
    rows = csv.DictReader(table.read_text().splitlines(), delimiter="\t")
    found = {
        table.parent / row["path"]: row for row in rows if row["path"].startswith(f"{folder}/")
    }
    assert found
    return found.items()


def described(path):
    picture = read_picture(path)
    first = picture.series[0]
    sizes = dict(zip(first.axes, first.shape, strict=True))
    is_interleaved = first.axes.endswith("C")
    return {
        "height": sizes["Y"],
        "width": sizes["X"],
        "channels": sizes["C"] if is_interleaved else first.samples,
        "frames": 1 if is_interleaved else sum(series.frames for series in picture.series),
        "dtype": "uint8" if first.is_copied and picture.format == "PNG" else first.dtype.name,
        "has_icc": "yes" if picture.icc else "no",
        "exif_orientation": exif_orientation(picture.exif),
    }


@pytest.mark.parametrize("folder", FOLDERS)
def test_files_open_as_listed_and_come_back_the_same_kind(public_data, rewrite, folder):
    for path, row in listed(public_data, folder):
        if "logluv" in path.name:
            with pytest.raises(InputError, match="LOGLUV pixels are not supported"):
                read_picture(path)
            continue
        if path.stem.startswith("Portrait"):  # as the landscapes, and slow
            assert described(path)["height"] == int(row["height"])
            continue
        row["exif_orientation"] = {"none": "1", "0": "1"}.get(*[row["exif_orientation"]] * 2)
        found = described(path)
        assert {key: str(value) for key, value in found.items()} == {
            key: row[key] for key in found
        }, path
        result = rewrite(path, change=np.copy)
        assert described(result) == found, path
        if "jpg" not in path.name:
            for old, new in zip(
                read_picture(path).series, read_picture(result).series, strict=True
            ):
                np.testing.assert_array_equal(new.stored, old.stored, str(path), strict=True)


def test_broken_files_are_refused(public_data):
    for path, _ in listed(public_data, "pngsuite_broken"):
        with pytest.raises(InputError):
            read_picture(path)


def test_real_stacks(public_data, rewrite):
    for path in public_data("stacks").iterdir():
        with (
            tifffile.TiffFile(path, is_mmstack=False) as old,
            tifffile.TiffFile(rewrite(path), is_mmstack=False) as new,
        ):
            assert (
                new.imagej_metadata.keys() == old.imagej_metadata.keys()
                if old.is_imagej
                else new.is_ome
            )
            for before, after in zip(old.series, new.series, strict=True):
                np.testing.assert_array_equal(after.asarray(), before.asarray() // 2)


@pytest.mark.filterwarnings("ignore")
def test_real_fits_files_come_back_the_same(public_data, rewrite):
    for path in public_data("fits").iterdir():
        difference = fits.FITSDiff(str(path), str(rewrite(path, change=np.copy)))
        assert difference.identical, difference.report()
