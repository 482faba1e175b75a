"""Zarr arrays and OME-Zarr images, streamed both ways. All else in the folder is copied."""

import json
import math
import os
import shutil
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dldenoise.errors import InputError, MissingExtraError
from dldenoise.files.converting import Target
from dldenoise.files.formats import is_zarr
from dldenoise.files.lazy import LazyArray, Shape, Sliceable, blocks
from dldenoise.files.ome import in_standard_units
from dldenoise.files.picture import Picture, Series, check_size, series_of_array
from dldenoise.files.staging import build_levels

try:
    import zarr
except ImportError as error:
    raise MissingExtraError("Zarr", "big") from error

_AXES = {"time": "T", "channel": "C", "channels": "C", "band": "C", "rgb": "S"}
_OME_TYPES = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}
_CHUNK_SIDE = 512
_CHUNKS_IN_FLIGHT = 4

# Its remarks on the specification are about the input's layout, which is only being copied.
warnings.filterwarnings("ignore", category=UserWarning, module=r"zarr\.")


def read(path: Path, axes: str | None) -> Picture:
    root = zarr.open(path, mode="r")
    images = list(_multiscales(path, Path()))
    series = [_image(path, group, multiscale) for group, multiscale in images]
    if not images:
        arrays = (
            [Path()]
            if isinstance(root, zarr.Array)
            else [Path(name) for name, array in root.arrays() if array.ndim > 1]
        )
        if len(arrays) != 1:
            raise InputError(f"it holds {len(arrays)} arrays of pixels: name the folder of one")
        array = zarr.open_array(path / arrays[0], mode="r")
        names = getattr(array.metadata, "dimension_names", None)
        stated = _letters(names or array.attrs.get("_ARRAY_DIMENSIONS"))
        series = [replace(_series(array, axes or stated), native=arrays)]
    own = ["Zarr attributes"] * bool(root.attrs)
    return Picture(path, "Zarr", series, is_ome=bool(images), own_metadata=own, native=True)


