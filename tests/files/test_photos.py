"""PNG, JPEG, WebP, GIF, BMP and Netpbm, checked with Pillow or byte by byte."""

import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageSequence, PngImagePlugin

from benchmarks.common import SAMPLES, psnr
from benchmarks.inputs import write_image
from dldenoise.errors import InputError
from dldenoise.files.reading import read_picture

XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">rating 5</x:xmpmeta>'


def frames_of(path, mode=None):
    with Image.open(path) as image:
        return np.array([frame.convert(mode) for frame in ImageSequence.Iterator(image)])


@pytest.mark.parametrize("samples", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_png_keeps_depth_and_alpha(tmp_path, noise, rewrite, samples, dtype):
    pixels = noise(9, 11, samples, dtype=dtype)
    expected = pixels // 2
    if samples in (2, 4):
        pixels[:3, :, -1] = 0
        expected[:3], expected[..., -1] = pixels[:3], pixels[..., -1]
        expected[pixels[..., -1] == 0] = pixels[pixels[..., -1] == 0]
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    result = imagecodecs.png_decode(rewrite(tmp_path / "a.png").read_bytes())
    np.testing.assert_array_equal(np.atleast_3d(result), expected, strict=True)


def test_transparent_pixels_are_hidden_from_the_denoiser(tmp_path, noise):
    pixels = noise(6, 7, 4) | 1
    pixels[2, :, 3] = 0
    Image.fromarray(pixels).save(tmp_path / "a.png")
    (series,) = read_picture(tmp_path / "a.png").series
    np.testing.assert_array_equal(series.pixels, pixels[..., :3])
    np.testing.assert_array_equal(series.hidden, (pixels[..., 3:] == 0).repeat(3, 2))


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
def test_a_palette_becomes_rgb_and_the_notes_say_so(tmp_path, astronaut, rewrite, name):
    image = Image.fromarray(astronaut[:30, :40]).quantize(50)
    image.save(tmp_path / name)
    assert "palette" in read_picture(tmp_path / name).notes[0]
    np.testing.assert_array_equal(
        frames_of(rewrite(tmp_path / name))[0], np.array(image.convert("RGB")) // 2
    )


def test_palette_transparency_becomes_alpha(tmp_path, astronaut, rewrite):
    image = Image.fromarray(astronaut[:30, :40]).quantize(5)
    image.save(tmp_path / "a.png", transparency=2)
    alpha = frames_of(rewrite(tmp_path / "a.png"))[0, ..., 3]
    np.testing.assert_array_equal(alpha == 0, np.array(image) == 2)


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.pbm", "a.tif"])
def test_one_bit_is_copied(tmp_path, noise, rewrite, name):
    pixels = noise(9, 13) > 127
    Image.fromarray(pixels).save(tmp_path / name)
    assert read_picture(tmp_path / name).notes == ["1-bit pixels are copied, not denoised"]
    np.testing.assert_array_equal(frames_of(rewrite(tmp_path / name))[0], pixels, strict=False)
    for other in ("b.png", "b.pbm", "b.tif", "b.pgm"):
        np.testing.assert_array_equal(
            frames_of(rewrite(tmp_path / name, other), "L")[0], pixels * 255
        )


@pytest.mark.parametrize("output", ["b.png", "b.jpg", "b.webp", "b.tif"])
@pytest.mark.parametrize("source", ["a.png", "a.jpg", "a.webp", "a.tif"])
def test_photo_metadata_is_kept(tmp_path, astronaut, rewrite, icc, exif, source, output):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    if source == "a.tif":
        exif[700] = XMP
    options = {"icc_profile": icc, "exif": exif.tobytes(), "xmp": XMP, "pnginfo": text}
    Image.fromarray(astronaut[:24, :40]).save(tmp_path / source, dpi=(300, 150), **options)
    result = rewrite(tmp_path / source, output)
    assert read_picture(result).series[0].shape == (24, 40, 3)
    with Image.open(result) as image:
        found = image.getexif()
        assert (image.info["icc_profile"], image.info["xmp"]) == (icc, XMP)
        assert (found[271], found[274]) == ("Maker", 6)
        assert found.get_ifd(0x8769) == exif[0x8769]
        assert found.get_ifd(0x8825) == exif[0x8825]
        if "webp" not in source + output:
            assert image.info["dpi"] == pytest.approx((300, 150), abs=0.02)


def test_png_text_is_kept(tmp_path, noise, rewrite):
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "細胞 <1>")
    Image.fromarray(noise(5, 5)).save(tmp_path / "a.png", pnginfo=text)
    with Image.open(rewrite(tmp_path / "a.png")) as image:
        assert image.text == {"Title": "細胞 <1>"}


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_is_written_at_high_quality(tmp_path, astronaut, rewrite, mode, progressive):
    image = Image.fromarray(astronaut[:75, 90:201]).convert(mode)
    image.save(tmp_path / "a.jpg", quality=60, progressive=progressive, comment="mine")
    result = rewrite(tmp_path / "a.jpg")
    assert psnr(frames_of(tmp_path / "a.jpg") // 2, frames_of(result)) > 42
    with Image.open(result) as image:
        assert (image.mode, image.info["comment"]) == (mode, b"mine")


def test_a_finer_jpeg_stays_as_fine(tmp_path, astronaut, rewrite):
    Image.fromarray(astronaut[:32, :32]).save(tmp_path / "a.jpg", quality=99)
    with Image.open(tmp_path / "a.jpg") as old, Image.open(rewrite(tmp_path / "a.jpg")) as new:
        assert new.quantization == old.quantization


def test_a_motion_photo_keeps_its_film(tmp_path, noise, rewrite):
    path, film = tmp_path / "a.jpg", b"\0\0\0\x18ftypmp42 \xff\xd9 frames"
    Image.fromarray(noise(16, 16, 3)).save(path)
    path.write_bytes(path.read_bytes() + film)
    assert rewrite(path).read_bytes().endswith(b"\xff\xd9" + film)


def test_a_jpeg_with_a_preview_is_one_picture(tmp_path, noise, rewrite):
    preview = Image.fromarray(noise(8, 8, 3))
    image = Image.fromarray(noise(32, 48, 3))
    image.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[preview])
    assert frames_of(rewrite(tmp_path / "a.jpg")).shape == (1, 32, 48, 3)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_was_cut_and_closed_again_is_refused(tmp_path, astronaut, options):
    path = tmp_path / "a.jpg"
    Image.fromarray(astronaut).save(path, **options)
    assert read_picture(path).series[0].shape == astronaut.shape
    path.write_bytes(path.read_bytes()[:-2000] + b"\xff\xd9")
    with pytest.raises(InputError, match="missing"):
        read_picture(path)


