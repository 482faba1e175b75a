"""TIFF, written and checked with tifffile, and with libtiff through Pillow."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from benchmarks.common import psnr
from dldenoise.files import tiff_writing
from dldenoise.files.reading import read_picture


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize("byteorder", "<>")
def test_every_type_is_kept(path, noise, rewrite, dtype, byteorder):
    pixels = noise(20, 30, dtype=dtype)
    tifffile.imwrite(path, pixels, byteorder=byteorder, compression="zlib", predictor=True)
    same(tifffile.imread(rewrite(path, change=np.flipud)), pixels[::-1])


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "zstd"])
@pytest.mark.parametrize("tile", [None, (16, 32)])
@pytest.mark.parametrize("is_planar", [False, True])
def test_storage_is_kept(path, noise, rewrite, compression, tile, is_planar):
    pixels = noise(*((3, 40, 50) if is_planar else (40, 50, 3)))
    options = {"compression": compression, "tile": tile, "rowsperstrip": 7, "bigtiff": bool(tile)}
    tifffile.imwrite(path, pixels, photometric="rgb", planarconfig=1 + is_planar, **options)
    result = rewrite(path)
    with tifffile.TiffFile(path) as old, tifffile.TiffFile(result) as new:
        same(new.asarray(), pixels // 2)
        assert new.is_bigtiff == old.is_bigtiff
        for name in ("compression", "tile", "planarconfig", "photometric"):
            assert getattr(new.pages[0], name) == getattr(old.pages[0], name)
    if compression != "zstd":  # which not every Pillow has
        same(np.array(Image.open(result)), np.moveaxis(pixels, 0, 2 * is_planar) // 2)


@pytest.mark.parametrize("tile", [None, (64, 64)])
def test_jpeg_compression_is_kept(path, astronaut, rewrite, tile):
    tifffile.imwrite(path, astronaut[:300], compression="jpeg", tile=tile)
    with Image.open(rewrite(path)) as image:
        assert image.info["compression"] == "jpeg"
        assert psnr(tifffile.imread(path) // 2, np.array(image)) > 42


def test_a_volume_in_one_page(path, noise, rewrite):
    pixels = noise(5, 20, 40)
    tifffile.imwrite(path, pixels, volumetric=True, tile=(2, 16, 16), compression="zlib")
    same(tifffile.imread(rewrite(path)), pixels // 2)


def test_twelve_bits_keep_their_counts_and_depth(path, noise, rewrite):
    pixels = noise(6, 7, dtype="uint16") >> 4
    bits = np.unpackbits(pixels.astype(">u2").view("u1")).reshape(6, 7, 16)[..., 4:]
    packed = np.packbits(bits.reshape(6, -1), axis=1)
    tifffile.imwrite(path, packed, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        tags = file.pages[0].tags
        tags["BitsPerSample"].overwrite(12)
        tags["ImageWidth"].overwrite(7)
    with tifffile.TiffFile(rewrite(path, change=lambda pixels: pixels * 2)) as file:
        assert file.pages[0].bitspersample == 12
        same(file.asarray(), np.minimum(pixels * 2, 4095))


@pytest.mark.parametrize("pages", [3, 4])
def test_a_short_grey_stack_is_not_colour(path, noise, rewrite, pages):
    pixels = noise(pages, 10, 12)
    tifffile.imwrite(path, pixels, photometric="minisblack", metadata=None)
    assert read_picture(path).series[0].axes == "IYX"
    with tifffile.TiffFile(rewrite(path)) as file:
        same(np.array([page.asarray() for page in file.pages]), pixels // 2)


def test_four_planes_that_tifffile_called_rgba_can_be_named(path, noise, rewrite):
    pixels = noise(4, 10, 12)
    tifffile.imwrite(path, pixels, photometric="rgb", planarconfig="separate")
    assert read_picture(path).series[0].alpha == (3,)
    assert "give --axes" in read_picture(path).notes[0]
    same(tifffile.imread(rewrite(path, axes="CYX")), pixels // 2)
    tifffile.imwrite(path, pixels, photometric="rgb", planarconfig=2, metadata={"axes": "ZYX"})
    same(tifffile.imread(rewrite(path)), pixels // 2)


@pytest.mark.parametrize(
    ("samples", "photometric", "axes"),
    [(4, "separated", "YXS"), (1, "miniswhite", "YX"), (5, "minisblack", "YXC")],
)
def test_the_meaning_of_samples_is_kept(path, noise, rewrite, samples, photometric, axes):
    pixels = noise(10, 12, samples).squeeze()
    tifffile.imwrite(path, pixels, photometric=photometric, planarconfig="contig", metadata=None)
    assert read_picture(path).series[0].axes == axes
    with tifffile.TiffFile(rewrite(path)) as file:
        assert file.pages[0].photometric.name.lower() == photometric
        same(file.asarray(), pixels // 2)


def test_lab_chroma_does_not_wrap_round_at_neutral(path, rewrite):
    pixels = np.array([[[90, 255, 1], [90, 1, 254]]], np.uint8)
    tifffile.imwrite(path, pixels, photometric="cielab")
    assert np.array(read_picture(path).series[0].pixels).tolist() == [
        [[90, 127, 129], [90, 129, 126]]
    ]
    same(tifffile.imread(rewrite(path, change=np.copy)), pixels)


def test_premultiplied_colours_are_denoised_straight(path, rewrite):
    pixels = np.array([[[40, 20, 10, 51], [200, 100, 50, 255], [0, 0, 0, 0]]], np.uint8)
    tifffile.imwrite(path, pixels, photometric="rgb", extrasamples=["assocalpha"])
    np.testing.assert_allclose(read_picture(path).series[0].pixels[0, :2], [[200, 100, 50]] * 2)
    assert tifffile.imread(rewrite(path))[0, :2].tolist() == [[20, 10, 5, 51], [100, 50, 25, 255]]
    assert np.array(Image.open(rewrite(path, "b.png")))[0, 0].tolist() == [100, 50, 25, 51]


def test_pages_of_other_sizes_keep_their_order_and_tags(path, noise, rewrite):
    pages = [noise(16, 20), noise(8, 10), noise(9, 9, 3), noise(16, 20)]
    with tifffile.TiffWriter(path) as file:
        for number, page in enumerate(pages):
            private = [(65100, "s", 0, f"private {number}", False)]
            file.write(page, description=f"page {number}", metadata=None, extratags=private)
    with tifffile.TiffFile(rewrite(path)) as file:
        for number, (found, page) in enumerate(zip(file.pages, pages, strict=True)):
            same(found.asarray(), page // 2)
            assert (found.description, found.tags[65100].value) == (
                f"page {number}",
                f"private {number}",
            )


def test_a_page_that_the_description_leaves_out_is_denoised(path, noise, rewrite):
    stack, extra = noise(2, 10, 12), noise(9, 9)
    tifffile.imwrite(path, stack, ome=True)
    tifffile.imwrite(path, extra, append="force", metadata=None)
    with tifffile.TiffFile(rewrite(path)) as file:
        same(file.asarray(), stack // 2)
    with tifffile.TiffFile(rewrite(path), is_ome=False) as file:
        same(file.pages[2].asarray(), extra // 2)


def test_a_slide_keeps_its_label_and_gets_new_levels(path, noise, rewrite):
    pixels, label = noise(64, 96, 3), noise(10, 10, 3)
    options = {"metadata": None, "description": "Aperio Image Library|MPP = 0.25"}
    with tifffile.TiffWriter(path) as file:
        file.write(pixels, tile=(16, 16), **options)
        file.write(pixels[::8, ::8], **options)
        file.write(pixels[::4, ::4], tile=(16, 16), **options)
        file.write(label, subfiletype=1, metadata=None, description="Aperio\nlabel 10x10")
    with tifffile.TiffFile(rewrite(path)) as file:
        means = (pixels // 2).reshape(16, 4, 24, 4, 3).mean(axis=(1, 3))
        np.testing.assert_allclose(file.pages[2].asarray(), means, atol=0.5)
        same(file.pages[3].asarray(), label)


def test_a_thumbnail_is_copied(path, noise, rewrite):
    thumbnail = noise(7, 5, 3)
    with tifffile.TiffWriter(path) as file:
        file.write(noise(40, 60, 3), metadata=None)
        file.write(thumbnail, subfiletype=1, metadata=None, compression="lzw")
    assert len(read_picture(path).series) == 1
    same(tifffile.imread(rewrite(path), key=1), thumbnail)


def test_no_data_pixels_stay_as_they_are(path, noise, rewrite):
    pixels = noise(8, 8, dtype="float32")
    pixels[2] = -9999
    tifffile.imwrite(path, pixels, extratags=[(42113, "s", 0, "-9999", True)])
    same(np.array(read_picture(path).series[0].hidden), pixels == -9999)
    same(tifffile.imread(rewrite(path)), np.where(pixels == -9999, pixels, pixels / 2))


@pytest.mark.parametrize("truncate", [False, True])
@pytest.mark.parametrize("dtype", [None, "float32"])
def test_an_imagej_hyperstack_is_kept(path, noise, rewrite, truncate, dtype):
    pixels = noise(2, 3, 2, 10, 12, dtype="uint16")
    header = {"axes": "TZCYX", "spacing": 0.5, "unit": "um", "finterval": 2, "Info": "60x oil"}
    options = {"imagej": True, "resolution": (4, 4), "truncate": truncate, "byteorder": ">"}
    tifffile.imwrite(path, pixels, metadata=header, **options)
    (series,) = read_picture(path).series
    assert (series.axes, series.spacing) == ("TZCYX", {"X": 0.25, "Y": 0.25, "Z": 0.5, "T": 2})
    result = rewrite(path, dtype=dtype)
    with tifffile.TiffFile(path) as old, tifffile.TiffFile(result) as new:
        assert new.imagej_metadata == old.imagej_metadata
        assert new.pages[0].resolution == (4, 4)
    # ImageJ reads the planes as one unbroken block.
    np.testing.assert_array_equal(tifffile.memmap(result, mode="r"), pixels // 2)


def test_an_imagej_look_up_table_is_not_a_palette(path, noise, rewrite):
    pixels, green = noise(10, 12), np.outer([0, 257, 0], range(256)).astype(np.uint16)
    tifffile.imwrite(path, pixels, imagej=True, colormap=green)
    with tifffile.TiffFile(rewrite(path)) as file:
        same(file.asarray(), pixels // 2)
        same(file.pages[0].colormap, green)
    same(np.array(Image.open(rewrite(path, dtype="float32"))), (pixels // 2).astype("f4"))


def test_a_described_palette_stack_becomes_rgb(path, noise, rewrite):
    pixels, table = noise(2, 10, 12), noise(3, 256)
    tifffile.imwrite(path, pixels, photometric="palette", colormap=table.astype(np.uint16) * 257)
    same(tifffile.imread(rewrite(path)), table.T[pixels] // 2)


@pytest.mark.parametrize("dtype", [None, "float32"])
def test_ome_positions_and_their_metadata_are_kept(tmp_path, noise, rewrite, dtype):
    path, positions = tmp_path / "a.ome.tif", noise(2, 3, 2, 10, 12, dtype="uint16")
    with tifffile.TiffWriter(path) as file:
        for size, pixels in enumerate(positions, 1):
            channels = {"Name": ["DAPI", "α-tubulin"]}
            header = {"PhysicalSizeX": 100.0 * size, "PhysicalSizeXUnit": "nm", "Channel": channels}
            file.write(pixels, photometric="minisblack", metadata={"axes": "ZCYX", **header})
    assert [series.spacing for series in read_picture(path).series] == [{"X": 0.1}, {"X": 0.2}]
    with tifffile.TiffFile(path) as old, tifffile.TiffFile(rewrite(path, dtype=dtype)) as new:
        same(
            np.array([series.asarray() for series in new.series]),
            (positions // 2).astype(dtype or "u2"),
        )
        before, after = (each.ome_metadata.partition("<Image")[2] for each in (old, new))
        assert after == before.replace('"uint16"', '"float"' if dtype else '"uint16"')


def write_ome_set(folder, channels, names):
    """An OME-TIFF in which each channel names the file that holds it."""
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{name}">urn:uuid:{c}</UUID></TiffData>'
        for c, name in enumerate(names)
    )
    for c, name in enumerate(names):
        xml = (
            '<?xml version="1.0" encoding="UTF-8"?>'
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{c}">'
            '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint8" '
            f'SizeX="12" SizeY="10" SizeC="{len(names)}" SizeZ="1" SizeT="1">{planes}'
            "</Pixels></Image></OME>"
        )
        tifffile.imwrite(folder / name, channels[c], description=xml, metadata=None)


def test_an_ome_output_never_leads_back_to_the_noisy_file(tmp_path, noise, rewrite):
    channels = noise(1, 10, 12)
    write_ome_set(tmp_path, channels, ["noisy.ome.tif"])
    result = rewrite(tmp_path / "noisy.ome.tif", "b & <c>.ome.tif")
    assert b"noisy.ome.tif" not in result.read_bytes()
    same(tifffile.imread(result), channels[0] // 2)


def test_a_set_of_ome_files_becomes_a_denoised_set(tmp_path, noise, rewrite):
    channels, names = noise(2, 10, 12), ["red.ome.tif", "green.ome.tif"]
    write_ome_set(tmp_path, channels, names)
    same(read_picture(tmp_path / names[1]).series[0].stored.squeeze(), channels[1])
    for result in [rewrite(tmp_path / name) for name in names]:
        same(tifffile.imread(result), channels // 2)


@pytest.mark.parametrize("subifds", [2, None])
def test_pyramid_levels_are_made_from_the_result(tmp_path, noise, rewrite, subifds):
    path, pixels = tmp_path / "a.tif", noise(64, 96, 3, dtype="float32")
    options = {"tile": (16, 16), "photometric": "rgb"} | ({} if subifds else {"metadata": None})
    with tifffile.TiffWriter(path, ome=bool(subifds)) as file:
        file.write(pixels, subifds=subifds, **options)
        for step in (2, 4):
            file.write(pixels[::step, ::step], subfiletype=1, **options)
    with tifffile.TiffFile(rewrite(path)) as file:
        for step, level in zip((1, 2, 4), file.series[0].levels, strict=True):
            means = pixels.reshape(64 // step, step, 96 // step, step, 3).mean(axis=(1, 3))
            np.testing.assert_allclose(level.asarray(), means / 2, atol=1e-4)


def test_a_result_too_large_for_a_classic_tiff_is_a_bigtiff(path, noise, rewrite, monkeypatch):
    monkeypatch.setattr(tiff_writing, "_CLASSIC_BYTES", 100)
    pixels = noise(2, 10, 12)
    tifffile.imwrite(path, pixels, description="mine")
    with tifffile.TiffFile(rewrite(path)) as file:
        assert (file.is_bigtiff, file.pages[0].description) == (True, "mine")
        same(file.asarray(), pixels // 2)
