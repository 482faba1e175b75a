"""Files larger than memory, and results written by several processes."""

import json
import multiprocessing
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from operator import setitem

import dask.array
import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from benchmarks.inputs import write_image
from dldenoise.errors import InputError, OutputError
from dldenoise.files import reading
from dldenoise.files.lazy import LazyArray, blocks
from dldenoise.files.reading import read_picture
from dldenoise.files.writing import memory_needed, open_output

WRITERS = {
    "tiled.tif": lambda path, pixels: tifffile.imwrite(
        path, pixels, tile=(256, 256), bigtiff=True, compression="zstd"
    ),
    "one-strip.tif": tifffile.imwrite,
    "a.npy": np.save,
    "fortran.npy": lambda path, pixels: np.save(path, pixels.astype(">u2", "F")),
    "a.zarr": lambda path, pixels: zarr.create_array(path, data=pixels, chunks=(300, 500)),
}
READERS = {".tif": tifffile.imread, ".npy": np.load, ".zarr": lambda path: zarr.open(path)[...]}


@pytest.fixture
def streaming(monkeypatch):
    """Even a small file is read a region at a time."""
    monkeypatch.setattr(reading, "SMALL_BYTES", 0)


@given(st.data())
def test_a_lazy_array_is_indexed_as_numpy_is(data):
    pixels = np.arange(120).reshape(4, 5, 6)
    key = data.draw(basic_indices(pixels.shape))
    np.testing.assert_array_equal(
        LazyArray(pixels.shape, pixels.dtype, pixels.__getitem__)[key], pixels[key]
    )


@pytest.mark.parametrize("name", WRITERS)
def test_any_region_can_be_read(tmp_path, noise, streaming, name):
    pixels = noise(400, 600, dtype="uint16")
    WRITERS[name](tmp_path / name, pixels)
    stored = read_picture(tmp_path / name).series[0].stored
    assert isinstance(stored, LazyArray)
    for key in (np.s_[250:310, 255:513], np.s_[-1], np.s_[::7, 599:]):
        np.testing.assert_array_equal(stored[key], pixels[key], strict=True)


@pytest.mark.parametrize("name", ["tiled.tif", "one-strip.tif", "a.npy", "a.zarr"])
def test_memory_does_not_follow_the_file(tmp_path, name):
    source, output = tmp_path / name, tmp_path / f"out-{name}"
    pixels = np.add.outer(np.arange(4000, dtype="f8"), np.arange(4100))
    WRITERS[name](source, pixels)
    tracemalloc.start()
    try:
        picture = read_picture(source)
        with open_output(picture, output) as (sink,):
            for region in blocks(pixels.shape, (1024, 1024), 1):
                sink[region] = picture.series[0].pixels[region] + 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < min(memory_needed(picture, output), 0.75 * pixels.nbytes)
    assert (READERS[output.suffix](output) == pixels + 1).all()


