import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from benchmarks.inputs import write_image
from dldenoise.errors import OutputError
from dldenoise.files.formats import output_name
from dldenoise.files.reading import read_picture
from dldenoise.files.writing import check_destination

LOSSLESS = ["b.png", "b.ppm", "b.tif", "b.ome.tif", "b.npy", "b.fits", "b.zarr", "b.ome.zarr"]


@pytest.mark.parametrize("name", LOSSLESS)
def test_sixteen_bit_colour_survives_each_format_that_holds_it(tmp_path, noise, rewrite, name):
    pixels = noise(9, 11, 3, dtype="uint16")
    write_image(tmp_path / "a.png", pixels)
    between = rewrite(tmp_path / "a.png", name, change=np.copy)
    result = rewrite(between, "c.tif", axes="SYX" if "ome.zarr" in name else None)
    np.testing.assert_array_equal(tifffile.imread(result), pixels // 2, strict=True)


@pytest.mark.parametrize("axes", ["ZYX", "CYX", "YXC", "TZCYX", "TYXS", "QYX"])
def test_a_new_tiff_states_its_axes(tmp_path, noise, axes):
    pixels = noise(*({"Y": 9, "X": 11}.get(axis, 3) for axis in axes))
    write_image(tmp_path / "a.tif", pixels, axes)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.series[0].axes == axes
        assert (file.pages[0].photometric.name == "RGB") == ("S" in axes)
        np.testing.assert_array_equal(file.asarray(), pixels)
    assert read_picture(tmp_path / "a.tif").series[0].axes == axes


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "name", "reason"),
    [
        ((8, 8), "uint16", {}, "b.jpg", "uint16"),
        ((8, 8), "int8", {}, "b.png", "int8"),
        ((8, 8), "float32", {}, "b.png", "float32"),
        ((5, 8, 8), "uint8", {}, "b.png", "5 pages"),
        ((8, 8, 4), "uint8", {"photometric": "rgb"}, "b.jpg", "alpha"),
        ((8, 8, 4), "uint8", {"photometric": "rgb"}, "b.gif", "partly transparent"),
        ((8, 8, 4), "uint8", {"photometric": "separated"}, "b.png", "CMYK"),
        ((8, 8, 3), "uint8", {}, "b.pgm", "RGB pixels in a .pgm"),
        ((1, 20000), "uint8", {}, "b.webp", "side of over 16383"),
        ((8, 8), "uint8", {}, "b.doc", "extension must be"),
    ],
)
def test_a_loss_is_refused(tmp_path, noise, shape, dtype, options, name, reason):
    tifffile.imwrite(tmp_path / "a.tif", noise(*shape, dtype=dtype), **options)
    with pytest.raises(OutputError, match=reason):
        check_destination(read_picture(tmp_path / "a.tif"), tmp_path / name)


def test_metadata_that_stays_behind_is_named(tmp_path, noise, icc, exif):
    Image.fromarray(noise(8, 8, 3)).save(tmp_path / "a.jpg", icc_profile=icc, exif=exif)
    picture = read_picture(tmp_path / "a.jpg")
    assert check_destination(picture, tmp_path / "b.png") == []
    notes = check_destination(picture, tmp_path / "b.gif")
    assert "requantised" in notes[0]
    assert "not carried over to GIF: ICC profile, EXIF" in notes[1]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_are_turned_only_where_the_tag_cannot_go(
    tmp_path, noise, rewrite, exif, orientation
):
    exif[274] = orientation
    Image.fromarray(noise(6, 9, 3)).save(tmp_path / "a.png", exif=exif)
    with (
        Image.open(tmp_path / "a.png") as image,
        Image.open(rewrite(tmp_path / "a.png", "b.bmp")) as new,
    ):
        np.testing.assert_array_equal(new, np.array(ImageOps.exif_transpose(image)) // 2)


def test_min_is_white_does_not_become_a_negative(tmp_path, noise, rewrite):
    pixels = noise(6, 9)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="miniswhite")
    with Image.open(rewrite(tmp_path / "a.tif", "b.png")) as image:
        np.testing.assert_array_equal(image, 255 - pixels // 2)


def test_float32_keeps_units_and_fractions(tmp_path, noise, rewrite):
    path, pixels = tmp_path / "a.png", noise(6, 9)
    write_image(path, pixels)
    assert output_name(path, "float32") == "a.denoised.tif"
    result = rewrite(path, "b.tif", "float32", change=lambda values: values / 4)
    np.testing.assert_array_equal(tifffile.imread(result), pixels / np.float32(4), strict=True)


def test_a_caption_and_axes_can_both_be_kept(tmp_path, noise, rewrite, exif):
    exif[270] = "a caption"
    first, second = map(Image.fromarray, noise(2, 6, 9))
    first.save(tmp_path / "a.png", save_all=True, append_images=[second], exif=exif)
    with tifffile.TiffFile(rewrite(tmp_path / "a.png", "b.tif")) as file:
        assert (file.series[0].axes, file.pages[0].description1) == ("TYX", "a caption")


def test_a_name_that_says_ome_or_bigtiff_is_true(tmp_path, noise, rewrite):
    pixels, path = noise(2, 3, 10, 12, dtype="uint16"), tmp_path / "a.tif"
    tifffile.imwrite(
        path, pixels, imagej=True, metadata={"axes": "ZCYX", "spacing": 2, "unit": "um"}
    )
    for name in ("b.ome.tif", "b.btf"):
        assert np.array_equal(tifffile.imread(rewrite(path, name)), pixels // 2)
    with (
        tifffile.TiffFile(tmp_path / "b.ome.tif") as ome,
        tifffile.TiffFile(tmp_path / "b.btf") as big,
    ):
        assert ome.series[0].axes == "ZCYX"
        assert 'PhysicalSizeZ="2.0"' in ome.ome_metadata
        assert big.is_bigtiff