def test_lossless_webp_stays_exact_even_under_alpha(tmp_path, noise, rewrite):
    pixels = noise(12, 10, 4)
    pixels[:4, :, 3] = 0
    Image.fromarray(pixels).save(tmp_path / "a.webp", lossless=True, exact=True)
    np.testing.assert_array_equal(
        frames_of(rewrite(tmp_path / "a.webp", change=np.copy))[0], pixels
    )


def test_lossy_webp_keeps_its_alpha_exact(tmp_path, astronaut, noise, rewrite):
    pixels = np.dstack([astronaut[:40, :40], noise(40, 40)])
    Image.fromarray(pixels).save(tmp_path / "a.webp")
    result = rewrite(tmp_path / "a.webp")
    assert b"VP8 " in result.read_bytes()
    np.testing.assert_array_equal(frames_of(result)[0, ..., 3], pixels[..., 3])


@pytest.mark.parametrize("output", ["b.gif", "b.webp", "b.png"])
@pytest.mark.parametrize("source", ["a.gif", "a.webp", "a.png"])
def test_every_frame_and_its_timing_is_kept(tmp_path, noise, rewrite, source, output):
    first, *rest = (Image.fromarray(frame) for frame in noise(3, 8, 10, 3))
    options = {"duration": [40, 100, 250], "loop": 0, "lossless": True}
    first.save(tmp_path / source, save_all=True, append_images=rest, **options)
    result = rewrite(tmp_path / source, output)
    np.testing.assert_array_equal(
        frames_of(result, "RGB"), frames_of(tmp_path / source, "RGB") // 2
    )
    with Image.open(result) as image:
        shown = [
            (frame.load(), frame.info["duration"])[1] for frame in ImageSequence.Iterator(image)
        ]
        assert (shown, image.info["loop"]) == ([40, 100, 250], 0)
    assert len(frames_of(rewrite(tmp_path / source, output, change=np.zeros_like), "RGB")) == 3


