"""Saved dictionaries and classifiers: versioned `.npz` files that load without pickle.

docs/dictionaries.md describes the format. Every later release must still open these files.
"""

import json
import tokenize
import zipfile
import zlib
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dldenoise import __version__
from dldenoise.errors import InputError, OutputError
from dldenoise.files.atomic import atomic_path
from dldenoise.settings import WHOLE_RANGES

FORMAT_VERSION = 1
LARGEST_SAVED_BYTES = 2 * 1024**3
MOST_COLOURS = 4

# What zipfile and NumPy raise on damaged bytes. MemoryError: a header that declares a huge array.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    MemoryError,
    OSError,
    RuntimeError,
    ValueError,
)


@dataclass(frozen=True)
class SavedDictionary:
    """Atoms shaped (atoms, colours, patch size, patch size), and how they were learned."""

    atoms: np.ndarray
    origin: dict[str, Any]
    version: int


@dataclass(frozen=True)
class SavedModel:
    """A classifier's arrays and its plain settings, as `DictionaryClassifier` hands them over."""

    arrays: dict[str, np.ndarray]
    details: dict[str, Any]


def save_dictionary(path: str | Path, atoms: np.ndarray, origin: Mapping[str, Any]) -> None:
    """Write atoms shaped (atoms, colours, p, p), in one atomic step.

    Colour atoms are in the images' own channels. `origin` is anything that JSON can hold, such as
    {"command": "run", "inputs": ["a.png"], "iterations": 10}; `dldenoise show` prints it.
    """
    atoms = np.asarray(atoms)
    _check_atoms(atoms, path)
    _save(path, "dictionary", {"atoms": atoms}, {**origin, "dldenoise": __version__})


def load_dictionary(
    path: str | Path, *, patch_size: int | None = None, colours: int | None = None
) -> SavedDictionary:
    """Read a dictionary, and refuse one for another `patch_size` or `colours` than those given."""
    arrays, origin, version = _load(path, "dictionary")
    atoms = arrays.get("atoms", np.empty(0))
    _check_atoms(atoms, path)
    _, found_colours, found_size, _ = atoms.shape
    if patch_size not in (None, found_size):
        raise InputError(
            f"{path} is for {found_size}x{found_size} patches, not {patch_size}x{patch_size}"
        )
    if colours is not None and colours != found_colours:
        raise InputError(
            f"{path} is for {describe_colours(found_colours)} images, "
            f"not {describe_colours(colours)} ones"
        )
    return SavedDictionary(atoms.astype(atoms.dtype.newbyteorder("=")), origin, version)


def save_model(path: str | Path, model: SavedModel) -> None:
    """Write a classifier, in one atomic step."""
    _save(path, "classifier", model.arrays, {**model.details, "dldenoise": __version__})


def load_model(path: str | Path) -> SavedModel:
    """Read a classifier's file. Whether its arrays fit together is for the classifier to say."""
    arrays, details, _ = _load(path, "classifier")
    return SavedModel(arrays, details)


def describe_colours(colours: int) -> str:
    """The usual name for images with this many colour channels."""
    return {1: "grey", 3: "colour"}.get(colours, f"{colours}-channel")


def read_arrays(
    path: str | Path, names: Container[str] | None = None, *, largest_bytes: int
) -> dict[str, np.ndarray]:
    """The arrays of an `.npz` file, or those among `names`. Pickled objects are never loaded."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115  (closed below; its errors are not damage)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            members = {
                name: member
                for member in archive.infolist()
                if (name := member.filename.removesuffix(".npy")) != member.filename
                and (names is None or name in names)
            }
            if sum(member.file_size for member in members.values()) <= largest_bytes:
                return {name: _read_member(archive, member) for name, member in members.items()}
    except _DAMAGE as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"{path} holds pickled Python objects, which are never loaded: "
                "save plain arrays of numbers or text"
            ) from error
        raise InputError(f"{path} is damaged, or is not an .npz file") from error
    raise InputError(f"{path} unpacks to more than the limit of {largest_bytes / 1024**3:g} GiB")


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as stream:
        array = np.lib.format.read_array(stream, allow_pickle=False)
        # The checksum is tested only at the end of the stream.
        if stream.read(1):
            raise EOFError("the array ends before its file does")
    return array


def _save(
    path: str | Path, kind: str, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]
) -> None:
    entries: dict[str, Any] = {
        "format": np.array(f"dldenoise {kind}"),
        "version": np.array(FORMAT_VERSION),
        "details": np.array(json.dumps(details, default=_as_plain)),
        **arrays,
    }
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **entries)
        if file.tell() > LARGEST_SAVED_BYTES:
            raise OutputError(
                f"cannot write {path}: the {kind} is over the limit of "
                f"{LARGEST_SAVED_BYTES / 1024**3:g} GiB"
            )


def _as_plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _load(path: str | Path, kind: str) -> tuple[dict[str, np.ndarray], dict[str, Any], int]:
    arrays = read_arrays(path, largest_bytes=LARGEST_SAVED_BYTES)
    found = str(arrays.pop("format", ""))
    if found != f"dldenoise {kind}":
        is_ours = found in ("dldenoise dictionary", "dldenoise classifier")
        raise InputError(f"{path} is {f'a {found}, ' if is_ours else ''}not a dldenoise {kind}")
    version = arrays.pop("version", np.array(0))
    if version.shape != () or version.dtype.kind not in "iu" or version < 1:
        raise InputError(f"{path} is damaged: it has no format version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this dldenoise reads up to "
            f"{FORMAT_VERSION}: upgrade dldenoise"
        )
    try:
        details = json.loads(str(arrays.pop("details", "{}")), parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        details = None
    if not isinstance(details, dict):
        raise InputError(f"{path} is damaged: its details are not a JSON object")
    return arrays, details, int(version)


def _check_atoms(atoms: np.ndarray, path: str | Path) -> None:
    is_float = atoms.dtype.kind == "f" and atoms.itemsize in (4, 8)
    if not is_float or atoms.ndim != 4 or atoms.shape[2] != atoms.shape[3]:
        raise InputError(
            f"{path}: atoms must be float32 or float64, shaped (atoms, colours, size, size), "
            f"not {atoms.dtype} {atoms.shape}"
        )
    limits = {
        "number of atoms": WHOLE_RANGES["atoms"],
        "number of colours": (1, MOST_COLOURS),
        "patch size": WHOLE_RANGES["patch_size"],
    }
    for length, (name, (least, most)) in zip(atoms.shape, limits.items(), strict=False):
        if not least <= length <= most:
            raise InputError(f"{path}: the {name} must be from {least} to {most}, not {length}")
    if not np.isfinite(atoms).all():
        raise InputError(f"{path} is damaged: its atoms hold NaN or infinity")
    if not atoms.any():
        raise InputError(f"{path} is damaged: its atoms are all zero")