def test_other_processes_may_write_any_regions(tmp_path, noise):
    """A memory map would come back as zeros, and regions that share a chunk would be torn."""
    pixels = noise(400, 600, dtype="uint16")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for name in ("tiled.tif", "a.npy", "a.zarr"):
            source, output = tmp_path / name, tmp_path / f"out-{name}"
            WRITERS[name](source, pixels)
            with open_output(read_picture(source), output, shared=True) as (sink,):
                regions = [*blocks(pixels.shape, (170, 230), 1)] * 2  # as after a retry
                for task in [
                    pool.submit(setitem, sink, part, pixels[part] // 2) for part in regions
                ]:
                    task.result()
            np.testing.assert_array_equal(READERS[output.suffix](output), pixels // 2)


def test_dask_may_store_unaligned_chunks_without_a_lock(tmp_path, noise):
    pixels = noise(400, 600)
    WRITERS["a.zarr"](tmp_path / "a.zarr", pixels)
    with open_output(read_picture(tmp_path / "a.zarr"), tmp_path / "b.zarr", shared=True) as (
        sink,
    ):
        dask.array.store(dask.array.from_array(pixels, (77, 130)) // 2, sink, lock=False)
    np.testing.assert_array_equal(zarr.open(tmp_path / "b.zarr")[...], pixels // 2)


@pytest.mark.parametrize("name", ["b.zarr", "b.tif", "b.npy"])
def test_a_missing_tile_is_an_error_and_not_zeros(tmp_path, noise, name):
    write_image(tmp_path / "a.npy", noise(20, 20))
    picture = read_picture(tmp_path / "a.npy")
    with (
        pytest.raises(OutputError, match="missing"),
        open_output(picture, tmp_path / name, shared=True) as (sink,),
    ):
        sink[:19] = np.ones((19, 20))
    assert [path.name for path in tmp_path.iterdir()] == ["a.npy"]


def test_damage_found_while_streaming_names_the_file(tmp_path, noise, streaming):
    path = tmp_path / "a.zarr"
    WRITERS["a.zarr"](path, noise(400, 600))
    (path / "c/1/1").write_bytes(b"cut")
    stored = read_picture(path).series[0].stored
    with pytest.raises(InputError, match=r"a\.zarr: damaged"):
        stored[350:]


def ome_zarr(path, pixels, version):
    """An image with two levels under unusual names, a label, and a channel's name."""
    group = zarr.create_group(path, zarr_format=2 if version == "0.4" else 3)
    space = [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    datasets = [
        {"path": name, "coordinateTransformations": [{"type": "scale", "scale": [1, size, size]}]}
        for name, size in (("full", 250), ("small/half", 500))
    ]
    multiscale = {"axes": [{"name": "c", "type": "channel"}, *space], "datasets": datasets}
    attributes = {"multiscales": [multiscale], "omero": {"channels": [{"label": "DAPI"}]}}
    group.attrs.update(
        attributes if version == "0.4" else {"ome": {"version": version, **attributes}}
    )
    shards = None if version == "0.4" else (1, 16, 32)
    for name, level in (
        ("full", pixels),
        ("small/half", pixels[:, ::2, ::2]),
        ("labels/a", pixels),
    ):
        options = {"shape": level.shape, "dtype": level.dtype, "chunks": (1, 8, 16)}
        group.create_array(name, shards=shards, **options)[...] = level
    return group


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("dtype", [None, "float32"])
def test_ome_zarr_keeps_its_layout_and_gets_new_levels(tmp_path, noise, rewrite, version, dtype):
    path, pixels = tmp_path / "a.ome.zarr", noise(2, 30, 41, dtype="uint16")
    old = ome_zarr(path, pixels, version)
    zarr.consolidate_metadata(path)
    (series,) = read_picture(path).series
    assert (series.axes, series.spacing) == ("CYX", {"Y": 0.25, "X": 0.25})
    new = zarr.open_consolidated(rewrite(path, dtype=dtype), mode="r")
    assert new.attrs.asdict() == old.attrs.asdict()
    assert (new["full"].chunks, new["full"].shards) == (old["full"].chunks, old["full"].shards)
    np.testing.assert_array_equal(
        new["full"][...], (pixels // 2).astype(dtype or "u2"), strict=True
    )
    padded = np.pad(pixels // 2, [(0, 0), (0, 0), (0, 1)], "edge")
    means = padded.reshape(2, 15, 2, 21, 2).mean(axis=(2, 4))
    np.testing.assert_allclose(new["small/half"][...], means, atol=0.5)
    np.testing.assert_array_equal(new["labels/a"][...], pixels)


def test_every_well_of_a_plate_is_denoised(tmp_path, noise, rewrite):
    path, wells = tmp_path / "plate.zarr", noise(2, 1, 16, 16)
    plate = zarr.create_group(path)
    for column, pixels in enumerate(wells):
        plate.create_group(f"A/{column}")
        ome_zarr(path / f"A/{column}/0", pixels, "0.5")
    new = zarr.open(rewrite(path), mode="r")
    np.testing.assert_array_equal([new[f"A/{column}/0/full"][...] for column in (0, 1)], wells // 2)


def test_axes_pixel_size_and_levels_cross_between_zarr_and_tiff(tmp_path, noise, rewrite):
    pixels = noise(2, 32, 48)
    ome_zarr(tmp_path / "a.zarr", pixels, "0.4")
    between = rewrite(tmp_path / "a.zarr", "b.ome.tif")
    with tifffile.TiffFile(between) as file:
        assert 'PhysicalSizeX="0.25"' in file.ome_metadata
        assert [level.shape for level in file.series[0].levels] == [(2, 32, 48), (2, 16, 24)]
    result = rewrite(between, "c.ome.zarr")
    (multiscale,) = json.loads((result / "zarr.json").read_text())["attributes"]["ome"][
        "multiscales"
    ]
    assert [axis["name"] for axis in multiscale["axes"]] == ["c", "y", "x"]
    assert multiscale["datasets"][1]["coordinateTransformations"][0]["scale"] == [1, 0.5, 0.5]
    np.testing.assert_array_equal(zarr.open(result)["0"][...], pixels // 4)