def _multiscales(root: Path, inside: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Every OME image, as in a plate's wells. The labels inside an image are not pictures."""
    node = zarr.open(root / inside, mode="r")
    if isinstance(node, zarr.Array):
        return
    attributes: Any = node.attrs.get("ome", node.attrs)
    if "multiscales" in attributes:
        yield from ((inside, multiscale) for multiscale in attributes["multiscales"])
        return
    for child in sorted(filter(is_zarr, (root / inside).iterdir())):
        if child.name != "labels":
            yield from _multiscales(root, inside / child.name)


def _letters(names: Any) -> str | None:
    letters = "".join(
        name.upper() if len(name) == 1 else _AXES.get(name.lower(), "Q")
        for name in map(str, names or ())
    )
    return letters if letters.count("Y") == letters.count("X") == 1 else None


def _image(root: Path, group: Path, multiscale: dict[str, Any]) -> Series:
    paths = [group / dataset["path"] for dataset in multiscale["datasets"]]
    if any(path.is_absolute() or ".." in path.parts for path in paths):
        raise InputError("its levels lie outside its folder")
    full, *reduced = (zarr.open_array(root / path, mode="r") for path in paths)
    # Before version 0.4 axes were bare names, and before 0.3 they were always these.
    stated = [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]
    letters = _letters(a["type"] if a.get("type") in _AXES else a["name"] for a in stated)
    series = _series(full, letters)
    scales = [
        step["scale"]
        for owner in (multiscale["datasets"][0], multiscale)
        for step in owner.get("coordinateTransformations", ())
        if "scale" in step
    ]
    sizes = zip(series.axes, np.prod(scales, axis=0) if scales else (), stated, strict=False)
    spacing = in_standard_units({axis: (size, entry.get("unit")) for axis, size, entry in sizes})
    return replace(series, spacing=spacing, levels=tuple(a.shape for a in reduced), native=paths)


def _series(array: Any, axes: str | None) -> Series:
    dtype = array.dtype.newbyteorder("=")
    check_size(math.prod(array.chunks), dtype.itemsize)
    stored = LazyArray(array.shape, dtype, lambda region: np.asarray(array[region], dtype))
    unit_bytes = math.prod(array.shards or array.chunks) * dtype.itemsize
    return series_of_array(stored, axes, working_bytes=_CHUNKS_IN_FLIGHT * unit_bytes)


def write(path: Path, picture: Picture, target: Target) -> None:
    if picture.native:
        _write_like(picture, path)
    else:
        _write_new(picture.series[0], path, target)


def _write_like(picture: Picture, path: Path) -> None:
    source = picture.path.absolute()
    replaced = {source / each for series in picture.series for each in series.native}
    # Not copytree, which would also copy a read-only input's permissions.
    for folder, children, names in os.walk(source, followlinks=True):
        if Path(folder) in replaced or Path(folder) == path.parent:
            children.clear()
            continue
        copy = path / Path(folder).relative_to(source)
        copy.mkdir()
        for name in names:
            shutil.copyfile(Path(folder, name), copy / name)
    for series in picture.series:
        levels = build_levels(series.stored, series.levels, path.parent)
        for inside, level in zip(series.native, levels, strict=True):
            _fill(
                _array_like(zarr.open_array(source / inside, mode="r"), path / inside, level), level
            )
    if _is_consolidated(path):
        zarr.consolidate_metadata(path)


def _is_consolidated(path: Path) -> bool:
    described = path / "zarr.json"
    is_new = described.exists() and json.loads(described.read_bytes()).get("consolidated_metadata")
    return is_new or (path / ".zmetadata").exists()


def _array_like(old: Any, path: Path, pixels: Sliceable) -> Any:
    """Filters are left out, since they may round values or suit only the old type."""
    metadata = old.metadata
    if metadata.zarr_format == 2:
        keys = {"name": "v2", "separator": metadata.dimension_separator}
        options = {"chunk_key_encoding": keys, "order": metadata.order}
    else:
        options = {"chunk_key_encoding": metadata.chunk_key_encoding, "shards": old.shards}
        options["dimension_names"] = metadata.dimension_names
    is_same = pixels.dtype == old.dtype.newbyteorder("=")
    return zarr.create_array(
        path,
        shape=old.shape,
        dtype=old.dtype if is_same else pixels.dtype,
        chunks=old.chunks,
        filters=None,
        compressors=old.compressors or None,
        fill_value=old.fill_value if is_same else 0,
        attributes=old.attrs.asdict(),
        zarr_format=metadata.zarr_format,
        **options,
    )


def _fill(array: Any, pixels: Sliceable) -> None:
    """One writer, in whole chunks or shards, so that none is read back or written twice."""
    for region in blocks(array.shape, array.shards or array.chunks):
        array[region] = pixels[region]


def _write_new(series: Series, path: Path, target: Target) -> None:
    if not target.wants_ome(series):
        _fill(_new_array(path, series.shape, series), series.stored)
        return
    series = replace(series, axes=(series.ome_axes or "").replace("S", "C")).in_order("TCZYX")
    group = zarr.create_group(path)
    datasets: list[Any] = []
    for index, level in enumerate(build_levels(series.stored, series.levels, path.parent)):
        _fill(_new_array(path / str(index), level.shape, series), level)
        sizes = zip(series.axes, series.shape, level.shape, strict=True)
        scale = [series.spacing.get(axis, 1.0) * full / own for axis, full, own in sizes]
        transform = {"type": "scale", "scale": scale}
        datasets.append({"path": str(index), "coordinateTransformations": [transform]})
    stated: Any = [
        {"name": axis.lower(), "type": _OME_TYPES[axis]}
        | ({"unit": "second" if axis == "T" else "micrometer"} if axis in series.spacing else {})
        for axis in series.axes
    ]
    group.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": stated, "datasets": datasets}]}


def _new_array(path: Path, shape: Shape, series: Series) -> Any:
    sides = {"Y": _CHUNK_SIDE, "X": _CHUNK_SIDE, "S": series.samples}
    chunks = [min(size, sides.get(axis, 1)) for axis, size in zip(series.axes, shape, strict=True)]
    names = list(series.axes.lower())
    return zarr.create_array(
        path, shape=shape, dtype=series.dtype, chunks=tuple(chunks), dimension_names=names
    )
