"""Damaged, oversized and unsupported inputs."""

import struct
import sys
import tracemalloc
import zlib

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image

from benchmarks.inputs import write_image
from dldenoise.errors import InputError, MissingExtraError
from dldenoise.files.reading import read_picture
from dldenoise.files.writing import check_destination


def animation(path, frames):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest)


def extensions(path, frames):
    fits.HDUList([fits.PrimaryHDU(), *map(fits.ImageHDU, frames)]).writeto(path)


WRITERS = {
    **dict.fromkeys(
        ("a.png", "a.jpg", "a.webp", "a.bmp", "a.gif", "a.pgm", "a.npy", "a.tif", "a.fits.gz"),
        lambda path, frames: write_image(path, np.vstack(frames)),
    ),
    **dict.fromkeys(("frames.png", "frames.gif", "frames.webp", "frames.tif"), animation),
    "imagej.tif": lambda path, frames: tifffile.imwrite(path, frames, imagej=True),
    "shaped.tif": lambda path, frames: tifffile.imwrite(path, frames, compression="lzw"),
    "tiled.tif": lambda path, frames: tifffile.imwrite(path, frames[0], tile=(16, 16)),
    "a.ome.tif": tifffile.imwrite,
    "a.fits": extensions,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_refused_in_one_line(tmp_path, noise, name, capfd):
    path = tmp_path / name
    WRITERS[name](path, noise(6, 48, 60))
    whole = path.read_bytes()
    assert read_picture(path).series
    for share in (0, 0.003, 0.13, 0.37, 0.5, 0.81, 0.97):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(InputError) as caught:
            read_picture(path)
        assert str(caught.value).startswith(f"{path}: ")
        assert "\n" not in str(caught.value)
    assert capfd.readouterr().err == ""


def test_a_tiff_that_lacks_only_its_last_bytes_is_refused(tmp_path, noise):
    write_image(tmp_path / "a.ome.tif", noise(3, 8, 8), "CYX")  # it ends with a directory
    with tifffile.TiffWriter(tmp_path / "thumbnail.tif") as file:
        file.write(noise(40, 60), metadata=None)
        file.write(noise(7, 5), subfiletype=1, metadata=None)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-6])
        with pytest.raises(InputError, match="damaged"):
            read_picture(path)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_changed_byte_is_noticed_where_there_is_a_checksum(tmp_path, noise, name):
    path = tmp_path / name
    write_image(path, noise(50, 50))
    data = bytearray(path.read_bytes())
    data[1000] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_picture(path)


def declare_huge(path):
    """Make a small file's header claim over 3 gigapixels."""
    side = 60_000
    if path.suffix == ".tif":
        with tifffile.TiffFile(path, mode="r+") as file:
            for name in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                file.pages[0].tags[name].overwrite(side)
        return
    data = bytearray(path.read_bytes())
    if path.suffix == ".png":
        struct.pack_into(">II", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif path.suffix == ".jpg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    elif path.suffix == ".bmp":
        struct.pack_into("<II", data, 18, side, side)
    elif path.suffix == ".gif":
        struct.pack_into("<HH", data, 6, side, side)
    else:
        data = data.replace(b"17 17", b"60000 60000").replace(b"   17", b"60000")
    path.write_bytes(data)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.gif", "a.pgm", "a.tif", "a.fits"])
def test_an_oversized_file_is_refused_before_anything_is_allocated(tmp_path, noise, name):
    write_image(tmp_path / name, noise(17, 17))
    declare_huge(tmp_path / name)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"limit is 1,000 megapixels|truncated"):
            read_picture(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_pillows_own_limit_is_raised_past_200_megapixels(tmp_path):
    Image.new("1", (16400, 12288)).save(tmp_path / "a.bmp")
    assert read_picture(tmp_path / "a.bmp").series[0].shape == (12288, 16400)


@pytest.mark.parametrize(
    ("name", "start", "advice"),
    [
        ("a.heic", b"\0\0\0\x18ftypheic", "convert it to PNG or TIFF"),
        ("a.jpg", b"\0\0\0\x18ftypheic", "convert it to PNG or TIFF"),
        ("a.CR3", b"\0\0\0\x18ftypcrx ", "16-bit TIFF"),
        ("a.NEF", b"MM\0*\0\0\0\x08", "16-bit TIFF"),
        ("a.png", b"some text", "in none of these formats"),
    ],
)
def test_other_formats_get_advice(tmp_path, name, start, advice):
    (tmp_path / name).write_bytes(start + bytes(100))
    with pytest.raises(InputError, match=advice):
        read_picture(tmp_path / name)


def test_a_dng_under_another_name_gets_advice(tmp_path, noise):
    tifffile.imwrite(
        tmp_path / "a.tif", noise(8, 8), extratags=[(50706, "B", 4, (1, 4, 0, 0), True)]
    )
    with pytest.raises(InputError, match="camera raw"):
        read_picture(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("array", "axes", "message"),
    [
        (np.zeros(5), None, "not an image"),
        (np.zeros((0, 5)), None, "no pixels|damaged"),
        (np.zeros((5, 5), complex), None, "complex"),
        (np.array([[None]]), None, "damaged or unsupported"),
        (np.zeros((5, 5, 4)), None, "ambiguous"),
        (np.zeros((5, 5)), "ZYX", "does not fit"),
    ],
)
def test_arrays_that_are_not_pictures(tmp_path, array, axes, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=message):
        read_picture(tmp_path / "a.npy", axes)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_picture(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("name", "library", "extra"), [("fits", "astropy.io", "fits"), ("zarr", "zarr", "big")]
)
def test_a_missing_extra_is_named(tmp_path, noise, monkeypatch, name, library, extra):
    write_image(tmp_path / "a.png", noise(5, 5))
    write_image(tmp_path / f"a.{name}", noise(5, 5))
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"dldenoise.files.{name}")
    with pytest.raises(MissingExtraError, match=f"'{extra}' extra"):
        read_picture(tmp_path / f"a.{name}")
    with pytest.raises(MissingExtraError, match=f"'{extra}' extra"):
        check_destination(read_picture(tmp_path / "a.png"), tmp_path / f"b.{name}")
