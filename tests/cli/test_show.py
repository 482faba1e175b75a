import json
from xml.etree import ElementTree

import numpy as np
import pytest

from dldenoise.cli import execute
from dldenoise.files.saved import save_dictionary

ATOMS = np.array([[2.0, 0, 0, 0], [0, 1, 0, 0], [-3, 4, 0, 0], [0, 0, 0, 0]]).reshape(4, 1, 2, 2)


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_dictionary("d.npz", ATOMS, {"inputs": ["red\x1b[31m.png", *"abcdef"], "iterations": 3})


def test_size_coherence_and_origin_are_printed(capsys):
    assert execute(["show", "d.npz"]) == 0
    printed = capsys.readouterr().out
    assert "4 atoms for 2x2 grey patches" in printed
    assert "Coherence 0.800, mean correlation 0.467" in printed
    assert r"inputs: red\x1b[31m.png, a, b, c, d and 2 more" in printed


def test_the_atoms_are_drawn_whatever_the_files_name(tmp_path, capsys):
    name = (tmp_path / "d.npz").rename("<--字$\x07$.npz").name
    assert execute(["show", name, "-o", "atoms.svg", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["origin"]["iterations"] == 3
    assert not printed.err
    assert ElementTree.parse("atoms.svg").find(".//{*}image") is not None


def test_refusals(tmp_path, capsys):
    assert execute(["show", "d.npz", "-o", "atoms.txt"]) == 2
    (tmp_path / "d.npz").write_bytes(b"damaged")
    assert execute(["show", "d.npz"]) == 1
    assert capsys.readouterr().err.endswith("d.npz is damaged, or is not an .npz file\n")
