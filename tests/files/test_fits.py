import numpy as np
import pytest
import tifffile
from astropy.io import fits

from benchmarks.inputs import write_image
from dldenoise.errors import InputError
from dldenoise.files.reading import read_picture
from dldenoise.files.writing import check_destination


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.fits"


def cards(path, index=0):
    return [card.image for card in fits.getheader(path, index, do_not_scale_image_data=True).cards]


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u4", "f4", "f8"])
@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
def test_type_and_header_are_kept(tmp_path, noise, rewrite, dtype, name):
    path, pixels = tmp_path / name, noise(2, 9, 11, dtype=dtype)
    unit = fits.PrimaryHDU(pixels)
    unit.header["OBJECT"] = ("M 13", "what was observed")
    unit.header["HISTORY"] = "flat-fielded"
    unit.writeto(path)
    np.testing.assert_array_equal(read_picture(path).series[0].pixels, pixels, strict=True)
    result = rewrite(path, change=np.flip)
    np.testing.assert_array_equal(fits.getdata(result), np.flip(pixels))
    assert cards(result) == cards(path)
    assert result.read_bytes()[:2] == path.read_bytes()[:2]


@pytest.fixture
def scaled(path):
    unit = fits.PrimaryHDU(np.array([[-999, 0, 40], [400, -200, 8]], np.int16))
    unit.header.update(BSCALE=0.25, BZERO=100.0, BLANK=-999, OBJECT="M 13")
    unit.writeto(path)
    return path


def test_scaled_integers_are_denoised_in_physical_units(scaled, rewrite):
    (series,) = read_picture(scaled).series
    assert series.pixels[1].tolist() == [200, 50, 102]
    assert series.hidden[0].tolist() == [True, False, False]
    result = rewrite(scaled)
    assert cards(result) == cards(scaled)
    np.testing.assert_array_equal(fits.getdata(result), [[np.nan, 50, 55], [100, 25, 51]])


def test_scaled_integers_as_floats_keep_their_units(scaled, rewrite):
    expected = [[np.nan, 50, 55], [100, 25, 51]]
    result = rewrite(scaled, dtype="float32")
    np.testing.assert_array_equal(fits.getdata(result), expected)
    assert not {"BSCALE", "BZERO", "BLANK"} & {*fits.getheader(result)}
    np.testing.assert_array_equal(tifffile.imread(rewrite(scaled, "b.tif")), expected)


def test_only_science_images_change_and_checksums_hold(path, noise, rewrite):
    science, errors, flags = (
        noise(8, 9, dtype="f4"),
        noise(8, 9, dtype="f4"),
        noise(8, 9, dtype="u2"),
    )
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1.0, 2.0])])
    images = [(science, "SCI"), (errors, "ERR"), (flags, "DQ"), (science.T, "SCI")]
    units = [fits.PrimaryHDU(), *(fits.ImageHDU(data, name=name) for data, name in images), table]
    fits.HDUList(units).writeto(path, checksum=True)
    assert read_picture(path).notes == ["not denoised: ERR, DQ"]
    (note,) = check_destination(read_picture(path), path.with_suffix(".tif"))
    assert "not carried over to TIFF: FITS headers, extension ERR, extension DQ" in note
    with fits.open(rewrite(path)) as result:
        assert [unit.verify_checksum() for unit in result] == [1] * 6
        for unit, expected in zip(
            result[1:5], (science / 2, errors, flags, science.T / 2), strict=True
        ):
            np.testing.assert_array_equal(unit.data, expected)
        assert result[5].data["flux"].tolist() == [1, 2]


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_a_compressed_image_gains_no_new_noise(tmp_path, noise, rewrite, dtype):
    path, pixels = tmp_path / "a.fits.fz", noise(20, 3, dtype=dtype).repeat(200, 1)
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(pixels, name="SKY")]).writeto(path)
    with fits.open(rewrite(path, change=lambda _: pixels[::-1])) as result:
        assert isinstance(result["SKY"], fits.CompImageHDU)
        np.testing.assert_array_equal(result["SKY"].data, pixels[::-1])


def test_a_file_without_its_last_padding_is_whole(path, noise, rewrite):
    pixels = noise(8, 9)
    fits.writeto(path, pixels)
    path.write_bytes(path.read_bytes()[: 2880 + pixels.nbytes])
    np.testing.assert_array_equal(fits.getdata(rewrite(path)), pixels // 2)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="damaged"):
        read_picture(path)


def test_colour_goes_to_planes_and_back(path, noise):
    pixels = noise(8, 9, 3, dtype="u2")
    write_image(path, pixels)
    np.testing.assert_array_equal(fits.getdata(path), np.moveaxis(pixels, 2, 0))
    assert read_picture(path).series[0].axes == "SYX"


def test_a_bayer_mosaic_is_refused_unless_it_is_called_grey(path, noise):
    fits.writeto(path, noise(8, 8), fits.Header({"BAYERPAT": "RGGB"}))
    with pytest.raises(InputError, match="debayer"):
        read_picture(path)
    assert read_picture(path, "YX").series[0].shape == (8, 8)
