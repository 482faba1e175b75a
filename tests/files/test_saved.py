import zipfile
from pathlib import Path

import numpy as np
import pytest

from dldenoise import InputError
from dldenoise.errors import OutputError
from dldenoise.files import saved
from dldenoise.files.saved import SavedModel, load_dictionary, save_dictionary, save_model

FIXTURES = Path(__file__).parents[1] / "fixtures"
ATOMS = np.linspace(-1, 1, 5 * 3 * 4 * 4, dtype=np.float32).reshape(5, 3, 4, 4)


@pytest.fixture
def path(tmp_path):
    save_dictionary(tmp_path / "atoms.npz", ATOMS, {"inputs": [Path("é.png")], "n": np.int64(2)})
    return tmp_path / "atoms.npz"


def rewrite(path, **changes):
    with np.load(path) as file:
        entries = {**file, **changes}
    np.savez(path, **{name: value for name, value in entries.items() if value is not None})


def test_atoms_and_origin_come_back(path):
    dictionary = load_dictionary(path, patch_size=4, colours=3)
    np.testing.assert_array_equal(dictionary.atoms, ATOMS, strict=True)
    assert dictionary.origin["inputs"] == ["é.png"]
    assert dictionary.origin["n"] == 2


def test_a_version_1_file_still_opens():
    dictionary = load_dictionary(FIXTURES / "dictionary-v1.npz")
    assert dictionary.version == 1
    assert dictionary.origin["command"] == "train"
    np.testing.assert_array_equal(dictionary.atoms, np.eye(4).reshape(4, 1, 2, 2) - 0.25)


def test_a_file_from_a_big_endian_machine_opens(path):
    rewrite(path, atoms=ATOMS.astype(">f4"))
    np.testing.assert_array_equal(load_dictionary(path).atoms, ATOMS, strict=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "format version 2.*upgrade"),
        ({"version": "one"}, "no format version"),
        ({"version": None}, "no format version"),
        ({"format": None}, "not a dldenoise dictionary"),
        ({"details": "[1"}, "not a JSON object"),
        ({"atoms": None}, "shaped"),
        ({"atoms": np.ones((5, 16))}, "shaped"),
        ({"atoms": np.ones((5, 1, 4, 4), int)}, "float32 or float64"),
        ({"atoms": np.ones((0, 1, 4, 4))}, "number of atoms"),
        ({"atoms": np.ones((1, 1, 33, 33))}, "patch size"),
        ({"atoms": ATOMS * np.nan}, "NaN"),
        ({"atoms": ATOMS * 0}, "all zero"),
        ({"atoms": np.array([{}])}, "pickled"),
    ],
)
def test_a_wrong_entry_is_named(path, changes, message):
    rewrite(path, **changes)
    with pytest.raises(InputError, match=message):
        load_dictionary(path)


def test_other_patches_or_channels_are_refused(path):
    with pytest.raises(InputError, match="4x4 patches, not 8x8"):
        load_dictionary(path, patch_size=8)
    with pytest.raises(InputError, match="colour images, not grey"):
        load_dictionary(path, colours=1)


def test_a_classifier_is_not_a_dictionary(path):
    save_model(path, SavedModel({"atoms": ATOMS}, {}))
    with pytest.raises(InputError, match="is a dldenoise classifier, not a dldenoise dictionary"):
        load_dictionary(path)


def test_damage_anywhere_is_refused_or_harmless(path):
    whole = path.read_bytes()
    for position in range(0, len(whole), 5):
        flipped = bytearray(whole)
        flipped[position] ^= 0x55
        for damaged in (whole[:position], flipped):
            path.write_bytes(damaged)
            try:
                atoms = load_dictionary(path).atoms
            except InputError:
                continue
            np.testing.assert_array_equal(atoms, ATOMS)


def test_a_header_that_declares_a_huge_array_is_refused(path):
    with zipfile.ZipFile(path, "w") as archive, archive.open("atoms.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(InputError, match="damaged"):
        load_dictionary(path)


def test_the_size_limit_holds_for_reading_and_writing(path, monkeypatch):
    monkeypatch.setattr(saved, "LARGEST_SAVED_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        load_dictionary(path)
    with pytest.raises(OutputError, match="limit"):
        save_dictionary(path, ATOMS, {})


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent\.npz"):
        load_dictionary(tmp_path / "absent.npz")