def test_gif_transparency_may_move_between_frames(tmp_path, noise, rewrite):
    frames = noise(2, 8, 10, 4)
    frames[..., 3] = 255
    frames[0, :2, :, 3] = frames[1, 5:, :, 3] = 0
    first, second = map(Image.fromarray, frames)
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second], disposal=2)
    np.testing.assert_array_equal(
        frames_of(rewrite(tmp_path / "a.gif"), "RGBA")[..., 3], frames[..., 3]
    )


def test_gif_comments_and_extensions_are_kept(tmp_path, noise, rewrite):
    path, extension = tmp_path / "a.gif", b"!\xff\x0bICCRGBG1012\x07profile\0"
    Image.fromarray(noise(8, 10)).save(path, comment="mine")
    path.write_bytes(path.read_bytes()[:-1] + extension + b";")
    result = rewrite(path)
    assert extension in result.read_bytes()
    with Image.open(result) as image:
        assert image.info["comment"] == b"mine"
        np.testing.assert_array_equal(image.convert("L"), frames_of(path, "L")[0] // 2)


def test_bmp_keeps_alpha_and_its_profile(tmp_path, noise, rewrite, icc):
    pixels = noise(7, 9, 4) | 1
    Image.fromarray(pixels).save(tmp_path / "a.png", icc_profile=icc, dpi=(200, 200))
    result = rewrite(rewrite(tmp_path / "a.png", "b.bmp", change=np.copy), change=np.copy)
    np.testing.assert_array_equal(frames_of(result)[0], pixels)
    picture = read_picture(result)
    assert (picture.icc, picture.dpi) == (icc, pytest.approx((200, 200), abs=0.02))


def test_netpbm_keeps_counts_comments_and_every_image(tmp_path, noise, rewrite):
    header, frames = b"P6\n# 12 bits\n5 4\n4095\n", noise(2, 4, 5, 3, dtype="uint16") >> 4

    def encode(frames):
        return b"".join(header + frame.astype(">u2").tobytes() for frame in frames)

    (tmp_path / "a.ppm").write_bytes(encode(frames))
    result = rewrite(tmp_path / "a.ppm", change=lambda pixels: pixels * 2)
    assert result.read_bytes() == encode(np.minimum(frames * 2, 4095))


def test_plain_text_netpbm_stays_text(tmp_path, rewrite):
    (tmp_path / "a.pgm").write_text("P2\n3 2\n100\n10 20 30\n40 50 100\n")
    numbers = rewrite(tmp_path / "a.pgm").read_text().split()[3:]
    assert numbers == ["100", "5", "10", "15", "20", "25", "50"]


@pytest.mark.parametrize("name", ["A.PNG", "my photo.jpg", "снимок 細胞.png", "no extension"])
def test_any_name_works_and_the_content_decides(tmp_path, noise, rewrite, name):
    pixels = noise(6, 8)
    Image.fromarray(pixels).save(tmp_path / name, "PNG")
    np.testing.assert_array_equal(
        imagecodecs.png_decode(rewrite(tmp_path / name).read_bytes()), pixels // 2
    )


def test_naming_the_axes_does_not_change_the_file(tmp_path, noise, rewrite):
    pixels = noise(6, 8, 3)
    write_image(tmp_path / "a.png", pixels)
    assert read_picture(tmp_path / "a.png", "YXC").series[0].axes == "YXC"
    for name in ("b.png", "b.bmp"):
        np.testing.assert_array_equal(
            frames_of(rewrite(tmp_path / "a.png", name, axes="YXC"))[0], pixels // 2
        )


def test_a_png_needs_no_other_format_library(tmp_path):
    script = f"""
import sys
from dldenoise.files.reading import read_picture
from dldenoise.files.writing import open_output
with open_output(read_picture({str(SAMPLES / "brick.png")!r}), {str(tmp_path / "b.png")!r}):
    pass
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "imagecodecs" in loaded
    assert not {"PIL", "tifffile", "netpbmfile", "astropy", "zarr", "scipy"} & {*loaded}
